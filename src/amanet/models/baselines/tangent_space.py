"""Covariances in the tangent space at their Riemannian mean, then logistic regression.

Barachant, Bonnet, Congedo and Jutten, "Multiclass brain-computer interface classification by Riemannian
geometry", IEEE Trans. Biomed. Eng. 59 (2012). Tested against pyRiemann, which is not used here because it
imports PyTorch and Matplotlib.
"""

from typing import Any

import numpy as np

from amanet.models.array_backend import NUMPY_BACKEND, ArrayBackend
from amanet.models.classical import ClassicalModel, State, compute_power_floor, extract_linear_state
from amanet.signal.alignment import apply_to_eigenvalues


class TangentSpace(ClassicalModel):
    def fit_state(self, windows: np.ndarray, y: np.ndarray, base: State | None) -> State:
        from sklearn.linear_model import LogisticRegression

        state = base or self._fit_reference(windows)
        classifier = LogisticRegression(max_iter=1000).fit(self.extract_features(windows, state), y)
        return state | extract_linear_state(classifier, base)

    def _fit_reference(self, windows: np.ndarray) -> State:
        floor = compute_power_floor(windows)
        covariances = np.stack([_estimate_oas(X.astype(float), floor, NUMPY_BACKEND) for X in windows])
        return {"floor": floor, "whitening": _compute_inverse_root(_compute_riemannian_mean(covariances))}

    def compute_features(self, windows: Any, state: State, backend: ArrayBackend) -> Any:
        whitened = state["whitening"] @ _estimate_oas(windows, state["floor"], backend) @ state["whitening"]
        # Keeping both triangles weights the off-diagonal entries as the Riemannian norm does.
        return backend.matrix_log(whitened).reshape(-1, self.n_chans**2)


def _estimate_oas(windows: Any, floor: Any, backend: ArrayBackend) -> Any:
    """Return full-rank covariances by oracle approximating shrinkage (Chen, Wiesel, Eldar and Hero 2010)."""
    n_chans, n_times = windows.shape[-2:]
    identity = backend.eye(n_chans)
    centered = windows - windows.mean(-1)[..., None]
    empirical = centered @ centered.mT / n_times + floor * identity
    power = (empirical * identity).sum((-2, -1)) / n_chans
    mean_square = (empirical * empirical).mean((-2, -1)) / (power * power)  # independent of the signal's unit
    shrinkage = (mean_square + 1) / ((n_times + 1) * (mean_square - 1 / n_chans)).clip(1e-12, None)
    shrinkage = shrinkage.clip(None, 1.0)[..., None, None]
    return (1 - shrinkage) * empirical + shrinkage * power[..., None, None] * identity


def _compute_inverse_root(matrix: np.ndarray) -> np.ndarray:
    return apply_to_eigenvalues(lambda eigenvalues: eigenvalues**-0.5, matrix)


def _compute_riemannian_mean(covariances: np.ndarray) -> np.ndarray:
    """Return the matrix (n, n) that minimizes the sum of squared geodesic distances to `covariances`."""
    mean, step_size, previous_norm = covariances.mean(0), 1.0, np.inf
    for _ in range(50):
        whitener, root = _compute_inverse_root(mean), apply_to_eigenvalues(np.sqrt, mean)
        gradient = apply_to_eigenvalues(np.log, whitener @ covariances @ whitener).mean(0)
        norm = float(np.linalg.norm(gradient))
        if norm < 1e-4:
            break
        if norm > 0.9 * previous_norm:  # full steps overshoot when the matrices are far apart
            step_size /= 2
        mean, previous_norm = root @ apply_to_eigenvalues(np.exp, step_size * gradient) @ root, norm
    return mean
