"""Detection of electrodes that carry no EEG, in windows of a stream and in trials."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from amanet.data.quality import MAX_AMPLITUDE_RATIO, compute_rms
from amanet.decoding.montage import locate_channels
from amanet.signal.preprocessing import MAINS_FREQUENCIES
from amanet.utils.formatting import format_list

# Ratios of a channel's RMS to its expected RMS, relative to the same ratio of the median channel.
DETACHED_RATIO, UNCORRELATED_DETACHED_RATIO = 0.1, 0.4
# Desynchronization also lowers the amplitude, but volume conduction keeps the channel correlated with others.
MIN_CORRELATION = 0.4
HUM_RATIO = 10.0  # to the median channel's hum, and to its EEG
FAULTS = ("hum", "flat", "detached")  # in order of decreasing precedence
MAX_LOST_FRACTION = 0.5
SENSORIMOTOR_EXTENT = (3, 1)  # in 10-10 grid steps to the side and to the front or back of Cz


def find_lost_channels(
    X: np.ndarray,
    expected_rms: np.ndarray,
    hum_rms: np.ndarray | None = None,
    *,
    max_ratio: float = UNCORRELATED_DETACHED_RATIO,
) -> np.ndarray:
    """Return "flat", "detached", "hum" or "" for each channel, shape (..., n_chans).

    Parameters
    ----------
    X : ndarray, shape (..., n_chans, n_times)
        Finite, preprocessed signal. The default `max_ratio` requires about two seconds.
    expected_rms : ndarray, shape (n_chans,)
        The RMS of the training signal, in any unit. A channel with 0 is unused, and never lost.
    hum_rms : ndarray, shape (..., n_chans), optional
        The result of `measure_hum` for the same signal.
    max_ratio : float
        The relative amplitude below which an uncorrelated channel is detached.
    """
    masks = find_fault_masks(X, expected_rms, hum_rms, max_ratio)
    return np.select(list(masks), FAULTS, "")


def find_fault_masks(
    X: np.ndarray,
    expected_rms: np.ndarray,
    hum_rms: np.ndarray | None = None,
    max_ratio: float = UNCORRELATED_DETACHED_RATIO,
) -> tuple[np.ndarray, ...]:
    """Return the mask of each of FAULTS. The streaming export traces this function."""
    is_used, rms = expected_rms > 0, compute_rms(X)
    ratios = rms / np.where(is_used, expected_rms, 1)
    typical = _compute_upper_median(ratios[..., is_used])
    is_detached = ratios < DETACHED_RATIO * typical
    if (is_weak := (ratios < max_ratio * typical) & is_used).any():
        normalized = X / np.maximum(rms, np.finfo(np.float32).tiny).astype(X.dtype)[..., None]
        correlations = abs(normalized @ normalized.mT / X.shape[-1]) * (1 - np.eye(X.shape[-2]))
        correlations = correlations.max(axis=-1)
        # In a montage of distant or bipolar channels, a lack of correlation is normal.
        is_expected = _compute_upper_median(correlations[..., is_used]) >= MIN_CORRELATION
        is_detached |= is_weak & is_expected & (correlations < MIN_CORRELATION)
    is_hum = np.zeros_like(is_detached)
    if hum_rms is not None:
        limit = _compute_upper_median(np.stack([hum_rms, rms])[..., is_used]).max(axis=0)
        # Broadband noise also reaches the mains frequencies, but has more power in the EEG band.
        is_hum = (hum_rms > HUM_RATIO * limit) & (hum_rms > rms)
    return is_hum & is_used, (ratios <= typical / MAX_AMPLITUDE_RATIO) & is_used, is_detached & is_used


def measure_hum(raw: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the RMS at the mains frequencies in the last second of unfiltered `raw` (..., n_times)."""
    raw = raw[..., -round(sfreq) :]
    projections = (raw - raw[..., :1]) @ _build_hum_basis(raw.shape[-1], sfreq)
    return np.sqrt(2 * (projections**2).sum(axis=-1))


def can_decode_without(is_lost: np.ndarray, ch_names: Sequence[str]) -> np.ndarray:
    """Return whether enough channels remain, in all and over the sensorimotor cortex, shape (...)."""
    is_sensorimotor = find_sensorimotor_channels(ch_names)
    n_lost = is_lost.sum(axis=-1)
    max_lost = min(MAX_LOST_FRACTION * len(ch_names), max(0, len(ch_names) - 2))
    return (n_lost <= max_lost) & (
        (is_lost & is_sensorimotor).sum(axis=-1) <= MAX_LOST_FRACTION * is_sensorimotor.sum()
    )


def find_sensorimotor_channels(ch_names: Sequence[str]) -> np.ndarray:
    """Return a mask of the channels from FC5 to CP6."""
    return (abs(locate_channels(ch_names)) <= SENSORIMOTOR_EXTENT).all(axis=1)


def describe_lost_channels(ch_names: Sequence[str], faults: Sequence[str] | np.ndarray) -> str:
    """Return a list such as "C3 (detached), Cz (flat)"."""
    return format_list(
        (f"{name} ({fault})" for name, fault in zip(ch_names, faults, strict=True) if fault), 6
    )


def _compute_upper_median(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=-1)[..., values.shape[-1] // 2, None]


@lru_cache(maxsize=64)
def _build_hum_basis(n_times: int, sfreq: float) -> np.ndarray:
    """Return Hann-windowed cosines and sines (n_times, n_components) at the mains frequencies."""
    frequencies = [frequency for frequency in MAINS_FREQUENCIES if frequency < sfreq / 2]
    phases = 2 * np.pi * np.outer(np.arange(n_times) / sfreq, frequencies)
    taper = np.hanning(n_times + 2)[1:-1, None]
    return np.hstack([np.cos(phases), np.sin(phases)]) * taper / taper.sum()
