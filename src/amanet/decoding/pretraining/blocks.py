"""The pretraining data: blocks of consecutive trials that share a montage and a reference covariance."""

from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from amanet.data.physionet import FILE_NAME, LATERAL, RUN_TASKS
from amanet.data.recording import Recording
from amanet.data.trials import Trials
from amanet.decoding.alignment import group_indices
from amanet.decoding.amplitudes import compute_gain
from amanet.signal.alignment import compute_covariances

MAX_BLOCK_TRIALS = 128
MAX_POWER_RATIO = 2.0  # of a trial to the block's median, in the reference covariance
FIRST_WINDOW_SECONDS = 0.5  # after the cue; the response to the cue itself gives no control
EYES_OPEN_RUN, EYES_CLOSED_RUN, REST_INTERVAL_SECONDS = 1, 2, 4.1


@dataclass(frozen=True, eq=False)
class TrialBlock:
    signal: np.ndarray  # (n_trials, n_times, n_chans): float16, scaled to a median amplitude of 1
    labels: np.ndarray  # (n_trials,) class names
    ch_names: tuple[str, ...]
    covariance: np.ndarray  # (n_chans, n_chans)


def split_blocks(trials: Trials, amplitudes: np.ndarray, window_length: int) -> list[TrialBlock]:
    """Return one subject's preprocessed trials as blocks, none of which spans two sessions."""
    n_spare = trials.X.shape[2] - window_length
    start = min(max(0, round((FIRST_WINDOW_SECONDS - trials.tmin) * trials.sfreq)), n_spare)
    blocks = []
    for session in group_indices(trials.session):
        for indices in np.array_split(session, -(-len(session) // MAX_BLOCK_TRIALS)):
            X = trials.X[indices] * compute_gain(amplitudes)
            covariances = compute_covariances(X)
            power = np.trace(covariances, axis1=1, axis2=2)
            weights = np.minimum(1, MAX_POWER_RATIO * np.median(power) / power) / len(power)
            signal = X[..., start:].mT.clip(-1e4, 1e4).astype(np.float16, order="C")
            blocks.append(
                TrialBlock(signal, trials.y[indices], trials.ch_names, np.tensordot(weights, covariances, 1))
            )
    return blocks


def label_physionet_run(name: str, data: Recording | Trials) -> Recording | Trials | None:
    """Return a PhysioNet run with its own classes, None for the eyes-closed run, and other data unchanged."""
    match = FILE_NAME.search(PurePath(name).name)
    if not (match and isinstance(data, Recording) and "T0" in data.event_names):
        return data
    run = int(match["run"])
    if run == EYES_CLOSED_RUN:
        return None
    if run == EYES_OPEN_RUN:
        onsets = np.arange(1, data.duration - REST_INTERVAL_SECONDS, REST_INTERVAL_SECONDS)
        return replace(
            data, event_onsets=onsets, event_names=np.full(len(onsets), "rest"), classes={"rest": "rest"}
        )
    first, second = ("left_hand", "right_hand") if RUN_TASKS.get(run) == LATERAL else ("both_hands", "feet")
    # The markers are renamed, because all files of a subject share one mapping from markers to classes.
    classes = {"T0": "rest", "T1": first, "T2": second}
    markers = np.array([classes.get(marker, marker) for marker in data.event_names.tolist()])
    return replace(data, event_names=markers, classes={label: label for label in classes.values()})
