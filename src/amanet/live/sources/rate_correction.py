"""Resampling of a stream whose true sampling rate differs by a few percent from the stated one."""

import logging
from collections import deque

import numpy as np

logger = logging.getLogger(__name__)

MIN_DEVIATION = 0.01  # a smaller one shifts a 30 Hz rhythm by under 0.3 Hz
MAX_DEVIATION = 0.12  # a larger one is a configuration error, which TimestampMonitor reports
SEGMENT_SECONDS = 0.5
SEGMENTS_PER_SLOPE = 4  # 2 s, which cancels the sawtooth lag of long chunks
MIN_SLOPES = 6
MAX_RELATIVE_IQR = 0.6  # of the slopes; above it, the drift is within the jitter
HALF_WIDTH = 8  # of the Lanczos kernel, in samples


class RateCorrector:
    """Measures the true rate from the timestamps, and interpolates the signal to the stated rate."""

    def __init__(self, sfreq: float) -> None:
        self._sfreq = sfreq
        self._segment_size = round(SEGMENT_SECONDS * sfreq)
        self._n_samples = 0
        self._lags = np.empty(0)
        self._min_lags: deque[float] = deque(
            maxlen=120
        )  # one per segment: the lag without transmission delay
        self._buffer: tuple[np.ndarray, np.ndarray] | None = None
        self._position = 0.0  # of the next output sample, in the buffer
        self.measured_sfreq: float | None = None  # set once it differs from the stated rate

    @property
    def is_undecided(self) -> bool:
        """Whether the lag is drifting, and more signal is needed to tell whether the rate is the cause."""
        if not 2 <= len(self._min_lags) < SEGMENTS_PER_SLOPE + MIN_SLOPES:
            return False
        return bool(np.ptp(self._min_lags) > MIN_DEVIATION * SEGMENT_SECONDS)

    def measure_rate(self, timestamps: np.ndarray, chunk_seconds: float) -> None:
        """Update `measured_sfreq` with the timestamps of the next samples."""
        indices = self._n_samples + np.arange(len(timestamps))
        self._n_samples += len(timestamps)
        self._lags = np.concatenate([self._lags, timestamps - indices / self._sfreq])
        if len(self._lags) < self._segment_size:
            return
        segments, self._lags = np.split(self._lags, [len(self._lags) - len(self._lags) % self._segment_size])
        self._min_lags.extend(segments.reshape(-1, self._segment_size).min(axis=1))
        slopes = self._compute_slopes(SEGMENTS_PER_SLOPE)
        if len(slopes) < MIN_SLOPES:
            return
        low, median, high = np.percentile(slopes, [25, 50, 75])
        is_systematic = abs(median) > MIN_DEVIATION and high - low < MAX_RELATIVE_IQR * abs(median)
        # Lost packets raise the lag in occasional steps, and a wrong rate raises it with every chunk.
        short_slopes = self._compute_slopes(1 + int(chunk_seconds / SEGMENT_SECONDS))
        if abs(np.median(short_slopes)) < abs(median) / 2:
            self.measured_sfreq = self.measured_sfreq and self._sfreq
        elif abs(median) < MAX_DEVIATION and (is_systematic or self.measured_sfreq):
            measured = self._sfreq / (1 + float(median))
            if self.measured_sfreq is None:
                logger.info(
                    f"The stream states {self._sfreq:g} Hz but runs at {measured:.1f} Hz, so it is resampled."
                )
            self.measured_sfreq = measured

    def _compute_slopes(self, n_segments: int) -> np.ndarray:
        lags = np.array(self._min_lags)
        return (lags[n_segments:] - lags[:-n_segments]) * self._sfreq / (n_segments * self._segment_size)

    def resample_chunk(self, samples: np.ndarray, timestamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the next samples (n_chans, n) and their timestamps at the stated rate."""
        if self.measured_sfreq is None:
            return samples, timestamps
        if self._buffer:
            samples, timestamps = (
                np.hstack([self._buffer[0], samples]),
                np.hstack([self._buffer[1], timestamps]),
            )
        step = self.measured_sfreq / self._sfreq
        positions = np.arange(self._position, len(timestamps) - HALF_WIDTH, step)
        indices = positions.astype(int)
        taps = indices[:, None] + np.arange(1 - HALF_WIDTH, HALF_WIDTH + 1)
        weights = np.sinc(taps - positions[:, None]) * np.sinc((taps - positions[:, None]) / HALF_WIDTH)
        weights /= weights.sum(axis=1, keepdims=True)  # electrode offsets pass unchanged
        self._position += len(positions) * step
        n_consumed = max(0, int(self._position) - HALF_WIDTH)
        self._buffer, self._position = (
            (samples[:, n_consumed:], timestamps[n_consumed:]),
            self._position - n_consumed,
        )
        resampled = np.einsum("cnt,nt->cn", samples.take(taps, axis=1, mode="clip"), weights)
        return resampled, timestamps[indices] + (positions - indices) / self.measured_sfreq
