"""Evidence of repeated and lost packets in the rows that a host computer logged."""

import numpy as np

from amanet.data.quality import MIN_GAP_SAMPLES, find_spans
from amanet.data.timestamps import compute_mean_interval

MAX_COMPARED_CHANNELS = 8
MAX_REPEAT_DISTANCE = 4096  # rows; a program that polls a ring buffer logs its latest rows again


def is_sample_clock(timestamps: np.ndarray) -> bool:
    """Return whether each sample has its own time slot, as opposed to a time of arrival."""
    intervals = np.diff(timestamps)
    median = np.median(intervals) if len(intervals) else 0
    return bool(median > 0 and np.mean(np.abs(intervals - median) <= 0.5 * median) > 0.98)


def find_original_rows(signal: np.ndarray, timestamps: np.ndarray | None) -> np.ndarray:
    """Return the index of the row that each row of `signal` (n_channels, n_rows) repeats, or its own."""
    import pandas as pd

    rows = np.arange(signal.shape[1])
    signal = signal[:: -(-len(signal) // MAX_COMPARED_CHANNELS)]
    keys = np.zeros(len(rows), np.uint64)
    for channel in signal:
        keys = (keys ^ channel.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
    follows_copy = np.append(False, keys[1:] == keys[:-1])
    for start, stop in find_spans(follows_copy):
        follows_copy[start:stop] = stop - start < MIN_GAP_SAMPLES - 1  # a longer run is a dropout
    originals = np.maximum.accumulate(np.where(follows_copy, 0, rows))
    has_slots = timestamps is not None and is_sample_clock(timestamps)
    if timestamps is not None and not (has_slots and (np.diff(timestamps) > 0).all()):
        codes, uniques = pd.factorize(keys)
        first = np.empty(len(uniques), int)
        first[codes[::-1]] = rows[::-1]
        distance = rows - first[codes]
        # One equal row may be a coincidence. Two different rows in the same order are not.
        is_pair = (distance[1:] == distance[:-1]) & (distance[1:] > 1) & (distance[1:] <= MAX_REPEAT_DISTANCE)
        is_block = np.append(is_pair, False) | np.append(False, is_pair)
        originals = np.where(is_block, rows - distance, originals)
        if has_slots:
            originals = np.where(timestamps[originals] == timestamps, originals, rows)
    elif has_slots:  # the recorder filled the slots of lost samples
        return rows
    is_repeat = originals != rows
    return originals if is_repeat.mean() > 20 * _estimate_coincidence_rate(signal, ~is_repeat) else rows


def _estimate_coincidence_rate(signal: np.ndarray, is_original: np.ndarray) -> float:
    """Return the probability that quantization alone makes two consecutive rows equal."""
    rate = 1.0
    for channel in signal[:, np.flatnonzero(is_original)[:5000]]:
        steps = np.abs(np.diff(channel[np.isfinite(channel)]))
        if steps.any():
            rate *= float(steps[steps > 0].min() / np.median(steps[steps > 0]))
    return rate


def find_packet_ends(timestamps: np.ndarray) -> np.ndarray:
    """Return the last row of each burst of rows but the final one. Without bursts, each row is a packet."""
    intervals, mean = np.diff(timestamps), compute_mean_interval(timestamps)
    is_bursty = np.median(intervals) < 0.5 * mean
    return np.flatnonzero(intervals > 1.5 * mean) if is_bursty else np.arange(len(intervals))


def measure_packet_sfreq(timestamps: np.ndarray) -> float | None:
    """Return the rate within and between consecutive packets, if missing packets lower the mean rate."""
    if len(ends := find_packet_ends(timestamps)) < 20:
        return None
    seconds, sizes = np.diff(timestamps[ends]), np.diff(ends)
    periods = seconds / sizes
    if not (median := float(np.median(periods))) > 0:
        return None
    is_late, is_early = periods > 1.5 * median, periods < 0.5 * median
    # A delayed packet is followed by early ones. A lost packet is not.
    if is_late.sum() < max(3, 4 * is_early.sum()):
        return None
    is_regular = ~is_late & ~is_early
    return float(sizes[is_regular].sum() / seconds[is_regular].sum())


def count_lost_samples(counter: np.ndarray) -> int | None:
    """Return the number of samples that a cyclic sample counter skips, or None if it is no such counter."""
    counter = np.trim_zeros(counter[np.isfinite(counter)])  # files may be padded
    if len(counter) < 3 or not (step := np.median(np.diff(counter))) > 0:
        return None
    steps = np.diff(counter) % (np.ptp(counter) + step) / step
    return int(np.sum(steps[steps > 1] - 1)) if np.mean(steps == 1) > 0.7 else None
