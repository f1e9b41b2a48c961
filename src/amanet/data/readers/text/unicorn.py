"""g.tec Unicorn Recorder files, with or without a header. They state neither sampling rate nor times."""

import numpy as np

from amanet.data.channels import generate_channel_names, get_grid_position
from amanet.data.readers.annotations import reject_samples
from amanet.data.readers.rates import apply_timestamps
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import find_marker_column, load_samples
from amanet.data.recording import Recording
from amanet.data.selection import Selection

SFREQ = 250.0
N_CHANNELS = 8
COUNTER, VALIDATION, TRIGGER = 15, 16, 17  # column indices in a file without a header
STANDARD_MONTAGE = "Fz C3 Cz C4 Pz PO7 Oz PO8"


def is_unicorn(layout: TableLayout, selection: Selection) -> bool:
    if layout.width < N_CHANNELS or selection.board:
        return False
    if layout.header:
        starts_with_eeg = layout.keys[0] == "eeg1" or get_grid_position(layout.header[0])
        has_accelerometer = layout.keys[7:9] == ["eeg8", "accelerometerx"]
        if starts_with_eeg and (has_accelerometer or None not in _find_status_columns(layout)):
            return True
    elif layout.width in (VALIDATION + 1, TRIGGER + 1):
        steps = np.diff(layout.sample_numbers(COUNTER))
        return bool(len(steps) and np.median(steps) == 1) and set(layout.sample_numbers(VALIDATION)) <= {0, 1}
    return layout.path.name.startswith("UnicornRec") and layout.find_column("time", "timestamp") is None


def read_unicorn(layout: TableLayout, selection: Selection) -> Recording:
    names = layout.header[:N_CHANNELS] or generate_channel_names(N_CHANNELS)
    counter_column, validation_column = _find_status_columns(layout)
    if layout.header:
        marker_column = layout.find_column("trigger", "trig", "marker", "status", "label")
    else:
        marker_column = {TRIGGER + 1: TRIGGER, N_CHANNELS + 1: N_CHANNELS}.get(layout.width)
    marker_column = find_marker_column(layout, selection, marker_column)
    table = load_samples(layout, range(N_CHANNELS), None, [counter_column, validation_column, marker_column])
    notes = [f"Unicorn files state no sampling rate, so the device's {SFREQ:g} Hz is assumed."]
    if not get_grid_position(names[0]):
        notes.append(f"In the standard cap, channels 1 to 8 are {STANDARD_MONTAGE}. Name them with `rename`.")
    recording = table.build_recording(SFREQ, names, marker_column, selection, notes=tuple(notes))
    if validation_column is not None:
        recording = reject_samples(recording, table.parse_numbers(validation_column) == 0)
    counter = table.parse_times(counter_column)
    return apply_timestamps(recording, None if counter is None else counter / SFREQ, selection)


def _find_status_columns(layout: TableLayout) -> tuple[int | None, int | None]:
    """Return the columns of the sample counter and the validation indicator."""
    if layout.header:
        return layout.find_column("counter", "cnt"), layout.find_column("validationindicator", "valid")
    return (COUNTER, VALIDATION) if layout.width > VALIDATION else (None, None)
