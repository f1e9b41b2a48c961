from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from amanet import AmanetError
from amanet.models.band_power import BandPower
from amanet.models.base import Resources, Task
from amanet.models.ensemble import StackedEnsemble
from amanet.models.logistic import INTERCEPT_SCALE, fit_logistic_regression
from amanet.models.recipes import MATCHED_RECIPE
from amanet.models.registry import get_model_class, resolve_recipe
from amanet.models.stacking import compute_window_weights, fit_stacking_weights

SMALL_RECIPE = replace(MATCHED_RECIPE, window_length=64, window_stride=16, epochs=8, n_networks=3)


def make_task(seed, n_trials=60, n_chans=3, n_times=100, strength=1.5):
    """Class k has an 11 Hz rhythm of random phase on channel k."""
    rng, y = np.random.default_rng(seed), np.arange(n_trials) % 3
    X = rng.normal(size=(n_trials, n_chans, n_times))
    X[np.arange(n_trials), y] += strength * np.sin(
        2 * np.pi * (11 * np.arange(n_times) / 125 + rng.random((n_trials, 1)))
    )
    return Task(X.astype(np.float32), y, seed)


def fit_model(task, model_class=StackedEnsemble, recipe=SMALL_RECIPE, **resources):
    model = model_class(recipe, *task.X.shape[1:], 3)
    model.fit(task, Resources(**resources))
    return model


@pytest.mark.parametrize("model_class", [StackedEnsemble, BandPower])
def test_model_decodes_whole_trials_and_single_windows(model_class):
    model, test_task = fit_model(make_task(0), model_class), make_task(1)
    for X in (test_task.X, test_task.X[..., 20:84], test_task.X[..., :85]):
        assert (model.predict_proba(X).argmax(1) == test_task.y).mean() > 0.9


def test_probabilities_are_near_uniform_after_training_on_noise():
    model = fit_model(make_task(0, n_trials=150, n_chans=12, strength=0))
    noise = make_task(1, n_chans=12, strength=0).X
    confidence = model.predict_proba(noise).max(1).mean()
    assert confidence < 0.45
    assert model.band_power.predict_proba(noise).max(1).mean() > confidence + 0.1


def test_threaded_restored_and_exported_models_agree():
    task, increments = make_task(0, n_chans=20), []
    model = fit_model(task, progress=increments.append)
    restored = StackedEnsemble(SMALL_RECIPE, 20, 100, 3)
    restored.restore(model.arrays())
    expected = model.predict_proba(task.X)
    assert sum(increments) == pytest.approx(1)
    assert len(model.networks[0].spatial) == 9
    np.testing.assert_array_equal(fit_model(task, n_threads=2).predict_proba(task.X), expected)
    np.testing.assert_array_equal(restored.predict_proba(task.X), expected)
    np.testing.assert_allclose(model.as_module()(torch.tensor(task.X)).detach(), expected, atol=1e-5)


def test_window_fits_trials_of_any_length():
    for n_times in range(32, 600):
        length = StackedEnsemble(MATCHED_RECIPE, 3, n_times, 2).min_times
        assert length % 32 == 0
        assert min(n_times * 7 // 8 - 31, 256) <= length <= min(n_times, 256)


def test_ensemble_requires_two_trials_per_class():
    assert len(fit_model(make_task(0, n_trials=6)).networks) == 2
    with pytest.raises(AmanetError, match="two training trials"):
        fit_model(make_task(0, n_trials=5))


@given(scale=st.floats(0.3, 3), seed=st.integers(0, 99))
def test_stacking_recovers_the_logit_scale_and_the_informative_model(scale, seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(3000, 2, 3))
    probabilities = softmax(scale * logits[:, 0], axis=1)
    y = (probabilities.cumsum(1) < rng.random((3000, 1))).sum(1)
    weights, _ = fit_stacking_weights(logits[:, None], y, np.ones(3000), np.full(2, 0.5))
    assert np.abs(softmax(weights @ logits, axis=1) - probabilities).mean() < 0.03
    assert weights[0] > 2 * weights[1]


@pytest.mark.parametrize("informative_window", [0, 2])
def test_stacking_weights_the_informative_window_most(informative_window):
    y = np.arange(300) % 2
    logits = np.random.default_rng(0).normal(size=(300, 3, 1, 2))
    logits[np.arange(300), informative_window, 0, y] += 2
    _, decay = fit_stacking_weights(logits, y, np.ones(300), np.ones(1))
    assert compute_window_weights(3, decay)[informative_window] > 0.7


def test_held_out_accuracy_is_at_chance_on_noise_and_high_on_signal():
    assert fit_model(make_task(0, n_trials=150, n_chans=12, strength=0)).held_out.accuracy < 0.45
    assert fit_model(make_task(0)).held_out.accuracy > 0.9


def test_class_subset_has_the_renormalized_probabilities():
    model, X = fit_model(make_task(0, strength=0.5)), make_task(1).X
    expected = model.predict_proba(X)[:, [2, 0]]
    actual = model.select_classes([2, 0]).predict_proba(X)
    np.testing.assert_allclose(actual, expected / expected.sum(1, keepdims=True), atol=1e-5)


def test_logistic_regression_matches_scikit_learn_and_treats_weights_as_counts():
    rng = np.random.default_rng(0)
    features, y, counts = rng.normal(size=(90, 4)), np.arange(90) % 3, rng.integers(1, 4, 90)
    features[np.arange(90), y] += 1
    weights, intercepts = fit_logistic_regression(features, y, counts, np.zeros((90, 3)))
    design = np.column_stack([features - features.mean(0), np.full(90, INTERCEPT_SCALE)])
    reference = LogisticRegression(fit_intercept=False).fit(design.repeat(counts, 0), y.repeat(counts))
    actual = softmax(features @ weights.T + intercepts, axis=1)
    np.testing.assert_allclose(actual, reference.predict_proba(design), atol=5e-3)


def test_trials_shorter_than_the_pooling_size_are_rejected():
    with pytest.raises(AmanetError, match="at least 32 samples per window, got 10"):
        fit_model(make_task(0, n_times=10))


def test_out_of_fold_logits_match_a_model_fitted_without_the_fold():
    task = make_task(0, n_chans=5, strength=0.5)
    folds = [np.arange(60) // 20 == fold for fold in range(3)]
    model = BandPower(SMALL_RECIPE, 5, 100, 3)
    (out_of_fold,), _ = model.fit_out_of_fold(task, folds, np.zeros((1, 60, 3, 3)))
    expected = fit_model(task, BandPower).compute_window_logits(task.X)
    np.testing.assert_allclose(model.compute_window_logits(task.X), expected, atol=1e-3)
    for fold in folds:
        reference = fit_model(Task(task.X[~fold], task.y[~fold], 0), BandPower)
        np.testing.assert_allclose(
            out_of_fold[fold], reference.compute_window_logits(task.X[fold]), atol=1e-3
        )


@pytest.mark.parametrize("model", ["amanet", "band-power", "tangent-space"])
def test_the_default_windows_shrink_to_short_trials_for_any_model(model):
    recipe = replace(resolve_recipe("matched", model), epochs=1)
    task = make_task(0, n_times=156)
    assert fit_model(task, get_model_class(recipe), recipe).min_times == 128
