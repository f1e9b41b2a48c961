"""Detection of copies among recordings, trials and the signatures of trained models."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from numpy.typing import ArrayLike

from amanet.data.duplicates.encoding import TICK_RATE, TICKS_PER_CODE, Segment, encode_signal
from amanet.data.duplicates.matching import Matches, find_matches
from amanet.data.duplicates.signature import Signature
from amanet.data.recording import Recording
from amanet.data.selection import Window
from amanet.data.trials import Trials, assign_trial_ids
from amanet.utils.formatting import format_count

MIN_OVERLAP_SECONDS = 0.25  # allows for the delay of a causal filter
MIN_PAIR_EVIDENCE = 16.0  # bits; one false pair across a split would reject the split
WHOLE_SEGMENT = np.array([[0, np.inf]])


@dataclass(frozen=True, eq=False)
class Copies:
    """The part of some data that repeats a signature's signal. It is false if there is none."""

    mask: np.ndarray  # (n_trials,), or (1,) for a Recording
    source: str = ""  # the file of the first copy
    original: str = ""  # the file that it repeats; "" if unknown
    seconds: float | None = None  # the repeated duration of a Recording

    def __bool__(self) -> bool:
        return bool(self.mask.any())

    def describe(self) -> str:
        """Return the extent and both files, as the object of "was trained on"."""
        if self.seconds is None:
            extent = f"{self.mask.sum():,} of these {format_count(len(self.mask), 'trial')}"
        else:
            extent = f"{self.seconds:,.0f} s of this recording"
        original = self.original or "its training data"
        return f"{extent} ({self.source or 'the input'} repeats the signal of {original})"


def get_segments(data: Recording | Trials) -> np.ndarray:
    """Return each trial's Segment, as attached by the loader or else encoded now. A Recording has one."""
    if isinstance(data, Recording):
        (codes,) = encode_signal(data.signal[None], data.sfreq, data.ch_names)
        return np.array([Segment(data.name, codes, n_cues=0)])
    if data.segments is not None:
        return data.segments
    codes = encode_signal(data.X, data.sfreq, data.ch_names)
    return np.array([Segment(str(name), rows) for name, rows in zip(data.source, codes, strict=True)], object)


def attach_segments(trials: Trials) -> Trials:
    """Return `trials` with their segments, so that they are encoded once, and before any preprocessing."""
    return trials if trials.segments is not None else replace(trials, segments=get_segments(trials))


def compute_signature(data: Recording | Trials) -> Signature:
    """Return the signature of `data`: a whole recording if all its trials are present, else their spans."""
    parts = []
    for segment, indices in _group_trials(get_segments(data)).items():
        if (path := PurePath(segment.name)).anchor:  # an absolute path can name the user
            segment = replace(segment, name=path.name)
        if (
            isinstance(data, Recording)
            or not segment.n_cues
            or len(set(data.onset[indices])) >= segment.n_cues
        ):
            parts.append(segment)
            continue
        for start, stop in np.rint(_merge_spans(data.onset[indices, None] + data.window).clip(0) * TICK_RATE):
            parts.append(
                replace(segment, codes=segment.codes[:, int(start) : max(0, int(stop) - TICKS_PER_CODE)])
            )
    signature = Signature.from_segments(parts)
    if isinstance(data, Recording):
        return signature
    fingerprints = assign_trial_ids(data).fingerprint
    return replace(signature, fingerprints=fingerprints[_mark_unique(fingerprints)])


def find_copies(data: Recording | Trials, signature: Signature, fingerprints: ArrayLike = ()) -> Copies:
    """Find the part of `data` that repeats the signal of `signature`.

    `fingerprints` are the exact trial hashes that a model file of format 1 has in place of a signature.
    """
    segments = get_segments(data)
    spans = _get_spans(segments, data.onset, data.window) if isinstance(data, Trials) else WHOLE_SEGMENT
    groups = _group_trials(segments)
    queries = list(groups)
    matches = find_matches(queries, signature.segments)
    match_indices = _assign_matches(matches, list(groups.values()), spans)
    mask = match_indices >= 0
    first = int(mask.argmax()) if mask.any() else None
    original = "" if first is None else signature.segments[matches.reference[match_indices[first]]].name
    if isinstance(data, Recording):
        seconds = np.diff(_merge_spans(np.c_[matches.start, matches.stop])).sum() if mask.any() else 0
        return Copies(mask, data.name, original, float(seconds))
    if len(known := np.concatenate([signature.fingerprints, np.asarray(fingerprints, np.uint64)])):
        mask |= np.isin(assign_trial_ids(data).fingerprint, known)
    if not mask.any():
        return Copies(mask)
    return Copies(mask, segments[mask.argmax() if first is None else first].name, original)


def find_duplicate_files(
    segments: np.ndarray, onsets: np.ndarray, fingerprints: np.ndarray, window: Window
) -> tuple[str, str] | None:
    """Return the names of two files, in order, of which one has a trial that repeats the other's signal."""
    groups = _group_trials(segments)
    queries = list(groups)
    names, files = np.unique([segment.name for segment in queries], return_inverse=True)
    if len(names) < 2:
        return None
    matches = find_matches(queries, Signature.from_segments(queries).segments, files)
    match_indices = _assign_matches(matches, list(groups.values()), _get_spans(segments, onsets, window))
    if len(found := match_indices[match_indices >= 0]):
        first, second = sorted([matches.query[found[0]], matches.reference[found[0]]])
        return queries[first].name, queries[second].name
    sources: dict[int, str] = {}
    keys = [(segment.name, value) for segment, value in zip(segments, fingerprints.tolist(), strict=True)]
    for (name, value), count in Counter(keys).items():
        if count == 1 and sources.setdefault(value, name) != name:
            return sources[value], name
    return None


def find_duplicate_trials(trials: Trials) -> np.ndarray:
    """Return the index pairs (n_pairs, 2) of trials whose own samples repeat each other."""
    segments = list(get_segments(replace(trials, segments=None, source=np.array(""))))
    matches = find_matches(segments, Signature.from_segments(segments).segments, np.arange(len(trials)))
    return np.c_[matches.query, matches.reference][matches.evidence >= MIN_PAIR_EVIDENCE]


def _mark_unique(fingerprints: np.ndarray) -> np.ndarray:
    """Mark the fingerprints that occur once. Trials that start with flat padding all have the same one."""
    _, inverse, counts = np.unique(fingerprints, return_inverse=True, return_counts=True)
    return counts[inverse] == 1


def _group_trials(segments: np.ndarray) -> dict[Segment, list[int]]:
    groups = defaultdict(list)
    for index, segment in enumerate(segments):
        groups[segment].append(index)
    return groups


def _get_spans(segments: np.ndarray, onsets: np.ndarray, window: Window) -> np.ndarray:
    """Return the start and stop (n_trials, 2) of each trial in its segment, in seconds."""
    is_continuous = np.array([segment.n_cues is not None for segment in segments], bool) & ~np.isnan(onsets)
    return np.where(is_continuous[:, None], onsets[:, None] + window, WHOLE_SEGMENT)


def _merge_spans(spans: np.ndarray) -> np.ndarray:
    """Return the union of `spans` (n_spans, 2) as disjoint spans."""
    starts, stops = np.sort(spans, axis=0).T
    is_gap = starts[1:] > stops[:-1]
    return np.c_[starts[np.r_[True, is_gap]], stops[np.r_[is_gap, True]]]


def _assign_matches(matches: Matches, groups: Sequence[list[int]], spans: np.ndarray) -> np.ndarray:
    """Return the index of the strongest match that overlaps each trial, or -1."""
    assigned, members = np.full(len(spans), -1), list(map(np.array, groups))
    for index in np.argsort(matches.evidence):
        trials = members[matches.query[index]]
        starts, stops = spans[trials].T
        overlaps = np.minimum(stops, matches.stop[index]) - np.maximum(starts, matches.start[index])
        assigned[trials[overlaps > np.minimum(MIN_OVERLAP_SECONDS, (stops - starts) / 2)]] = index
    return assigned
