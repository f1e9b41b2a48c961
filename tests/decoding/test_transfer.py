from dataclasses import replace

import numpy as np
import pytest
from decoding_helpers import ALIGNED, PAPER, compute_accuracy, fit_decoder, make_trials, scale_trials

from amanet.data.trials import concatenate_trials
from amanet.decoding.decoder import Decoder
from amanet.decoding.transfer import derive_recipe
from amanet.exceptions import AmanetError
from amanet.models.recipes import DEFAULT_RECIPE


def test_multi_subject_base_decodes_new_subject_without_labels():
    subjects = [scale_trials(make_trials(subject), gain) for subject, gain in ((1, 1), (2, 4), (3, 0.5))]
    base, new_subject = (
        Decoder.fit(concatenate_trials(subjects), ALIGNED, seed=0),
        scale_trials(make_trials(), [6, 3, 3]),
    )
    assert compute_accuracy(base, new_subject) < 0.7 < compute_accuracy(base, new_subject, adapt=True)
    unlabeled = replace(scale_trials(make_trials(seed=1), [6, 3, 3]), y=np.array(""))
    assert compute_accuracy(base.align_to(unlabeled), new_subject) > 0.75


def test_fine_tuning_copies_base_weights_without_mutating_base():
    base, test = fit_decoder(PAPER), make_trials(seed=1)
    before = base.predict_proba(test)
    extra_channel = make_trials(1, sfreq=160.0, ch_names=("Pz", "C4", "Cz", "C3"))
    tuned = Decoder.fit(
        extra_channel, derive_recipe(base=base, epochs=1, learning_rate=1e-9), seed=5, base=base
    )
    assert (tuned.ch_names, tuned.sfreq) == (base.ch_names, 160)
    for name, weights in base.model.arrays().items():
        if name.endswith("weight"):
            np.testing.assert_allclose(tuned.model.arrays()[name], weights, atol=1e-6)
    np.testing.assert_array_equal(base.predict_proba(test), before)


def test_fine_tuned_model_file_includes_signature_of_base(tmp_path):
    Decoder.fit(make_trials(1), ALIGNED, seed=0, base=fit_decoder()).save(tmp_path / "tuned.amanet")
    tuned = Decoder.load(tmp_path / "tuned.amanet")
    tuned.check_unseen(make_trials(2))
    for seen in make_trials(), make_trials(1):
        with pytest.raises(AmanetError, match="trained on 1 of"):
            tuned.check_unseen(concatenate_trials([make_trials(2), seen[:1]]))


@pytest.mark.parametrize(
    ("corrupt", "changes", "expected_message"),
    [
        (lambda t: replace(t, ch_names=("C3", "Cz", "Pz")), {}, "no channel C4"),
        (lambda t: replace(t, y=np.char.add(t.y, "_foot")), {}, "classes are left, right"),
        (lambda t: replace(t, X=t.X[..., :750]), {}, "at least 4 s"),
        (lambda t: t, {"band": (8, 12)}, "trained with band"),
    ],
)
def test_incompatible_base_raises(corrupt, changes, expected_message):
    base = fit_decoder(PAPER)
    with pytest.raises(AmanetError, match=expected_message):
        Decoder.fit(corrupt(make_trials(1)), derive_recipe(base=base, **changes), seed=0, base=base)


@pytest.mark.parametrize("recipe", [replace(DEFAULT_RECIPE, epochs=4), replace(PAPER, epochs=1)])
def test_base_serves_a_subset_of_its_classes_in_any_spelling(recipe):
    trials = make_trials()
    labels = np.where(np.arange(len(trials)) % 4, trials.y, "feet")
    base = replace(Decoder.fit(replace(trials, y=labels), recipe, seed=0), events={"1": "left", "3": "feet"})
    subset, window = base.select_classes(["left", "RH"]), trials[:6]
    assert (subset.classes.tolist(), subset.events, subset.threshold) == (["RH", "left"], {"1": "left"}, 0.6)
    window = replace(window, X=window.X[..., : round(base.model.min_times * 250 / recipe.sfreq)])
    expected = base.predict_proba(window)[:, [2, 1]]
    np.testing.assert_allclose(subset.predict_proba(window), expected / expected.sum(1)[:, None], atol=1e-5)
    new = make_trials(1)
    tuned = Decoder.fit(replace(new, y=np.char.upper(new.y)), derive_recipe(base=base), seed=0, base=base)
    assert tuned.classes.tolist() == ["LEFT", "RIGHT"]
