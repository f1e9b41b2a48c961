"""Per-channel signal quality for the web pages."""

from typing import Any

import numpy as np

from amanet.data.quality import detect_artifacts
from amanet.signal.spectra import compute_psd

FLAT_MICROVOLTS = 0.1
DETACHED_MICROVOLTS, DETACHED_RATIO = 2.5, 1 / 3  # the ratio is to the median channel
NOISY_MICROVOLTS = 75.0  # RMS at 4-40 Hz
HUM_MICROVOLTS = 30.0  # RMS at 50 or 60 Hz
NO_SIGNAL_RATING = {"state": "no signal", "microvolts": None}


class QualityMeter:
    """Rates the last second of each channel as good, hum, noisy, detached, flat or missing."""

    def __init__(self, n_chans: int, sfreq: float) -> None:
        self._sfreq = sfreq
        self._n_times = round(sfreq)
        self._recent = np.empty((n_chans, 0), np.float32)
        frequencies, _ = compute_psd(np.zeros(self._n_times), sfreq)
        is_mains = (abs(frequencies - 50) <= 2) | (abs(frequencies - 60) <= 2)
        self._band_weights = np.c_[(frequencies >= 4) & (frequencies <= 40), is_mains] * frequencies[1]

    def push(self, samples: np.ndarray) -> None:
        """Append samples (n_chans, n)."""
        self._recent = np.concatenate([self._recent, samples], axis=1)[:, -self._n_times :]

    def rate_channels(self) -> list[dict[str, Any]]:
        """Return each channel's state and RMS in microvolts. The state is "no signal" in the first second."""
        if self._recent.shape[1] < self._n_times:
            return [NO_SIGNAL_RATING] * len(self._recent)
        with np.errstate(invalid="ignore"):
            rms, hum = np.sqrt(compute_psd(self._recent.astype(float), self._sfreq)[1] @ self._band_weights).T
        masks = detect_artifacts(rms, lower=FLAT_MICROVOLTS, upper=NOISY_MICROVOLTS)
        is_detached = rms < min(DETACHED_MICROVOLTS, DETACHED_RATIO * np.median(np.nan_to_num(rms)))
        faults = [*masks, hum > HUM_MICROVOLTS, is_detached]
        states = np.select(faults, ["missing", "flat", "noisy", "hum", "detached"], "good")
        return [
            {"state": state, "microvolts": None if state == "missing" else value}
            for state, value in zip(states.tolist(), rms.tolist(), strict=True)
        ]
