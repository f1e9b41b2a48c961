"""Training batches: sliding windows that are spliced and scaled on demand instead of stored."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from amanet.models.base import Task
from amanet.models.recipes import Recipe

N_SEGMENTS = 8
MIRROR_WEIGHT = 0.25  # less than half, since a subject's hemispheres differ


class Batch(NamedTuple):
    """The indices and gains that define windows, as NumPy arrays or as tensors on the data's device."""

    trials: Any  # (batch, n_segments): the source trial of each segment of a window
    starts: Any  # (batch,)
    gains: Any  # (batch,)
    labels: Any  # (batch,)


def count_epoch_windows(n_trials: int, starts: np.ndarray, recipe: Recipe) -> int:
    """Return the number of windows in an epoch."""
    return n_trials if recipe.random_windows else n_trials * len(starts)


def split_epoch(n_windows: int, batch_size: int, min_batch_size: int) -> list[slice]:
    """Return the slice of each batch. A remainder below `min_batch_size` joins the previous batch."""
    boundaries = range(batch_size, n_windows - min(min_batch_size, batch_size) + 1, batch_size)
    return [slice(*pair) for pair in pairwise([0, *boundaries, n_windows])]


def add_mirror_images(task: Task, n_classes: int) -> Task:
    """Return `task` with sample weights, followed by its trials' left/right mirror images if it has any."""
    weights = task.get_sample_weights()
    if task.mirror is None or task.mirror.channels is None:
        return replace(task, sample_weights=weights)
    return replace(
        task,
        X=np.concatenate([task.X, task.X[:, task.mirror.channels]]),
        y=np.concatenate([task.y, task.mirror.get_class_order(n_classes)[task.y]]),
        sample_weights=np.concatenate([(1 - MIRROR_WEIGHT) * weights, MIRROR_WEIGHT * weights]),
    )


def draw_epoch(
    y: np.ndarray,
    starts: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
    sample_weights: np.ndarray | None = None,
) -> Batch:
    """Return every window of every trial in random order, or one window per trial with `random_windows`.

    With `sample_weights`, the trials are instead drawn in proportion to them.
    """
    n_windows = count_epoch_windows(len(y), starts, recipe)
    trial_indices, position = np.divmod(rng.permutation(n_windows), n_windows // len(y))
    onsets = rng.integers(starts[-1] + 1, size=n_windows) if recipe.random_windows else starts[position]
    if sample_weights is not None:
        trial_indices = rng.choice(len(y), n_windows, p=sample_weights / sample_weights.sum())
    trials = trial_indices[:, None]
    if recipe.splice_share:
        weights = np.ones(len(y)) if sample_weights is None else sample_weights
        order, totals = np.argsort(y, kind="stable"), np.bincount(y, weights)
        quantiles = totals.cumsum()[y[trials]] - totals[y[trials]] * rng.random((n_windows, N_SEGMENTS))
        donors = order[weights[order].cumsum()[:-1].searchsorted(quantiles)]
        trials = np.where(rng.random((n_windows, 1)) < recipe.splice_share, donors, trials)
    if recipe.amplitude_law == "normal":
        deviations = np.clip(rng.normal(0, 0.5, n_windows), -1, 1)
    else:
        deviations = rng.uniform(-1, 1, n_windows)
    gains = (1 + recipe.amplitude_range * deviations).astype(np.float32)
    if recipe.flip_polarity:
        gains[rng.random(n_windows) < 0.5] *= -1
    return Batch(trials, onsets, gains, y[trial_indices])


def assemble_windows(all_windows: Any, batch: Batch) -> Any:
    """Return a batch's windows (batch, n_chans, length), as an array or a tensor like the input.

    `all_windows` is a view (n_trials, n_chans, n_starts, length) of every window of every trial.
    """
    windows = all_windows[batch.trials[:, 0], :, batch.starts]
    length, n_segments = windows.shape[-1], batch.trials.shape[1]
    edges = [length * segment // n_segments for segment in range(1, n_segments + 1)]
    for segment, (begin, end) in enumerate(pairwise(edges), start=1):
        windows[..., begin:end] = all_windows[batch.trials[:, segment], :, batch.starts, begin:end]
    windows *= batch.gains[:, None, None]
    return windows
