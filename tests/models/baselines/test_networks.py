import numpy as np
import pytest
import torch
from torch.nn.utils.parametrize import is_parametrized

from amanet.models.base import Resources, Task
from amanet.models.registry import get_model_class, resolve_recipe


def create_model(name, n_chans, n_times, **changes):
    recipe = resolve_recipe(model=name, **changes)
    return get_model_class(recipe)(recipe, n_chans, n_times, 4)


def test_tcnet_fusion_has_its_published_parameter_count():
    network = create_model("tcnet-fusion", 22, 1125).build_network(22, 1125)
    assert sum(weights.numel() for weights in network.parameters()) == 17_248


@pytest.mark.parametrize("name", ["eegnet", "tcnet-fusion", "eeg-itnet"])
def test_max_norm_constraints_hold_after_training(name):
    X = np.random.default_rng(0).standard_normal((8, 3, 256), np.float32)
    model = create_model(name, 3, 256, epochs=3, learning_rate=1.0)
    model.fit(Task(X, np.arange(8) % 4, 0), Resources())
    layers = [layer for layer in model.network.modules() if is_parametrized(layer)]
    assert {isinstance(layer, torch.nn.Linear) for layer in layers} == {True, False}
    for layer in layers:
        limit = 0.25 if isinstance(layer, torch.nn.Linear) else 1.0
        assert layer.parametrizations.weight.original.flatten(1).norm(dim=1).max() > limit
        assert layer.weight.flatten(1).norm(dim=1).max() <= limit + 1e-5
