"""OpenViBE CSV signal files: the current format with events, and the legacy format without."""

import re

import numpy as np

from amanet.data.channels import deduplicate_channel_names
from amanet.data.readers.annotations import apply_annotations
from amanet.data.readers.rates import apply_timestamps
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import load_table
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

NON_SIGNAL_KEYS = ("", "epoch", "samplingrate", "eventid", "eventdate", "eventduration")


def is_openvibe(layout: TableLayout, selection: Selection) -> bool:
    is_legacy = {"time", "samplingrate"} <= set(layout.keys)
    return is_legacy or any(re.match(r"time: ?\d", name.lower()) for name in layout.header)


def read_openvibe(layout: TableLayout, selection: Selection) -> Recording:
    time_column = next(column for column, key in enumerate(layout.keys) if key.startswith("time"))
    sfreq_column, id_column, date_column = map(layout.find_column, ("samplingrate", "eventid", "eventdate"))
    match = re.fullmatch(r"time: ?([\d.]+) ?hz", layout.header[time_column].lower())
    if not match and sfreq_column is None:
        raise AmanetError(f"{layout.path.name} holds a spectrum or a matrix. Export the signal instead.")
    channels = [
        column
        for column, key in enumerate(layout.keys)
        if column != time_column and key not in NON_SIGNAL_KEYS and layout.sample_numbers(column)
    ]
    text_columns = [column for column in (id_column, date_column) if column is not None]
    table = load_table(layout, channels, [time_column, sfreq_column, *text_columns], text_columns)
    sfreq = float(match[1] if match else table.parse_numbers(sfreq_column or 0)[0])
    names = deduplicate_channel_names([layout.header[column] for column in channels])
    times = table.parse_numbers(time_column)
    # Overlapping epochs repeat samples, so each starts with a backward step.
    breaks = tuple((np.flatnonzero(np.diff(times) < 0) + 1).tolist())
    recording = table.build_recording(sfreq, names, None, selection, stored_unit=None, breaks=breaks)
    if id_column is not None and date_column is not None:
        # One cell holds all events of its sample, separated by colons.
        codes, dates = table.columns[id_column], table.columns[date_column]
        events = [
            (row / sfreq + float(layout.normalize_number(date)) - times[row], code)
            for row in np.flatnonzero(codes.notna())
            for code, date in zip(codes.iloc[row].split(":"), dates.iloc[row].split(":"), strict=True)
            if code.strip()
        ]
        onsets = np.array([onset for onset, _ in events])
        recording = apply_annotations(recording, onsets, [code for _, code in events])
    return apply_timestamps(recording, table.parse_times(time_column), selection)
