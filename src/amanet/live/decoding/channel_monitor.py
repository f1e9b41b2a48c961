"""Tracking of a stream's lost electrodes, and of their recovery."""

import numpy as np

from amanet.decoding.lost_channels import find_lost_channels, measure_hum

CHECK_INTERVAL_SECONDS = 0.5
# A shorter fault only suspends decoding. Muscle activity also reaches the other channels, and lasts longer.
FAULT_TIMEOUT_SECONDS = {"flat": 1.0, "broken": 1.0, "noisy": 3.0}
# One second of signal reveals a large drop in amplitude before the window is full of it.
RECENT_MAX_RATIO = 0.2


class ChannelMonitor:
    """Marks a channel as lost until `recovery_seconds` pass without a fault on it.

    Attributes
    ----------
    faults : ndarray of str, shape (n_chans,)
        Why each channel is lost, or "".
    is_lost : ndarray of bool, shape (n_chans,)
    """

    def __init__(
        self,
        expected_rms: np.ndarray,
        sfreq: float,
        window_sfreq: float,
        period: float,
        recovery_seconds: float,
    ) -> None:
        self._expected_rms, self._sfreq, self._period = expected_rms, sfreq, period
        self._n_recent, self._recovery_seconds = round(window_sfreq), recovery_seconds
        self._check_interval = round(CHECK_INTERVAL_SECONDS / period)
        self._n_blocks = 0
        self._raw_blocks: list[np.ndarray] = []
        self._fault_seconds = np.zeros(len(expected_rms))
        self._recovery_times = np.zeros(len(expected_rms))
        self.faults = np.full(len(expected_rms), "", "U8")
        self.is_lost = np.zeros(len(expected_rms), bool)

    def update_faults(
        self, samples: np.ndarray, window: np.ndarray | None, block_faults: dict[str, np.ndarray]
    ) -> bool:
        """Process one block, and return whether `is_lost` changed.

        Parameters
        ----------
        samples, window : ndarray
            The finite raw block, and the preprocessed window that ends with it, or None if it is not full.
        block_faults : dict
            The mask of the channels with each fault of `FAULT_TIMEOUT_SECONDS` in this block.
        """
        self._n_blocks += 1
        now = self._n_blocks * self._period
        self._raw_blocks = [*self._raw_blocks[1 - 2 * self._check_interval :], samples]
        found = self._find_persistent_faults(block_faults)
        if window is not None and self._n_blocks % self._check_interval == 0:
            found += self._check_window(window)
        if not (found or self.is_lost.any()):
            return False
        for faults in found:
            self._recovery_times[faults != ""] = now + self._recovery_seconds
            # Keep the first diagnosis: a filter transient at recovery resembles other faults.
            self.faults = np.where(self.faults == "", faults, self.faults)
        self.faults[self._recovery_times <= now] = ""
        previous, self.is_lost = self.is_lost, self.faults != ""
        return bool((previous != self.is_lost).any())

    def _find_persistent_faults(self, block_faults: dict[str, np.ndarray]) -> list[np.ndarray]:
        if not (block_faults or self._fault_seconds.any()):
            return []
        is_faulty = np.any([np.zeros_like(self.is_lost), *block_faults.values()], axis=0)
        seconds = self._fault_seconds + np.where(is_faulty, self._period, -self._period)
        self._fault_seconds = seconds.clip(0, max(FAULT_TIMEOUT_SECONDS.values()))
        return [
            np.where(mask & (self.is_lost | (seconds >= FAULT_TIMEOUT_SECONDS[fault] - 1e-6)), fault, "")
            for fault, mask in block_faults.items()
        ]

    def _check_window(self, window: np.ndarray) -> list[np.ndarray]:
        if not window.any():
            return []
        hum_rms = measure_hum(np.concatenate(self._raw_blocks, axis=1), self._sfreq)
        recent = window[:, -self._n_recent :]
        found = [find_lost_channels(recent, self._expected_rms, hum_rms, max_ratio=RECENT_MAX_RATIO)]
        if window.shape[1] >= 2 * self._n_recent:
            found.append(find_lost_channels(window, self._expected_rms))
        # The filtered signal of a flat channel decays slowly, so the raw blocks diagnose it.
        is_undecided = (self._fault_seconds > 0) & ~self.is_lost
        return [np.where(is_undecided & (faults != "hum"), "", faults) for faults in found]
