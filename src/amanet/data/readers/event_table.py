"""Events from a separate table with an onset column and a label column."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from amanet.data.readers.annotations import apply_annotations, convert_times_to_onsets
from amanet.data.readers.text.layout import MISSING_VALUES, detect_layout
from amanet.data.readers.text.table import load_table
from amanet.data.recording import Recording
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TIME_KEYS = ("onset", "time", "timestamp", "timestamps", "start", "seconds")
SAMPLE_KEYS = ("sample", "samples", "onsetsample", "sampleindex")
LABEL_KEYS = (
    "trialtype", "label", "class", "marker", "event", "description", "annotation", "condition", "name",
    "type", "value", "code", "identifier", "eventid",
)  # fmt: skip


def apply_event_table(recording: Recording, path: Path, encoding: str) -> Recording:
    """Return `recording` with its events replaced by those in the table at `path`."""
    if path.suffix.lower() not in SPREADSHEET_SUFFIXES:
        return _apply_text_table(recording, path, encoding)
    # As text, a sheet gets the same detection of titles, headers and units.
    sheet = pd.read_excel(path, header=None, dtype=object, engine="calamine")
    with tempfile.TemporaryDirectory() as directory:
        sheet.to_csv(copy := Path(directory, path.name), sep="\t", header=False, index=False)
        return _apply_text_table(recording, copy, "utf-8")


def _apply_text_table(recording: Recording, path: Path, encoding: str) -> Recording:
    layout = detect_layout(path, encoding)
    time_column, label_column = layout.find_column(*TIME_KEYS), layout.find_column(*LABEL_KEYS)
    onset_column = layout.find_column(*TIME_KEYS, *SAMPLE_KEYS)
    if onset_column is None or label_column is None:
        raise AmanetError(
            f"{path.name} has the columns {format_list(layout.header) or 'without names'}. "
            "Name one column onset (in seconds) or sample (from 0), and another label."
        )
    duration_column = layout.find_column("duration")
    table = load_table(layout, [], [onset_column, label_column, duration_column], text_columns=[label_column])
    labels = table.columns[label_column].fillna("")
    names = ["" if label.strip().lower() in MISSING_VALUES else label for label in labels]
    onsets = table.parse_numbers(onset_column)
    if time_column is None:
        onsets = onsets / recording.sfreq
    else:
        times = onsets * (layout.get_time_scale(time_column) or 1)
        # Times before the recording's first timestamp are relative to that timestamp.
        if recording.timestamps is not None and np.nanmedian(times) < recording.timestamps[0]:
            times += recording.timestamps[0]
        onsets = convert_times_to_onsets(recording, times)
    durations = np.zeros(len(onsets))
    if duration_column is not None:
        durations = table.parse_numbers(duration_column) * (layout.get_time_scale(duration_column) or 1)
    if np.mean((onsets >= 0) & (onsets < recording.duration)) < 0.5:
        raise AmanetError(
            f"Most events in {path.name} are outside the {recording.duration:g} s of {recording.name}. "
            'Specify onsets in seconds from the first sample, or name the column "onset (ms)" or "sample".'
        )
    return apply_annotations(replace(recording, classes=None), onsets, names, durations)
