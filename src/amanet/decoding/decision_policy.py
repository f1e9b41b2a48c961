"""The automatic decision policy: evidence accumulation against a threshold for a false activation rate.

A class's evidence is its accumulated log odds plus the activity, each relative to its running mean. At rest
that is noise, and Rice's formula for the rate of level crossings gives the threshold from its variance.
The variance is tracked through short-term differences, which a sustained movement hardly affects, and
rest signal calibrates the ratio between the two.
"""

import math
from collections import deque

import numpy as np

from amanet.decoding.idle_state import RestStatistics

ACCUMULATION_SECONDS = 1.3
ACTIVITY_SECONDS = 0.2
ACTIVITY_WEIGHT = 0.7
MIN_PROBABILITY = 1e-12
MAX_INPUT = 6.0  # in standard deviations, so that an overconfident window does not delay the return to idle
LAG_SECONDS = 0.5
# The running statistics' time constants, and the duration that their initial values count for.
CLASS_MEAN_SECONDS, CLASS_MEAN_PRIOR_SECONDS = 60.0, 20.0
ACTIVITY_MEAN_SECONDS = 15.0
# The activity drifts until the alignment settles, so at first its mean covers only part of the elapsed time.
ACTIVITY_MEAN_FRACTION = 0.4
VARIANCE_SECONDS, VARIANCE_PRIOR_SECONDS = 60.0, 3.0
MAX_MEAN_STEP = 2.0  # in standard deviations, so that a sustained movement hardly shifts the mean
# The ratio of variance to difference variance at rest, per second of the window, and the duration of rest
# that the prior counts for.
PRIOR_VARIANCE_RATIO, RATIO_PRIOR_SECONDS, MAX_VARIANCE_RATIO = 0.88, 200.0, 2.0
PRIOR_DIFFERENCE_VARIANCE = 0.3
MIN_NOISE = 0.68  # weaker evidence than this noise implies would often select the wrong class
MAX_CLASS_NOISE = 0.8  # noisier log odds are scaled down to this, so that they do not outweigh the activity
CROSSINGS_PER_MINUTE = 7.0  # Rice's constant: the activations per class at a threshold of zero
MIN_Z_SCORE = 0.5


def compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return each class's log odds against the others (..., n_classes), which is zero at chance."""
    probabilities = np.maximum(probabilities, MIN_PROBABILITY, dtype=float)
    n_classes = probabilities.shape[-1]
    return np.log((n_classes - 1) * probabilities / (probabilities @ (1 - np.eye(n_classes))))


def compute_z_threshold(false_activations_per_minute: float, n_movements: int) -> float:
    """Return the threshold in standard deviations at which Gaussian noise activates at that rate."""
    ratio = n_movements * CROSSINGS_PER_MINUTE / false_activations_per_minute
    return math.sqrt(max(2 * math.log(ratio), MIN_Z_SCORE**2))


def compute_decay(period: float, time_constant: float) -> float:
    """Return the factor per `period` of an exponential moving average; 0 for no averaging."""
    return math.exp(-period / time_constant) if time_constant else 0.0


def compute_variance_reduction(time_constant: float, window_seconds: float) -> float:
    """Return the factor by which exponential averaging reduces the variance of a sliding window's output."""
    ratio = time_constant / window_seconds
    return 1 - ratio * (1 - compute_decay(1, ratio))


def measure_rest(inputs: np.ndarray, differences: np.ndarray, seconds: float) -> RestStatistics:
    """Return the statistics of inputs at rest and of their changes over `LAG_SECONDS`, both (n, n_inputs)."""
    return RestStatistics(inputs.var(axis=0), (differences**2).mean(axis=0), seconds)


class EvidenceAccumulator:
    """Converts one window's log odds and activity per `period` to the z-score of each class's evidence."""

    def __init__(
        self,
        n_classes: int,
        period: float,
        window_seconds: float,
        accumulation_seconds: float = ACCUMULATION_SECONDS,
    ) -> None:
        def stack_inputs(for_classes: float, for_activity: float) -> np.ndarray:
            return np.array([for_classes] * n_classes + [for_activity])

        self._period = period
        time_constants = stack_inputs(accumulation_seconds, min(accumulation_seconds, ACTIVITY_SECONDS))
        self._decay = np.array([compute_decay(period, seconds) for seconds in time_constants])
        self._variance_weights = stack_inputs(1, ACTIVITY_WEIGHT**2) * [
            compute_variance_reduction(seconds, window_seconds) for seconds in time_constants
        ]
        self._max_mean_seconds = stack_inputs(CLASS_MEAN_SECONDS, ACTIVITY_MEAN_SECONDS)
        self._mean_prior_seconds = stack_inputs(CLASS_MEAN_PRIOR_SECONDS, period)
        self._mean_fraction = stack_inputs(1, ACTIVITY_MEAN_FRACTION)
        self._mean = np.zeros(n_classes + 1)
        self._difference_variance = np.full(n_classes + 1, PRIOR_DIFFERENCE_VARIANCE)
        self._variance_ratio = np.full(n_classes + 1, PRIOR_VARIANCE_RATIO * window_seconds)
        self._max_variance_ratio = MAX_VARIANCE_RATIO * window_seconds
        self._ratio_seconds, self._seconds = RATIO_PRIOR_SECONDS, 0.0
        self._history: deque[np.ndarray] = deque(maxlen=round(LAG_SECONDS / period) + 1)
        self.reset_state()

    @property
    def lag(self) -> int:
        """The number of periods in `LAG_SECONDS`."""
        return (self._history.maxlen or 1) - 1

    def reset_state(self) -> None:
        """Discard the accumulated evidence, and keep the running statistics."""
        self._history.clear()
        self._accumulated = np.zeros_like(self._mean)

    def calibrate_noise(self, rest: RestStatistics) -> None:
        """Update the noise estimate with statistics of signal that is known to be rest."""
        ratio = np.minimum(
            rest.variance / np.maximum(rest.difference_variance, 1e-12), self._max_variance_ratio
        )
        self._ratio_seconds += rest.seconds
        self._variance_ratio += rest.seconds / self._ratio_seconds * (ratio - self._variance_ratio)
        if not self._seconds:
            self._difference_variance = rest.difference_variance.astype(float)

    def push(self, inputs: np.ndarray) -> np.ndarray:
        """Return the z-scores (n_classes,) after `inputs`: the classes' log odds and then the activity."""
        if not self._seconds:
            self._mean[-1] = inputs[-1]
        self._seconds += self._period
        self._history.append(inputs)
        if len(self._history) > self.lag:
            step = self._period / min(self._seconds + VARIANCE_PRIOR_SECONDS, VARIANCE_SECONDS)
            self._difference_variance += step * ((inputs - self._history[0]) ** 2 - self._difference_variance)
        variance = self._variance_ratio * self._difference_variance
        terms = self._variance_weights * variance
        scale = MAX_CLASS_NOISE / np.maximum(np.sqrt(terms[:-1]), MAX_CLASS_NOISE)
        noise = np.maximum(np.sqrt(scale**2 * terms[:-1] + terms[-1]), MIN_NOISE)

        limit = MAX_MEAN_STEP * np.maximum(np.sqrt(variance), MIN_NOISE)
        mean_seconds = self._mean_fraction * self._seconds + self._mean_prior_seconds
        step = self._period / np.minimum(mean_seconds, self._max_mean_seconds)
        self._mean += step * np.minimum(np.maximum(inputs - self._mean, -limit), limit)
        limit, centered = MAX_INPUT * noise.max(), (inputs - self._mean) * np.concatenate([scale, np.ones(1)])
        centered = np.minimum(np.maximum(centered, -limit), limit)
        self._accumulated = self._decay * self._accumulated + (1 - self._decay) * centered
        return (self._accumulated[:-1] + ACTIVITY_WEIGHT * self._accumulated[-1]) / noise
