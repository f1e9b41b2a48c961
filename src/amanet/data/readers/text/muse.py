"""Muse headband files from muse-lsl, BlueMuse and Mind Monitor."""

import re
from dataclasses import replace

import numpy as np

from amanet.data.readers.annotations import apply_annotations
from amanet.data.readers.rates import apply_timestamps, determine_sfreq
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import (
    describe_row_counter,
    find_marker_column,
    is_row_counter,
    load_samples,
)
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.timestamps import measure_sfreq
from amanet.exceptions import AmanetError

CH_NAMES = ("TP9", "AF7", "AF8", "TP10")
SFREQ = 256.0
LEGACY_SFREQS = (220.0, 500.0)  # of the 2014 model
TIME_KEYS = ("timestamps", "timestamp")
MARKER_KEYS = ("marker", "marker0", "markers", "stim", "label", "elements")


def is_muse(layout: TableLayout, selection: Selection) -> bool:
    keys = {key.removeprefix("raw") for key in layout.keys if re.fullmatch(r"(raw)?[a-z]{1,2}(\d\d?|z)", key)}
    return keys == set(map(str.lower, CH_NAMES)) and layout.find_column(*TIME_KEYS) is not None


def read_muse(layout: TableLayout, selection: Selection) -> Recording:
    keys = [key.removeprefix("raw") for key in layout.keys]
    time_column = layout.find_column(*TIME_KEYS)
    marker_column = layout.find_column(*MARKER_KEYS)
    if marker_column is None:  # muse-lsl appends the column without a name once a marker has arrived
        marker_column = max(column for column, key in enumerate(keys) if key) + 1
        layout = replace(layout, width=max(layout.width, marker_column + 1))
    marker_column = find_marker_column(layout, selection, marker_column)
    table = load_samples(
        layout, [keys.index(name.lower()) for name in CH_NAMES], time_column, [marker_column]
    )
    # Mind Monitor writes each marker in a separate row without signal.
    is_sample = ~np.isnan(table.signal).all(axis=0) | ("elements" not in keys)
    times, measured = table.timestamps, None
    if times is not None and is_row_counter(times):
        hint = describe_row_counter(layout, time_column) + f" A Muse records raw EEG at {SFREQ:g} Hz."
        times, measured = None, determine_sfreq(None, selection, layout.path.name, hint)[0]
    elif times is not None:
        measured = measure_sfreq(times := times[is_sample])
        if len(times) > 1 and np.median(np.diff(times)) > 0.2:
            raise AmanetError(
                f"{layout.path.name} has fewer than 5 samples per second, so it is not raw EEG. "
                "In Mind Monitor, set Recording Interval to Constant and record again."
            )
    sfreq = next((rate for rate in LEGACY_SFREQS if measured and abs(measured / rate - 1) < 0.02), SFREQ)
    if times is None and selection.sfreq:
        sfreq = selection.sfreq
    if marker_column is None or is_sample.all():
        table = table if is_sample.all() else replace(table, signal=table.signal[:, is_sample])
        recording = table.build_recording(sfreq, CH_NAMES, marker_column, selection)
        return apply_timestamps(recording, times, selection)
    recording = Recording(
        table.signal[:, is_sample], sfreq, CH_NAMES, name=layout.path.name, notes=table.notes
    )
    rows = np.flatnonzero(table.columns[marker_column].notna())
    onsets = (np.cumsum(is_sample)[rows] - is_sample[rows]) / sfreq
    recording = apply_annotations(recording, onsets, table.columns[marker_column].iloc[rows])
    return apply_timestamps(recording, times, selection)
