import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from synthetic_eeg import make_trials

from amanet import AmanetError
from amanet.evaluation.grouping import group_trials
from amanet.evaluation.options import SplitOptions, apply_recipe_split
from amanet.evaluation.splitters import make_split


def split_trials(trials, **options):
    return make_split(group_trials(trials), SplitOptions(**options), seed=0)


@given(kind=st.sampled_from([None, "trial", "time", "run", "session"]), seed=st.integers(0, 999))
def test_each_trial_is_scored_once_without_leakage(kind, seed):
    rng = np.random.default_rng(seed)
    onsets = np.cumsum(rng.choice([0.5, 1.0, 4.0, 4.0], 48))
    onsets[16:] += 10
    onsets[32:] += 10
    groups = np.repeat(["1", "2", "3"], 16)
    trials = make_trials(48, seed=seed, onset=onsets, run=groups, session=groups)
    original, copy = rng.choice(48, 2, replace=False)
    trials.X[copy] = trials.X[original]
    folds = split_trials(trials, split=kind).folds
    assume(len(folds) > 1)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(48))
    for fold in folds:
        assert np.abs(onsets[fold.train][:, None] - onsets[fold.test]).min() >= 1
        assert not ({original, copy} & set(fold.train) and {original, copy} & set(fold.test))


@pytest.mark.parametrize(
    ("fields", "kind", "n_folds"),
    [
        ({"session": np.repeat(list("12"), 30), "run": np.repeat(list("121212"), 10)}, "session", 2),
        ({"run": np.repeat(list("123"), 20)}, "run", 3),
        ({"session": np.repeat(list("12"), [56, 4])}, "time", 5),
        ({"run": np.repeat(np.arange(20), 3)}, "run", 10),
        ({}, "time", 5),
    ],
)
def test_default_is_the_strictest_supported_split(fields, kind, n_folds):
    split = split_trials(make_trials(60, **fields))
    assert (split.kind, len(split.folds)) == (kind, n_folds)
    assert "strictest" in split.reason


def test_time_folds_are_contiguous():
    folds = split_trials(make_trials(50), split="time").folds
    assert [fold.test.tolist() for fold in folds] == np.arange(50).reshape(5, 10).tolist()


def test_trial_split_keeps_blocks_intact():
    folds = split_trials(make_trials(labels=np.repeat(list("ab" * 5), 6)), split="trial").folds
    assert all(not set(fold.train // 6) & set(fold.test // 6) for fold in folds)


def test_paper_recipe_defaults_to_stratified_trial_folds():
    assert apply_recipe_split(SplitOptions(), "paper") == SplitOptions(split="trial", folds=10)
    assert apply_recipe_split(SplitOptions(folds=4), "paper") == SplitOptions(split="trial", folds=4)
    for options in (
        SplitOptions(split="run"),
        SplitOptions(test=["day2.edf"]),
        SplitOptions(test_sessions="2"),
    ):
        assert apply_recipe_split(options, "paper") == options
    assert apply_recipe_split(SplitOptions(), "default") == SplitOptions()
    trials = make_trials(40)
    assert all(
        np.sum(trials.y[fold.test] == "left") == 5
        for fold in split_trials(trials, split="trial", folds=4).folds
    )


def test_train_trials_keeps_the_earliest_of_each_class():
    trials = make_trials(50)
    train = split_trials(trials, split="time", train_trials=8).folds[-1].train
    assert sorted(train) == sorted(
        index for name in ("left", "right") for index in np.flatnonzero(trials.y == name)[:4]
    )


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("abababab", {"folds": 10}, "8 independent trials cannot fill 10 folds"),
        ("abababac", {}, "'c' has one independent trial"),
        ("abababab", {"split": "session"}, "there is one session"),
        ("abababab", {"folds": 1}, "`folds` cannot be 1"),
        ("abababab", {"split": "window"}, "`split` cannot be 'window'"),
        ("abababab", {"train_trials": 3}, "`train_trials` must be at least 4"),
    ],
)
def test_unsupported_split_raises_with_its_cause(labels, options, message):
    with pytest.raises(AmanetError, match=message):
        split_trials(make_trials(labels=list(labels)), **options)
