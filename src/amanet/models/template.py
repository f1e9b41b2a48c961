"""The template model: pretrained networks over a fixed set of scalp sites, and their specialization.

A network has two spatial filters per site, for sparse and for dense montages. A montage interpolates them
by its number of channels, and so becomes an ordinary AMANet on the channels that are present.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from amanet.exceptions import AmanetError
from amanet.models.amanet import AMANetModel, build_architecture
from amanet.models.base import Model, Resources, Task, select_arrays
from amanet.models.ensemble import StackedEnsemble
from amanet.models.recipes import Recipe
from amanet.network.architecture import TOTAL_POOLING, Architecture
from amanet.network.parameters import Parameters

N_FILTER_SETS = 2
MIN_SET_CHANNELS, MAX_SET_CHANNELS = 3, 27  # the montage sizes that use only the first or the last set
SPATIAL_KEY, HIDDEN_KEY = "spatiotemporal.spatial.weight", "classifier.hidden.weight"
# The mean of a trial's window logits is underconfident, since each was trained to stand alone.
TRIAL_LOGIT_SCALE = 1.5


class TemplateModel(Model):
    """`n_chans` is the number of sites. Predictions are those of a montage that has all of them."""

    can_use_gpu = False
    networks: list[Parameters]

    @property
    def min_times(self) -> int:
        return self.recipe.resolve_window(self.n_times)[0]

    @property
    def architecture(self) -> Architecture:
        return build_architecture(self.recipe, N_FILTER_SETS * self.n_chans, self.n_classes, self.min_times)

    def specialize(
        self, site_weights: np.ndarray, class_indices: Sequence[int | None], n_times: int, recipe: Recipe
    ) -> StackedEnsemble:
        """Return the networks as a model of one montage, which costs only what its channels cost.

        Parameters
        ----------
        site_weights : ndarray, shape (n_chans, n_sites)
            The sites that each channel stands for. The networks ignore a channel whose row is zero.
        class_indices : sequence of int or None
            The template's class for each output. None gives an output of zero, to be fine-tuned.
        n_times, recipe
            The trial length and the "blend" recipe of the result.
        """
        is_used, n_chans = site_weights.any(axis=1), len(site_weights)
        filter_matrix = build_filter_matrix(site_weights[is_used])
        outputs = np.array([np.arange(self.n_classes) == index for index in class_indices], np.float32)
        ensemble = StackedEnsemble(recipe, n_chans, n_times, len(outputs))
        pooling = _build_pooling_matrix(self.min_times // TOTAL_POOLING, ensemble.min_times // TOTAL_POOLING)
        networks = []
        for parameters in self.networks:
            state = parameters.state
            hidden = state[HIDDEN_KEY].reshape(len(state[HIDDEN_KEY]), -1, len(pooling))
            state[HIDDEN_KEY] = (hidden @ pooling).reshape(len(hidden), -1)
            state[SPATIAL_KEY] = filter_matrix @ state[SPATIAL_KEY]
            network = AMANetModel(recipe, n_chans, n_times, self.n_classes)
            network.spatial, network.losses = np.eye(n_chans, dtype=np.float32)[is_used], np.zeros(0)
            network.load_state(state)
            networks.append(network.map_outputs(outputs))
        ensemble.set_pretrained_networks(networks, TRIAL_LOGIT_SCALE)
        return ensemble

    def fit(self, task: Task, resources: Resources) -> None:
        raise AmanetError("A template model is trained by amanet pretrain. Omit `model` to fine-tune one.")

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._full_montage_model.predict_proba(X)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"network{index}.{key}": array
            for index, parameters in enumerate(self.networks)
            for key, array in parameters.state.items()
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.networks = [Parameters(self.architecture) for _ in range(self.recipe.n_networks)]
        for index, parameters in enumerate(self.networks):
            parameters.load_state(select_arrays(f"network{index}.", arrays))

    def as_module(self) -> Any:
        return self._full_montage_model.as_module()

    @cached_property
    def _full_montage_model(self) -> StackedEnsemble:
        recipe = replace(self.recipe, model="blend")
        return self.specialize(np.eye(self.n_chans), range(self.n_classes), self.n_times, recipe)


def build_filter_matrix(site_weights: np.ndarray) -> np.ndarray:
    """Return the map (n_chans, N_FILTER_SETS * n_sites) from the stored spatial filters to a montage's."""
    n_chans = len(site_weights)
    density = np.interp(np.log(n_chans), np.log([MIN_SET_CHANNELS, MAX_SET_CHANNELS]), (0, 1))
    gain = (MIN_SET_CHANNELS / n_chans) ** 0.25  # limits the growth of the sum over channels
    return (gain * np.hstack([(1 - density) * site_weights, density * site_weights])).astype(np.float32)


def _build_pooling_matrix(n_old: int, n_new: int) -> np.ndarray:
    """Return the matrix (n_old, n_new) that distributes the weights of `n_old` time steps over `n_new`."""
    return np.kron(np.eye(n_old), np.ones(n_new)) @ np.kron(np.eye(n_new), np.ones(n_old)).T / n_new
