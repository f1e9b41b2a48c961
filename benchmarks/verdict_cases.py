"""Recordings without imagery: PhysioNet's rest periods, with random labels and an added artifact."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import mne
import numpy as np
from scipy import signal

from amanet import Recording, read
from amanet.data.channels import get_grid_position

IMAGERY_RUNS = (4, 8, 12)
TRIAL_SECONDS = 4
EMG_MICROVOLTS = 10.0
# Returns what to add to one trial (n_chans, n_times), at size 1.
type Artifact = Callable[[Recording, np.ndarray, str, np.random.Generator], np.ndarray]


@cache
def read_run(directory: Path, subject: int, run: int) -> Recording:
    return read(directory / f"S{subject:03}" / f"S{subject:03}R{run:02}.edf")


def filter_band(X: np.ndarray, band: tuple[float, float], sfreq: float) -> np.ndarray:
    return signal.sosfiltfilt(signal.butter(4, band, "bandpass", fs=sfreq, output="sos"), X)


def get_rows(run: Recording, names: str) -> list[int]:
    return [run.ch_names.index(name) for name in names.split()]


@cache
def find_eye_movements(run: Recording, lateral: bool, count: int) -> list[np.ndarray]:
    """Return the run's largest blinks or saccades: 0.8 s of every channel, tapered."""
    left, right = filter_band(run.signal[get_rows(run, "F7 F8" if lateral else "Fp1 Fp2")], (1, 8), run.sfreq)
    trace, half = np.gradient(left - right) if lateral else left + right, round(0.4 * run.sfreq)
    peaks, properties = signal.find_peaks(trace[half:-half], height=0, distance=2 * half)
    starts = peaks[np.argsort(-properties["peak_heights"])[:count]]
    taper = signal.windows.tukey(2 * half, 0.4)
    return [signal.detrend(run.signal[:, start : start + 2 * half]) * taper for start in starts]


def add_eye_movement(run, trial, label, rng, *, lateral: bool, count: int, average: bool = False):
    """Add one of `count` real eye movements, or their mean, at a random time in each "left" trial."""
    movements = find_eye_movements(run, lateral, count)
    movement = np.mean(movements, axis=0) if average else movements[rng.integers(len(movements))]
    start = rng.integers(trial.shape[1] - movement.shape[1])
    padding = (start, trial.shape[1] - movement.shape[1] - start)
    return np.pad(movement, ((0, 0), padding)) * (label == "left")


def add_emg(run, trial, label, rng, *, sites: dict[str, str]):
    """Add simulated EMG: an independent 15-75 Hz source at each of the class's `sites`."""
    positions = np.array([get_grid_position(name) for name in run.ch_names])
    sources = positions[get_rows(run, sites.get(label, ""))]
    gains = 1 / (1 + np.sum((positions[:, None] - sources) ** 2, axis=2))
    noise = filter_band(rng.normal(size=(2, trial.shape[1])), (15, 75), run.sfreq)[: len(sources)]
    return EMG_MICROVOLTS * rng.lognormal(0, 0.3) * gains @ noise


def lower_alpha(run, trial, label, rng, *, spread: bool):
    """Lower occipital alpha by 30% opposite the cue, and with `spread` also its projection to other sites."""
    rows = get_rows(run, "O2 PO4 PO8" if label == "left" else "O1 PO3 PO7")
    alpha = filter_band(trial, (8, 13), run.sfreq)
    if not spread:
        return -0.3 * alpha * np.isin(np.arange(len(trial)), rows)[:, None]
    source = alpha[rows].mean(axis=0) - alpha.mean(axis=0)
    return -0.3 * np.outer(alpha @ source / (source @ source), source)


ARTIFACTS: dict[str, Artifact] = {
    "one blink": partial(add_eye_movement, lateral=False, count=1),
    "varied blinks": partial(add_eye_movement, lateral=False, count=8),
    "mean blink": partial(add_eye_movement, lateral=False, count=8, average=True),
    "saccades": partial(add_eye_movement, lateral=True, count=4),
    "jaw EMG": partial(add_emg, sites={"left": "T7 FT7", "right": "T8 FT8"}),
    "neck EMG": partial(add_emg, sites={"left": "Iz PO7"}),
    "forehead EMG": partial(add_emg, sites={"left": "AF7 AF8"}),
    "occipital alpha": partial(lower_alpha, spread=False),
    "spread alpha": partial(lower_alpha, spread=True),
}


def make_rest_runs(directory: Path, subject: int, artifact: str | None, size: float = 1.0) -> list[Recording]:
    """Return three runs whose rest periods have random labels and `artifact`. EMG is low-passed at 35 Hz."""
    runs = []
    for number in IMAGERY_RUNS:
        run = read_run(directory, subject, number)
        rng = np.random.default_rng([subject, number, *(artifact or "").encode()])
        onsets = run.event_onsets[run.event_names == "T0"]
        labels = rng.permutation(np.resize(rng.permutation(["left", "right"]), len(onsets)))
        X = run.signal.astype(float)
        # The eye movements come from another run, so that no signal occurs twice by itself.
        donor = read_run(directory, subject, 3)
        for onset, label in zip(onsets, labels, strict=True) if artifact else ():
            trial = X[:, round(onset * run.sfreq) :][:, : round(TRIAL_SECONDS * run.sfreq)]
            trial += size * ARTIFACTS[artifact](donor, trial, label, rng)
        if artifact and "EMG" in artifact:
            X = mne.filter.filter_data(X, run.sfreq, None, 35, verbose="error")
        runs.append(
            Recording(X.astype(np.float32), run.sfreq, run.ch_names, onsets, labels, name=f"run{number}")
        )
    return runs


def apply_montage(
    run: Recording, ch_names: str | None, *, average: bool = False, named: bool = True
) -> Recording:
    """Return `run` as a cap with only `ch_names` would have recorded it."""
    rows = get_rows(run, ch_names) if ch_names else range(len(run.ch_names))
    X = run.signal[rows]
    names = tuple(run.ch_names[row] if named else f"EEG {index + 1}" for index, row in enumerate(rows))
    return replace(run, signal=X - average * X.mean(axis=0), ch_names=names)
