"""Evidence, from a decoder's own predictions, of whether a session contains one class or several.

A session of one class shifts the mean covariance just as a changed electrode does. The two differ in the
variance of the logits: several classes add their separation to the variance within a class.
"""

import numpy as np
from scipy.special import expit, softmax

VARIANCE_PRIOR_SECONDS, BIAS_PRIOR_SECONDS, MEMORY_SECONDS = 16.0, 65.0, 600.0
# The log odds of one class, as a linear function of the log ratio of the session's and a class's variance.
ONE_CLASS_INTERCEPT, ONE_CLASS_SLOPE = 3.3, -6.0
# Few trials also give an unreliable reference covariance. Their variance is therefore shrunk toward zero,
# which makes the alignment follow the session unless the evidence for one class is stronger.
SHRINKAGE_TRIALS = 20
MAX_BIAS = 0.15  # of one class's logit; unequal class frequencies can cause no larger error


class ClassBalance:
    """The running mean and variance of a session's logits, weighted by seconds of signal."""

    def __init__(self, n_classes: int) -> None:
        self._seconds = 0.0
        self._mean = np.zeros(n_classes)
        self._variance_ratio = 0.0  # of the session's variance to that within one class

    @property
    def one_class_probability(self) -> float:
        weight = self._seconds / (self._seconds + VARIANCE_PRIOR_SECONDS)
        return expit(ONE_CLASS_INTERCEPT + ONE_CLASS_SLOPE * np.log1p(weight * (self._variance_ratio - 1)))

    def update_statistics(self, probabilities: np.ndarray, seconds: float, class_variance: float) -> None:
        """Add a prediction. `class_variance` is the variance of such predictions within one class."""
        weight = seconds / (self._seconds + seconds)
        deviation = compute_centered_logits(probabilities) - self._mean
        self._mean += weight * deviation
        self._variance_ratio += weight * (deviation @ deviation) / class_variance
        self._variance_ratio *= 1 - weight
        self._seconds = min(self._seconds + seconds, MEMORY_SECONDS)

    def remove_bias(self, probabilities: np.ndarray, strength: float) -> np.ndarray:
        """Return `probabilities` without the fraction `strength` of the session's mean logits."""
        bias = self._mean * self._seconds / (self._seconds + BIAS_PRIOR_SECONDS)
        return softmax(compute_centered_logits(probabilities) - strength * bias.clip(-MAX_BIAS, MAX_BIAS))


def compute_centered_logits(probabilities: np.ndarray) -> np.ndarray:
    """Return logits (..., n_classes) that sum to zero."""
    logits = np.log(np.maximum(probabilities, 1e-12), dtype=float)
    return logits - logits.mean(axis=-1, keepdims=True)


def compute_class_variance(probabilities: np.ndarray, y: np.ndarray) -> float:
    """Return the summed variance of the logits within a class, for predictions (n_trials, ..., n_classes)."""
    logits = compute_centered_logits(probabilities)
    variances = [logits[y == label].reshape(-1, logits.shape[-1]).var(axis=0).sum() for label in np.unique(y)]
    return float(np.mean(variances)) * len(y) / (len(y) + SHRINKAGE_TRIALS) + 1e-12
