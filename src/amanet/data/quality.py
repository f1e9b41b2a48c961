"""Artifact detection for files, arrays and streams."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from amanet.data.recording import Recording
from amanet.data.trials import Trials, get_signal

MAX_BAD_FRACTION = 0.2  # of a channel's duration, or of a file's trials
MAX_RAILED_FRACTION = 0.05  # of a channel's samples, held at its maximum or minimum
MAX_AMPLITUDE_RATIO = 200.0  # devices and subjects differ by factors of tens, units by thousands
FLAT_RATIO = 0.002  # of the median peak-to-peak amplitude
OUTLIER_RATIO = 200  # of the same: not physiological, and causes filter ringing
N_SAMPLED_BLOCKS = 64
MIN_GAP_SECONDS = 0.05
MIN_GAP_SAMPLES = 10


class ArtifactMasks(NamedTuple):
    missing: np.ndarray
    flat: np.ndarray
    outlier: np.ndarray

    @property
    def combined(self) -> np.ndarray:
        return self.missing | self.flat | self.outlier


def detect_artifacts(
    amplitudes: np.ndarray, *, upper: ArrayLike = np.inf, lower: ArrayLike = 0.0
) -> ArtifactMasks:
    """Mark the amplitudes that are not finite, at most `lower`, or above `upper`. The limits broadcast."""
    is_finite = np.isfinite(amplitudes)
    return ArtifactMasks(~is_finite, amplitudes <= lower, is_finite & (amplitudes > upper))


def compute_power(signal: np.ndarray) -> np.ndarray:
    """Return the mean square over the last axis, as float64."""
    return np.einsum("...t,...t->...", signal, signal, dtype=np.float64) / signal.shape[-1]


def compute_rms(signal: np.ndarray) -> np.ndarray:
    """Return the root mean square over the last axis, as float64."""
    return np.sqrt(compute_power(signal))


def compute_peak_to_peak(signal: np.ndarray) -> np.ndarray:
    """Return the peak-to-peak amplitude over the last axis."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.ptp(signal, axis=-1)


def is_unit_mismatch(ratio: float) -> bool:
    """Return whether an amplitude ratio is too far from 1 for two signals in the same unit."""
    return not 1 / MAX_AMPLITUDE_RATIO < ratio < MAX_AMPLITUDE_RATIO


def split_into_blocks(signal: np.ndarray, sfreq: float) -> np.ndarray:
    """View (n_chans, n_samples) as one-second blocks (n_blocks, n_chans, n_times). Trials are unchanged."""
    if signal.ndim == 3:
        return signal
    length = min(max(round(sfreq), 32), signal.shape[1])
    return np.lib.stride_tricks.sliding_window_view(signal, length, axis=1)[:, ::length].swapaxes(0, 1)


def diagnose_channels(signal: np.ndarray, sfreq: float) -> list[str | None]:
    """Return "NaN", "flat", "railed" or None for each channel of continuous signal or trials."""
    blocks = split_into_blocks(signal, sfreq)
    amplitudes = compute_peak_to_peak(blocks)
    artifacts = detect_artifacts(amplitudes)
    # A block in which most channels have no signal is a dropout, and counts against no channel.
    n_valid = np.sum(~artifacts.combined, axis=1)
    is_recorded = n_valid > n_valid.max() / 2
    if not is_recorded.any():
        return ["NaN" if is_missing.any() else "flat" for is_missing in artifacts.missing.T]
    artifacts = detect_artifacts(amplitudes, lower=FLAT_RATIO * np.median(amplitudes[~artifacts.combined]))

    def diagnose_channel(index: int) -> str | None:
        if artifacts.missing[is_recorded, index].mean() > MAX_BAD_FRACTION:
            return "NaN"
        if artifacts.flat[is_recorded, index].mean() > MAX_BAD_FRACTION:
            return "flat"
        return "railed" if _is_railed(blocks[is_recorded & ~artifacts.missing[:, index], index]) else None

    return [diagnose_channel(index) for index in range(blocks.shape[1])]


def _is_railed(blocks: np.ndarray) -> bool:
    is_at_rail = (blocks == blocks.max()) | (blocks == blocks.min())
    n_held = np.count_nonzero(is_at_rail[:, 1:] & (blocks[:, 1:] == blocks[:, :-1]))
    return bool(n_held > MAX_RAILED_FRACTION * blocks.size)


def find_bad_channels(data: Recording | Trials) -> dict[str, str]:
    """Return the reason for each unusable EEG channel."""
    diagnoses = zip(data.ch_names, diagnose_channels(get_signal(data), data.sfreq), strict=True)
    reasons = {name: "marked bad" if name in data.bads else diagnosis for name, diagnosis in diagnoses}
    return {name: reason for name, reason in reasons.items() if reason}


def find_dropouts(recording: Recording, channel_indices: list[int]) -> np.ndarray:
    """Return the sample spans (n_spans, 2) in which one channel is NaN or jumps, or all are constant."""
    signal = recording.signal
    is_dropout = np.zeros(signal.shape[1], bool)
    constant_indices = np.arange(signal.shape[1] - 1)
    boundaries = [
        index for index in (*recording.breaks, *recording.run_starts) if 0 <= index < len(is_dropout)
    ]
    blocks = split_into_blocks(signal, recording.sfreq)
    amplitudes = compute_peak_to_peak(blocks[:: -(-len(blocks) // N_SAMPLED_BLOCKS)])[:, channel_indices]
    for index, limit in zip(channel_indices, _compute_outlier_limits(amplitudes), strict=True):
        channel = signal[index]
        if not compute_peak_to_peak(channel) <= limit:
            with np.errstate(invalid="ignore", over="ignore"):
                steps = np.abs(np.diff(channel, prepend=channel[0]))
            steps[boundaries] = 0
            is_dropout |= ~np.isfinite(channel) | detect_artifacts(steps, upper=limit).outlier
        constant_indices = constant_indices[channel[constant_indices] == channel[constant_indices + 1]]
    is_constant = np.zeros_like(is_dropout)
    is_constant[constant_indices] = True
    for start, stop in find_spans(is_constant):
        if stop + 1 - start >= max(MIN_GAP_SAMPLES, MIN_GAP_SECONDS * recording.sfreq):
            is_dropout[start : stop + 1] = True
    return find_spans(is_dropout)


def find_spans(mask: np.ndarray) -> np.ndarray:
    """Return the start and stop of each run of True, shape (n_spans, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def find_bad_trials(X: np.ndarray, channel_indices: list[int]) -> np.ndarray:
    """Mark the trials in which one of the channels is NaN, flat or an outlier."""
    amplitudes = compute_peak_to_peak(X)[:, channel_indices]
    return detect_artifacts(amplitudes, upper=_compute_outlier_limits(amplitudes)).combined.any(axis=1)


def _compute_outlier_limits(amplitudes: np.ndarray) -> np.ndarray:
    """Return each channel's largest plausible amplitude, from `amplitudes` (n_blocks, n_chans)."""
    columns = [np.sort(column[~detect_artifacts(column).combined]) for column in amplitudes.T]
    medians = np.array([column[(len(column) - 1) // 2] if len(column) else 1e30 for column in columns], float)
    return OUTLIER_RATIO * np.maximum(medians, np.median(medians))
