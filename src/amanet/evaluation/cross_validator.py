"""The splits of `evaluate` as a scikit-learn cross-validator."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from amanet.data.arrays import convert_to_trials
from amanet.data.trials import Trials
from amanet.evaluation.grouping import factorize_rows, group_trials
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.splitters import Fold, make_split
from amanet.evaluation.tuning import select_trials
from amanet.exceptions import AmanetError
from amanet.utils.validation import Seed, validate_value

SplitUnit = Literal["subject", "session", "run", "time", "trial"]


class CrossValidator(BaseCrossValidator):
    """Folds of whole subjects, sessions, runs or periods. No training trial shares samples with a test trial.

    `X` has one row per trial, in the order of `trials`. It may also be any subset of the rows of `trials.X`,
    so that one instance serves both levels of a nested search.

    Parameters
    ----------
    trials : Trials or mne.Epochs
        The unfiltered trials, such as those of `read_trials`. They supply the labels and the groups.
    unit : {"subject", "session", "run", "time", "trial"}, optional
        What to hold out, as `split` in `evaluate`. Default: the strictest that the rows of `X` support.
    folds : int, optional
        The number of folds. Default: one per subject, session or run, up to 10, and otherwise 5.
    seed : int
        The random seed of folds by trial.
    """

    def __init__(
        self, trials: Any, unit: SplitUnit | None = None, *, folds: int | None = None, seed: int = 1234
    ) -> None:
        self.trials: Trials = trials if isinstance(trials, Trials) else convert_to_trials(trials)
        self.unit = validate_value("unit", unit, SplitUnit | None)
        self.folds, self.seed = SplitOptions(folds=folds).folds, validate_value("seed", seed, Seed)
        sessions = factorize_rows(self.trials.subject, self.trials.session)
        self._grouping = group_trials(replace(self.trials, session=sessions), ordered=self.trials.ordered)
        self._indices = {_hash_row(row): index for index, row in enumerate(self.trials.X)}

    def __repr__(self) -> str:
        return f"CrossValidator(<{len(self.trials)} trials>, unit={self.unit!r}, folds={self.folds})"

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training and test indices into `X`. `y` and `groups` are not used."""
        indices = self._find_trials(X)
        rows = np.argsort(indices, kind="stable")  # in recording order
        for fold in self._make_folds(indices[rows]):
            yield rows[fold.train], rows[fold.test]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds for `X`."""
        return sum(1 for _ in self.split(X))

    def _make_folds(self, indices: np.ndarray) -> list[Fold]:
        grouping = select_trials(self._grouping, indices)
        subjects = factorize_rows(grouping.trials.subject)
        if self.unit != "subject" and (self.unit or not subjects.any()):
            return make_split(grouping, SplitOptions(split=self.unit, folds=self.folds), self.seed).folds
        if (n_subjects := subjects.max() + 1) < (self.folds or 2):
            raise AmanetError(
                f"{self.folds or 2} folds by subject require as many subjects, but there are {n_subjects}. "
                "Choose another unit, or fewer folds."
            )
        options = SplitOptions(split="session", folds=self.folds)
        return make_split(replace(grouping, session=subjects), options, self.seed).folds

    def _find_trials(self, X: Any) -> np.ndarray:
        """Return the index in `trials` of each row of `X`."""
        if isinstance(X, np.ndarray) and X.shape[1:] == self.trials.X.shape[1:]:
            indices = np.array([self._indices.get(_hash_row(row), -1) for row in X])
            if (indices >= 0).all():
                return indices
        if X is not None and len(X) != len(self.trials):
            raise AmanetError(
                f"X has {len(X)} rows, but the cross-validator has {len(self.trials)} trials. Pass one row "
                "per trial, or unmodified rows of trials.X."
            )
        return np.arange(len(self.trials))


def _hash_row(row: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(row, np.float32).data).digest()
