"""Incremental gap detection and rate measurement on a stream's timestamps."""

from collections import deque
from itertools import pairwise
from statistics import median

import numpy as np

from amanet.data.timestamps import find_gaps

BLOCKS_PER_SECOND = 10
MIN_GAP_SECONDS = 0.015
MAX_JITTER_SECONDS = 0.3  # one long stall must not hide the gaps after it
CHUNK_JITTER_FRACTION = 0.2  # a chunk is timestamped as a whole, so its error lasts as long as the chunk
CLOCK_RESET_SECONDS = 2.0
RATE_TOLERANCE = 0.1


class TimestampMonitor:
    """Applies `find_gaps` to the last two seconds of a stream, one block at a time."""

    def __init__(self, sfreq: float) -> None:
        self._sfreq = sfreq
        self._blocks: deque[np.ndarray] = deque(maxlen=2 * BLOCKS_PER_SECOND + 1)
        self._lag_drops: deque[float] = deque(maxlen=30 * BLOCKS_PER_SECOND)
        self._checkpoints: deque[tuple[int, float]] = deque(maxlen=9)  # (sample count, lag), one per second
        self._n_blocks = 0
        self.is_late = False  # the lag exceeds the jitter, so a gap may be confirmed within a second
        self.measured_sfreq: float | None = None  # set only if it differs from the nominal rate

    def update(self, timestamps: np.ndarray, end: int, chunk_seconds: float = 0.0) -> int | None:
        """Process the block that ends at sample `end`. Return the first sample after a confirmed gap."""
        self._blocks.append(timestamps)
        recent = np.concatenate(self._blocks)
        first = end - len(recent)
        lags = recent - np.arange(first, end) / self._sfreq
        steps = np.diff(lags, prepend=lags[0])
        self.is_late = False
        if steps.min() < -CLOCK_RESET_SECONDS:
            self._blocks.clear()
            return first + int(steps.argmin())

        # A gap only raises the lag, so its recent drops measure the jitter.
        last_second = lags[-BLOCKS_PER_SECOND * len(timestamps) :]
        self._lag_drops.append(float((np.maximum.accumulate(last_second) - last_second).max()))
        jitter = min(max(self._lag_drops), MAX_JITTER_SECONDS)
        self._measure_sfreq(end, float(lags[-len(timestamps) :].min()))
        min_gap = max(MIN_GAP_SECONDS, CHUNK_JITTER_FRACTION * chunk_seconds)
        if lags[-1] - lags.min() <= min_gap + jitter / 2:
            return None

        def find_forward_gaps(margin: float) -> list[int]:
            gaps = find_gaps(recent, self._sfreq, min_gap=min_gap, settling_seconds=1, jitter=margin)
            return [index for index in gaps if steps[index] > 0]

        n_settled = len(lags) - len(last_second)
        for index in find_forward_gaps(jitter / 2):
            if n_settled - len(timestamps) < index <= n_settled:
                return first + index
        self.is_late = any(index > n_settled for index in find_forward_gaps(1.5 * jitter))
        return None

    def _measure_sfreq(self, end: int, lag: float) -> None:
        self._n_blocks += 1
        if self._n_blocks % BLOCKS_PER_SECOND != 1:
            return
        self._checkpoints.append((end, lag))
        slopes = [(b - a) * self._sfreq / (n - m) for (m, a), (n, b) in pairwise(self._checkpoints)]
        # Jitter, a gap or a stall affects single seconds. A wrong rate shifts nearly all in one direction.
        n_deviating = max(sum(sign * slope > RATE_TOLERANCE for slope in slopes) for sign in (-1, 1))
        is_wrong = n_deviating >= max(3, len(slopes) - 1)
        self.measured_sfreq = self._sfreq / max(1 + median(slopes), 1e-3) if is_wrong else None


def describe_wrong_sfreq(measured: float, nominal: float) -> str:
    """Return the message for a stream whose timestamps contradict its nominal rate."""
    return (
        f"The stream states {nominal:g} Hz, but its timestamps show about {measured:.0f} samples per second. "
        "Improve its connection, or set `sfreq` to the true rate."
    )
