import copy
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from amanet import AMANet, AmanetError
from amanet.models.amanet import AMANetModel
from amanet.models.base import Resources, Task
from amanet.models.recipes import PAPER_RECIPE
from amanet.models.torch_network import TorchNetworkModel
from amanet.models.trainers.grouped import train_group
from amanet.models.training import compute_learning_rates
from amanet.network.architecture import REMOVABLE_BLOCKS

SMALL_RECIPE = replace(PAPER_RECIPE, window_length=64, window_stride=16, epochs=2, batch_size=16)
# Adam amplifies the rounding error of a vanishing gradient, so tests compare outputs and not weights.
NO_DROPOUT_RECIPE = replace(
    SMALL_RECIPE, dropout=0.0, schedule="one-cycle", weight_decay=0.5, label_smoothing=0.1, splice_share=0.5
)


def make_task(seed=0, n_trials=18, n_chans=4, n_times=100):
    """Return noise in which class k has a higher variance on channel k."""
    y = np.arange(n_trials) % 3
    X = np.random.default_rng(seed).normal(size=(n_trials, n_chans, n_times)).astype(np.float32)
    X[np.arange(n_trials), y] *= 3
    return Task(X, y, seed)


def make_model(recipe, task):
    return AMANetModel(recipe, *task.X.shape[1:], 3)


def fit_model(recipe, task, **resources):
    model = make_model(recipe, task)
    model.fit(task, Resources(**resources))
    return model


def assert_identical(first, second):
    for name, array in first.arrays().items():
        np.testing.assert_array_equal(array, second.arrays()[name], err_msg=name)


def assert_outputs_close(first, second, task):
    np.testing.assert_allclose(first.losses, second.losses, rtol=1e-4)
    np.testing.assert_allclose(first.predict_proba(task.X), second.predict_proba(task.X), atol=1e-4)


def test_training_generalizes_to_new_trials():
    model, test_task = (
        fit_model(replace(SMALL_RECIPE, epochs=30), make_task(n_trials=60)),
        make_task(seed=1, n_trials=60),
    )
    assert (model.predict_proba(test_task.X).argmax(1) == test_task.y).mean() > 0.9


def test_fused_training_matches_standard_pytorch():
    task = make_task()
    initial = make_model(NO_DROPOUT_RECIPE, task)
    initial.prepare_task(task)

    class ReferenceModel(TorchNetworkModel):
        def build_network(self, n_components, n_times):
            network = AMANet.from_parameters(initial.parameters)
            network.forward = network.forward_plain
            return network

    reference = ReferenceModel(NO_DROPOUT_RECIPE, *task.X.shape[1:], 3)
    reference.fit(task, Resources())
    assert_outputs_close(fit_model(NO_DROPOUT_RECIPE, task), reference, task)


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))],
)
@pytest.mark.parametrize(
    "variant",
    [{}, {"attention": "se"}, {"attention": "cbam"}, *({"without": (name,)} for name in REMOVABLE_BLOCKS)],
    ids=str,
)
def test_grouped_training_matches_separate_training(device, variant):
    tasks, recipe = [make_task(seed) for seed in range(3)], replace(NO_DROPOUT_RECIPE, epochs=5, **variant)
    models = [make_model(recipe, task) for task in tasks]
    train_group(
        models,
        [model.prepare_task(task) for model, task in zip(models, tasks, strict=True)],
        Resources(device),
    )
    for model, task in zip(models, tasks, strict=True):
        assert_outputs_close(model, fit_model(recipe, task), task)


def test_result_depends_on_seed_and_not_on_thread_count():
    tasks = [make_task(seed, n_chans=12, n_times=200) for seed in (0, 1)]
    recipe = replace(SMALL_RECIPE, window_length=180)
    before = torch.get_rng_state()
    models = [make_model(recipe, task) for task in tasks]
    AMANetModel.fit_many(models, tasks, Resources(n_threads=2))
    for model, task in zip(models, tasks, strict=True):
        assert_identical(model, fit_model(recipe, task))
        assert_identical(model, fit_model(recipe, task, n_threads=3))
    assert torch.equal(before, torch.get_rng_state())
    assert not np.array_equal(models[0].losses, fit_model(recipe, replace(tasks[0], seed=7)).losses)


def test_trial_probabilities_are_mean_over_windows():
    task = make_task()
    model = fit_model(SMALL_RECIPE, task)
    per_window = [model.predict_proba(task.X[..., start : start + 64]) for start in (0, 16, 32)]
    np.testing.assert_allclose(model.predict_proba(task.X), np.mean(per_window, axis=0), atol=1e-6)
    np.testing.assert_allclose(
        model.as_module()(torch.tensor(task.X)).detach(), np.mean(per_window, axis=0), atol=1e-6
    )


def test_model_can_be_copied_and_refitted_after_prediction():
    task, other = make_task(), make_task(seed=1)
    model = fit_model(SMALL_RECIPE, task)
    expected = model.predict_proba(task.X)
    for copied in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copied.predict_proba(task.X), expected)
    model.fit(other, Resources())
    np.testing.assert_array_equal(
        model.predict_proba(task.X), fit_model(SMALL_RECIPE, other).predict_proba(task.X)
    )


def test_fine_tuning_starts_from_base_without_modifying_it():
    base = fit_model(replace(SMALL_RECIPE, epochs=30), make_task(n_trials=60))
    original = copy.deepcopy(base)
    tuned = fit_model(SMALL_RECIPE, replace(make_task(seed=1), base_model=base))
    assert tuned.losses[0] < 0.5 * fit_model(SMALL_RECIPE, make_task(seed=1)).losses[0]
    assert_identical(base, original)


def test_divergence_raises_error():
    with pytest.raises(AmanetError, match="diverged"):
        fit_model(replace(SMALL_RECIPE, learning_rate=1e5, weight_decay=1e5), make_task())


def test_one_cycle_peaks_at_learning_rate_and_ends_near_zero():
    rates = compute_learning_rates(NO_DROPOUT_RECIPE, 1000)
    assert rates.argmax() == pytest.approx(300, abs=1)
    assert rates.max() == pytest.approx(0.001, rel=1e-3)
    assert 0 < rates[-1] < 1e-7


@pytest.mark.parametrize("attention", ["eca", "se", "cbam"])
def test_diagnostics_match_standard_modules(attention):
    task = make_task()
    model = fit_model(replace(SMALL_RECIPE, attention=attention, csp_filters=None), task)
    diagnostics, network = model.compute_diagnostics(task.X), model.get_module().requires_grad_(False)
    windows = torch.from_numpy(model.apply_spatial_filter(task.X[..., 16:80]))
    maps = network.spatiotemporal(network.multiscale(windows[:, None]))
    features = network.classifier[:-1](network.separable(network.attention(maps)))
    np.testing.assert_allclose(diagnostics["features"], features, atol=1e-5)
    np.testing.assert_allclose(diagnostics["attention"], network.attention.compute_gates(maps), atol=1e-5)
    assert diagnostics["spatial_filters"].shape == (16, 4)
    assert diagnostics["temporal_filters"].shape == (24, 24)


def test_only_se_and_cbam_require_pytorch():
    script = """
import sys
from dataclasses import replace
import numpy as np
from amanet import AmanetError
from amanet.models.amanet import AMANetModel
from amanet.models.base import Resources, Task
from amanet.models.recipes import PAPER_RECIPE

def run_model(**changes):
    recipe = replace(PAPER_RECIPE, window_length=64, epochs=1, **changes)
    X = np.random.default_rng(0).standard_normal((8, 3, 64), np.float32)
    model = AMANetModel(recipe, 3, 64, 2)
    AMANetModel.fit_many([model], [Task(X, np.arange(8) % 2, 0)], Resources())
    model.restore(model.arrays())
    assert model.predict_proba(X).shape == (8, 2)
    assert model.compute_diagnostics(X)["features"].shape == (8, 32)

run_model()
run_model(attention="none", without=("multiscale", "spatiotemporal", "separable"))
assert "torch" not in sys.modules
sys.modules["torch"] = None
try:
    run_model(attention="se")
except AmanetError as error:
    print(error)
"""
    output = subprocess.run(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert "requires the 'torch' extra" in output
