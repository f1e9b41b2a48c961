"""Encoding of EEG as the quadrants of its phase steps in the beta band.

A phase step over 1/16 s does not depend on gain, polarity or a filter's phase offset. Each code is one byte:
four consecutive steps of two bits. Amplitudes, absolute phases and other bands are discarded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from amanet.data.duplicates.derivations import select_derivations

# Stored signatures depend on these values.
TICK_RATE = 64  # Hz; the resolution at which a query is aligned
TICKS_PER_SYMBOL = 4
TICKS_PER_CODE = 16
CENTER_HZ, ROLLOFF_HZ = 18.5, 4.0  # the passband is 16 Hz wide, and ends at 8.5 and 28.5 Hz
TAPER_SECONDS = 0.06
FLAT_BLOCK_TICKS = 8  # a flat signal has the code 0
MAX_STEP_RATIO = 100  # of the median step between samples; larger steps would ring for seconds
MIN_SECONDS, MIN_SFREQ = 1.0, 40.0  # below these, a segment is encoded as flat
CHUNK_SIZE = 2**17  # values per transform, to fit in the CPU cache


@dataclass(frozen=True, eq=False)
class Segment:
    """The codes of one continuous recording or one epoch."""

    name: str  # of its file
    codes: np.ndarray  # uint8 (n_derivations, n_columns): a column per tick, or per code in a Signature
    n_cues: int | None = None  # the number of trials in a continuous recording; None for an epoch


@np.errstate(invalid="ignore", over="ignore")
def encode_signal(X: np.ndarray, sfreq: float, ch_names: Sequence[str]) -> np.ndarray:
    """Encode (n_segments, n_chans, n_times) as a code per tick: (n_segments, n_derivations, n_columns)."""
    n_segments, _, n_times = X.shape
    if not X.size or n_times < MIN_SECONDS * sfreq - 1 or sfreq < MIN_SFREQ:
        return np.zeros((n_segments, 1, 1), np.uint8)
    weights = select_derivations(tuple(ch_names))
    used = np.flatnonzero(weights.any(axis=0))
    n_ticks = int(n_times * TICK_RATE / sfreq)
    codes = np.empty((n_segments, len(weights), n_ticks - TICKS_PER_CODE), np.uint8)
    scale = _estimate_step_size(X, used)
    batch_size, n_rows = max(1, CHUNK_SIZE // (n_times * len(used))), max(1, CHUNK_SIZE // n_times)
    for start in range(0, n_segments, batch_size):
        batch = X[start : start + batch_size]
        analytic = np.empty((len(batch), len(used), n_ticks), np.complex64)
        for row in range(0, len(used), n_rows):
            steps = _compute_steps(batch[:, used[row : row + n_rows]]) / scale
            steps = steps.clip(-MAX_STEP_RATIO, MAX_STEP_RATIO).astype(np.float32, copy=False)
            is_active = _mark_active_ticks(steps, sfreq, n_ticks)
            analytic[:, row : row + n_rows] = _filter_analytic(steps, sfreq)[..., :n_ticks] * is_active
        derivations = (weights[:, used] @ analytic.view(np.float32)).view(np.complex64)
        codes[start : start + batch_size] = _quantize_phase_steps(derivations)
    return codes


def _compute_steps(X: np.ndarray) -> np.ndarray:
    """Return the first difference, which removes offsets and drift, and flattens the spectrum."""
    steps = np.subtract(X[..., 1:], X[..., :-1], dtype=np.result_type(X, np.float32))
    steps[~np.isfinite(steps)] = 0
    return steps


def _estimate_step_size(X: np.ndarray, channel_indices: np.ndarray) -> float:
    """Return the median nonzero step between samples, from about 1,000 steps per channel."""
    n_segments, _, n_times = X.shape
    segments, times = np.divmod(np.linspace(0, n_segments * (n_times - 1) - 1, 997).astype(int), n_times - 1)
    steps = np.abs(
        _compute_steps(X[segments[:, None], channel_indices[:, None, None], times[:, None] + [0, 1]])
    )
    return float(np.median(steps[steps > 0])) if steps.any() else 1.0


def _mark_active_ticks(steps: np.ndarray, sfreq: float, n_ticks: int) -> np.ndarray:
    """Mark the ticks outside flat blocks. Those hold only the filter's decay, which recordings share."""
    starts = (np.arange(0, n_ticks, FLAT_BLOCK_TICKS) * sfreq / TICK_RATE).astype(int)
    is_active = np.logical_or.reduceat(steps != 0, starts.clip(max=steps.shape[-1] - 1), axis=-1)
    return is_active.repeat(FLAT_BLOCK_TICKS, axis=-1)[..., :n_ticks]


def _filter_analytic(signals: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the band's analytic signal at TICK_RATE. `signals` is tapered in place."""
    n_tapered = round(TAPER_SECONDS * sfreq)
    taper = np.hanning(2 * n_tapered + 2)[1 : n_tapered + 1].astype(np.float32)
    signals[..., :n_tapered] *= taper
    signals[..., -n_tapered:] *= taper[::-1]
    # Pad to a whole number of seconds that has only small prime factors.
    seconds = int(signals.shape[-1] / sfreq + 1.25)
    unit = 1 << max(0, seconds.bit_length() - 3)
    seconds = -(-seconds // unit) * unit
    n_fft = round(seconds * sfreq)
    response = _design_response(n_fft, sfreq)
    spectra = np.fft.rfft(signals, n_fft, norm="ortho")  # without `norm`, NumPy computes in float64
    return np.fft.ifft(spectra[..., : len(response)] * response, seconds * TICK_RATE)


@lru_cache(maxsize=4)
def _design_response(n_fft: int, sfreq: float) -> np.ndarray:
    """Return a root-raised-cosine response, with which consecutive symbols of white noise are independent."""
    frequencies = np.fft.rfftfreq(n_fft, 1 / sfreq)
    frequencies = frequencies[frequencies < TICK_RATE / 2]
    edge = (TICK_RATE / TICKS_PER_SYMBOL / 2 - np.abs(frequencies - CENTER_HZ)) / ROLLOFF_HZ + 0.5
    return np.sin(np.pi / 2 * edge.clip(0, 1)).astype(np.float32)


def _quantize_phase_steps(analytic: np.ndarray) -> np.ndarray:
    steps = analytic[..., TICKS_PER_SYMBOL:] * analytic[..., :-TICKS_PER_SYMBOL].conj()
    symbols = (steps.real > 0).view(np.uint8) + 2 * (steps.imag > 0).view(np.uint8)
    pairs = symbols[..., :-TICKS_PER_SYMBOL] + 4 * symbols[..., TICKS_PER_SYMBOL:]
    return pairs[..., : -2 * TICKS_PER_SYMBOL] + 16 * pairs[..., 2 * TICKS_PER_SYMBOL :]
