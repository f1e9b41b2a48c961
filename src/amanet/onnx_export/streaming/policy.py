"""The evidence accumulation and the decision rule."""

from typing import Any

import numpy as np

from amanet.decoding.decision_policy import EvidenceAccumulator
from amanet.live.decoding.decision_rule import RELEASE_EVIDENCE, DecisionRule
from amanet.live.decoding.evidence import EvidenceTracker
from amanet.onnx_export.tracing.program import Program, convert_object


class _History:
    """The part of `collections.deque` that the accumulator uses. It tells only whether it is full."""

    def __init__(self, program: Program, maxlen: int, n_columns: int) -> None:
        self.maxlen, self._count, self._rows = maxlen, 0, np.zeros((maxlen, n_columns))
        program.declare_state(self, "_count", "_rows")

    def __len__(self) -> int:
        return self.maxlen if self._count >= self.maxlen else 0

    def __getitem__(self, index: int) -> Any:
        return self._rows[index]

    def append(self, row: Any) -> None:
        self._rows, self._count = np.concatenate([self._rows[1:], row[None]]), self._count + 1

    def clear(self) -> None:
        self._count = 0


class _TracedAccumulator(EvidenceAccumulator):
    def declare_state(self, program: Program) -> None:
        self._history = _History(program, self.lag + 1, len(self._mean))  # type: ignore[assignment]
        program.declare_state(self, "_seconds", "_mean", "_difference_variance", "_accumulated")


class TracedEvidenceTracker(EvidenceTracker):
    def declare_state(self, program: Program) -> None:
        self._accumulator = accumulator = convert_object(self._accumulator, _TracedAccumulator)
        accumulator.declare_state(program)
        self._smoothed = np.full(len(self.is_rest), self._smoothed)
        program.declare_state(self, "_smoothed")

    def trace_window(self, probabilities: Any, aligned: Any, is_valid: Any) -> tuple[Any, Any]:
        """Return the result of `push`, or uniform probabilities and no evidence after a reset."""
        if is_valid:
            return self.push(probabilities, aligned)
        self.reset_state()
        return self._smoothed, 0.0


class TracedDecisionRule(DecisionRule):
    def declare_state(self, program: Program) -> None:
        self._program = program
        program.declare_state(self, "_leader", "_n_confident")

    def trace_decision(self, probabilities: Any, z_scores: Any, is_valid: Any) -> tuple[Any, Any]:
        """Return `select_class`, with -1 for None, and `compute_control`, with arrays in place of lists."""
        is_rest, top = self._program.convert(self._is_rest), probabilities.max()
        if self._is_automatic:
            values = z_scores / self._z_threshold
        else:
            values = (probabilities - self._chance) / max(self.threshold - self._chance, 1e-6)
        evidence = np.maximum(values, 0) * ~is_rest
        leader = (
            np.where(probabilities == top, np.arange(len(is_rest)), np.inf).min().clip(0, len(is_rest) - 1)
        )
        streak = np.where(leader == self._leader, self._n_confident, 0)
        is_confident = top >= self.threshold
        if self._is_automatic:
            is_held = evidence.take(leader) >= RELEASE_EVIDENCE
            is_triggered = (evidence.take(leader) >= 1) & (top >= self._min_probability)
            is_active = np.where(streak >= self._n_dwell_steps, is_held, is_triggered)
            is_confident = np.where(is_rest.take(leader), is_confident, is_active)
        self._leader, self._n_confident = leader, (streak + 1) * (is_confident & is_valid)
        control = np.minimum(evidence.max(), 1)
        if len(self._movements) == 2:
            control = self._program.call(self.compute_control, evidence)
        return np.where(self._n_confident >= self._n_dwell_steps, leader, -1), control
