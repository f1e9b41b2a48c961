"""Paired comparisons of decoders that were scored on the same trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from amanet.evaluation.scores import SubjectScores

MIN_SUBJECTS = 6  # with fewer, a sign-flip test over subjects cannot reach p <= 0.05
type ScoreList = Sequence[SubjectScores]


@dataclass(frozen=True)
class Comparison:
    """A decoder's accuracy minus the reference decoder's, as a fraction."""

    difference: float
    interval: tuple[float, float]  # 95%, from Student's t distribution
    p_value: float  # two-sided sign-flip test
    p_corrected: float  # Holm's correction for multiple comparisons
    paired_by: str  # "subject", or with fewer than MIN_SUBJECTS "trial"
    n_pairs: int


def compare_scores(reference: ScoreList, others: Mapping[str, ScoreList]) -> dict[str, Comparison]:
    """Compare each of `others` with `reference` on their common subjects, after averaging over seeds."""
    tests = {name: _run_paired_test(reference, scores) for name, scores in others.items()}
    corrected = apply_holm_correction(np.array([test.p_value for test in tests.values()])).tolist()
    return {name: replace(tests[name], p_corrected=p) for name, p in zip(tests, corrected, strict=True)}


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return `p_values` corrected for multiple comparisons."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _run_paired_test(reference: ScoreList, other: ScoreList) -> Comparison:
    subjects = sorted({scores.subject for scores in reference} & {scores.subject for scores in other})
    by_subject = [_compute_unit_differences(reference, other, subject) for subject in subjects]
    if len(subjects) >= MIN_SUBJECTS:
        paired_by, differences = "subject", np.array([units.mean() for units in by_subject])
    else:
        # Weight the subjects equally, whatever their trial counts.
        n_units = sum(map(len, by_subject))
        paired_by = "trial"
        differences = np.concatenate([units * n_units / (len(units) * len(subjects)) for units in by_subject])
    mean, n_pairs = float(differences.mean()), len(differences)
    if n_pairs < 2:
        return Comparison(mean, (-1.0, 1.0), 1.0, 1.0, paired_by, n_pairs)
    margin = float(stats.t.ppf(0.975, n_pairs - 1) * stats.sem(differences))
    test = stats.permutation_test((differences,), np.mean, permutation_type="samples", batch=500, rng=0)
    p_value = float(test.pvalue)
    return Comparison(mean, (mean - margin, mean + margin), p_value, p_value, paired_by, n_pairs)


def _compute_unit_differences(reference: ScoreList, other: ScoreList, subject: str) -> np.ndarray:
    """Return one difference per independent unit, weighted so that their mean is the accuracy difference."""
    groups = [[scores for scores in group if scores.subject == subject] for group in (reference, other)]
    first = groups[0][0]
    if any(not np.array_equal(scores.index, first.index) for group in groups for scores in group):
        raise ValueError(f"Subject {subject} was scored on different trials, which cannot be paired.")
    baseline, candidate = (np.mean([scores.correct for scores in group], axis=0) for group in groups)
    _, unit = np.unique(first.unit, return_inverse=True)
    return np.bincount(unit, candidate - baseline) * (unit.max() + 1) / len(unit)
