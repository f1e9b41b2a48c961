"""Events from trigger channels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from amanet.data.channels import infer_channel_type, match_channels
from amanet.data.readers.standardization import add_notes
from amanet.data.recording import Recording
from amanet.data.selection import Selection

MAX_COMMENT_ANNOTATIONS = 3


def find_trigger_channels(
    names: Sequence[str], selection: Selection, source: str, declared: Collection[int] = ()
) -> list[int]:
    """Return the index of `marker_column`, or else of the channels `declared` or named as triggers."""
    if selection.marker_column:
        return match_channels([selection.marker_column], names, source=source, required_by="`marker_column`")
    return [row for row, name in enumerate(names) if row in declared or infer_channel_type(name) == "trigger"]


def find_level_starts(levels: np.ndarray) -> np.ndarray:
    """Return sample 0 and each sample that differs from its predecessor."""
    return np.flatnonzero(np.concatenate([[True], levels[1:] != levels[:-1]]))


def is_held_at_start(starts: np.ndarray) -> bool:
    """Return whether the first level is held, not a one-sample impulse. Its onset is then unknown."""
    return len(starts) == 1 or starts[1] > 1


def find_trigger_events(levels: np.ndarray, mask: int = -1) -> tuple[np.ndarray, np.ndarray]:
    """Return the onset sample and the code of each pulse or held level."""
    starts = find_level_starts(levels)
    codes = np.nan_to_num(levels[starts], posinf=0, neginf=0).round().astype(np.int64) & mask
    changes = find_level_starts(codes)
    starts, codes = starts[changes], codes[changes]
    if not (codes == 0).any():
        # Unconnected inputs idle high. The idle level separates all others and covers most samples.
        values, inverse = np.unique(codes, return_inverse=True)
        durations = np.bincount(inverse, np.diff(starts, append=len(levels)))
        idle = values[durations.argmax()]
        if ((codes[1:] == idle) | (codes[:-1] == idle)).all() and durations.max() > 0.75 * len(levels):
            has_stuck_bits = (codes & idle == idle).all()
            codes = codes & ~idle if has_stuck_bits else np.where(codes == idle, 0, codes)
    if is_held_at_start(starts):
        codes[0] = 0
    return starts[codes != 0], codes[codes != 0]


def apply_triggers(
    recording: Recording, channels: Mapping[str, np.ndarray], selection: Selection, mask: int = -1
) -> Recording:
    """Use the events of the first trigger channel that has any, unless `recording` already has cues."""
    for name, levels in channels.items():
        samples, codes = find_trigger_events(levels, mask)
        if not len(codes):
            continue
        existing = recording.event_names
        # A few unique annotations are comments such as "recording starts", not cues.
        are_comments = len(set(existing)) == len(existing) <= MAX_COMMENT_ANNOTATIONS < len(codes)
        if selection.marker_column or not len(existing) or are_comments:
            onsets = samples / recording.sfreq
            recording = replace(recording, event_onsets=onsets, event_names=codes.astype(str))
        else:
            recording = add_notes(recording, f"To use the events in {name}, set `marker_column={name!r}`.")
    return recording
