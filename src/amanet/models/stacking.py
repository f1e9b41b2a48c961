"""Stacking: the weights of an ensemble's members and of a trial's windows, fitted on held-out trials."""

import numpy as np
import scipy  # loads scipy.optimize on first use
from scipy.special import log_softmax, softmax

from amanet.exceptions import AmanetError

# Prior standard deviations of the member weights' log sum and log proportions.
SCALE_PRIOR_STD, PROPORTION_PRIOR_STD = 0.5, 0.7
# The log ratio of the first window's weight to the last one's: desynchronization is strongest early.
DECAY_PRIOR_MEAN, DECAY_PRIOR_STD = 1.3, 1.0


def compute_window_weights(n_windows: int, decay: float) -> np.ndarray:
    """Return weights (n_windows,) that sum to 1, and decrease by the factor exp(`decay`) over a trial."""
    return softmax(-decay * np.linspace(0, 1, n_windows))


def fit_stacking_weights(
    logits: np.ndarray, y: np.ndarray, sample_weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the maximum a posteriori member weights (n_members,) and window decay.

    `logits` has shape (n_rows, n_windows, n_members, n_classes). `prior` holds the prior's median weights.
    """

    def decode_parameters(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        proportions = prior * np.exp(PROPORTION_PRIOR_STD * parameters[2:])
        scale = prior.sum() * np.exp(SCALE_PRIOR_STD * parameters[0])
        return scale * proportions / proportions.sum(), DECAY_PRIOR_MEAN + DECAY_PRIOR_STD * parameters[1]

    def compute_loss(parameters: np.ndarray) -> float:
        weights, decay = decode_parameters(parameters)
        coefficients = np.outer(compute_window_weights(logits.shape[1], decay), weights).ravel()
        log_probabilities = log_softmax((coefficients @ terms).reshape(-1, len(y)), axis=0)
        return parameters @ parameters / 2 - sample_weights @ log_probabilities[y, np.arange(len(y))]

    terms = logits.transpose(1, 2, 3, 0).reshape(logits.shape[1] * len(prior), -1)
    initial = np.zeros(2 + len(prior))
    return decode_parameters(
        scipy.optimize.minimize(compute_loss, initial, bounds=[(-10, 10)] * len(initial)).x
    )


def split_folds(y: np.ndarray, n_folds: int) -> list[np.ndarray]:
    """Return stratified masks that are contiguous in recording order, so adjacent trials stay together."""
    counts = np.bincount(y)
    if n_folds < 2:
        raise AmanetError(f"n_networks must be >= 2, got {n_folds}. For one network, set `model='amanet'`.")
    if counts.min() < 2:
        raise AmanetError("The default model requires two training trials of each class. Record more trials.")
    n_folds = min(n_folds, int(counts.min()))
    fold_indices = np.empty(len(y), int)
    for label, count in enumerate(counts):
        fold_indices[y == label] = np.arange(count) * n_folds // count
    return [fold_indices == index for index in range(n_folds)]
