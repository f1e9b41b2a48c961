"""The rules that turn smoothed probabilities and accumulated evidence into a decision."""

import math
from collections.abc import Sequence

from amanet.decoding.decision_policy import compute_z_threshold
from amanet.live.options import Policy

# The fraction of the way from chance to 1. Noise crosses a threshold more often in a stream than per trial.
THRESHOLD_FRACTION = 0.4
RELEASE_EVIDENCE = 0.35  # hysteresis: noise around the threshold must not repeat an activation


class DecisionRule:
    """Selects a class once it has met its condition for the dwell time.

    With `policy.threshold`, the condition is that probability. Otherwise a movement requires its evidence
    to reach the threshold for `policy.max_false_activations`, and the model's `min_probability`.
    """

    def __init__(
        self, policy: Policy, period: float, is_rest: Sequence[bool], min_probability: float
    ) -> None:
        self._is_rest, self._min_probability = is_rest, min_probability
        self._movements = [index for index, rest in enumerate(is_rest) if not rest]
        self._chance = 1 / len(is_rest)
        self._is_automatic = policy.threshold is None
        default = max(min_probability, round(THRESHOLD_FRACTION + (1 - THRESHOLD_FRACTION) * self._chance, 2))
        self.threshold = default if policy.threshold is None else policy.threshold
        self._z_threshold = compute_z_threshold(policy.max_false_activations, len(self._movements))
        self._n_dwell_steps = 1 + math.ceil(policy.dwell / period - 1e-6)
        self.reset_state()

    def reset_state(self) -> None:
        self._leader, self._n_confident = -1, 0

    def compute_evidence(self, probabilities: Sequence[float], z_scores: Sequence[float]) -> list[float]:
        """Return each class's evidence, which is at least 0, and 1 at the threshold."""
        if self._is_automatic:
            values = [z_score / self._z_threshold for z_score in z_scores]
        else:
            interval = max(self.threshold - self._chance, 1e-6)
            values = [(probability - self._chance) / interval for probability in probabilities]
        return [0.0 if rest else max(value, 0.0) for value, rest in zip(values, self._is_rest, strict=True)]

    def compute_control(self, evidence: Sequence[float]) -> float:
        """Return the value of `Decision.control`."""
        if len(self._movements) != 2:
            return min(max(evidence), 1.0)
        first, second = (evidence[index] for index in self._movements)
        return (second - first) / max(first, second, 1.0)

    def select_class(self, probabilities: Sequence[float], evidence: Sequence[float]) -> int | None:
        """Advance by one period, and return the index of the decided class, if any."""
        leader = probabilities.index(max(probabilities))
        streak = self._n_confident if leader == self._leader else 0
        if not self._is_automatic or self._is_rest[leader]:
            is_confident = probabilities[leader] >= self.threshold
        elif streak >= self._n_dwell_steps:
            is_confident = evidence[leader] >= RELEASE_EVIDENCE
        else:
            is_confident = evidence[leader] >= 1 and probabilities[leader] >= self._min_probability
        self._leader, self._n_confident = leader, streak + 1 if is_confident else 0
        return leader if self._n_confident >= self._n_dwell_steps else None
