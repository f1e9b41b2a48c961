import pickle
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier
from torch import nn

from amanet.data.arrays import convert_to_trials
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.models.baselines.csp_lda import CspLda
from amanet.models.recipes import PAPER_RECIPE
from amanet.models.registry import check_serializable, get_model_class, resolve_recipe

SOURCE = """
from torch import nn

class Power(nn.Module):
    def __init__(self, n_chans, n_outputs, n_times, gain=1.0):
        super().__init__()
        self.linear, self.gain = nn.Linear(n_chans, n_outputs), gain

    def forward(self, windows):
        return self.linear(self.gain * windows.var(-1).log())
"""


@pytest.fixture
def trials():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((24, 2, 250)), np.arange(24) % 2
    X[np.arange(24), y] *= 4
    return convert_to_trials(X, y, 250.0)


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A user's module in the working directory."""
    (tmp_path / "my_lab.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path / "my_lab.py"
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def make_log_power_pipeline(classifier):
    return make_pipeline(FunctionTransformer(lambda X: np.log(X.var(-1))), classifier)


def test_custom_network_loads_only_with_its_class(module, trials):
    decoder = Decoder.fit(trials, resolve_recipe(model="my_lab:Power", epochs=30, learning_rate=0.1), seed=0)
    assert (decoder.predict_proba(trials).argmax(1) == trials.y).all()
    decoder.save("custom.amanet")
    del sys.modules["my_lab"]
    with pytest.raises(AmanetError, match="never imports"):
        Decoder.load("custom.amanet")
    assert "my_lab" not in sys.modules
    with pytest.raises(AmanetError, match="contains Power, not Linear"):
        Decoder.load("custom.amanet", nn.Linear)
    loaded = Decoder.load("custom.amanet", "my_lab:Power")
    np.testing.assert_array_equal(loaded.predict_proba(trials), decoder.predict_proba(trials))


def test_text_in_a_recipe_never_causes_an_import(module):
    with pytest.raises(AmanetError, match="no model"):
        get_model_class(replace(PAPER_RECIPE, model="my_lab:Power"))
    assert "my_lab" not in sys.modules


def test_label_changes_with_source_and_parameters(module):
    first = resolve_recipe(model="my_lab:Power").model
    assert resolve_recipe(model="my_lab:Power").model == first
    assert pickle.loads(pickle.dumps(first)).source is first.source
    gains = {resolve_recipe(model=partial(first.source, gain=gain)).model for gain in (1, 2)}
    strengths = {resolve_recipe(model=LogisticRegression(C=C)).model for C in (1, 2)}
    assert len(gains) == len(strengths) == 2
    module.write_text(SOURCE.replace("1.0", "2.0"))
    assert resolve_recipe(model="my_lab:Power").model != first


@pytest.mark.parametrize(
    "statement",
    [
        "import my_package.features",
        "from my_package import features",
        "from my_package.features import *",
        "def load():\n    from my_package.features import GAIN",
        "import importlib\nfeatures = importlib.import_module('my_package.features')",
    ],
)
def test_label_covers_transitively_imported_modules_but_not_line_ends(module, statement):
    module.write_text(f"{SOURCE}\n{statement}\n")
    package = module.with_name("my_package")  # a namespace package
    (package / "nested").mkdir(parents=True)
    (package / "features.py").write_text("import numpy\nfrom .nested.constants import GAIN\n")
    dependencies = [package / "nested" / "constants.py", package / "nested" / "__init__.py"]
    for path in dependencies:
        path.write_bytes(b"GAIN = 1\n")
    labels = [resolve_recipe(model="my_lab:Power").model]
    (package / "unused.py").write_text("GAIN = 3\n")
    dependencies[0].write_bytes(b"GAIN = 1\r\n")
    assert resolve_recipe(model="my_lab:Power").model == labels[0]
    for path in dependencies:
        path.write_bytes(b"GAIN = 2\n")
        labels.append(resolve_recipe(model="my_lab:Power").model)
    assert len(set(labels)) == 3


def test_label_covers_modules_that_define_a_parameter(module):
    network_class = resolve_recipe(model="my_lab:Power").model.source
    models = [partial(dict, block=network_class), FunctionTransformer(kw_args={"block": network_class})]
    labels = {resolve_recipe(model=model).model for model in models}
    module.write_text(SOURCE.replace("1.0", "2.0"))
    assert labels.isdisjoint(resolve_recipe(model=model).model for model in models)


@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearSVC()])
def test_custom_estimator_is_cloned_and_returns_probabilities(trials, classifier):
    probabilities = Decoder.fit(
        trials, resolve_recipe(model=make_log_power_pipeline(classifier)), seed=0
    ).predict_proba(trials)
    assert (probabilities.argmax(1) == trials.y).all()
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert not hasattr(classifier, "coef_")


def test_custom_estimator_receives_the_seed(trials):
    decoder = Decoder.fit(
        trials, resolve_recipe(model=make_log_power_pipeline(ExtraTreeClassifier())), seed=5
    )
    assert decoder.model.estimator[-1].random_state == 5


def test_custom_estimator_is_not_serializable():
    with pytest.raises(AmanetError, match="evaluated but not saved"):
        check_serializable(resolve_recipe(model=make_log_power_pipeline(LogisticRegression())))


def test_model_subclass_is_used_directly():
    recipe = resolve_recipe(model=CspLda)
    check_serializable(recipe)
    assert get_model_class(recipe) is CspLda


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("no_such_module:Net", "Cannot import no_such_module:Net"),
        ("sklearn.svm:Nothing", "Cannot import"),
        (nn.Linear(2, 2), "Pass its class"),
        (3, "neither an estimator nor a network"),
        (nn.Linear, "Linear fails to build or run .*n_chans"),
        (lambda n_chans, n_outputs, n_times: nn.Conv1d(64, 2, 1), "a different number of channels"),
        (lambda n_chans, n_outputs, n_times: nn.Identity(), "must return logits"),
        (LogisticRegression(), "LogisticRegression failed"),
        (dict, "dict failed"),
    ],
)
def test_invalid_model_is_rejected(trials, model, message):
    with pytest.raises(AmanetError, match=message):
        Decoder.fit(trials, resolve_recipe(model=model), seed=0)


def test_factory_that_returns_a_singleton_leaks_no_state_between_fits(trials):
    network = nn.Sequential(nn.Flatten(), nn.Linear(500, 2))
    estimator = make_pipeline(FunctionTransformer(np.std, kw_args={"axis": 2}), LogisticRegression())
    for factory in (lambda n_chans, n_outputs, n_times: network), (lambda: estimator):
        recipe = replace(resolve_recipe(model=factory), epochs=2)
        first = Decoder.fit(trials, recipe, seed=0)
        before = first.predict_proba(trials)
        Decoder.fit(replace(trials, y=1 - trials.y), recipe, seed=0)
        np.testing.assert_array_equal(first.predict_proba(trials), before)
