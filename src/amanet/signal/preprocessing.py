"""Causal resampling, band-pass and notch filtering, for arrays and streams."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # loads scipy.signal on first use

from amanet.exceptions import AmanetError
from amanet.signal.resampling import Resampler, compute_resampled_length, compute_resampling_ratio

MAINS_FREQUENCIES = (50.0, 60.0)
CHUNK_ROWS, CHUNK_SIZE = 64, 2**17  # rows and float64 values per chunk, to fit in the CPU cache


@dataclass(frozen=True)
class Preprocessing:
    """Resampling to `sfreq`, then a filter for `band` (Hz): a high-pass if `band` reaches Nyquist."""

    sfreq: float
    band: tuple[float, float]

    def __post_init__(self) -> None:
        low, high = self.band
        if not (0 < low < high and low < self.sfreq / 2):
            raise AmanetError(
                f"The band {low:g}-{high:g} Hz is invalid at {self.sfreq:g} Hz. "
                f"Set `band` so that 0 < low < high and low < {self.sfreq / 2:g}."
            )

    @property
    def sos(self) -> np.ndarray:
        """The filter as second-order sections, shape (n_sections, 6)."""
        return _design_filter(self.sfreq, *self.band)

    def transform(self, samples: np.ndarray, sfreq: float) -> np.ndarray:
        """Preprocess `samples` (..., n_times), recorded at `sfreq`, from a zero filter state."""
        rows = samples.reshape(-1, samples.shape[-1])
        n_times = compute_resampled_length(rows.shape[1], compute_resampling_ratio(sfreq, self.sfreq))
        output = np.empty((len(rows), n_times), np.float32)
        n_rows = min(len(rows), CHUNK_ROWS) or 1
        step = CHUNK_SIZE // n_rows
        for row in range(0, len(rows), n_rows):
            preprocessor, n_written = StreamPreprocessor(self, sfreq), 0
            for start in range(0, rows.shape[1], step):
                chunk = preprocessor.process_chunk(rows[row : row + n_rows, start : start + step])
                output[row : row + n_rows, n_written : n_written + chunk.shape[1]] = chunk
                n_written += chunk.shape[1]
        return output.reshape(*samples.shape[:-1], n_times)


class StreamPreprocessor:
    """A `Preprocessing` with filter state. The output does not depend on the chunk boundaries."""

    def __init__(self, preprocessing: Preprocessing, sfreq: float) -> None:
        self._sos = preprocessing.sos
        self._ratio = compute_resampling_ratio(sfreq, preprocessing.sfreq)
        self._offset: np.ndarray | None = None

    def process_chunk(self, chunk: np.ndarray) -> np.ndarray:
        """Consume `chunk` (n_chans, n_times), and return the float32 output samples that it completes."""
        if chunk.shape[1] == 0:
            return chunk.astype(np.float32)
        if self._offset is None:
            # Subtracting the first sample prevents a transient from the electrode's DC offset.
            self._offset = chunk[:, :1].astype(np.float64)
            self._state = np.zeros((len(self._sos), len(chunk), 2))
            self._resampler = Resampler(self._ratio, len(chunk)) if self._ratio != 1 else None
        samples = chunk - self._offset
        if self._resampler:
            samples = self._resampler.process_chunk(samples)
        if samples.shape[1]:
            samples, self._state = scipy.signal.sosfilt(self._sos, samples, zi=self._state)
        return samples.astype(np.float32)


@cache
def _design_filter(sfreq: float, low: float, high: float) -> np.ndarray:
    nyquist = sfreq / 2
    cutoffs, filter_type = ((low, high), "bandpass") if high < nyquist else (low, "highpass")
    # Notch both mains frequencies, in the transition bands too, so that a decoder works in any country.
    notches = [
        scipy.signal.tf2sos(*scipy.signal.iirnotch(frequency, 25, fs=sfreq))
        for frequency in MAINS_FREQUENCIES
        if 0.8 * low <= frequency <= 1.25 * high and frequency < nyquist
    ]
    return np.concatenate([scipy.signal.butter(4, cutoffs, filter_type, fs=sfreq, output="sos"), *notches])
