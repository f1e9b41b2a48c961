"""Files that each hold one trial or one class, which `{label}` in `name_pattern` names."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from amanet.data.path_parsing import find_label, pad_numbers
from amanet.data.readers.standardization import add_notes
from amanet.data.recording import Recording
from amanet.data.selection import DEFAULT_WINDOW, Selection
from amanet.data.trials import Trials, concatenate_on_shared_channels
from amanet.utils.formatting import format_count, format_list

MAX_TRIAL_SECONDS = 20  # a longer file is a block of one class
MIN_LENGTH_RATIO = 0.8  # of a trial's length to the median
TRIAL_GAP_SECONDS = 0.5  # between the trials of a block, which would otherwise count as windows of one cue


def has_path_labels(selection: Selection) -> bool:
    return "{label}" in (selection.name_pattern or "")


def apply_path_label(data: Recording | Trials, path: Path, selection: Selection) -> Recording | Trials:
    """Label every trial of `data` with the class in `path`."""
    label = find_label(Path(os.path.abspath(path)), selection.name_pattern or "")  # noqa: PTH100 (keeps links)
    if isinstance(data, Trials):
        return replace(data, y=np.array(label))
    repeated = [name for name, count in Counter(data.event_names.tolist()).items() if count > 1]
    if len(repeated) == 1 and data.duration > MAX_TRIAL_SECONDS:
        onsets, note = (
            data.event_onsets[data.event_names == repeated[0]],
            f"Its cues are the events {repeated[0]}.",
        )
    else:
        onsets, note = np.zeros(1), "Its events are ignored, since its path names the class."
    data = add_notes(data, note) if len(data.event_names) else data
    return replace(data, event_onsets=onsets, event_names=np.full(len(onsets), label), classes={label: label})


def combine_labelled_files(
    files: dict[str, Recording | Trials], selection: Selection
) -> dict[str, Recording | Trials]:
    """Join one subject's single trials and arrays of trials, and cut each longer recording into trials."""
    if not has_path_labels(selection) or not files:
        return files
    recordings = {name: data for name, data in files.items() if isinstance(data, Recording)}
    if recordings and np.median([data.duration for data in recordings.values()]) > MAX_TRIAL_SECONDS:
        return files | {name: _tile_block(data, selection) for name, data in recordings.items()}
    parts = {
        name: data if isinstance(data, Trials) else _convert_trial(data, name) for name, data in files.items()
    }
    notes = [note for data in files.values() for note in data.notes]
    median = np.median([part.X.shape[2] for part in parts.values()])
    unusable = [
        name
        for name, data in recordings.items()
        if data.breaks or data.signal.shape[1] < MIN_LENGTH_RATIO * median
    ]
    if 0 < len(unusable) < len(parts):
        notes.append(
            f"Dropped {format_count(len(unusable), 'file')} with a gap or too few samples: "
            f"{format_list(unusable, 4)}."
        )
        parts = {name: part for name, part in parts.items() if name not in unusable}
    lengths = [part.X.shape[2] for part in parts.values()]
    if min(lengths) < max(lengths):
        notes.append(f"The trials differ in length, and are cropped to {min(lengths):,} samples.")

    # Numbers that never repeat between the classes give the order of recording.
    keys = {
        name: pad_numbers(" ".join(re.findall(r"\d+", name.replace(str(part.y[0]), "", 1))))
        for name, part in parts.items()
    }
    ordered = len(set(keys.values())) == len(parts) == len(parts.keys() & recordings)
    if not ordered:
        notes.append(
            "The file names do not give the order of the trials, so drift over time cannot be tested."
        )
    names = sorted(parts, key=keys.__getitem__) if ordered else list(parts)
    trials = concatenate_on_shared_channels(
        [replace(parts[name], X=parts[name].X[..., : min(lengths)], eog=None, eog_names=()) for name in names]
    )
    name = names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
    return {name: replace(trials, ordered=ordered, notes=tuple(dict.fromkeys(notes)))}


def _convert_trial(recording: Recording, name: str) -> Trials:
    return Trials(
        recording.signal[None],
        recording.event_names[:1],
        recording.sfreq,
        recording.ch_names,
        subject=np.array(recording.subject),
        session=np.array(recording.session),
        run=np.array(recording.run),
        source=np.array(name),
        simulated=recording.simulated,
        bads=recording.bads,
        stored_unit=recording.stored_unit,
    )


def _tile_block(recording: Recording, selection: Selection) -> Recording:
    if len(recording.event_onsets) != 1:
        return recording
    start, stop = selection.window or DEFAULT_WINDOW
    period = stop - start + TRIAL_GAP_SECONDS
    onsets = np.arange(max(0, -start), recording.duration - stop + 1e-9, period)
    recording = replace(recording, event_onsets=onsets, event_names=recording.event_names.repeat(len(onsets)))
    return add_notes(recording, f"It holds one class, and is cut into a trial every {period:g} s.")
