"""Recipe validation: every option either affects the model or is rejected."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter
from sklearn.svm import SVC

from amanet.exceptions import AmanetError
from amanet.models.base import Resources, Task
from amanet.models.baselines.csp_lda import CspLda
from amanet.models.recipes import ALL_FIELDS, DEFAULT_RECIPE, RECIPES, SIGNAL_FIELDS, Recipe
from amanet.models.registry import (
    MODEL_CLASSES,
    build_recipe,
    check_options_used,
    get_model_class,
    resolve_recipe,
)

SMALL_RECIPE = Recipe(sfreq=125, band=(8, 30), window_length=64, window_stride=16, epochs=2, n_networks=2)
CHANGES = {
    "window_length": 96,
    "window_stride": 8,
    "max_windows": 2,
    "random_windows": True,
    "csp_filters": 2,
    "amplitude_range": 0.5,
    "amplitude_law": "normal",
    "flip_polarity": True,
    "splice_share": 1.0,
    "kernel_sizes": (4, 8),
    "n_filters": 4,
    "depth": 1,
    "n_separable_filters": 8,
    "attention": "none",
    "without": ("separable",),
    "dropout": 0.6,
    "n_networks": 3,
    "epochs": 1,
    "batch_size": 4,
    "learning_rate": 0.02,
    "schedule": "one-cycle",
    "weight_decay": 0.5,
    "label_smoothing": 0.3,
}


def create_network(n_chans, n_outputs, n_times):
    from torch import nn

    return nn.Sequential(nn.Flatten(), nn.Linear(n_chans * n_times, n_outputs))


def fit_predict(recipe):
    X = np.random.default_rng(0).standard_normal((12, 6, 128), np.float32)
    model = get_model_class(recipe)(recipe, 6, 128, 2)
    model.fit(Task(X, np.arange(12) % 2, seed=0), Resources())
    return model.predict_proba(X)


@pytest.mark.parametrize(
    "model", ["blend", "amanet", "band-power", "csp-lda", "tangent-space", "incep-eegnet", create_network]
)
def test_option_is_accepted_if_and_only_if_it_changes_the_predictions(model):
    assert CHANGES.keys() == ALL_FIELDS - SIGNAL_FIELDS - {
        "pretrained",
        "model_arguments",
    }  # Decoder and factories read these
    recipe = build_recipe(SMALL_RECIPE, model)
    reference = fit_predict(recipe)
    for field, value in CHANGES.items():
        changed = replace(recipe, **{field: value})
        if np.array_equal(fit_predict(changed), reference):
            with pytest.raises(AmanetError, match=f"`{field}=.* has no effect"):
                check_options_used([changed], {field: value})
        else:
            check_options_used([changed], {field: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": create_network, "dropout": 0.5}, "no effect on the model create_network"),
        ({"model": create_network, "recipe": Recipe(n_filters=4)}, "`n_filters=4` has no effect"),
        ({"model": "eegnet", "n_filters": 4}, "no effect on the model eegnet"),
        ({"model": SVC(), "epochs": 3}, "no effect on the model SVC"),
        ({"model": CspLda, "epochs": 3}, "add it to recipe_fields"),
        ({"recipe": Recipe(model="fbcsp", csp_filters=4)}, "no effect on the model fbcsp"),
        ({"model": "eegnet", "window_stride": 50}, "set `window_length`"),
        ({"model": "eegnet", "amplitude_law": "normal"}, "set amplitude_range"),
        ({"without": ["multiscale"], "kernel_sizes": [4]}, "without the multiscale block"),
        ({"recipe": Recipe("eegnet")}, "does not select a model"),
        ({"sfreq": 200}, r"Selection\(sfreq=200\).*model_sfreq=200"),
    ],
)
def test_ineffective_or_ambiguous_option_is_rejected(arguments, message):
    with pytest.raises(AmanetError, match=message):
        resolve_recipe(**arguments)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("model", [*MODEL_CLASSES, create_network])
def test_built_in_recipes_are_accepted_for_every_model(name, model):
    recipe = resolve_recipe(name, model)
    assert resolve_recipe(recipe) == recipe
    assert resolve_recipe(RECIPES[name], model).model == recipe.model


@pytest.mark.parametrize(
    ("arguments", "sfreq", "pretrained"),
    [
        ({}, 62.5, True),
        ({"model": "blend", "band": (8, 30), "epochs": 5}, 62.5, True),
        ({"pretrained": False}, 62.5, False),
        ({"band": (4, 40)}, 125, False),
        ({"window_length": 128}, 125, False),
        ({"model": "band-power"}, 125, False),
        ({"recipe": "matched"}, 125, False),
        ({"recipe": "paper", "pretrained": False}, 250, False),
    ],
)
def test_default_is_pretrained_unless_an_option_rules_that_out(arguments, sfreq, pretrained):
    recipe = resolve_recipe(**arguments)
    assert (recipe.sfreq, recipe.pretrained) == (sfreq, pretrained)


def test_none_disables_csp_and_the_window_limit_and_otherwise_selects_the_default():
    recipe = resolve_recipe("paper", csp_filters=None, max_windows=None, window_length=None, epochs=None)
    assert recipe == Recipe(csp_filters=None, max_windows=None)


def test_option_that_affects_one_of_several_recipes_is_accepted():
    classical, network = (build_recipe(model=name, epochs=2) for name in ("csp-lda", "amanet"))
    check_options_used([classical, network], {"epochs": 2})
    with pytest.raises(AmanetError, match="n_networks"):
        check_options_used([classical, network], {"n_networks": 2})


def test_preset_name_is_rejected_in_the_constructor_but_accepted_in_stored_recipes():
    for args, kwargs in (["default"], {}), ([], {"name": "matched", "epochs": 2}):
        with pytest.raises(AmanetError, match="DEFAULT_RECIPE"):
            Recipe(*args, **kwargs)
    assert pickle.loads(pickle.dumps(DEFAULT_RECIPE)) == DEFAULT_RECIPE
    stored = TypeAdapter(Recipe).validate_json(json.dumps({"name": "default", "epochs": 2}))
    assert stored == replace(Recipe(epochs=2), name="default")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("epochs", 0),
        ("epochs", 1.5),
        ("dropout", 1),
        ("learning_rate", 0),
        ("weight_decay", np.nan),
        ("band", (8, np.inf)),
        ("kernel_sizes", ()),
        ("n_filters", 10**6),
        ("without", ("attention",)),
    ],
)
def test_out_of_range_value_is_rejected(field, value):
    with pytest.raises(AmanetError, match=f"{field}` cannot be"):
        Recipe(**{field: value})
