"""`StreamPreprocessor` for blocks of a fixed size."""

import math
from typing import Any

import numpy as np

from amanet.onnx_export.preprocessing_graph import build_block_matrices
from amanet.onnx_export.tracing.program import Program
from amanet.signal import resampling
from amanet.signal.preprocessing import Preprocessing


class TracedPreprocessor:
    """Resamples and filters blocks (n_chans, block_size) at `sfreq`."""

    def __init__(
        self, program: Program, preprocessing: Preprocessing, sfreq: float, n_chans: int, block_size: int
    ) -> None:
        self._program = program
        self._ratio = ratio = resampling.compute_resampling_ratio(sfreq, preprocessing.sfreq)
        taps = np.ones(1) if ratio == 1 else resampling.design_antialiasing_filter(ratio)
        self._taps = program.convert(np.pad(taps, 1))
        # The number of outputs per block alternates between these two.
        self._min_outputs, self._max_outputs = math.floor(block_size * ratio), math.ceil(block_size * ratio)
        self._filter_matrices = program.convert(
            [self._build_filter_matrix(preprocessing.sos, n) for n in (self._min_outputs, self._max_outputs)]
        )
        self._offset = np.zeros((n_chans, 1))
        self._history = np.zeros((n_chans, -resampling.find_first_input(ratio, 0)))
        self._phase: Any = 0.0  # of the next output after the next input, at the upsampled rate
        self._filter_state = np.zeros((n_chans, 2 * len(preprocessing.sos)))
        program.declare_state(self, "_offset", "_history", "_phase", "_filter_state")

    def process_block(self, samples: Any) -> tuple[Any, Any]:
        """Return the output, padded with zeros to its maximum length, and its actual length."""
        up, down = self._ratio.as_integer_ratio()
        block_size, n_history = samples.shape[1], self._history.shape[1]
        self._offset = np.where(self._program.is_started, self._offset, samples[:, :1])
        inputs = np.concatenate([self._history, samples - self._offset], axis=1)
        lags = np.arange(self._max_outputs) * down - np.arange(-n_history, block_size)[:, None] * up
        resampled = inputs @ self._taps.take((self._phase + (lags + 1)).clip(0, len(self._taps) - 1))
        n_outputs = np.ceil((block_size * up - self._phase) / down)
        self._phase += n_outputs * down - block_size * up
        self._history = inputs[:, block_size:]

        matrix = self._filter_matrices.take(n_outputs - self._min_outputs)
        filtered = np.concatenate([resampled, self._filter_state], axis=1) @ matrix
        self._filter_state = filtered[:, self._max_outputs :]
        return filtered[:, : self._max_outputs], n_outputs

    def _build_filter_matrix(self, sos: np.ndarray, n_times: int) -> np.ndarray:
        """Return the map from `n_times` padded samples and the state to the padded output and next state."""
        matrix, padding = (
            np.hstack(build_block_matrices(sos, n_times)),
            [n_times] * (self._max_outputs - n_times),
        )
        return np.insert(np.insert(matrix, padding, 0, axis=0), padding, 0, axis=1)
