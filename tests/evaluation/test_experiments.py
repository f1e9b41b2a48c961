from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_eeg import QUICK, make_trials

import amanet
from amanet import AmanetError, Selection, evaluate
from amanet.data.subjects import Subject, open_subjects
from amanet.data.trials import assign_trial_ids
from amanet.evaluation import cross_validation
from amanet.evaluation.cross_validation import Experiment, run_experiments
from amanet.evaluation.options import SplitOptions
from amanet.execution import jobs
from amanet.execution.runner import Runner
from amanet.models.registry import resolve_recipe

ALIGNED = resolve_recipe(model="csp-lda", align=True)
NETWORK = {"model": "amanet", "window_length": 96, "epochs": 2, "jobs": 1, "device": "cpu"}


@pytest.fixture
def fits(monkeypatch):
    """Record the training trials and the decoder of every fit."""
    calls, fit = [], jobs._fit_decoders

    def record_fit(batch, resources):
        decoders = fit(batch, resources)
        calls.extend((job.trials[job.train], decoder) for job, decoder in zip(batch, decoders, strict=True))
        return decoders

    monkeypatch.setattr(jobs, "_fit_decoders", record_fit)
    return calls


def count_training_trials(decoder, trial_sets):
    return sum(decoder.find_copies(trials).mask.sum() for trials in trial_sets)


def score_test_set(directory, train, test, recipe=ALIGNED):
    runner = Runner(directory, jobs=1, device="cpu")
    return run_experiments(open_subjects(train, test=test), [Experiment(recipe)], runner)[0]["1"]


@settings(max_examples=5)
@given(seed=st.integers(1, 999))
def test_test_labels_do_not_affect_predictions(tmp_path, seed):
    train, test = make_trials(30, strength=0.7), make_trials(20, strength=0.7, seed=seed)
    relabeled = replace(test, y=np.random.default_rng(seed).permutation(test.y))
    assert np.array_equal(
        score_test_set(tmp_path, train, test).probabilities,
        score_test_set(tmp_path, train, relabeled).probabilities,
    )


@pytest.mark.parametrize("first_changed", [1, 7, 19])
def test_test_signal_affects_neither_the_fit_nor_earlier_predictions(tmp_path_factory, fits, first_changed):
    train, test = make_trials(30, strength=0.7), make_trials(20, strength=0.7, seed=1)
    X = test.X.copy()
    X[first_changed:] = 2 * make_trials(20, seed=2).X[first_changed:]
    before, after = (
        score_test_set(tmp_path_factory.mktemp("folds"), train, item) for item in (test, replace(test, X=X))
    )
    (_, first), (_, second) = fits[-2:]
    np.testing.assert_equal(first.model.arrays(), second.model.arrays())
    np.testing.assert_equal(asdict(first.alignment), asdict(second.alignment))
    assert np.array_equal(before.probabilities[:first_changed], after.probabilities[:first_changed])
    assert not np.array_equal(before.probabilities[first_changed:], after.probabilities[first_changed:])


def test_alignment_adapts_to_the_test_session(tmp_path, fits):
    test = make_trials(20, strength=0.5, seed=1)
    scores = score_test_set(tmp_path, make_trials(30, strength=0.5), test)
    decoder = fits[0][1]
    np.testing.assert_allclose(scores.probabilities, decoder.predict_proba(test, adapt=True), atol=1e-5)
    assert not np.allclose(scores.probabilities, decoder.predict_proba(test), atol=1e-5)


def test_copy_of_training_data_is_rejected_as_test_data():
    train = make_trials(30)
    part = train[5:9]
    for test in (train, assign_trial_ids(replace(part, X=np.round(part.X), session=np.array("2")))):
        with pytest.raises(AmanetError, match="repeats training data"):
            evaluate(train, test=test, **QUICK)


def test_test_files_pair_by_subject_and_new_subjects_use_a_base(fits):
    train = [make_trials(20, seed=index, subject=name) for index, name in enumerate("ab")]
    test = [make_trials(n, seed=n, subject=name) for n, name in ((12, "c"), (14, "b"))]
    subjects = evaluate(train, test=test, **QUICK)["subjects"]
    assert [(item["subject"], item["n_trials"], item["split"]["kind"]) for item in subjects] == [
        ("b", 14, "test"),
        ("c", 12, "subject"),
    ]
    assert sorted("".join(sorted(set(trials.subject))) for trials, _ in fits) == ["ab", "b"]


def test_sessions_are_held_out_by_name(fits):
    trials = make_trials(50, session=np.repeat(["01", "02", "03", "04", "05"], 10))
    assert evaluate(trials, test_sessions="4-5", **QUICK)["n_trials"] == 20
    assert set(fits[0][0].session) == {"01", "02", "03"}
    with pytest.raises(AmanetError, match="no session 6, only 01"):
        evaluate(trials, test_sessions="6", **QUICK)


def test_flat_test_channel_is_dropped_and_missing_one_is_rejected():
    train, test = make_trials(30), make_trials(20, seed=1)
    with pytest.raises(AmanetError, match="no channel C4"):
        evaluate(train, test=replace(test, X=test.X[:, :4], ch_names=test.ch_names[:4]), **QUICK)
    test.X[:, 3] = 0
    results = evaluate(train, test=test, **QUICK)
    assert results["verdict"] == "works"
    assert "Cz" not in results["subjects"][0]["data"]["channels"]


def test_transfer_base_uses_only_other_subjects_training_sessions(fits):
    sessions = np.repeat(["1", "2"], 12)
    subjects = [
        make_trials(24, seed=index, subject=name, session=sessions) for index, name in enumerate("abc")
    ]
    evaluate(subjects, transfer=True, test_sessions="2", **NETWORK)
    assert ["".join(sorted(set(trials.subject))) for trials, _ in fits] == ["bc", "ac", "ab", "a", "b", "c"]
    assert all(set(trials.session) == {"1"} for trials, _ in fits)
    assert [count_training_trials(decoder, subjects) for _, decoder in fits[3:]] == [36] * 3


def test_subject_split_detects_a_duplicated_subject():
    subjects = [make_trials(20, seed=seed, subject=name) for seed, name in ((0, "a"), (1, "b"))]
    assert evaluate(subjects, split="subject", **QUICK)["accuracy"] > 0.9
    with pytest.raises(AmanetError, match="contain the same signal"):
        evaluate([*subjects, make_trials(20, subject="c")], split="subject", **QUICK)


def test_base_is_fine_tuned_or_used_directly_but_not_on_its_training_data(fits):
    old, new = make_trials(20), make_trials(20, seed=1)
    base = amanet.train(old, **NETWORK)
    assert evaluate(new, base=base, train_trials=0, **NETWORK)["n_trials"] == 20
    assert not fits
    evaluate(new, base=base, folds=2, **NETWORK)
    assert [count_training_trials(decoder, (old, new)) for _, decoder in fits] == [30, 30]
    with pytest.raises(AmanetError, match="was trained on"):
        evaluate(old, base=base, **NETWORK)
    with pytest.raises(AmanetError, match="classes left, right, but not up"):
        evaluate(
            replace(new, y=np.where(new.y == "left", "up", "right")), base=base, train_trials=0, **NETWORK
        )


def test_keep_going_returns_errors_and_progress_sums_to_one(tmp_path, monkeypatch):
    monkeypatch.setattr(cross_validation, "MAX_BATCH_BYTES", 1)
    subjects = open_subjects([make_trials(20, seed=index, subject=name) for index, name in enumerate("ab")])
    experiments = [
        Experiment(resolve_recipe("paper")),
        Experiment(ALIGNED, options=SplitOptions(split="run")),
        Experiment(ALIGNED),
    ]
    fractions = []
    runner = Runner(tmp_path, jobs=1, device="cpu")
    too_short, no_runs, valid = run_experiments(
        subjects, experiments, runner, progress=fractions.append, keep_going=True
    )
    assert "sliding window" in str(too_short["b"])
    assert "one run" in str(no_runs["a"])
    assert valid["b"].accuracy > 0.9
    assert sum(fractions) == pytest.approx(1)


def test_base_with_integer_classes_keeps_their_order():
    def use_integer_labels(trials):
        return replace(trials, y=np.where(trials.y == "left", 2, 10))  # sorted in reverse as text

    options = {"model": "band-power", "window_length": 96, "jobs": 1, "device": "cpu"}
    base = amanet.train(use_integer_labels(make_trials(40)), **options)
    for limit in (0, 4):
        results = evaluate(
            use_integer_labels(make_trials(20, seed=1)), base=base, train_trials=limit, **options
        )
        assert results["accuracy"] > 0.8


@pytest.mark.parametrize("options", [{"permutations": 2}, {"split": "subject"}])
def test_each_subject_is_loaded_once(tmp_path, monkeypatch, options):
    loaded, load = [], Subject.load
    monkeypatch.setattr(Subject, "load", lambda subject: loaded.append(subject.name) or load(subject))
    subjects = [make_trials(20, seed=index, subject=name) for index, name in enumerate("ab")]
    evaluate(subjects, tmp_path, folds=2, **options, **QUICK)
    assert loaded == ["a", "b"]


def test_results_list_the_channels_that_the_decoder_used():
    def list_channels(*sources, **options):
        results = evaluate(sources, **options, **QUICK)
        return [subject["data"]["channels"] for subject in results["subjects"]]

    base = amanet.train(make_trials(20), selection=Selection(channels="C3,C4"), **QUICK)
    trials = make_trials(20, seed=1, subject="a")
    assert list_channels(trials, base=base, train_trials=0) == [["C3", "C4"]]
    with pytest.raises(AmanetError, match="`channels"):
        list_channels(trials, base=base, train_trials=0, selection=Selection(channels="Fp1,Fp2"))
    fewer = make_trials(20, seed=2, subject="b")
    fewer = replace(fewer, X=fewer.X[:, 2:], ch_names=fewer.ch_names[2:])
    assert list_channels(trials, fewer, split="subject") == [["C3", "Cz", "C4"]] * 2
