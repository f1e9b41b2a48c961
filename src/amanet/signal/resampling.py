"""Causal polyphase resampling by a rational factor, as matrix products.

Output m is the sum over inputs j of taps[m * down - j * up] * x[j]. A block of outputs is therefore one
banded matrix times an input segment, which is several times faster than a loop over the taps.
"""

from bisect import bisect_right
from fractions import Fraction
from functools import lru_cache

import numpy as np
import scipy  # loads scipy.signal on first use
from numpy.lib.stride_tricks import sliding_window_view

MAX_RATIO_TERM = 4096
BLOCK_SIZE = 64  # outputs per matrix product; a larger matrix is mostly zeros


class Resampler:
    """Resamples a stream from a zero state. The output does not depend on the chunk boundaries."""

    def __init__(self, ratio: Fraction, n_chans: int) -> None:
        self._ratio = ratio
        self._edges, self._matrices = _build_blocks(ratio)
        self._buffer = np.zeros((n_chans, -find_first_input(ratio, 0)))
        self._n_inputs = self._n_outputs = 0

    def process_chunk(self, chunk: np.ndarray) -> np.ndarray:
        """Consume `chunk` (n_chans, n_times), and return the float64 output samples that it completes."""
        buffer = np.concatenate([self._buffer, chunk], axis=1)
        self._n_inputs += chunk.shape[1]
        origin = self._n_inputs - buffer.shape[1]
        start = first = self._n_outputs
        self._n_outputs = compute_resampled_length(self._n_inputs, self._ratio)
        resampled = np.empty((len(buffer), self._n_outputs - first))
        while start < self._n_outputs:
            matrix, column = self._find_block(start)
            inputs = buffer[:, find_first_input(self._ratio, start - column) - origin :]
            n_periods = (self._n_outputs - start) // self._edges[-1]
            if n_periods > 1 and start % self._edges[-1] == 0:
                outputs = self._resample_periods(inputs, n_periods)
            else:
                # The filter is causal, so the rows of future inputs are zero in these columns.
                weights = matrix[: inputs.shape[1], column : column + self._n_outputs - start]
                outputs = inputs[:, : len(matrix)] @ weights
            resampled[:, start - first : start - first + outputs.shape[1]] = outputs
            start += outputs.shape[1]
        self._buffer = buffer[:, find_first_input(self._ratio, start - self._find_block(start)[1]) - origin :]
        return resampled

    def _resample_periods(self, inputs: np.ndarray, n_periods: int) -> np.ndarray:
        """Batch all periods into one product per block, which is faster with few channels."""
        hop, blocks = int(self._edges[-1] / self._ratio), []
        for edge, matrix in zip(self._edges, self._matrices, strict=False):
            start = find_first_input(self._ratio, edge) - find_first_input(self._ratio, 0)
            segments = sliding_window_view(inputs, len(matrix), 1)[:, start : start + n_periods * hop : hop]
            rows = np.ascontiguousarray(segments).reshape(-1, len(matrix))
            blocks.append((rows @ matrix).reshape(len(inputs), n_periods, -1))
        return np.concatenate(blocks, axis=2).reshape(len(inputs), -1)

    def _find_block(self, output_index: int) -> tuple[np.ndarray, int]:
        phase = output_index % self._edges[-1]
        block = bisect_right(self._edges, phase) - 1
        return self._matrices[block], phase - self._edges[block]


def compute_resampling_ratio(source_sfreq: float, target_sfreq: float) -> Fraction:
    """Return the number of output samples per input sample."""
    # Limit the larger term, which determines the filter length.
    lower, higher = sorted((source_sfreq, target_sfreq))
    ratio = Fraction(lower / higher).limit_denominator(MAX_RATIO_TERM)
    return ratio if target_sfreq < source_sfreq else 1 / ratio


def compute_resampled_length(n_times: int, ratio: Fraction) -> int:
    return -(-n_times * ratio.numerator // ratio.denominator)


def find_first_input(ratio: Fraction, output_index: int) -> int:
    """Return the index of the earliest input sample that contributes to an output sample."""
    return -((_count_taps(ratio) - 1 - output_index * ratio.denominator) // ratio.numerator)


def build_resampling_matrix(ratio: Fraction, outputs: range, inputs: range) -> np.ndarray:
    """Return the weight of each input in each output, shape (n_inputs, n_outputs)."""
    taps = design_antialiasing_filter(ratio)
    lags = np.array(outputs) * ratio.denominator - np.array(inputs)[:, None] * ratio.numerator
    return np.where((lags >= 0) & (lags < len(taps)), taps.take(lags, mode="clip"), 0)


@lru_cache(maxsize=16)
def design_antialiasing_filter(ratio: Fraction) -> np.ndarray:
    """Return the taps of a low-pass filter whose stopband starts at the lower rate's Nyquist frequency."""
    cutoff = 0.9 / max(ratio.as_integer_ratio())
    linear = scipy.signal.firwin(_count_taps(ratio), cutoff, window=("kaiser", 8.0))
    # Minimum phase delays by about 3 samples of the lower rate; linear phase would delay by 20.
    taps = scipy.signal.minimum_phase(linear, n_fft=1 << (16 * len(linear)).bit_length(), half=False)
    return taps * ratio.numerator / taps.sum()


@lru_cache(maxsize=16)
def _build_blocks(ratio: Fraction) -> tuple[list[int], list[np.ndarray]]:
    """Return the edges and matrices of the output blocks in one period."""
    period = ratio.numerator * max(1, BLOCK_SIZE // ratio.numerator)
    starts = range(0, period, BLOCK_SIZE)
    matrices = []
    for start in starts:
        outputs = range(start, min(start + BLOCK_SIZE, period))
        inputs = range(find_first_input(ratio, start), outputs[-1] * ratio.denominator // ratio.numerator + 1)
        matrices.append(build_resampling_matrix(ratio, outputs, inputs))
    return [*starts, period], matrices


def _count_taps(ratio: Fraction) -> int:
    return 40 * max(ratio.numerator, ratio.denominator) + 1
