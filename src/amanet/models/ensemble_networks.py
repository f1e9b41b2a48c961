"""The networks of a stacked ensemble: which ones it has, and their initial weights, recipes and tasks.

A group has one network for each fold of the training trials, which is trained without that fold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, cycle
from typing import NamedTuple

import numpy as np

from amanet.models.amanet import AMANetModel
from amanet.models.augmentation import add_mirror_images
from amanet.models.base import Model, Task
from amanet.models.recipes import Recipe
from amanet.models.swapped_labels import fit_output_map

REFERENCE_N_TRIALS = 300  # larger training sets use fewer epochs than the recipe's
# With too few trials per channel, networks trained from scratch receive CSP components instead of channels.
TRIALS_PER_COMPONENT, MAX_COMPONENTS = 10, 32
# Fractions of the recipe's values, for fine-tuning pretrained networks or those of a fitted ensemble.
FINE_TUNING_EPOCHS, PRETRAINED_RATE, PRETRAINED_DROPOUT, FITTED_RATE = 0.6, 0.6, 1 / 3, 0.25
# With more channels, a subject's own spatial filters can beat the pretrained ones, so both are trained.
MAX_CHANNELS_WITHOUT_SCRATCH = 4


class NetworkGroup(NamedTuple):
    recipe: Recipe
    initial_networks: Sequence[AMANetModel | None]  # None is trained from scratch


def plan_groups(
    model: Model, task: Task, base_networks: Sequence[AMANetModel], *, is_pretrained: bool
) -> list[NetworkGroup]:
    """Return the groups that the ensemble `model` trains: fine-tuned ones first."""
    recipe, n_trials = model.recipe, len(task.y)
    epochs = recipe.epochs * min(1.0, (REFERENCE_N_TRIALS / n_trials) ** 0.5)
    if task.mirror and task.mirror.channels is not None:
        epochs /= 2  # the mirror images double an epoch
    n_components = min(max(n_trials // TRIALS_PER_COMPONENT, 3 * model.n_classes), MAX_COMPONENTS)
    csp_filters = recipe.csp_filters or (n_components if n_components < model.n_chans else None)
    scratch = NetworkGroup(replace(recipe, epochs=max(1, round(epochs)), csp_filters=csp_filters), [None])
    if not base_networks:
        return [scratch]
    recipe = replace(recipe, epochs=max(1, round(FINE_TUNING_EPOCHS * epochs)))
    if not is_pretrained:
        recipe = replace(recipe, learning_rate=FITTED_RATE * recipe.learning_rate)
        return [NetworkGroup(recipe, group) for group in batched(base_networks, recipe.n_networks)]  # noqa: B911
    output_map = fit_output_map(base_networks[0], task)
    base_networks = [network.map_outputs(output_map) for network in base_networks]
    rate = PRETRAINED_RATE * recipe.learning_rate * min(1.0, n_trials / REFERENCE_N_TRIALS)
    recipe = replace(recipe, learning_rate=rate, dropout=PRETRAINED_DROPOUT * recipe.dropout)
    return [
        NetworkGroup(recipe, base_networks),
        *([scratch] * (model.n_chans > MAX_CHANNELS_WITHOUT_SCRATCH)),
    ]


def prepare_networks(
    model: Model, task: Task, groups: Sequence[NetworkGroup], folds: Sequence[np.ndarray]
) -> Iterator[tuple[AMANetModel, Task]]:
    """Yield each initialized network with its augmented, spatially filtered task, group by group."""
    seeds = iter(np.random.SeedSequence(task.seed).generate_state(len(groups) * len(folds)).tolist())
    for group in groups:
        for fold, initial_network in zip(folds, cycle(group.initial_networks), strict=False):
            weights = task.get_sample_weights()[~fold]
            subset = Task(task.X[~fold], task.y[~fold], next(seeds), initial_network, task.mirror, weights)
            network = AMANetModel(group.recipe, model.n_chans, model.n_times, model.n_classes)
            network.prepare_task(subset)
            subset = add_mirror_images(subset, model.n_classes)
            yield (
                network,
                replace(subset, X=network.apply_spatial_filter(subset.X), y=subset.y.astype(np.int64)),
            )
