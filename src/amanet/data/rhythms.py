"""Mu and beta band power over time, per class."""

from dataclasses import dataclass, replace

import numpy as np

from amanet.data.channels import get_grid_position
from amanet.data.subject_data import SubjectData
from amanet.data.trials import Trials, convert_to_text
from amanet.exceptions import AmanetError
from amanet.signal.spectra import compute_psd

BANDS = {"mu": (8.0, 13.0), "beta": (13.0, 30.0)}
MOTOR_CH_NAMES = ("C3", "Cz", "C4")
SEGMENT_SECONDS = 0.5
BASELINE_SECONDS = 1.0
MAX_SEGMENTS = 60


@dataclass(frozen=True, eq=False)
class ClassRhythms:
    """Each class's mean band power at the motor channels."""

    power: np.ndarray  # (n_classes, n_bands, n_chans, n_times), dB relative to the band's and channel's mean
    times: np.ndarray  # (n_times,) seconds after the cue
    classes: tuple[str, ...]
    ch_names: tuple[str, ...]


def find_motor_channels(ch_names: tuple[str, ...]) -> list[int]:
    """Return the indices of the channels nearest C3, Cz and C4; the first three if no position is known."""
    positions = {index: xy for index, name in enumerate(ch_names) if (xy := get_grid_position(name))}
    if not positions:
        return list(range(len(ch_names)))[: len(MOTOR_CH_NAMES)]
    targets = np.array([get_grid_position(name) for name in MOTOR_CH_NAMES])
    distances = np.linalg.norm(targets[:, None] - np.array(list(positions.values())), axis=2)
    return list(dict.fromkeys(np.array(list(positions))[distances.argmin(axis=1)].tolist()))


def compute_subject_rhythms(data: SubjectData, labels: np.ndarray | None = None) -> ClassRhythms:
    """Return the rhythms, including a pre-cue baseline if the files contain one. `labels` overrides y."""
    channels = [data.ch_names[index] for index in find_motor_channels(data.ch_names)]
    start, stop = data.window
    try:
        trials = data.cut(None, window=(min(start, 0) - BASELINE_SECONDS, stop), channels=channels)
    except AmanetError:  # the files start at the cue
        trials = data.cut_unfiltered(channels)
    return compute_class_rhythms(trials if labels is None else replace(trials, y=labels))


def compute_class_rhythms(trials: Trials) -> ClassRhythms:
    """Return each class's mean log power at the motor channels, in segments of SEGMENT_SECONDS."""
    indices = find_motor_channels(trials.ch_names)
    n_times = trials.X.shape[2]
    length = min(max(round(SEGMENT_SECONDS * trials.sfreq), 2), n_times)
    starts = np.unique(np.linspace(0, n_times - length, MAX_SEGMENTS).astype(int))
    X = trials.X[:, indices].astype(np.float64)
    decibels = np.empty((len(trials), len(BANDS), len(indices), len(starts)))
    for segment, start in enumerate(starts):
        frequencies, density = compute_psd(X[..., start : start + length], trials.sfreq)
        for band, (low, high) in enumerate(BANDS.values()):
            power = density[..., (frequencies >= low) & (frequencies < high)].sum(axis=-1)
            decibels[:, band, :, segment] = 10 * np.log10(power + 1e-30)
    decibels -= decibels.mean(axis=(0, 3), keepdims=True)
    classes = np.unique(trials.y)
    return ClassRhythms(
        np.array([decibels[trials.y == label].mean(axis=0) for label in classes]),
        trials.tmin + (starts + length / 2) / trials.sfreq,
        tuple(convert_to_text(classes).tolist()),
        tuple(trials.ch_names[index] for index in indices),
    )
