"""The live decoder's artifact and channel monitors, with masks in place of fault names."""

from typing import Any

import numpy as np

from amanet.data.quality import MAX_AMPLITUDE_RATIO, is_unit_mismatch
from amanet.decoding.lost_channels import find_fault_masks, measure_hum
from amanet.live.decoding import artifacts, channel_monitor
from amanet.live.timestamp_monitor import BLOCKS_PER_SECOND
from amanet.onnx_export.tracing.program import Program


class TracedArtifactMonitor(artifacts.ArtifactMonitor):
    def declare_state(self, program: Program) -> None:
        self._program, n_chans = program, len(self._training_rms)
        self._initial_amplitudes = np.zeros((2, n_chans, BLOCKS_PER_SECOND))
        self._n_initial: Any = 0
        self._medians: Any = np.zeros((2, n_chans))
        self._is_noisy = np.zeros(n_chans, bool)
        program.declare_state(
            self, "_initial_amplitudes", "_n_initial", "_medians", "_is_noisy", "has_wrong_unit"
        )

    def trace_block(self, samples: Any, rms: Any, is_lost: Any) -> dict[str, Any]:
        """Return the masks of `check_block`, given the RMS of the preprocessed block."""
        program, peak_to_peak = self._program, samples.max(axis=1) - samples.min(axis=1)
        has_signal = (peak_to_peak != 0) & self._is_used
        is_mismatch = program.call(is_unit_mismatch, np.median((rms / self._training_rms)[has_signal]))
        is_first = (self._n_initial == 0) & has_signal.any()
        self.has_wrong_unit = np.where(is_first, is_mismatch, self.has_wrong_unit)  # type: ignore[assignment]
        is_flat = (~has_signal | (rms <= self._training_rms / MAX_AMPLITUDE_RATIO)) & self._is_used
        is_valid = self._is_used & ~is_flat & ~is_lost
        is_active = is_valid.any() & ~self.has_wrong_unit
        amplitudes, is_initial = np.stack([rms, peak_to_peak]), self._n_initial < BLOCKS_PER_SECOND
        program.call_if(is_active & is_initial, self._initialize_medians, amplitudes, is_valid)
        program.call_if(is_active & ~is_initial, self._update_medians, amplitudes, is_flat, is_lost)
        return {"flat": is_flat, "noisy": self._is_noisy & is_active}

    def _initialize_medians(self, amplitudes: Any, is_valid: Any) -> None:
        indices = np.arange(BLOCKS_PER_SECOND)
        amplitudes = _fill_invalid(amplitudes, is_valid | ~self._is_used)[..., None]
        self._initial_amplitudes = np.where(indices == self._n_initial, amplitudes, self._initial_amplitudes)
        self._n_initial += 1
        self._medians = np.median(self._initial_amplitudes[..., indices < self._n_initial])
        self._is_noisy = self._find_outliers(self._initial_amplitudes.max(axis=-1), self._medians)

    def _update_medians(self, amplitudes: Any, is_flat: Any, is_lost: Any) -> None:
        self._medians = _fill_invalid(self._medians, ~is_lost)
        self._is_noisy = self._find_outliers(amplitudes, self._medians)
        step = np.where(self._is_noisy, artifacts.ARTIFACT_MEDIAN_STEP, artifacts.MEDIAN_STEP) * ~is_flat
        self._medians *= 1 + step * np.sign(amplitudes - self._medians)


class TracedChannelMonitor(channel_monitor.ChannelMonitor):
    def declare_state(self, program: Program, block_size: int) -> None:
        self._program = program
        self._raw = np.zeros((len(self.is_lost), 2 * self._check_interval * block_size))
        self._is_found = np.zeros_like(self.is_lost)
        program.declare_state(
            self, "_raw", "_is_found", "_n_blocks", "_fault_seconds", "_recovery_times", "is_lost"
        )

    def trace_block(self, samples: Any, window: Any, is_full: Any, block_faults: dict[str, Any]) -> None:
        """Update `is_lost` as `update_faults` does."""
        self._n_blocks += 1
        self._raw = np.concatenate([self._raw[:, samples.shape[1] :], samples], axis=1)
        timeouts, masks = channel_monitor.FAULT_TIMEOUT_SECONDS, np.stack(list(block_faults.values())) > 0
        seconds = self._fault_seconds + np.where(masks.any(axis=0), self._period, -self._period)
        self._fault_seconds = seconds.clip(0, max(timeouts.values()))
        is_timed_out = seconds >= np.array([[timeouts[fault] - 1e-6] for fault in block_faults])
        self._is_found = (masks & (self.is_lost | is_timed_out)).any(axis=0)
        is_due = is_full & (self._n_blocks % self._check_interval == 0) & window.any()
        self._program.call_if(is_due, self._trace_window, window)
        now = self._n_blocks * self._period
        self._recovery_times = np.where(self._is_found, now + self._recovery_seconds, self._recovery_times)
        self.is_lost = (self.is_lost | self._is_found) & (self._recovery_times > now)

    def _trace_window(self, window: Any) -> None:
        hum_rms, recent = measure_hum(self._raw, self._sfreq), window[:, -self._n_recent :]
        is_hum, *masks = find_fault_masks(
            recent, self._expected_rms, hum_rms, channel_monitor.RECENT_MAX_RATIO
        )
        if window.shape[1] >= 2 * self._n_recent:
            masks += find_fault_masks(window, self._expected_rms)
        is_undecided = (self._fault_seconds > 0) & ~self.is_lost
        self._is_found |= is_hum | (np.stack(masks).any(axis=0) & ~is_undecided)


def _fill_invalid(amplitudes: Any, is_valid: Any) -> Any:
    return np.where(is_valid, amplitudes, np.median(amplitudes[:, is_valid], axis=-1, keepdims=True))
