"""Multinomial logistic regression with sample weights and logit offsets."""

import numpy as np
import scipy  # loads scipy.optimize on first use
from scipy.special import log_softmax

INTERCEPT_SCALE = 0.5  # the constant feature's value: the intercepts have a stronger prior than the weights
MAX_ITERATIONS, TOLERANCE = 60, 1e-5


def fit_logistic_regression(
    features: np.ndarray, y: np.ndarray, sample_weights: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights (n_classes, n_features) and intercepts (n_classes,) under a standard normal prior.

    `offsets` (n_rows, n_classes) are added to the logits, so the result corrects the model that gave them.
    """
    mean, n_classes = features.mean(0), offsets.shape[1]
    design = np.column_stack([features - mean, np.full(len(y), INTERCEPT_SCALE)]).astype(np.float32)
    weighted_targets = np.eye(n_classes)[:, y] * sample_weights

    def compute_loss(vector: np.ndarray) -> tuple[float, np.ndarray]:
        weights = vector.reshape(n_classes, -1)
        log_probabilities = log_softmax(weights.astype(np.float32) @ design.T + offsets.T, axis=0)
        residuals = np.exp(log_probabilities) * sample_weights - weighted_targets
        gradient = residuals.astype(np.float32) @ design + weights
        return vector @ vector / 2 - (log_probabilities * weighted_targets).sum(), gradient.ravel()

    initial, options = np.zeros(n_classes * design.shape[1]), {"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE}
    solution = scipy.optimize.minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options=options)
    weights = solution.x.reshape(n_classes, -1)
    return weights[:, :-1], INTERCEPT_SCALE * weights[:, -1] - weights[:, :-1] @ mean
