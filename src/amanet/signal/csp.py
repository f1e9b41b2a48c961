"""Common spatial patterns (CSP)."""

from collections.abc import Sequence

import numpy as np

from amanet.exceptions import AmanetError

RANK_TOLERANCE = 1e-6  # smaller relative eigenvalues are rounding error, as after an average reference


def compute_class_covariances(windows: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
    """Return each class's mean trace-normalized covariance, shape (n_classes, n_chans, n_chans).

    `windows` has one array (n_trials, n_chans, n_times) per window position.
    """
    n_chans = windows[0].shape[1]
    classes, class_indices, counts = np.unique(y, return_inverse=True, return_counts=True)
    totals = np.zeros((len(classes), n_chans, n_chans))
    for position in windows:
        for window, class_index in zip(position, class_indices, strict=True):
            covariance = window @ window.T
            totals[class_index] += covariance / (covariance.trace() or 1)
    return totals / (len(windows) * counts[:, None, None])


def fit_csp_filters(covariances: np.ndarray, n_filters: int) -> np.ndarray:
    """Return spatial filters (at most n_filters, n_chans) from class covariances.

    Two classes give pairs from both ends of the eigenvalue spectrum. More classes give interleaved
    one-versus-rest filters, most discriminative first. A rank below `n_filters` is rounded down to even.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariances.mean(0))
    nonzero = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    rank = int(nonzero.sum())
    if rank == 0:
        raise AmanetError("All channels are flat, so no model can be fitted. Check the recording.")
    if rank < n_filters:
        n_filters = max(1, rank // 2 * 2)
    whitener = (eigenvectors[:, nonzero] / np.sqrt(eigenvalues[nonzero])).T

    n_classes = len(covariances)
    ranked = []
    for covariance in covariances:
        # Whitening by the mean of all classes gives the same eigenvectors as one-versus-rest.
        power, rotation = np.linalg.eigh(whitener @ covariance @ whitener.T)
        rest_power = (n_classes - power) / (n_classes - 1)
        power_fraction = power / (power + rest_power)
        scores = power_fraction if n_classes == 2 else np.abs(power_fraction - 0.5)
        ranked.append(rotation.T[np.argsort(-scores)] @ whitener)
    filters = np.stack(ranked, axis=1).reshape(-1, covariances.shape[1])[:n_filters]
    # An eigenvector's sign is arbitrary, and would otherwise differ between LAPACK implementations.
    largest = np.take_along_axis(filters, np.abs(filters).argmax(1, keepdims=True), axis=1)
    return filters * np.sign(largest)
