"""Timestamp analysis: gaps, the measured sampling rate, and the sample positions of events.

A host computer timestamps samples on arrival, often in bursts. A sample's lag is its timestamp minus the time
that its index implies. A transmission delay raises the lag temporarily; lost samples raise it permanently.
"""

import numpy as np

MIN_GAP_SECONDS = 0.06
SETTLING_SECONDS = 2.0
KNOT_SECONDS = 5.0
MAX_BURST_SECONDS = 0.9
NOMINAL_SFREQS = (100, 125, 128, 160, 200, 220, 240, 250, 256, 300, 500, 512, 600, 1000, 1024, 1200, 2000,
                  2048)  # fmt: skip


def find_gaps(
    timestamps: np.ndarray,
    sfreq: float,
    *,
    min_gap: float | None = None,
    settling_seconds: float = SETTLING_SECONDS,
    jitter: float | None = None,
) -> tuple[int, ...]:
    """Return the indices at which the lag shifts by over `min_gap + jitter` seconds for `settling_seconds`.

    By default, `jitter` is the range of the lag before each candidate.
    """
    min_gap = min_gap or max(MIN_GAP_SECONDS, 2.5 / sfreq)
    n_settling = max(1, round(settling_seconds * sfreq))
    lags = timestamps - np.arange(len(timestamps)) / sfreq
    jumps = np.diff(lags)
    gaps = [0]
    for index in np.flatnonzero(np.abs(jumps) > min_gap) + 1:
        before, after = lags[max(gaps[-1], index - n_settling) : index], lags[index : index + n_settling]
        # The minimum lag on each side is the one without transmission delay.
        shift = (after.min() - before.min()) * np.sign(jumps[index - 1])
        if shift > min_gap + (np.ptp(before) if jitter is None else jitter):
            gaps.append(int(index))
    return tuple(gaps[1:])


def compute_mean_interval(timestamps: np.ndarray) -> float:
    """Return the mean sampling interval, excluding long pauses. Rounded timestamps would bias the median."""
    intervals = np.diff(timestamps)
    if not len(intervals):
        return 0.0
    median = abs(np.median(intervals))
    is_regular = np.mean((intervals > 0) & (intervals <= 2.5 * median)) > 0.98
    is_short = np.abs(intervals) <= (2.5 * median if is_regular else max(10 * median, MAX_BURST_SECONDS))
    return float(intervals[is_short].sum() / max(1, is_short.sum()))


def measure_sfreq(timestamps: np.ndarray) -> float | None:
    """Return the sampling rate between the gaps, or None if the timestamps are constant."""
    interval = compute_mean_interval(timestamps)
    if not interval > 1e-7:
        return None
    edges = np.array([0, *find_gaps(timestamps, 1 / interval), len(timestamps)])
    seconds = (timestamps[edges[1:] - 1] - timestamps[edges[:-1]]).sum()
    return float((np.diff(edges) - 1).sum() / seconds) if seconds > 0 else None


def round_to_nominal_sfreq(measured: float) -> float:
    """Return the nominal sampling rate of a device that runs at `measured` Hz."""
    nearest = min(NOMINAL_SFREQS, key=lambda sfreq: abs(sfreq - measured))
    if abs(measured - round(measured)) < 1e-5 * measured:
        return float(round(measured))
    return float(nearest) if abs(measured / nearest - 1) < 0.008 else round(measured, 3)


def convert_times_to_samples(
    times: np.ndarray, timestamps: np.ndarray, gaps: tuple[int, ...], sfreq: float
) -> np.ndarray:
    """Return the fractional sample index of each time, without jitter; NaN outside the recorded segments."""
    samples = np.full(len(times), np.nan)
    for start, stop in zip((0, *gaps), (*gaps, len(timestamps)), strict=True):
        block_starts = np.arange(start, stop, max(1, round(KNOT_SECONDS * sfreq)))
        block_starts = block_starts[: max(1, len(block_starts) - 1)]  # merge the last, short block
        sizes = np.diff(block_starts, append=stop)
        centers = block_starts + (sizes - 1) / 2
        origin = timestamps[start]
        knots = np.add.reduceat(timestamps[start:stop] - origin, block_starts - start) / sizes + origin
        positions = times * sfreq + np.interp(times, knots, centers - knots * sfreq)
        inside = np.isnan(samples) & (positions > start - 0.5) & (positions < stop - 0.5)
        samples[inside] = np.maximum(positions[inside], start)
    return samples
