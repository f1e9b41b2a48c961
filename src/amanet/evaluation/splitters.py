"""Leakage-free splits of one subject's trials into training and test sets."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import StratifiedKFold

from amanet.evaluation.grouping import Grouping, factorize_rows
from amanet.evaluation.options import SplitOptions
from amanet.exceptions import AmanetError

EXPLICIT_SPLIT_REASON = "The options or the recipe specify this split."
DEFAULT_N_FOLDS = 5
MAX_DEFAULT_N_FOLDS = 10  # with more sessions or runs, each fold holds out several


@dataclass(frozen=True, eq=False)
class Fold:
    """Trial indices, in chronological order."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Split:
    """Folds, with a description and the reason for their choice."""

    kind: str  # a SplitName, or "test" for a fixed test set
    description: str
    reason: str
    folds: list[Fold]


class _UnsupportedSplitError(AmanetError):
    def __init__(self, kind: str, cause: str, remedy: str) -> None:
        super().__init__(f"Cannot split by {kind}: {cause}. {remedy}.")
        self.cause = cause


def make_split(
    grouping: Grouping, options: SplitOptions, seed: int, held_out: np.ndarray | None = None
) -> Split:
    """Split the trials. `held_out` is the mask of a fixed test set, if there is one."""
    indices = np.arange(len(grouping.labels))
    if options.split == "subject" or options.train_trials == 0 or (held_out is not None and held_out.all()):
        fold = Fold(indices[:0], indices if held_out is None else indices[held_out])
        description = "scoring a decoder trained without the subject's labels"
        return Split("subject", description, "The decoder was trained only on other data.", [fold])
    if held_out is not None:
        fold = _make_fold(grouping, held_out)
        if cause := _describe_missing_class(grouping, [fold]):
            raise AmanetError(f"This test set cannot be scored: {cause}. Select the classes with `events`.")
        name = "the dataset's official" if options.split == "official" else "a separate"
        split = Split(options.split or "test", f"scoring {name} test set", EXPLICIT_SPLIT_REASON, [fold])
    elif options.split is None:
        split = _make_strictest_split(grouping, options.folds, seed)
    else:
        split = _make_cv_split(grouping, options.split, options.folds, seed)
    if (limit := options.train_trials) is None:
        return split
    folds = [replace(fold, train=_select_earliest(grouping, fold.train, limit)) for fold in split.folds]
    return replace(split, folds=folds, description=f"{split.description}, training on at most {limit} trials")


def _make_strictest_split(grouping: Grouping, n_folds: int | None, seed: int) -> Split:
    rejections = []
    for kind in ("session", "run"):
        try:
            split = _make_cv_split(grouping, kind, n_folds, seed)
        except _UnsupportedSplitError as error:
            rejections.append(f"not by {kind}, as {error.cause}")
            continue
        if min(len(fold.train) for fold in split.folds) >= len(grouping.labels) / 4:
            break
        rejections.append(f"not by {kind}, as one fold would train on under a quarter of the trials")
    else:
        split = _make_cv_split(grouping, "time", n_folds, seed)
    details = f": {'; '.join(rejections)}" if rejections else ""
    return replace(split, reason=f"It is the strictest split that the data supports{details}.")


def _make_cv_split(grouping: Grouping, kind: str, n_folds: int | None, seed: int) -> Split:
    if kind in ("session", "run"):
        groups = grouping.session if kind == "session" else grouping.run
        n_groups = groups.max() + 1
        n_folds = n_folds or min(max(n_groups, 2), MAX_DEFAULT_N_FOLDS)
        if n_groups < n_folds:
            cause = (
                f"{n_groups} {kind}s cannot fill {n_folds} folds" if n_groups > 1 else f"there is one {kind}"
            )
            raise _UnsupportedSplitError(kind, cause, "Remove `split`, or add files")
        # A cue that occurs in two files is assigned to the first.
        groups = groups[np.unique(grouping.cue, return_index=True)[1]][grouping.cue]
        folds = _make_folds(grouping, groups * n_folds // n_groups)
        description = f"leaving out each of {n_groups} {kind}s in turn"
        if n_groups > n_folds:
            description = f"{n_folds} folds of whole {kind}s"
    else:
        folds = _make_unit_folds(grouping, kind, n_folds, seed)
        order = "folds in time order" if grouping.ordered else "stratified folds in stored order"
        description = f"{len(folds)} {'stratified folds by trial' if kind == 'trial' else order}"
    if problem := _describe_missing_class(grouping, folds):
        raise _UnsupportedSplitError(kind, problem, "Choose another `split`, or record more trials")
    return Split(kind, description, EXPLICIT_SPLIT_REASON, folds)


def _make_unit_folds(grouping: Grouping, kind: str, n_folds: int | None, seed: int) -> list[Fold]:
    """Split by block if every class has enough blocks, and otherwise by cue."""
    for groups in (grouping.unit, grouping.cue):
        labels = grouping.labels[np.unique(groups, return_index=True)[1]]
        classes, counts = np.unique(labels, return_counts=True)
        if counts.min() >= 2 and len(labels) >= (n_folds or DEFAULT_N_FOLDS):
            break
    if counts.min() < 2:
        cause = f"class {str(classes[counts.argmin()])!r} has one independent trial"
        raise _UnsupportedSplitError(kind, cause, "Record more trials, or remove the class from `events`")
    n_folds = n_folds or min(DEFAULT_N_FOLDS, len(labels))
    if len(labels) < n_folds:
        cause = f"{len(labels)} independent trials cannot fill {n_folds} folds"
        raise _UnsupportedSplitError(kind, cause, "Reduce `folds`, or record more trials")
    if kind == "time":
        folds = _make_folds(grouping, (np.arange(len(labels)) * n_folds // len(labels))[groups])
        if grouping.ordered and not grouping.blocked and not _describe_missing_class(grouping, folds):
            return folds
    return _make_folds(grouping, _stratify_groups(labels, n_folds, seed if kind == "trial" else None)[groups])


def _stratify_groups(labels: np.ndarray, n_folds: int, seed: int | None) -> np.ndarray:
    """Return each group's fold index. If `seed` is None, each class is split in chronological order."""
    classes = factorize_rows(labels)
    fold_indices = np.empty(len(labels), int)
    if np.bincount(classes).min() >= n_folds:
        splitter = StratifiedKFold(n_folds, shuffle=seed is not None, random_state=seed)
        for index, (_, test) in enumerate(splitter.split(classes, classes)):
            fold_indices[test] = index
    else:
        # A class has fewer groups than folds, so assign the groups round-robin, class by class.
        order = np.arange(len(labels)) if seed is None else np.random.default_rng(seed).random(len(labels))
        fold_indices[np.lexsort((order, classes))] = np.arange(len(labels)) % n_folds
    return fold_indices


def _make_folds(grouping: Grouping, fold_indices: np.ndarray) -> list[Fold]:
    return [_make_fold(grouping, fold_indices == index) for index in np.unique(fold_indices)]


def _make_fold(grouping: Grouping, is_test: np.ndarray) -> Fold:
    """Train on all trials that share neither a cue nor samples with a test trial."""
    excluded = np.isin(grouping.cue, grouping.cue[is_test])
    excluded[grouping.overlaps[is_test[grouping.overlaps].any(axis=1)]] = True
    return Fold(np.flatnonzero(~excluded), np.flatnonzero(is_test))


def _describe_missing_class(grouping: Grouping, folds: list[Fold]) -> str | None:
    for fold in folds:
        if len(missing := np.setdiff1d(grouping.labels, grouping.labels[fold.train])):
            return f"a training set would have no trial of class {str(missing[0])!r}"
    return None


def _select_earliest(grouping: Grouping, train: np.ndarray, limit: int) -> np.ndarray:
    """Return the first `limit` trials, balanced over the classes, to simulate a shorter calibration."""
    classes = factorize_rows(grouping.labels[train])
    n_classes = classes.max() + 1
    if limit < 2 * n_classes:
        raise AmanetError(f"`train_trials` must be at least {2 * n_classes} (two per class), got {limit}.")
    rank = np.empty(len(train), int)
    for index in range(n_classes):
        rank[classes == index] = np.arange(np.sum(classes == index))
    return np.sort(train[np.argsort(rank, kind="stable")[:limit]])
