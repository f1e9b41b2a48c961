"""Fitting of the idle state to the continuous training signal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amanet.data.quality import compute_power
from amanet.data.selection import DEFAULT_WINDOW
from amanet.decoding.amplitudes import compute_gain
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.decision_policy import LAG_SECONDS, compute_log_odds, measure_rest
from amanet.decoding.idle_state import IdleModel, build_prior_weights, compute_log_power
from amanet.decoding.lost_channels import find_sensorimotor_channels
from amanet.decoding.state import DecoderState
from amanet.models.logistic import fit_logistic_regression
from amanet.signal.alignment import compute_covariances, estimate_reference

MAX_WINDOWS = 1200  # the most recent ones: ten minutes
MAX_DECODED_WINDOWS = 200
MAX_CUE_OVERLAP = 0.25  # of a window that counts as rest, or its complement for a movement
MAX_POWER_RATIO = 10.0  # to the median window
MIN_WINDOWS = 12  # of rest and of movement
WINDOW_WEIGHT = 0.015  # the inverse strength of the L2 penalty
PRIOR_WEIGHT = 0.6
N_FOLDS = 3


@dataclass(frozen=True, eq=False)
class CuedSignal:
    """A preprocessed recording (n_chans, n_samples), and the onsets (s) and class names of its cues."""

    signal: np.ndarray
    onsets: np.ndarray
    labels: Sequence[str] | np.ndarray


def fit_idle_model(decoder: DecoderState, signals: Sequence[CuedSignal]) -> IdleModel | None:
    """Learn to tell movements from the signal between cues, and measure the decoder's noise there.

    No training trial contains that signal, so the noise is held out. Return None if it is too short.
    """
    labels = [str(label) for label in decoder.classes]
    class_names = standardize_classes(decoder.classes, decoder.events, decoder.physionet_runs)
    rest_labels = [label for label, name in zip(labels, class_names, strict=True) if name == "rest"]
    parts: list[tuple[np.ndarray, ...]] = []
    for cued in reversed(signals):
        if n_remaining := MAX_WINDOWS - sum(len(part[0]) for part in parts):
            parts[:0] = _cut_windows(decoder, cued, rest_labels, n_remaining)
    if not parts:
        return None
    log_power = np.concatenate(
        [_center_log_power(compute_log_power(part[0], decoder.recipe.sfreq)) for part in parts]
    )
    windows, is_movement, is_rest, is_pause = map(np.concatenate, zip(*parts, strict=True))
    is_held_out = np.count_nonzero(is_pause[1:] & is_pause[:-1]) >= MIN_WINDOWS
    is_measured = is_pause if is_held_out else is_rest
    pair_ends = 1 + np.flatnonzero(is_measured[1:] & is_measured[:-1])[-MAX_DECODED_WINDOWS:]
    if min(len(pair_ends), is_movement.sum()) < MIN_WINDOWS:
        return None

    prior = PRIOR_WEIGHT * build_prior_weights(decoder.ch_names, class_names)
    weights, activity = _fit_activity(log_power, is_movement, is_rest, prior, decoder.ch_names)
    rows = np.union1d(pair_ends - 1, pair_ends)
    inputs = np.zeros((len(windows), len(labels) + 1))
    inputs[rows] = np.c_[compute_log_odds(decoder.model.predict_proba(windows[rows])), activity[rows]]
    differences = inputs[pair_ends] - inputs[pair_ends - 1]
    # The trials of a rest class trained the decoder, so they only initialize the running statistics.
    seconds = len(rows) * LAG_SECONDS * is_held_out
    return IdleModel(weights, measure_rest(inputs[rows], differences, float(seconds)))


def _cut_windows(
    decoder: DecoderState, cued: CuedSignal, rest_labels: list[str], max_count: int
) -> list[tuple[np.ndarray, ...]]:
    """Return the last aligned windows with masks of movement, rest and rest between cues, if any."""
    sfreq, n_times = decoder.recipe.sfreq, decoder.model.min_times
    ends = np.arange(n_times, cued.signal.shape[1] + 1, round(LAG_SECONDS * sfreq))[-max_count:]
    if len(ends) < MIN_WINDOWS:
        return []
    windows = np.stack([cued.signal[:, end - n_times : end] for end in ends])
    power = compute_power(windows)
    is_valid = np.isfinite(power).all(axis=1) & (power[:, decoder.amplitudes > 0] > 0).all(axis=1)
    if not is_valid.any():
        return []
    is_valid &= power.sum(axis=1) < MAX_POWER_RATIO * np.median(power[is_valid].sum(axis=1))
    windows[~is_valid] = 0

    def compute_overlap(onsets: np.ndarray, start: float, stop: float) -> np.ndarray:
        """Return the fraction of each window that lies from `start` to `stop` after a cue."""
        times, duration = ends[:, None] / sfreq - onsets, n_times / sfreq
        return (times.clip(start, stop) - (times - duration).clip(start, stop)).sum(axis=1) / duration

    onsets, (start, stop) = np.asarray(cued.onsets, float), decoder.window
    movement_onsets = onsets[~np.isin(np.asarray(cued.labels, str), rest_labels)]
    is_movement = compute_overlap(movement_onsets, start, stop) >= 1 - MAX_CUE_OVERLAP
    # The imagery usually continues after a training window that is shorter than the default.
    span = min(start, 0), max(stop, DEFAULT_WINDOW[1])
    is_rest = compute_overlap(movement_onsets, *span) <= MAX_CUE_OVERLAP
    is_rest[0] = False  # it contains the filter's transient, and separates the recordings
    is_pause = is_rest & (compute_overlap(onsets, *span) <= MAX_CUE_OVERLAP)
    if decoder.alignment is None:
        windows *= compute_gain(decoder.amplitudes)
    else:
        # The online alignment converges to the same reference.
        reference = estimate_reference(compute_covariances(windows[is_valid][::4]))
        windows = reference.whitener.astype(np.float32) @ windows
    return [(windows, is_movement & is_valid, is_rest & is_valid, is_pause & is_valid)]


def _center_log_power(log_power: np.ndarray) -> np.ndarray:
    return log_power - np.median(log_power, axis=0)


def _fit_activity(
    log_power: np.ndarray,
    is_movement: np.ndarray,
    is_rest: np.ndarray,
    prior: np.ndarray,
    ch_names: Sequence[str],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights (n_chans, n_bands), and each window's activity from a fit without its fold."""
    # Other sites respond to seeing the cue, which gives no control.
    is_used = find_sensorimotor_channels(ch_names)
    is_used |= not is_used.any()
    features = log_power[:, is_used].reshape(len(log_power), -1)
    offsets = np.tensordot(log_power, prior, 2)[:, None] * [-0.5, 0.5]

    def fit_weights(rows: np.ndarray) -> np.ndarray:
        rows = rows & (is_movement | is_rest)
        sample_weights = np.full(rows.sum(), WINDOW_WEIGHT)
        fitted, _ = fit_logistic_regression(
            features[rows], is_movement[rows].astype(int), sample_weights, offsets[rows]
        )
        weights = prior.copy()
        weights[is_used] += (fitted[1] - fitted[0]).reshape(-1, prior.shape[1])
        return weights

    folds = np.cumsum(is_movement) * N_FOLDS // (is_movement.sum() + 1)
    activity = np.empty(len(log_power))
    for fold in range(N_FOLDS):
        activity[folds == fold] = np.tensordot(log_power[folds == fold], fit_weights(folds != fold), 2)
    return fit_weights(np.ones(len(folds), bool)), activity
