"""Conversion of annotations to events, discontinuities and rejected spans."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from amanet.data.quality import MIN_GAP_SAMPLES, find_spans
from amanet.data.recording import Recording
from amanet.data.timestamps import convert_times_to_samples
from amanet.utils.formatting import format_count

_BOUNDARY_PATTERN = re.compile(r"(bad |edge )?boundary|new segment/?.*", re.IGNORECASE)


def normalize_marker(value: object) -> str:
    """Return `value` as text, without BrainVision's Comment prefix or an integer's trailing decimals."""
    text = unicodedata.normalize("NFC", str(value).strip().removeprefix("Comment/"))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def apply_annotations(
    recording: Recording, onsets: np.ndarray, texts: Iterable[object], durations: np.ndarray | float = 0.0
) -> Recording:
    """Return `recording` with its events replaced. `onsets` are in seconds of recorded signal."""
    names = [normalize_marker(text) for text in texts]
    type_by_name = {name: _classify_annotation(name) for name in set(names)}
    types = np.array([type_by_name[name] for name in names], str)
    in_range = (onsets > -0.5 / recording.sfreq) & (onsets < recording.duration)
    events = np.flatnonzero((types == "event") & in_range)
    events = events[np.argsort(onsets[events], kind="stable")]
    boundaries = np.ceil(onsets[(types == "boundary") & in_range] * recording.sfreq - 0.25).astype(int)
    rejected = np.c_[onsets, onsets + np.nan_to_num(durations)][(types == "bad") & np.isfinite(onsets)]
    notes = recording.notes
    if n_outside := int(np.sum((types == "event") & ~in_range)):
        notes += (f"Ignored {format_count(n_outside, 'event')} outside the recorded signal.",)
    return replace(
        recording,
        event_onsets=np.maximum(onsets[events], 0),
        event_names=np.array([names[index] for index in events], str),
        breaks=tuple(sorted({*recording.breaks, *boundaries[boundaries > 0].tolist()})),
        rejected=recording.rejected + tuple(map(tuple, rejected.tolist())),
        notes=notes,
    )


def _classify_annotation(name: str) -> str:
    if _BOUNDARY_PATTERN.fullmatch(name):
        return "boundary"
    return "bad" if re.match(r"bad(?![a-z])", name.lower()) else "event" if name else "empty"


def reject_samples(recording: Recording, is_substituted: np.ndarray) -> Recording:
    """Mark as bad the longer spans in which the recorder substituted values for lost samples."""
    if not is_substituted.any():
        return recording
    spans = find_spans(is_substituted)
    spans = spans[np.diff(spans)[:, 0] >= MIN_GAP_SAMPLES] / recording.sfreq
    note = f"Lost packets: the recorder substituted {format_count(int(is_substituted.sum()), 'sample')}."
    rejected = (*map(tuple, spans.tolist()), *recording.rejected)
    return replace(recording, rejected=rejected, notes=(*recording.notes, note))


def convert_times_to_onsets(recording: Recording, times: np.ndarray) -> np.ndarray:
    """Convert `times` on the clock of the timestamps, which includes gaps, to seconds of recorded signal."""
    if recording.timestamps is None:
        return times
    samples = convert_times_to_samples(times, recording.timestamps, recording.breaks, recording.sfreq)
    return samples / recording.sfreq
