"""Sliding windows over trials."""

import numpy as np

from amanet.exceptions import AmanetError


def compute_window_starts(n_times: int, length: int, stride: int, limit: int | None = None) -> np.ndarray:
    """Return the start indices of the first `limit` windows that fit in `n_times` samples."""
    if length > n_times:
        raise AmanetError(
            f"The trials have {n_times} samples at the model's sampling rate, fewer than its sliding window "
            f"of {length}. Use longer trials, or train with `window_length={n_times}` or less."
        )
    return np.arange(0, n_times - length + 1, stride)[:limit]


def extract_windows(trials: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Return windows (n_trials, n_windows, n_chans, length) of trials (n_trials, n_chans, n_times)."""
    return np.stack([trials[..., start : start + length] for start in starts], axis=1)
