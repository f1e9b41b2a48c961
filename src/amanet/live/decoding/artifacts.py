"""Artifact detection on a stream, relative to each channel's running median amplitude."""

import numpy as np

from amanet.data.quality import MAX_AMPLITUDE_RATIO, compute_peak_to_peak, compute_rms, is_unit_mismatch
from amanet.live.timestamp_monitor import BLOCKS_PER_SECOND

# Blinks reach hundreds of microvolts on frontal channels, and rejecting each would leave no time to decide.
MIN_REFERENCE_PEAK_TO_PEAK = 60.0
MAX_REFERENCE_RMS_RATIO = 5.0  # to the training signal, so that sustained noise never becomes the reference
MEDIAN_STEP = 0.01  # relative step of the running median per block
ARTIFACT_MEDIAN_STEP = 0.001


class ArtifactMonitor:
    """Flags channels whose in-band RMS or raw peak-to-peak amplitude is over `limit` times its median."""

    def __init__(self, training_rms: np.ndarray, limit: float) -> None:
        self._training_rms, self._limit = training_rms, limit
        self._is_used = training_rms > 0
        max_rms = MAX_REFERENCE_RMS_RATIO * np.maximum(training_rms, np.median(training_rms[self._is_used]))
        self._upper = np.stack([max_rms, np.full_like(max_rms, np.inf)])
        self._lower = np.array([[0.0], [MIN_REFERENCE_PEAK_TO_PEAK]])
        self._initial: list[np.ndarray] = []
        self._reference: np.ndarray | None = None  # (2, n_chans): RMS and peak-to-peak amplitude
        self.has_wrong_unit = False

    def check_block(
        self, samples: np.ndarray, preprocessed: np.ndarray, is_lost: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the masks of the "flat" and "noisy" channels, if any, of a raw and preprocessed block."""
        rms, peak_to_peak = amplitudes = np.array([compute_rms(preprocessed), compute_peak_to_peak(samples)])
        is_flat = (peak_to_peak == 0) & self._is_used
        if not self._initial and (has_signal := self._is_used & ~is_flat).any():
            self.has_wrong_unit = is_unit_mismatch(
                np.median(rms[has_signal] / self._training_rms[has_signal])
            )
            if self.has_wrong_unit:
                return {}
        is_flat |= (rms <= self._training_rms / MAX_AMPLITUDE_RATIO) & self._is_used
        if not (is_valid := self._is_used & ~is_flat & ~is_lost).any():
            return {"flat": is_flat} if is_flat.any() else {}
        if self._reference is None:
            self._initial.append(_fill_invalid(amplitudes, is_valid | ~self._is_used))
            reference = np.median(self._initial, axis=0)
            self._reference = reference if len(self._initial) == BLOCKS_PER_SECOND else None
            # Recheck the initial blocks, because their reference was based on too few blocks.
            is_noisy = self._find_outliers(np.max(self._initial, axis=0), reference)
        else:
            if is_lost.any():  # so that the signal is no outlier when it returns
                self._reference = _fill_invalid(self._reference, ~is_lost)
            is_noisy = self._find_outliers(amplitudes, self._reference)
            step = np.where(is_noisy, ARTIFACT_MEDIAN_STEP, MEDIAN_STEP) * ~is_flat
            self._reference *= 1 + step * np.sign(amplitudes - self._reference)
        return {fault: mask for fault, mask in (("flat", is_flat), ("noisy", is_noisy)) if mask.any()}

    def _find_outliers(self, amplitudes: np.ndarray, reference: np.ndarray) -> np.ndarray:
        return (amplitudes / self._limit > np.minimum(np.maximum(reference, self._lower), self._upper)).any(
            axis=0
        )


def _fill_invalid(amplitudes: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Return `amplitudes` (2, n_chans) with the median of the valid channels in place of the others."""
    return np.where(is_valid, amplitudes, np.median(amplitudes[:, is_valid], axis=1, keepdims=True))
