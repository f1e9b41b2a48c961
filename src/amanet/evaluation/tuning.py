"""Nested hyperparameter search: each candidate is cross-validated inside one training set."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from amanet.data.trials import convert_to_text
from amanet.evaluation.grouping import Grouping, factorize_rows
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.splitters import Fold, make_split
from amanet.exceptions import AmanetError
from amanet.execution.jobs import FoldResult, Job
from amanet.execution.runner import Runner
from amanet.utils.progress import Progress

N_INNER_FOLDS = 3
# By the outer split's kind. A fixed test set leaves the choice open, so the strictest kind is tried first.
INNER_KINDS = {"run": ("run", "time"), "time": ("time",), "trial": ("trial",)}
STRICTEST_KINDS = ("session", "run", "time")


class Choice(NamedTuple):
    """The result of one search."""

    candidate_index: int
    values: Mapping[str, Any]
    accuracies: list[float]  # each candidate's, on the inner folds


@dataclass(frozen=True, eq=False)
class Search:
    """Each candidate's values, and a job with its trials, recipe and base, to be run on `folds`."""

    values: Sequence[Mapping[str, Any]]
    templates: Sequence[Job]
    folds: Sequence[Fold]


def make_inner_folds(grouping: Grouping, train: np.ndarray, outer_kind: str, seed: int) -> list[Fold]:
    """Split the trials `train` by the outer split's unit or, if they span only one, by the next smaller."""
    subset = select_trials(grouping, train)
    for kind in INNER_KINDS.get(outer_kind, STRICTEST_KINDS):
        groups = {"session": subset.session, "run": subset.run}.get(kind, subset.cue)
        options = SplitOptions(split=kind, folds=int(np.clip(groups.max() + 1, 2, N_INNER_FOLDS)))  # type: ignore[arg-type]
        with suppress(AmanetError):
            return [
                Fold(train[fold.train], train[fold.test]) for fold in make_split(subset, options, seed).folds
            ]
    raise AmanetError(
        f"A training set of {len(train)} trials is too small to split again. Omit `tune`, or add trials."
    )


def make_subject_folds(subjects: np.ndarray, train: np.ndarray) -> list[Fold]:
    """Split the trials `train` into folds of whole subjects. `subjects` names every trial's subject."""
    groups = factorize_rows(subjects[train]) % N_INNER_FOLDS
    if not groups.any():
        raise AmanetError("`tune` requires two training subjects to split by subject. Add a subject.")
    return [Fold(train[groups != index], train[groups == index]) for index in np.unique(groups)]


def select_trials(grouping: Grouping, indices: np.ndarray) -> Grouping:
    """Return the grouping of the trials `indices`, with its groups renumbered."""
    position = np.full(len(grouping.labels), -1)
    position[indices] = np.arange(len(indices))
    overlaps = position[grouping.overlaps]
    groups: dict[str, Any] = {
        name: factorize_rows(getattr(grouping, name)[indices]) for name in ("session", "run", "cue", "unit")
    }
    return replace(
        grouping,
        trials=grouping.trials[indices],
        labels=grouping.labels[indices],
        overlaps=overlaps[(overlaps >= 0).all(axis=1)],
        **groups,
    )


def run_searches(
    searches: Sequence[Search], runner: Runner, progress: Progress, *, keep_going: bool = False
) -> list[Choice | AmanetError]:
    """Run all inner folds as one batch. With `keep_going`, a failed search gives its first error."""
    jobs = [
        [
            [
                replace(template, train=fold.train, test=fold.test, n_explained=0, kept_channels=())
                for fold in search.folds
            ]
            for template in search.templates
        ]
        for search in searches
    ]
    flat_jobs = [job for search_jobs in jobs for candidate_jobs in search_jobs for job in candidate_jobs]
    results = dict(zip(flat_jobs, runner.run(flat_jobs, progress, keep_going=keep_going), strict=True))
    choices: list[Choice | AmanetError] = []
    for search, search_jobs in zip(searches, jobs, strict=True):
        try:
            scores = [_score_candidate(candidate_jobs, results) for candidate_jobs in search_jobs]
        except AmanetError as error:
            choices.append(error)
        else:
            best = scores.index(max(scores))
            choices.append(Choice(best, search.values[best], [accuracy for accuracy, _ in scores]))
    return choices


def _score_candidate(
    jobs: Sequence[Job], results: Mapping[Job, FoldResult | AmanetError]
) -> tuple[float, float]:
    """Return the accuracy and, to break its frequent ties, the mean probability of the true class."""
    correct, probabilities = [], []
    for job in jobs:
        if isinstance(result := results[job], AmanetError):
            raise result
        is_label = convert_to_text(job.trials.y[job.test])[:, None] == result.classes
        correct.append(is_label[np.arange(len(is_label)), result.probabilities.argmax(axis=1)])
        probabilities.append((result.probabilities * is_label).sum(axis=1))
    return float(np.concatenate(correct).mean()), float(np.concatenate(probabilities).mean())


def format_values(values: Mapping[str, Any]) -> str:
    """Return a candidate's values as text, such as "dropout=0.5, epochs=20"."""
    return ", ".join(f"{name}={value}" for name, value in values.items())
