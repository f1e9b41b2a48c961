"""Tests that require a CUDA device."""

import gc

import numpy as np
import pytest
import torch

from amanet import simulate, train
from amanet.models.baselines.catalog import BASELINES
from amanet.models.registry import resolve_recipe
from amanet.network.architecture import REMOVABLE_BLOCKS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

NETWORKS = [name for name, baseline in BASELINES.items() if "networks:" in baseline.class_path]
VARIANTS = [{}, {"attention": "se"}, {"attention": "cbam"}, {"attention": "none"}] + [
    {"without": (block,)} for block in REMOVABLE_BLOCKS
]
RECIPES = [resolve_recipe(), *(resolve_recipe("paper", **variant) for variant in VARIANTS)]


@pytest.fixture(scope="module")
def fit_arrays():
    recording = simulate(70)

    def fit_on_gpu(recipe, seed=0):
        decoder = train(recording, recipe=recipe, epochs=5, seed=seed, device="cuda")
        return np.concatenate([array.ravel() for array in decoder.model.arrays().values()])

    return fit_on_gpu


@pytest.mark.parametrize("recipe", RECIPES + [resolve_recipe(model=name) for name in NETWORKS])
def test_result_depends_only_on_seed(fit_arrays, recipe):
    first = fit_arrays(recipe)
    np.testing.assert_array_equal(fit_arrays(recipe), first)
    assert not np.array_equal(fit_arrays(recipe, seed=1), first)


def test_training_releases_gpu_memory(fit_arrays):
    def measure_memory_after_fit():
        fit_arrays(RECIPES[0])
        gc.collect()
        return torch.cuda.memory_allocated()

    assert measure_memory_after_fit() == measure_memory_after_fit()
