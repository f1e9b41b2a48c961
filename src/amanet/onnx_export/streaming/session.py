"""`Session` for single windows."""

from typing import Any

import numpy as np

from amanet.decoding.session import Session
from amanet.onnx_export.streaming.alignment import TracedAligner
from amanet.onnx_export.tracing.program import Program, convert_object
from amanet.signal.alignment import Alignment
from amanet.signal.class_balance import ClassBalance


class _TracedBalance(ClassBalance):
    def remove_bias(self, probabilities: np.ndarray, strength: float) -> np.ndarray:
        return probabilities  # the correction applies only to whole trials


class TracedSession(Session):
    _aligner: TracedAligner | None

    def declare_state(self, program: Program, alignment: Alignment | None) -> None:
        self._aligner = None if alignment is None else TracedAligner(program, alignment)
        program.declare_state(self, "_last_seconds")
        if self._balance:
            self._balance = convert_object(self._balance, _TracedBalance)
            program.declare_state(self._balance, *vars(self._balance))

    def trace_alignment(self, window: Any, seconds: float, is_lost: Any, is_valid: Any) -> Any:
        """Return `align_window(...)`. The state changes only if `is_valid`."""
        if self._aligner:
            window = self._aligner.trace_imputation(window, is_lost, is_valid)
            self._last_seconds = seconds * window.any()
            self._aligner.trace_update(
                window, seconds, self._get_one_class_probability(), is_valid & self._adapt
            )
        return self.whitener @ window
