from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from amanet import AmanetError, Decoder
from amanet.decoding.template import specialize_model, specialize_template
from amanet.models.base import Mirror, Task
from amanet.models.recipes import DEFAULT_RECIPE
from amanet.models.swapped_labels import fit_output_map
from tests.decoding_helpers import compute_accuracy, make_trials

HANDS = ["left_hand", "right_hand"]
WINDOWS = np.random.default_rng(0).standard_normal((5, 4, 250), np.float32)


@pytest.fixture(scope="module")
def template():
    return Decoder.load("pretrained")


def test_predictions_do_not_depend_on_the_channel_order_or_unmapped_channels(template):
    model = specialize_model(template, ["C3", "O1", "Cz", "C4"], HANDS, 250)
    reordered = specialize_model(template, ["C4", "C3", "Cz"], HANDS, 250)
    assert all(len(network.spatial) == 3 for network in model.networks)
    np.testing.assert_allclose(
        model.predict_proba(WINDOWS), reordered.predict_proba(WINDOWS[:, [3, 0, 2]]), atol=1e-5
    )


def test_exported_module_agrees_on_trials_with_an_artifact(template):
    model, X = specialize_model(template, ["C3", "O1", "Cz", "C4"], [*HANDS, "rest"], 250), WINDOWS.copy()
    X[0, 0, 50:60] = 100
    np.testing.assert_allclose(model.as_module()(torch.tensor(X)).detach(), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("n_times", [64, 100, 128, 250])
def test_lower_mu_power_at_c3_is_decoded_as_the_right_hand_at_any_trial_length(template, n_times):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = 0.6 * rng.standard_normal((40, 2, n_times))
    X[np.arange(40), y] += 1.5 * np.sin(2 * np.pi * (11 * np.arange(n_times) / 62.5 + rng.random((40, 1))))
    model = specialize_model(template, ["C3", "C4"], HANDS, n_times)
    assert np.mean(model.predict_proba(X.astype(np.float32)).argmax(1) == y) > 0.9


def test_unknown_class_is_rejected_without_labels(template):
    with pytest.raises(AmanetError, match="two or more of"):
        specialize_template(template, ["C3", "C4"], ["left_hand", "tongue"])


def test_specialized_decoder_survives_a_model_file_and_ignores_gain(template, tmp_path):
    trials = make_trials()
    decoder = template.specialize_for(trials)
    decoder.save(tmp_path / "model.amanet")
    expected = decoder.predict_proba(trials, adapt=True)
    actual = Decoder.load(tmp_path / "model.amanet").predict_proba(
        replace(trials, X=3 * trials.X), adapt=True
    )
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert compute_accuracy(decoder, trials, adapt=True) > 0.75


@pytest.mark.parametrize("is_swapped", [False, True])
def test_swapped_labels_are_reported_and_learned_as_given(is_swapped, caplog):
    train, test = (make_trials(seed=seed) for seed in (0, 1))
    if is_swapped:
        train, test = (replace(each, y=np.where(each.y == "left", "right", "left")) for each in (train, test))
    decoder = Decoder.fit(train, DEFAULT_RECIPE, seed=0)
    assert decoder.recipe.pretrained
    assert ("look swapped" in caplog.text) == is_swapped
    assert compute_accuracy(decoder, test) > 0.8


@pytest.mark.parametrize(
    ("n_trials", "n_wrong", "expected"),
    [(10, 8, [1, 0]), (40, 22, [1, 0]), (40, 26, [0.5, 0.5]), (40, 32, [0, 1])],
)
def test_outputs_are_exchanged_only_on_strong_evidence(n_trials, n_wrong, expected, caplog):
    y = np.arange(n_trials) % 2
    logits = np.eye(2)[np.where(np.arange(n_trials) < n_wrong, 1 - y, y), None]
    network = SimpleNamespace(n_classes=2, compute_window_logits=lambda X: X)
    assert fit_output_map(network, Task(logits, y, 0, mirror=Mirror((0, 1), None)))[0].tolist() == expected
    assert ("look swapped" in caplog.text) == (expected == [0, 1])


def test_session_of_one_class_keeps_its_lateralization(template):
    decoder, test = template.align_to(make_trials()), make_trials(seed=1)
    test = test[test.y == "left"]

    def compute_margin(model, adapt):
        return np.log(model.predict_proba(test, adapt=adapt)[10:]).mean(0) @ [1, -1]

    # Without the lateral signs, the alignment is that of version 0.2.
    released = replace(decoder, alignment=replace(decoder.alignment, lateral_signs=None))
    fixed_margin = compute_margin(decoder, adapt=False)
    assert compute_margin(decoder, adapt=True) > 0.8 * fixed_margin > compute_margin(released, adapt=True)


def test_lost_channel_is_ignored_and_imputed_with_typical_power(template):
    trials = make_trials(ch_names=("FC3", "C3", "CP3", "Cz", "FC4", "C4", "CP4"))
    decoder = template.align_to(trials)
    X, lost = decoder.preprocessing.transform(trials.X, trials.sfreq), np.arange(7) == 1
    first, second = decoder.session(), decoder.session()
    aligned = np.stack([first.align_window(trial, lost=lost) for trial in X])
    X[:, 1] = np.nan
    np.testing.assert_array_equal([second.align_window(trial, lost=lost) for trial in X], aligned)
    assert aligned[:, 1].var() == pytest.approx(aligned[:, 5].var(), rel=0.25)
