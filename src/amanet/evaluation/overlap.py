"""Detection of trials that share samples."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amanet.data.duplicates.detection import find_duplicate_trials
from amanet.data.trials import Trials

PREFIX_SAMPLES = 8  # hashed to find candidate matches
MIN_SHARED_SAMPLES = 16


def find_overlapping_pairs(trials: Trials) -> np.ndarray:
    """Return the index pairs (n_pairs, 2) of unfiltered trials that share samples."""
    pairs = [*_match_by_onset(trials), *_match_by_samples(trials.X), *find_duplicate_trials(trials)]
    return np.unique(np.sort(np.array(pairs, int).reshape(-1, 2), axis=1), axis=0)


def _match_by_onset(trials: Trials) -> Iterator[tuple[int, int]]:
    duration = (trials.X.shape[-1] - 1) / trials.sfreq
    # Files in different directories can have the same name, so any metadata change starts a new source.
    changes = [column[1:] != column[:-1] for column in (trials.source, trials.session, trials.run)]
    starts = np.flatnonzero(np.any(changes, axis=0) | ~(np.diff(trials.onset) >= 0)) + 1
    for members in np.split(np.arange(len(trials)), starts):
        onsets = trials.onset[members]
        for index, end in enumerate(np.searchsorted(onsets, onsets + duration)):
            yield from ((members[index], later) for later in members[index + 1 : end])


def _match_by_samples(X: np.ndarray) -> Iterator[tuple[int, int]]:
    """Find exact copies and saved sliding windows, by locating each trial's prefix in the other trials."""
    n_starts = X.shape[-1] - MIN_SHARED_SAMPLES + 1
    if n_starts < 1:
        return
    prefix_hashes = _hash_segments(X[..., :PREFIX_SAMPLES])[:, 0]
    order = np.argsort(prefix_hashes)
    prefix_hashes = prefix_hashes[order]
    for earlier, trial in enumerate(X):
        hashes = _hash_segments(trial)[:n_starts]
        low, high = np.searchsorted(prefix_hashes, hashes), np.searchsorted(prefix_hashes, hashes, "right")
        # Flat segments, from dropouts or padding, match without being the same signal.
        varying = np.ptp(sliding_window_view(trial, PREFIX_SAMPLES, -1), axis=-1).any(axis=0)
        for start in np.flatnonzero((high > low) & varying[:n_starts]):
            suffix = trial[:, start:]
            for later in order[low[start] : high[start]]:
                if later != earlier and np.array_equal(suffix, X[later, :, : suffix.shape[1]]):
                    yield earlier, later


def _hash_segments(signal: np.ndarray) -> np.ndarray:
    """Return a hash (..., n_starts) of each prefix-length segment of `signal` (..., n_chans, n_times)."""
    bits = np.ascontiguousarray(signal, np.float32).view(np.uint32).sum(axis=-2, dtype=np.uint64)
    weights = np.random.default_rng(0).integers(2**63, size=PREFIX_SAMPLES, dtype=np.uint64)
    return sliding_window_view(bits, PREFIX_SAMPLES, axis=-1) @ weights
