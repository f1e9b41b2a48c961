"""The training loop of every back end."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from amanet.exceptions import AmanetError
from amanet.models.augmentation import Batch, count_epoch_windows, draw_epoch, split_epoch
from amanet.models.base import Task
from amanet.models.recipes import Recipe
from amanet.utils.progress import Progress


class Trainer(Protocol):
    """Holds one network per task, with its data and optimizer."""

    min_batch_size: int  # a smaller remainder of an epoch joins the previous batch

    def run_step(self, batches: Sequence[Batch], learning_rate: float) -> None:
        """Update each network from its batch."""

    def pop_losses(self) -> np.ndarray:
        """Return each network's loss, summed over the windows since the last call."""


def run_training(
    trainer: Trainer, tasks: Sequence[Task], starts: np.ndarray, recipe: Recipe, progress: Progress
) -> np.ndarray:
    """Train on `tasks` of equal size in lockstep. Return the mean losses, shape (n_tasks, n_epochs)."""
    rngs = [np.random.default_rng(task.seed) for task in tasks]
    n_windows = count_epoch_windows(len(tasks[0].y), starts, recipe)
    slices = split_epoch(n_windows, recipe.batch_size, trainer.min_batch_size)
    rates = iter(compute_learning_rates(recipe, recipe.epochs * len(slices)).tolist())
    losses = np.empty((len(tasks), recipe.epochs), np.float32)
    for epoch in range(recipe.epochs):
        draws = [
            draw_epoch(task.y, starts, recipe, rng, task.sample_weights)
            for task, rng in zip(tasks, rngs, strict=True)
        ]
        for rows in slices:
            trainer.run_step([Batch(*(field[rows] for field in draw)) for draw in draws], next(rates))
        losses[:, epoch] = trainer.pop_losses() / n_windows
        if not np.isfinite(losses[:, epoch]).all():
            raise AmanetError(
                f"Training diverged in epoch {epoch + 1}. Set learning_rate below {recipe.learning_rate:g}."
            )
        progress(1 / recipe.epochs)
    return losses


def compute_learning_rates(recipe: Recipe, n_steps: int) -> np.ndarray:
    """Return the learning rate of each step. One-cycle is a cosine warm-up (30%) and a cosine decay."""
    if recipe.schedule == "constant":
        return np.full(n_steps, recipe.learning_rate)
    phase = np.interp((np.arange(n_steps) + 0.5) / n_steps, (0, 0.3, 1), (0, 0.5, 1))
    return recipe.learning_rate * np.sin(np.pi * phase) ** 2
