import numpy as np
import pytest
from scipy import stats
from synthetic_eeg import make_labels

from amanet.evaluation.chance import ChanceTest, run_chance_test


def score_predictions(labels, predicted, unit=None, run=None, n_folds=1):
    unit = np.arange(len(labels)) if unit is None else unit
    run = np.zeros(len(labels), int) if run is None else run
    return run_chance_test(np.array(labels), np.array(predicted), unit, run, n_folds=n_folds, subject="1")


def test_p_value_matches_fishers_exact_test():
    test = score_predictions(list("a" * 30 + "b" * 30), list("a" * 19 + "b" * 11 + "a" * 12 + "b" * 18))
    exact = stats.fisher_exact([[19, 11], [12, 18]], alternative="greater").pvalue
    assert test.p_value == pytest.approx(exact, abs=0.015)


def test_majority_class_prediction_is_not_significant():
    test = score_predictions(list("a" * 90 + "b" * 10), list("a" * 100))
    assert test.chance == pytest.approx(0.9)
    assert not test.is_significant()


def test_duplicated_trials_add_no_evidence():
    labels, predicted = np.repeat(list("aaaaabbbbb"), 10), np.repeat(list("aaaabbbbaa"), 10)
    assert score_predictions(labels, predicted).is_significant()
    assert not score_predictions(labels, predicted, unit=np.repeat(np.arange(10), 10)).is_significant()


def test_run_identity_is_not_significant():
    labels, predicted = list("ab" * 20 + "cd" * 20), list("aabb" * 10 + "ccdd" * 10)
    test = score_predictions(labels, predicted, run=np.repeat([0, 1], 40))
    assert test.chance == pytest.approx(0.5, abs=0.01)
    assert not test.is_significant()


def test_significance_requires_exceeding_the_threshold():
    null = np.arange(99) / 100
    threshold = ChanceTest(0, null).get_threshold()
    assert not ChanceTest(threshold, null).is_significant()
    assert ChanceTest(threshold + 0.001, null).is_significant()


def test_variance_correction_bounds_the_false_positive_rate_of_cross_validation(monkeypatch):
    monkeypatch.setattr("amanet.evaluation.chance.N_PERMUTATIONS", 399)
    rng, fold = np.random.default_rng(0), np.arange(60) // 6
    n_significant = {10: 0, 1: 0}
    for seed in range(400):
        labels, features = make_labels(60, seed), rng.normal(size=(60, 10))
        votes = (features @ features.T * (fold[:, None] != fold)) @ np.where(labels == "left", 1, -1)
        for n_folds in n_significant:
            n_significant[n_folds] += score_predictions(
                labels, np.where(votes > 0, "left", "right"), n_folds=n_folds
            ).is_significant()
    assert n_significant[10] <= 20 < n_significant[1]
