"""The permutation test of an accuracy against chance."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amanet.evaluation.grouping import generate_permutations

ALPHA = 0.05
N_PERMUTATIONS = 3999
# In cross-validation each pair of trials counts twice, once with either in the training set. For a linear
# model that doubles the null variance of the score, which permuting the labels alone does not capture.
CV_VARIANCE_FACTOR = 2.0


@dataclass(frozen=True, eq=False)
class ChanceTest:
    """An observed accuracy and samples of its null distribution."""

    accuracy: float
    null: np.ndarray

    @property
    def chance(self) -> float:
        return float(self.null.mean())

    @property
    def margin(self) -> float:
        return self.accuracy - self.chance

    @property
    def p_value(self) -> float:
        return float((1 + np.sum(self.null >= self.accuracy - 1e-9)) / (1 + len(self.null)))

    def get_threshold(self, alpha: float = ALPHA) -> float:
        """Return the accuracy that a significant result must exceed."""
        n_tail = int(alpha * (1 + len(self.null)) + 1e-9)
        return min(1.0, float(np.sort(self.null)[-n_tail])) if n_tail else 1.0

    def is_significant(self, alpha: float = ALPHA) -> bool:
        return self.p_value <= alpha

    def inflate_variance(self) -> ChanceTest:
        """Correct the null distribution for test trials that also served as training trials."""
        return ChanceTest(
            self.accuracy, self.chance + np.sqrt(CV_VARIANCE_FACTOR) * (self.null - self.chance)
        )


def run_chance_test(
    labels: np.ndarray,
    predicted: np.ndarray,
    unit: np.ndarray,
    run: np.ndarray,
    *,
    n_folds: int,
    subject: str,
) -> ChanceTest:
    """Test predictions against labels permuted between the units of each run, seeded by `subject`."""
    (test,) = run_chance_tests(labels, [predicted], unit, run, subject)
    return test.inflate_variance() if n_folds > 1 else test


def run_chance_tests(
    labels: np.ndarray, predictions: Sequence[np.ndarray], unit: np.ndarray, run: np.ndarray, subject: str
) -> list[ChanceTest]:
    """Test several classifiers on the same permutations, with no correction for cross-validation."""
    predicted = np.column_stack(predictions)
    _, first, unit = np.unique(unit, return_index=True, return_inverse=True)
    classes, y_true = np.unique(labels[first], return_inverse=True)
    votes = np.zeros((len(first), len(predictions), len(classes)), np.float32)  # whole numbers, so exact
    np.add.at(votes, unit, predicted[..., None] == classes)
    rng = np.random.default_rng(zlib.crc32(subject.encode(errors="surrogateescape")))
    batches = (y_true[batch] for batch in generate_permutations(y_true, run[first], N_PERMUTATIONS, rng))
    counts = np.concatenate(
        [
            np.sum([(batch == index) @ votes[..., index] for index in range(len(classes))], 0)
            for batch in batches
        ]
    )
    accuracies = np.mean(predicted == labels[:, None], axis=0).tolist()
    return list(map(ChanceTest, accuracies, counts.T.astype(float) / len(labels), strict=True))


def pool_tests(tests: Sequence[ChanceTest]) -> ChanceTest:
    """Return the test of the mean accuracy over subjects."""
    accuracy = float(np.mean([test.accuracy for test in tests]))
    return ChanceTest(accuracy, np.mean([test.null for test in tests], axis=0))
