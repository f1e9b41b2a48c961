"""Metrics and comparisons on fixed predictions."""

import numpy as np
import pytest
from scipy import stats

from amanet.evaluation.comparison import apply_holm_correction, compare_scores
from amanet.evaluation.metrics import average_metrics, compute_itr, compute_subject_metrics
from amanet.evaluation.scores import SubjectScores


def make_scores(labels, probabilities_of_a, subject="1", unit=None):
    index, p_a = np.arange(len(labels)), np.array(probabilities_of_a, float)
    unit = index if unit is None else unit
    decided = np.abs(p_a - 0.5) >= 0.2
    classes, probabilities = np.array(["a", "b"]), np.c_[p_a, 1 - p_a]
    return SubjectScores(
        subject,
        None,
        classes,
        index,
        0 * index,
        np.array(list(labels)),
        unit,
        0 * index,
        probabilities,
        decided,
        [],
    )


def make_scores_with_accuracy(n_correct, subject):
    return make_scores("a" * 100, np.arange(100) < n_correct, subject)


def test_metrics_match_a_worked_example():
    metrics = compute_subject_metrics(
        make_scores("aaaaaabb", [0.95, 0.95, 0.95, 0.95, 0.65, 0.35, 0.05, 0.65]), 6.0
    )
    assert metrics["accuracy"] == 0.75
    assert metrics["confusion"] == [[5, 1], [1, 1]]
    assert metrics["recall"] == pytest.approx({"a": 5 / 6, "b": 0.5})
    assert metrics["balanced_accuracy"] == pytest.approx(2 / 3)
    assert metrics["kappa"] == pytest.approx(1 / 3)
    assert metrics["auc"] == pytest.approx(10.5 / 12)
    assert metrics["bits_per_minute"] == pytest.approx(1.887, abs=1e-3)
    assert metrics["calibration"]["error"] == pytest.approx((5 * 0.05 + 3 * (0.65 - 1 / 3)) / 8)
    assert (metrics["abstention"]["share_decided"], metrics["abstention"]["accuracy_decided"]) == (5 / 8, 1)


def test_itr_is_zero_at_chance_and_maximal_at_full_accuracy():
    assert [compute_itr(accuracy, 4) for accuracy in (0.1, 0.25, 1)] == [0, 0, 2]


def test_intervals_count_independent_trials_and_have_a_minimum_width():
    p_a = np.tile([1, 0, 1, 0, 1, 0, 1, 0, 0, 1], 10)
    independent, grouped = (
        compute_subject_metrics(make_scores("ab" * 50, p_a, unit=np.arange(100) // size), 4)
        for size in (1, 10)
    )
    assert np.diff(grouped["interval"]) > 2.5 * np.diff(independent["interval"])
    assert np.diff(average_metrics([independent, independent])["interval"]) > 0.1


def test_holm_correction():
    assert apply_holm_correction(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_many_subjects_are_paired_by_subject_after_averaging_seeds():
    levels = range(50, 90, 5)
    reference = [make_scores_with_accuracy(level, str(level)) for level in levels]
    better = [make_scores_with_accuracy(level + gain, str(level)) for level in levels for gain in (1, 3)]
    comparison = compare_scores(reference, {"better": better, "same": reference})
    assert (comparison["better"].paired_by, comparison["better"].n_pairs) == ("subject", 8)
    assert comparison["better"].difference == pytest.approx(0.02)
    assert (comparison["better"].p_value, comparison["better"].p_corrected) == pytest.approx(
        (2 / 256, 4 / 256)
    )
    assert comparison["same"].p_corrected == 1


def test_single_subject_matches_mcnemars_test():
    comparison = compare_scores(
        [make_scores_with_accuracy(70, "1")], {"better": [make_scores_with_accuracy(75, "1")]}
    )["better"]
    assert (comparison.paired_by, comparison.difference) == ("trial", pytest.approx(0.05))
    assert comparison.p_value == pytest.approx(stats.binomtest(5, 5).pvalue, abs=0.015)
