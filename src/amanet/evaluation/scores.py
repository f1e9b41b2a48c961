"""One subject's held-out predictions, collected from all folds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from sklearn.metrics import cohen_kappa_score

from amanet.evaluation.controls import SubjectControls
from amanet.evaluation.grouping import Grouping
from amanet.evaluation.splitters import Split
from amanet.evaluation.tuning import Choice
from amanet.execution.jobs import FoldResult


@dataclass(frozen=True, eq=False)
class SubjectScores:
    """Held-out predictions. Arrays have one row per scored trial, in chronological order."""

    subject: str
    split: Split
    classes: np.ndarray  # (n_classes,) text, sorted
    index: np.ndarray  # into the subject's trials
    fold: np.ndarray
    labels: np.ndarray
    unit: np.ndarray  # as in Grouping
    run: np.ndarray
    probabilities: np.ndarray  # (n_scored, n_classes)
    decided: np.ndarray  # False where the decoder abstains
    fold_results: Sequence[FoldResult]
    ch_names: Sequence[str] = ()  # the channels that the decoder used
    no_pretraining_reason: str | None = None  # None if the decoders started from the pretrained model
    session: np.ndarray = field(default_factory=lambda: np.empty(0, str))  # names
    seed: int = 0
    choices: Sequence[Choice] = ()  # each fold's hyperparameters, if they were tuned
    controls: SubjectControls | None = None  # set by studies

    @classmethod
    def from_folds(
        cls, subject: str, grouping: Grouping, split: Split, results: Sequence[FoldResult]
    ) -> Self:
        classes = np.unique(np.concatenate([grouping.labels, *(result.classes for result in results)]))
        fold = np.full(len(grouping.labels), -1)
        probabilities = np.zeros((len(fold), len(classes)))
        for fold_index, result in enumerate(results):
            test = split.folds[fold_index].test
            fold[test] = fold_index
            probabilities[np.ix_(test, np.searchsorted(classes, result.classes))] = result.probabilities
        decided = probabilities.max(axis=1) >= np.array([result.threshold for result in results])[fold]
        index = np.flatnonzero(fold >= 0)
        columns = (fold, grouping.labels, grouping.unit, grouping.run, probabilities, decided)
        fold, labels, unit, run, probabilities, decided = (column[index] for column in columns)
        scores = cls(subject, split, classes, index, fold, labels, unit, run, probabilities, decided, results)
        return replace(scores, session=grouping.trials.session[index])

    @property
    def predicted(self) -> np.ndarray:
        return self.classes[self.probabilities.argmax(axis=1)]

    @property
    def sensorimotor_probabilities(self) -> np.ndarray:
        """`probabilities` after the ablation of all other sites, if the folds computed it."""
        probabilities = self.probabilities.copy()
        for index, result in enumerate(self.fold_results):
            if result.ablated_probabilities is not None:
                cells = np.ix_(self.fold == index, np.searchsorted(self.classes, result.classes))
                probabilities[cells] = result.ablated_probabilities
        return probabilities

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def kappa(self) -> float:
        # With a single class in the labels, kappa is zero or undefined.
        return float(cohen_kappa_score(self.labels, self.predicted)) if len(set(self.labels)) > 1 else 0.0

    @property
    def messages(self) -> list[str]:
        """The distinct messages that the model logged. Of those that differ only in numbers, the first."""
        messages = [message for result in self.fold_results for message in result.messages]
        return list({re.sub(r"\d+", "", message): message for message in reversed(messages)}.values())[::-1]

    @property
    def cpu_seconds(self) -> float:
        return sum(result.cpu_seconds for result in self.fold_results)
