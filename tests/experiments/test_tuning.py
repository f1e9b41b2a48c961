"""The nested search and the cross-validator use no test data."""

import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from synthetic_eeg import QUICK, make_trials

import amanet
from amanet.data.subjects import open_subjects
from amanet.data.trials import concatenate_trials
from amanet.evaluation.cross_validation import Experiment, run_experiments
from amanet.evaluation.grouping import group_trials
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.tuning import make_inner_folds
from amanet.execution import jobs
from amanet.execution.runner import Runner
from amanet.models.hyperparameters import expand_grid
from amanet.models.registry import resolve_recipe

GRID = {"band": [(20, 40), (8, 14)]}  # the class signal is at 9-13 Hz


def run_search(parts, options):
    """Return the first subject's first choice, and the fitted arrays of the decoder that it scored."""
    build_recipe, decoders, predict_fold = partial(resolve_recipe, model="csp-lda"), [], jobs._predict_fold

    def record_decoder(job, decoder, seconds):
        if len(job.test) and {
            (trials.subject[0], trials.session[0]) for trials in [job.trials[job.test]]
        } == {("1", "1")}:
            decoders.append((len(job.train), decoder))
        return predict_fold(job, decoder, seconds)

    experiment = Experiment(build_recipe(), options=options, candidates=expand_grid(GRID, build_recipe))
    subjects = open_subjects(parts, text_labels=True)
    subjects = [replace(subject, scored=subject.name == "1") for subject in subjects]
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "_predict_fold", record_decoder)
        (results,) = run_experiments(subjects, [experiment], Runner(directory, jobs=1, device="cpu"))
    _, decoder = max(decoders, key=lambda pair: pair[0])  # the outer fold has the largest training set
    return results["1"].choices[0], decoder.model.arrays() | {"amplitudes": decoder.amplitudes}


@pytest.mark.parametrize("split", ["session", "subject"])
@settings(max_examples=3)
@given(seed=st.integers(10, 1000), gain=st.floats(0.5, 2), is_inverted=st.booleans())
def test_test_labels_and_signal_change_neither_the_search_nor_the_fit(split, seed, gain, is_inverted):
    def make_part(index, seed):
        return make_trials(16, strength=0.7, seed=seed, **{"subject": "1", "session": "1", split: str(index)})

    training, test, other = [make_part(2, 2), make_part(3, 3)], make_part(1, 1), make_part(1, seed)
    labels = np.where(other.y == "left", "right", "left") if is_inverted else other.y
    other = replace(other, X=other.X * np.float32(gain), y=labels)
    (choice, arrays), (other_choice, other_arrays) = (
        run_search([part, *training], SplitOptions(split=split)) for part in (test, other)
    )
    assert choice == other_choice
    np.testing.assert_equal(arrays, other_arrays)


@given(
    n_sessions=st.integers(1, 3),
    n_runs=st.integers(1, 3),
    kind=st.sampled_from(["session", "run", "time", "test"]),
)
def test_inner_folds_partition_the_training_set_by_the_outer_unit(n_sessions, n_runs, kind):
    session, run, _ = np.indices((n_sessions + 1, n_runs, 8)).reshape(3, -1)
    grouping = group_trials(
        make_trials(labels=np.resize(["left", "right"], len(run)), session=session, run=run)
    )
    train = np.flatnonzero(session > 0)
    folds = make_inner_folds(grouping, train, kind, seed=0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(train)
    is_by_session = kind in ("session", "test") and n_sessions > 1
    is_by_run = kind != "time" and n_sessions * n_runs > 1
    groups = grouping.session if is_by_session else grouping.run if is_by_run else grouping.cue
    for fold in folds:
        assert set(fold.train) <= set(train) and not set(groups[fold.train]) & set(groups[fold.test])


@pytest.mark.parametrize("options", [{}, {"transfer": True}], ids=["within", "transfer"])
def test_each_fold_records_the_informative_band(options):
    subjects = [make_trials(24, seed=seed, subject=seed) for seed in (1, 2)]
    increments = []
    results = amanet.evaluate(subjects, tune=GRID, folds=2, progress=increments.append, **options, **QUICK)
    tunings = [fold["tuning"] for subject in results["subjects"] for fold in subject["folds"]]
    assert [tuning["selected"] for tuning in tunings] == [{"band": [8, 14]}] * 4
    assert results["accuracy"] > 0.9 and sum(increments) == pytest.approx(1)


def test_train_fits_the_selected_candidate():
    assert amanet.train(make_trials(20), tune=GRID, **QUICK).recipe.band == (8, 14)


def test_a_search_that_cannot_be_nested_is_rejected():
    with pytest.raises(amanet.AmanetError, match="two training subjects"):
        amanet.evaluate(
            [make_trials(8, seed=n, subject=n) for n in (1, 2)], split="subject", tune=GRID, **QUICK
        )


def make_cohort():
    parts = [make_trials(8, seed=3 * n + run, subject=n, run=run) for n in range(3) for run in range(2)]
    return concatenate_trials(parts)


COHORT_CV = amanet.CrossValidator(make_cohort())


@given(st.permutations(range(48)), st.sampled_from([16, 32, 48]))
def test_the_cross_validator_holds_out_the_largest_unit_of_any_rows(order, n_rows):
    trials = COHORT_CV.trials
    indices = np.array([index for index in order if index < n_rows])
    groups = (trials.subject if n_rows > 16 else trials.run)[indices]
    folds = list(COHORT_CV.split(trials.X[indices]))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(n_rows))
    assert len(folds) == len(set(groups))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_the_cross_validator_keeps_a_repeated_trial_out_of_the_training_set():
    trials = make_trials(20)
    trials = trials[np.r_[:20, 0]]
    for train, test in amanet.CrossValidator(trials, "trial").split(trials.X):
        assert not ({0, 20} & set(train) and {0, 20} & set(test))
        assert not set(train) & set(test)


def test_one_cross_validator_serves_both_levels_of_a_nested_search():
    trials, cv = COHORT_CV.trials, COHORT_CV
    pipeline = make_pipeline(FunctionTransformer(lambda X: np.log(X.var(-1))), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__alpha": [0.1, 1]}, cv=cv)
    scores = cross_val_score(search, trials.X, trials.y, cv=cv, error_score="raise")
    assert len(scores) == 3 and scores.min() > 0.9
    with pytest.raises(amanet.AmanetError, match="X has 5 rows"):
        cv.get_n_splits(np.zeros((5, 2)))
