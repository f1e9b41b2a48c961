"""Random access to the codes of many segments."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amanet.data.duplicates.encoding import Segment

WINDOW_CODES, SEED_INDEX = 32, 14  # a seed is extended within 8 s around it


class CodeBuffer:
    """The rows of several segments in one array. Consecutive codes are `stride` entries apart."""

    def __init__(self, segments: Sequence[Segment], stride: int) -> None:
        padding = np.zeros(2 * WINDOW_CODES * stride, np.uint8)
        self.stride = stride
        self.codes = np.concatenate([padding, *(segment.codes.ravel() for segment in segments), padding])
        self.sizes = np.array([segment.codes.size for segment in segments])
        self.n_columns = np.array([segment.codes.shape[1] for segment in segments])
        self.offsets = np.cumsum(self.sizes) - self.sizes + len(padding)
        self.files = np.unique([segment.name for segment in segments], return_inverse=True)[1]
        self.unpadded = slice(len(padding), -len(padding))
        self._windows = sliding_window_view(self.codes, WINDOW_CODES * stride)[:, ::stride]

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the segment and the column of each position."""
        segments = np.searchsorted(self.offsets, positions, side="right") - 1
        return segments, (positions - self.offsets[segments]) % self.n_columns[segments]

    def get_windows(self, positions: np.ndarray) -> np.ndarray:
        """Return the codes (n_positions, WINDOW_CODES) around each position, which is at SEED_INDEX."""
        return self._windows[positions - SEED_INDEX * self.stride]

    def get_row_masks(self, positions: np.ndarray) -> np.ndarray:
        """Return a mask of the part of each window that is in its position's row."""
        segments, columns = self.locate(positions)
        n_before, n_after = columns // self.stride, (self.n_columns[segments] - 1 - columns) // self.stride
        return build_window_masks(SEED_INDEX - n_before, SEED_INDEX + n_after)


def build_window_masks(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return masks (n_windows, WINDOW_CODES) of the indices from `first` to `last`, inclusive."""
    indices = np.arange(WINDOW_CODES)
    return (indices >= first[:, None]) & (indices <= last[:, None])


def count_bits(windows: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the number of set bits in the masked codes of each window."""
    return np.bitwise_count((windows * masks).view(np.uint64)).sum(axis=1, dtype=int)
