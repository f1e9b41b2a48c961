"""Selection of the EEG among the columns of a file or stream."""

from collections.abc import Sequence

import numpy as np

from amanet.data.channels import get_grid_position, infer_channel_type

# Channel types in BIDS, XDF and EEGLAB files. The field is free text, so unknown types count as EEG.
NON_EEG_TYPES = {
    "acc", "accel", "accelerometer", "adc", "audio", "aux", "battery", "counter", "dac", "ecg", "ekg", "emg",
    "eyegaze", "gsr", "gyr", "gyro", "gyroscope", "marker", "markers", "misc", "other", "ppg", "pupil",
    "quality", "resp", "stim", "sysclock", "temp", "timestamp", "trig", "trigger",
}  # fmt: skip
UNICORN_SFREQ = 250.0
UNICORN_N_CHANNELS = 8
UNICORN_WIDTHS = (17, 18)  # EEG, accelerometer, gyroscope, battery, counter, validation, optional trigger
MIN_SAMPLES = 50
N_BLOCKS, BLOCK_SAMPLES = 8, 64
GRAVITY = (1.0, 9.81)  # in g and in m/s²


def parse_channel_type(text: str) -> str:
    """Return "eog", "other" or "eeg" for the type that a file or stream states."""
    text = text.strip().lower()
    return "eog" if "eog" in text else "other" if text in NON_EEG_TYPES else "eeg"


def find_eeg_columns(
    names: Sequence[str],
    types: Sequence[str] = (),
    *,
    signal: np.ndarray | None = None,
    sfreq: float | None = None,
    device: str = "",
) -> list[int]:
    """Return the indices of the EEG columns.

    Parameters
    ----------
    names, types : sequence of str
        Each column's label and stated type; "" if it has none.
    signal : ndarray of shape (n_columns, n_samples), optional
        Identifies auxiliary columns if no column is named after a scalp site.
    sfreq, device : optional
        The sampling rate and the stream's name, which identify a known layout.
    """
    stated = list(map(parse_channel_type, types or [""] * len(names)))
    candidates = [index for index, kind in enumerate(stated) if kind == "eeg"] or range(len(names))
    columns = [index for index in candidates if infer_channel_type(names[index]) == "eeg"]
    columns = columns or [index for index in candidates if infer_channel_type(names[index]) == "external"]
    if any(get_grid_position(names[index]) for index in columns):
        return columns
    # Without a signal, the width and rate are the only evidence. Few caps have 17 or 18 electrodes.
    is_unicorn = device.lower().startswith(("un-", "unicorn")) or (
        signal is None and sfreq == UNICORN_SFREQ and not any(names)
    )
    if is_unicorn and len(columns) == len(names) in UNICORN_WIDTHS:
        return columns[:UNICORN_N_CHANNELS]
    if signal is None or signal.shape[1] < MIN_SAMPLES or len(columns) < 2:
        return columns
    return np.array(columns)[~_detect_auxiliary_columns(_sample_blocks(signal)[columns])].tolist()


def _sample_blocks(signal: np.ndarray) -> np.ndarray:
    """Return evenly spaced blocks, shape (n_columns, n_blocks, n_times)."""
    length = min(BLOCK_SAMPLES, signal.shape[1])
    starts = np.linspace(0, signal.shape[1] - length, min(N_BLOCKS, signal.shape[1] // length)).astype(int)
    return np.nan_to_num(signal[:, starts[:, None] + np.arange(length)].astype(float), posinf=0, neginf=0)


def _detect_auxiliary_columns(blocks: np.ndarray) -> np.ndarray:
    """Mark counters, clocks, flags, quality and battery levels, and motion sensors."""
    values, steps = blocks.reshape(len(blocks), -1), np.diff(blocks).reshape(len(blocks), -1)
    is_constant = np.ptp(values, axis=1) == 0
    is_counter = np.mean(steps == np.median(steps, axis=1, keepdims=True), axis=1) > 0.75  # or a held level
    is_clock = np.mean(steps < 0, axis=1) < 0.02
    n_levels = np.count_nonzero(np.diff(np.sort(values)), axis=1) + 1
    is_signal = ~(is_counter | is_clock | (n_levels <= min(8, n_levels.max() / 5)))
    if not is_signal.any():
        return np.zeros(len(blocks), bool)
    # An amplifier scales all of its channels alike, so whole numbers among fractions are something else.
    is_integer = (values == np.rint(values)).all(axis=1)
    if np.mean(is_integer[is_signal]) < 0.5:
        is_signal &= ~is_integer
    is_signal &= ~_detect_motion_columns(values, np.abs(steps).mean(axis=1), is_signal)
    # A constant or saturated column is a faulty electrode, unless an auxiliary column is on its side.
    is_railed = np.mean(np.abs(values) == np.abs(values).max(axis=1, keepdims=True), axis=1) > 0.75
    is_faulty = is_constant | (is_railed & ~is_integer & (np.abs(values).max(axis=1) > 1000))
    is_auxiliary = ~is_signal & ~is_faulty
    first, last = np.flatnonzero(is_signal)[[0, -1]]
    for side in slice(0, first), slice(last + 1, None):
        is_auxiliary[side] = is_auxiliary[side].any()
    return is_auxiliary


def _detect_motion_columns(values: np.ndarray, amplitudes: np.ndarray, is_signal: np.ndarray) -> np.ndarray:
    """Mark an accelerometer, whose three axes add up to gravity, and the sensors that accompany it."""
    is_motion = np.zeros(len(values), bool)
    for start in np.flatnonzero(20 * amplitudes[:-2] < amplitudes.max()):
        axes, norms = slice(start, start + 3), np.linalg.norm(values[start : start + 3], axis=0)
        if not any(np.mean(np.abs(norms / gravity - 1) < 0.15) > 0.9 for gravity in GRAVITY):
            continue
        is_larger = is_signal & (amplitudes > 20 * amplitudes[axes].max())
        if amplitudes[axes].max() == 0 or not is_larger.any():
            continue
        is_motion[axes] = True
        # A gyroscope precedes the accelerometer only if its axes vary far less than the EEG does.
        is_quiet = amplitudes < amplitudes[is_larger].max() / 4
        is_centered = np.abs(np.median(values, axis=1)) < 10
        if is_larger[:start].any():
            is_motion[start:] = True
            start_index, stop_index = start - 3, start
        else:
            start_index, stop_index = start + 3, start + 6
        if start_index >= 0 and (is_quiet & is_centered)[start_index:stop_index].all():
            is_motion[start_index:stop_index] = True
        break
    return is_motion
