"""Imputation of lost channels from the remaining ones."""

import numpy as np

from amanet.signal.alignment import ReferenceCovariance, apply_to_eigenvalues


def impute_channels(window: np.ndarray, is_lost: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return `window` (n_chans, n_times) with each lost row drawn from its conditional distribution.

    The regression on the other channels alone has too little power, which a model would read as
    desynchronization at that site. The residual is therefore added too. Its waveform is a time-reversed
    mixture of the neighboring channels, which has the spectrum of EEG and their desynchronization.
    """
    is_kept = ~is_lost
    whitener = ReferenceCovariance(covariance[np.ix_(is_kept, is_kept)]).whitener
    whitened, loadings = whitener @ window[is_kept], covariance[np.ix_(is_lost, is_kept)] @ whitener
    residual = covariance[np.ix_(is_lost, is_lost)] - loadings @ loadings.T
    mixture = (compute_mixture_weights(loadings @ whitener) @ whitened)[::-1]
    shifts = np.arange(len(residual)) * len(mixture) // len(residual)
    sources = np.stack([np.roll(mixture, shift) for shift in shifts])
    imputed = window.copy()
    imputed[is_lost] = (
        loadings @ whitened + apply_to_eigenvalues(lambda values: np.sqrt(values.clip(0)), residual) @ sources
    )
    return imputed


def compute_mixture_weights(regression: np.ndarray, is_kept: np.ndarray | bool = True) -> np.ndarray:
    """Return unit-norm weights (n_chans,) that favor channels with positive `regression` coefficients."""
    weights = (
        regression.clip(0).sum(axis=0) + 1e-3
    ) * is_kept  # uniform if no channel predicts the lost ones
    return weights / np.sqrt((weights * weights).sum())
