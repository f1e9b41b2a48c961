"""The contract that every model satisfies, and the resolution of names to recipes."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from amanet.data.arrays import convert_to_trials
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.models.base import ModelCodeError, Resources, Task
from amanet.models.baselines.catalog import BASELINES, load_braindecode_models
from amanet.models.recipes import DEFAULT_RECIPE, PAPER_RECIPE
from amanet.models.registry import MODEL_CLASSES, build_recipe, get_model_class, resolve_recipe

MODEL_NAMES = list(MODEL_CLASSES)


def make_rhythms(n_trials, seed, sfreq=250.0):
    """Simulated trials of 2.2 s, in which each of three classes has a rhythm on a separate channel."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_trials) % 3
    time = np.arange(math.ceil(2.2 * sfreq - 1e-6)) / sfreq
    X = rng.standard_normal((n_trials, 4, len(time)))
    X[np.arange(n_trials), y] += 3 * np.sin(2 * np.pi * (11 * time + rng.random((n_trials, 1))))
    return X.astype(np.float32), y


@pytest.fixture(scope="module", params=MODEL_NAMES)
def decoder(request):
    recipe = build_recipe(model=request.param, epochs=10, batch_size=8, learning_rate=0.005, dropout=0.1)
    return Decoder.fit(convert_to_trials(*make_rhythms(24, 0), 250.0), recipe, seed=0)


@pytest.fixture(scope="module")
def test_trials():
    return convert_to_trials(*make_rhythms(18, 1), 250.0)


def test_every_model_learns_and_predicts_trials_independently(decoder, test_trials):
    probabilities = decoder.predict_proba(test_trials)
    assert np.mean(probabilities.argmax(1) == test_trials.y) > 0.8
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(decoder.predict_proba(test_trials[5:6]), probabilities[5:6], atol=1e-4)


def test_every_model_round_trips_through_a_model_file(decoder, test_trials, tmp_path):
    decoder.save(tmp_path / "model.amanet")
    loaded = Decoder.load(tmp_path / "model.amanet")
    np.testing.assert_allclose(
        loaded.predict_proba(test_trials), decoder.predict_proba(test_trials), atol=1e-9
    )


def test_every_model_equals_its_module(decoder):
    X, _ = make_rhythms(6, 2, decoder.recipe.sfreq)
    with torch.no_grad():
        exported = decoder.model.as_module()(torch.from_numpy(X)).numpy()
    np.testing.assert_allclose(exported, decoder.model.predict_proba(X), atol=1e-4)


def test_every_model_fine_tunes_without_modifying_the_base(decoder, test_trials):
    before = decoder.predict_proba(test_trials)
    tuning_trials = convert_to_trials(*make_rhythms(9, 3), 250.0)
    tuned = Decoder.fit(
        tuning_trials, replace(decoder.recipe, epochs=1, learning_rate=1e-5), seed=0, base=decoder
    )
    assert np.mean(tuned.predict_proba(test_trials).argmax(1) == test_trials.y) > 0.8
    np.testing.assert_array_equal(decoder.predict_proba(test_trials), before)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_every_model_is_deterministic_on_rank_deficient_data(name):
    recipe = build_recipe(model=name, epochs=1)
    X, y = make_rhythms(9, 0, recipe.sfreq)
    X = np.concatenate([X - X.mean(1, keepdims=True), np.zeros_like(X[:, :1])], axis=1)
    X[0] = 0
    results = []
    for _ in range(2):
        model = get_model_class(recipe)(recipe, 5, X.shape[-1], 3)
        model.fit(Task(X, y, seed=7), Resources())
        results.append(model.predict_proba(X))
    assert np.isfinite(results[0]).all()
    np.testing.assert_array_equal(*results)


def test_core_models_fit_and_predict_without_importing_torch():
    script = """
import sys, numpy as np
from amanet.models.base import Resources, Task
from amanet.models.devices import select_device
from amanet.models.registry import build_recipe, get_model_class
X = np.random.default_rng(0).standard_normal((12, 3, 250), np.float32)
for name in ("tangent-space", "csp-lda", "fbcsp", "band-power", "blend"):
    recipe = build_recipe(model=name, epochs=1)
    model = get_model_class(recipe)(recipe, 3, 250, 2)
    model.fit(Task(X, np.arange(12) % 2, 0), Resources(select_device("cpu")))
    model.predict_proba(X)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_baseline_defaults_to_its_native_recipe():
    recipe = resolve_recipe("default", "EEGNet", epochs=7, band=None)
    assert recipe == replace(BASELINES["eegnet"].recipe, epochs=7)
    assert (recipe.sfreq, recipe.csp_filters, recipe.align) == (128, None, False)


@pytest.mark.parametrize("name", BASELINES)
def test_matched_gives_any_model_the_default_band_alignment_and_training(name):
    recipe = resolve_recipe("matched", name)
    assert (recipe.model, recipe.sfreq) == (name, BASELINES[name].recipe.sfreq)
    for field in ("band", "align", "schedule", "learning_rate", "splice_share", "label_smoothing"):
        assert getattr(recipe, field) == getattr(DEFAULT_RECIPE, field)


def test_window_duration_is_preserved_at_another_sfreq():
    recipe = resolve_recipe("paper", "eegnet")
    assert recipe.window_length / recipe.sfreq == PAPER_RECIPE.window_length / PAPER_RECIPE.sfreq


def test_braindecode_model_is_resolved_by_class_name(test_trials, tmp_path):
    decoder = Decoder.fit(test_trials, resolve_recipe(model="SCCNet", epochs=1), seed=0)
    assert type(decoder.model.network).__name__ == "SCCNet"
    decoder.save(tmp_path / "model.amanet")
    loaded = Decoder.load(tmp_path / "model.amanet")
    np.testing.assert_allclose(loaded.predict_proba(test_trials), decoder.predict_proba(test_trials))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "eeg-net"}, "no model 'eeg-net'.*eegnet.*tangent-space"),
        ({"model": "NoSuchNet"}, "no model 'NoSuchNet'"),
        ({"recipe": "best"}, "default, paper, matched"),
        ({"epoch": 3}, "no hyperparameter 'epoch'. Did you mean epochs"),
    ],
)
def test_unknown_name_error_lists_the_valid_names(arguments, message):
    with pytest.raises(AmanetError, match=message):
        resolve_recipe(**arguments)


@pytest.mark.parametrize("name", ["shallowconvnet", "tcnet-fusion", "multiscale-cnn", "shnn"])
def test_trials_too_short_for_a_network_are_rejected(name):
    recipe = build_recipe(model=name, epochs=1)
    X, y = make_rhythms(6, 0)
    with pytest.raises(AmanetError, match=f"{name} cannot process .* 40 samples.* longer trials"):
        get_model_class(recipe)(recipe, 4, 40, 3).fit(Task(X[..., :40], y, 0), Resources())


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("shnn", "torch", "torch"), ("eegnet", "braindecode.models.util", "baselines")],
)
def test_missing_library_is_reported_with_its_extra(name, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AmanetError, match=rf"pip install .*\[{extra}\]"):
        get_model_class(resolve_recipe(model=name))


def test_library_that_fails_on_import_is_reported(tmp_path, monkeypatch):
    (tmp_path / "braindecode.py").write_text("raise ValueError('Invalid montage standard_1020')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.partition(".")[0] == "braindecode"]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(AmanetError, match=r"braindecode is installed but fails .*standard_1020"):
        get_model_class(resolve_recipe(model="eegnet"))


def test_library_that_fails_on_construction_is_not_blamed_on_the_data(monkeypatch):
    def raise_error(**arguments):
        raise ValueError("Invalid montage")

    monkeypatch.setitem(load_braindecode_models(), "EEGNet", raise_error)
    recipe = resolve_recipe(model="eegnet")
    with pytest.raises(ModelCodeError, match=r"Invalid montage.*versions of braindecode") as raised:
        get_model_class(recipe)(recipe, 3, 512, 2).build_network(3, 512)
    assert "trials" not in str(raised.value)
