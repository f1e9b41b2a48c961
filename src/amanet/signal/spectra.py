"""Power spectral density."""

import numpy as np


def compute_psd(
    X: np.ndarray, sfreq: float, n_per_segment: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies and Welch's density along the last axis; one Hann segment by default."""
    from scipy.signal import welch

    return welch(X, sfreq, nperseg=n_per_segment or X.shape[-1])
