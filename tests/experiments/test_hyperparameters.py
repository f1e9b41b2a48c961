"""Hyperparameters by name: in recipes, in the estimator and on the command line."""

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from synthetic_eeg import make_trials

import amanet
from amanet.models.registry import resolve_recipe
from amanet.utils.option_text import parse_values

TRIALS = make_trials(16)


def create_network(n_chans, n_outputs, n_times, width=4, dropout=0.0, slope=0.1):
    from torch import nn

    layers = [nn.Linear(n_chans * n_times, width), nn.LeakyReLU(slope), nn.Dropout(dropout)]
    return nn.Sequential(nn.Flatten(), *layers, nn.Linear(width, n_outputs))


def compute_log_variance(X):
    return np.log(X.var(-1))


def create_pipeline():
    return make_pipeline(FunctionTransformer(compute_log_variance), LogisticRegression())


def test_get_params_lists_every_recipe_field_and_clone_keeps_those_that_are_set():
    classifier = amanet.AMANetClassifier(learning_rate=0.003).set_params(
        dropout=0.2, epochs=3, model__width=8
    )
    parameters = clone(classifier).get_params()
    assert {field.name for field in fields(amanet.Recipe)} - parameters.keys() == {"name", "model_arguments"}
    expected = {"learning_rate": 0.003, "dropout": 0.2, "epochs": 3, "model__width": 8, "batch_size": None}
    assert expected.items() <= parameters.items()
    assert "dropout=0.2" in repr(classifier) and "batch_size" not in repr(classifier)


def test_grid_search_reaches_the_recipe_and_a_custom_networks_arguments():
    pytest.importorskip("torch")
    classifier = amanet.AMANetClassifier(128, model=create_network, epochs=1, n_jobs=1)
    grid = {"learning_rate": [0.002], "model__width": [3, 5]}
    search = GridSearchCV(classifier, grid, cv=amanet.CrossValidator(TRIALS, folds=2), error_score="raise")
    decoder = search.fit(TRIALS.X, TRIALS.y).best_estimator_.decoder_
    assert decoder.recipe.learning_rate == 0.002
    assert decoder.model.network[1].out_features == search.best_params_["model__width"]


def test_a_model_file_stores_a_custom_networks_arguments(tmp_path):
    pytest.importorskip("torch")
    trained = amanet.train(
        TRIALS, tmp_path / "a.amanet", model=create_network, epochs=1, slope=0.7, dropout=0.5
    )
    loaded = amanet.Decoder.load(tmp_path / "a.amanet", create_network)
    assert (loaded.model.network[2].negative_slope, loaded.model.network[3].p) == (0.7, 0.5)
    np.testing.assert_array_equal(loaded.predict_proba(TRIALS), trained.predict_proba(TRIALS))


def test_an_estimators_parameter_is_set_on_a_copy():
    pipeline = create_pipeline()
    classifier = amanet.AMANetClassifier(model=pipeline).set_params(model__logisticregression__alpha=7)
    assert classifier.fit(TRIALS).decoder_.model.estimator[-1].alpha == 7
    assert pipeline[-1].alpha != 7


def test_false_disables_an_optional_field_and_model_sfreq_sets_the_rate():
    recipe = resolve_recipe(
        "paper", window_length=False, csp_filters=False, model_sfreq=128, without="separable"
    )
    expected = {"window_length": None, "csp_filters": None, "sfreq": 128, "without": ("separable",)}
    assert recipe == replace(amanet.PAPER_RECIPE, **expected)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"learning_rat": 0.1}, "Did you mean learning_rate"),
        ({"tune": {"dropuot": [0.1, 0.2]}}, "Did you mean dropout"),
        ({"model": create_network, "widht": 2}, "Did you mean width"),
        ({"model": create_network, "model__widht": 2}, "Did you mean model__width"),
        ({"model": create_network, "width": object()}, "functools.partial"),
        ({"model__width": 2}, "Only a custom model"),
        ({"model": "csp-lda", "tune": {"learning_rate": [0.1, 0.2]}}, "no effect on the model csp-lda"),
        ({"tune": {"learning_rate": 0.1}}, "two or more values"),
        ({"tune": {"learning_rate": [0.1, -1]}}, "cannot be -1"),
        ({"tune": {"epochs": range(1, 2000)}}, "more than 1,000"),
        ({"hyperparameters": {"sfreq": 100}}, "model_sfreq"),
    ],
)
def test_an_invalid_hyperparameter_is_rejected_with_a_remedy(options, expected_message):
    with pytest.raises(amanet.AmanetError, match=expected_message):
        amanet.evaluate(TRIALS, **options)


def test_set_params_suggests_the_nearest_name():
    with pytest.raises(ValueError, match="Did you mean learning_rate"):
        amanet.AMANetClassifier().set_params(learning_rat=0.1)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.recursive(SCALARS, st.lists, max_leaves=5)))
def test_option_text_round_trips(values):
    assert parse_values(",".join(map(repr, values))) == values


def test_option_text_accepts_bare_words():
    assert parse_values("one-cycle, false,[a,b],1e-3,dir/w") == [
        "one-cycle",
        False,
        ["a", "b"],
        0.001,
        "dir/w",
    ]
