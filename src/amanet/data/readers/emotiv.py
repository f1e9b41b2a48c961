"""Conventions of Emotiv's CSV and EDF exports."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from amanet.data.channels import get_grid_position
from amanet.data.readers.annotations import reject_samples
from amanet.data.readers.standardization import apply_channel_types
from amanet.data.recording import Recording

# Normalized names of the columns that `apply_emotiv_conventions` uses.
COUNTER, INTERPOLATED, MARKER_INDEX = "counter", "interpolated", "markerindex"


def apply_emotiv_conventions(
    recording: Recording, get_column: Callable[[str], np.ndarray | None]
) -> Recording:
    """Keep the electrodes, reject interpolated spans, and drop the ends of interval markers."""
    # Each software version adds status columns, but electrodes are named after their sites.
    others = [name for name in recording.ch_names if not get_grid_position(name)]
    if len(others) < len(recording.ch_names):
        recording = apply_channel_types(recording, dict.fromkeys(others, "other"))
    if (flags := get_column(INTERPOLATED)) is not None:
        recording = reject_samples(recording, flags >= 0.5)
    if (indices := get_column(MARKER_INDEX)) is None or not len(recording.event_onsets):
        return recording
    samples = np.rint(recording.event_onsets * recording.sfreq).astype(int).clip(0, len(indices) - 1)
    indices = np.nan_to_num(indices[samples]).round()
    # The end of an interval has the value of its start, and the same index or its negative.
    is_kept = indices == 0
    is_kept[np.unique(np.abs(indices), return_index=True)[1]] = True
    is_kept &= indices >= 0
    return replace(
        recording, event_onsets=recording.event_onsets[is_kept], event_names=recording.event_names[is_kept]
    )
