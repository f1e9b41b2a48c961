"""Cues whose classes the file defines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amanet.data.readers.annotations import normalize_marker
from amanet.data.readers.competition import get_trial_spans
from amanet.data.readers.signals import apply_events
from amanet.data.readers.standardization import add_notes
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.utils.formatting import format_count

UNLABELED = "unlabeled"


def apply_cues(
    recording: Recording,
    samples: np.ndarray,
    labels: Sequence[str],
    selection: Selection,
    is_rejected: np.ndarray | None = None,
) -> Recording:
    """Return `recording` with a cue at each of `samples`. An empty label is a competition's test trial."""
    onsets = samples / recording.sfreq
    recording = replace(
        recording,
        classes={name: name for name in map(normalize_marker, filter(None, labels))} or None,
        rejected=() if is_rejected is None else get_trial_spans(onsets[is_rejected]),
    )
    if n_unlabeled := labels.count(""):
        note = (
            f"Found {format_count(n_unlabeled, 'cue')} without a label. Set `labels` to the file of true "
            f"labels, or predict them with `events={UNLABELED!r}`."
        )
        recording = add_notes(recording, note)
    return apply_events(recording, selection, onsets, [label or UNLABELED for label in labels])
