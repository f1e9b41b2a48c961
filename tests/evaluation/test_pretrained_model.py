import logging
from dataclasses import replace

import pytest
from synthetic_eeg import QUICK, make_trials

import amanet
from amanet import AmanetError, evaluate
from amanet.data.duplicates.detection import compute_signature
from amanet.decoding import pretrained
from amanet.execution import cache, jobs
from amanet.report.methods import describe_pretraining, format_methods

BRIEF = {"epochs": 1, "folds": 2, "jobs": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def recording():
    return amanet.simulate(24, sfreq=125, strength=0.7, ch_names=("C3", "Cz", "C4"))


@pytest.mark.parametrize("options", [{"base": "pretrained"}, {}])
def test_pretrained_model_is_scored_without_labels(recording, options):
    results = evaluate(recording, train_trials=0, jobs=1, **options)
    assert results["pretrained"] == {"used": True, "n_used": 1, "reason": None}
    assert (results["verdict"], results["subjects"][0]["folds"][0]["n_train"]) == ("works", 0)


@pytest.mark.parametrize(
    ("options", "reason"), [({"pretrained": False} | BRIEF, "`pretrained=False`"), (QUICK, "csp-lda")]
)
def test_results_state_why_the_pretrained_model_was_not_used(recording, options, reason):
    results = evaluate(recording, **options)
    assert not results["pretrained"]["used"]
    assert reason in describe_pretraining(results) in format_methods(results)


def test_pretraining_recording_trains_from_scratch_and_is_refused_as_base(recording, monkeypatch):
    shipped = replace(pretrained._read_shipped_file(), signature=compute_signature(recording))
    monkeypatch.setattr(pretrained, "_read_shipped_file", lambda: shipped)
    recipes, fit = [], jobs._fit_decoders
    monkeypatch.setattr(jobs, "_fit_decoders", lambda *args: recipes.append(args[0][0].recipe) or fit(*args))
    results = evaluate(recording, **BRIEF)
    assert [recipe.pretrained for recipe in recipes] == [False, False]
    assert not results["pretrained"]["used"] and "was trained on" in results["pretrained"]["reason"]
    with pytest.raises(AmanetError, match="pretrained model was trained on"):
        evaluate(recording, base="pretrained", train_trials=0)


def test_fold_messages_are_shown_once_and_cached(tmp_path, monkeypatch):
    fit = jobs._fit_decoders

    def warn_and_fit(batch, resources):
        logging.getLogger("amanet.models").warning("Swapped in fold %d.", batch[0].test[0])
        return fit(batch, resources)

    monkeypatch.setattr(jobs, "_fit_decoders", warn_and_fit)
    monkeypatch.setattr("amanet.api.evaluate.write_evaluation", lambda *_: None)
    for _ in range(2):
        messages = []
        evaluate(make_trials(20), tmp_path, folds=2, note=messages.append, **QUICK)
        assert [text for text in messages if "Swapped" in text] == ["Subject 1: Swapped in fold 0."]
    assert messages[-1].startswith("Reused 2 of 2 folds")


def test_cache_key_covers_the_shipped_model(monkeypatch):
    before = cache.hash_code.__wrapped__()
    monkeypatch.setattr(cache, "get_pretrained_digest", lambda: "other")
    assert cache.hash_code.__wrapped__() != before
