from dataclasses import replace

import numpy as np
import pytest
from torch import nn

from amanet import AmanetError
from amanet.models.base import Resources, Task
from amanet.models.recipes import PAPER_RECIPE
from amanet.models.torch_network import TorchNetworkModel


class BatchNormModel(TorchNetworkModel):
    def build_network(self, n_components, n_times):
        n_inputs, self.batch_sizes = n_components * n_times, []
        network = nn.Sequential(nn.Flatten(), nn.Linear(n_inputs, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))
        network.register_forward_pre_hook(lambda _, inputs: self.batch_sizes.append(len(inputs[0])))
        return network


def fit_model(n_trials, batch_size):
    recipe = replace(PAPER_RECIPE, window_length=None, csp_filters=None, epochs=2, batch_size=batch_size)
    X = np.random.default_rng(0).standard_normal((n_trials, 2, 8), np.float32)
    model = BatchNormModel(replace(recipe, schedule="one-cycle"), 2, 8, 2)
    model.fit(Task(X, np.arange(n_trials) % 2, 0), Resources())
    return model


@pytest.mark.parametrize(
    ("n_trials", "batch_size", "expected"),
    [(33, 32, [33]), (65, 32, [32, 33]), (34, 32, [32, 2]), (5, 2, [2, 3])],
)
def test_single_remaining_window_joins_previous_batch(n_trials, batch_size, expected):
    assert fit_model(n_trials, batch_size).batch_sizes == 2 * expected


def test_batch_size_of_one_with_batch_norm_names_the_parameter():
    with pytest.raises(AmanetError, match="batch_size to 2"):
        fit_model(4, 1)
