"""Emotiv CSV exports: EmotivPRO names the columns in line 2, and TestBench and its successors in line 1."""

import re
from dataclasses import replace

import numpy as np

from amanet.data.channels import infer_channel_type
from amanet.data.readers.emotiv import COUNTER, INTERPOLATED, MARKER_INDEX, apply_emotiv_conventions
from amanet.data.readers.rates import apply_timestamps, determine_sfreq
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import find_marker_column, load_samples
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

MARKER_KEYS = ("markervalueint", "marker", "markers", "markerhardware")
_LABELS = re.compile(r"labels: *(COUNTER [^,;\t\n\"]*)")
_SFREQ = re.compile(r"sampling(?: rate)?: *(?:eeg_)?(\d+)")


def is_emotiv(layout: TableLayout, selection: Selection) -> bool:
    keys = {key.removeprefix("eeg") for key in layout.keys}
    return keys >= {COUNTER, INTERPOLATED} or bool(_LABELS.search("".join(layout.preamble)))


def read_emotiv(layout: TableLayout, selection: Selection) -> Recording:
    source, preamble = layout.path.name, "".join(layout.preamble)
    if labels := _LABELS.search(preamble):
        layout = replace(layout, header=tuple(labels[1].split()))
    has_prefixes = "eegcounter" in layout.keys
    channels = [
        column
        for column, name in enumerate(layout.header)
        if infer_channel_type(name) == "eeg" and (name.upper().startswith("EEG") or not has_prefixes)
    ]
    if not channels:
        raise AmanetError(f"{source} has no raw EEG column. Export it again with the EEG stream.")

    def find_column(key: str) -> int | None:
        return layout.find_column(key, f"eeg{key}")

    requested = find_marker_column(layout, selection, None)
    marker_columns = [column for column in map(find_column, MARKER_KEYS) if column is not None]
    marker_columns = marker_columns if requested is None else [requested]
    others = [*map(find_column, (COUNTER, INTERPOLATED, MARKER_INDEX)), *marker_columns]
    # The legacy format's TIME_STAMP_s and TIME_STAMP_ms are not one clock.
    table = load_samples(layout, channels, layout.find_column("timestamp"), others)

    def get_column(key: str) -> np.ndarray | None:
        return None if (column := find_column(key)) is None else table.parse_numbers(column)

    stated = _SFREQ.search(preamble)
    sfreq, notes = (float(stated[1]), ()) if stated else determine_sfreq(table.timestamps, selection, source)
    names = [layout.header[column].removeprefix("EEG.") for column in channels]
    recordings = [
        table.build_recording(sfreq, names, column, selection, notes=notes)
        for column in (*marker_columns, None)
    ]
    recording = next((item for item in recordings if len(item.event_names)), recordings[0])
    recording = apply_emotiv_conventions(recording, get_column)
    return apply_timestamps(recording, table.timestamps, selection, get_column(COUNTER))
