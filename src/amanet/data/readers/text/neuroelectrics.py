"""Neuroelectrics .easy files: EEG in nanovolts, optional auxiliary columns, a marker and a Unix time."""

import re

from amanet.data.channels import deduplicate_channel_names, generate_channel_names
from amanet.data.readers.errors import convert_read_errors
from amanet.data.readers.rates import apply_timestamps, determine_sfreq
from amanet.data.readers.standardization import add_notes
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import find_marker_column, load_samples
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.units import MICROVOLTS_PER_UNIT, find_unit
from amanet.exceptions import AmanetError

CHANNEL_COUNTS = (8, 20, 32, 64)
MAX_AUX_COLUMNS = 4  # the accelerometer and an external input


def is_neuroelectrics(layout: TableLayout, selection: Selection) -> bool:
    return layout.path.suffix.lower() == ".easy"


def read_neuroelectrics(layout: TableLayout, selection: Selection) -> Recording:
    source, info_path = layout.path.name, layout.path.with_suffix(".info")
    with convert_read_errors(info_path, selection.encoding):
        info = info_path.read_text(selection.encoding) if info_path.is_file() else ""
    n_values = max(column for column in range(layout.width) if layout.sample_numbers(column)) - 1
    labels = dict(re.findall(r"^\s*Channel (\d+): *(.*?)\s*$", info, re.MULTILINE)[::-1])
    counts = [len(labels)] if labels else CHANNEL_COUNTS
    n_channels = next((count for count in counts if 0 <= n_values - count <= MAX_AUX_COLUMNS), None)
    if n_channels is None:
        raise AmanetError(
            f"{source} has {n_values + 2} columns, which requires a matching {info_path.name} beside it."
        )
    defaults = enumerate(generate_channel_names(n_channels), 1)
    names = deduplicate_channel_names([labels.get(str(number)) or name for number, name in defaults])
    marker_column = find_marker_column(layout, selection, n_values)
    table = load_samples(layout, range(n_channels), n_values + 1, [marker_column])
    stated_unit = re.search(r"EEG units: *(\S+)", info)
    unit = (stated_unit and find_unit(stated_unit[1])) or "nV"
    table.signal[:] *= MICROVOLTS_PER_UNIT[unit]
    stated = re.search(r"EEG sampling rate: *(\d+)", info)
    sfreq, notes = (float(stated[1]), ()) if stated else determine_sfreq(table.timestamps, selection, source)
    recording = table.build_recording(sfreq, names, marker_column, selection, stored_unit=unit, notes=notes)
    if not labels:
        recording = add_notes(recording, "The channel names are in the .info file, which is not beside it.")
    return apply_timestamps(recording, table.timestamps, selection)
