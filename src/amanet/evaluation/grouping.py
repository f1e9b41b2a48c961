"""Dependencies between trials, so that splits and permutation tests can treat dependent trials as a unit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from amanet.data.subject_data import SubjectData
from amanet.data.trials import Trials
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.overlap import find_overlapping_pairs

MIN_CUE_GAP_SECONDS = 0.25  # same-class windows with a shorter gap belong to one cue
BLOCK_ALPHA = 0.002  # the false positive rate of the test for a block design
N_COMPARED_CHANNELS = 4  # sufficient to detect shared samples


@dataclass(frozen=True, eq=False)
class Grouping:
    """The structure of one subject's trials. Every array except `overlaps` has one row per trial."""

    trials: Trials  # metadata only, without the signal
    labels: np.ndarray  # text
    session: np.ndarray  # numbered in order of appearance, as are `run`, `cue` and `unit`
    run: np.ndarray
    cue: np.ndarray  # equal for duplicates, and for same-class windows that overlap or are contiguous
    unit: np.ndarray  # the independent unit: the cue, or the block in a block design
    overlaps: np.ndarray  # (n_pairs, 2): trials of any class that share samples
    ordered: bool  # whether the trials are in chronological order
    blocked: bool  # whether each class occurs in blocks of consecutive trials

    def shuffle_labels(self, seed: int | None) -> Self:
        """Return a copy with the labels permuted between units, or this grouping if `seed` is None."""
        if seed is None:
            return self
        _, first, unit = np.unique(self.unit, return_index=True, return_inverse=True)
        labels = self.labels[first]
        (permutation,) = next(generate_permutations(labels, self.run[first], 1, np.random.default_rng(seed)))
        return replace(self, labels=labels[permutation][unit])


def group_subject(data: SubjectData, options: SplitOptions) -> Grouping:
    """Find the dependencies between a subject's training and test trials."""
    trials = data.cut_unfiltered(data.sample_channels(N_COMPARED_CHANNELS))
    # A test file is a separate session, even if its session name occurs in the training files.
    sessions = np.char.add(data.is_test.astype(str), trials.session.astype(str))
    grouping = group_trials(replace(trials, session=sessions), ordered=data.ordered and not options.unordered)
    # An unordered dataset stores its trials class by class, so its folds must be stratified as blocks are.
    blocked = grouping.blocked or not data.ordered
    return replace(grouping, trials=replace(grouping.trials, session=trials.session), blocked=blocked)


def group_trials(trials: Trials, *, ordered: bool = True) -> Grouping:
    """Find the dependencies between unfiltered trials, which are chronological if `ordered`."""
    labels = trials.y.astype(str)
    session = factorize_rows(trials.session)
    overlaps = find_overlapping_pairs(trials)
    same_class = overlaps[labels[overlaps[:, 0]] == labels[overlaps[:, 1]]]

    repeats = (labels[1:] == labels[:-1]) & (session[1:] == session[:-1])
    gaps = np.diff(trials.onset) - trials.X.shape[-1] / trials.sfreq
    contiguous = (trials.source[1:] == trials.source[:-1]) & (np.diff(trials.onset) >= 0)
    cue = _label_components(same_class, repeats & contiguous & (gaps < MIN_CUE_GAP_SECONDS))

    _, first = np.unique(cue, return_index=True)
    blocked = ordered and _is_block_design(labels[first], session[first])
    # Arrays are often saved sorted by class. Those are scored per trial, and the drift control flags them.
    by_block = blocked and not (np.isnan(trials.onset).all() and _is_sorted_by_class(labels, session))
    unit = _label_components(same_class, repeats) if by_block else cue
    metadata = replace(trials, X=np.empty((len(trials), 0, 0)))
    run = factorize_rows(session, trials.run)
    return Grouping(metadata, labels, session, run, cue, unit, overlaps, ordered, blocked)


def generate_permutations(
    labels: np.ndarray, runs: np.ndarray, n_permutations: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield batches (batch_size, n_units) of permutations within runs, so that run identity scores chance."""
    first_per_class = np.unique(factorize_rows(runs, labels), return_index=True)[1]
    # Single-class runs form one stratum, because permuting within them would change nothing.
    strata = np.where(np.bincount(runs[first_per_class])[runs] > 1, runs, -1)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    batch_size = max(1, 2**21 // len(labels))
    for start in range(0, n_permutations, batch_size):
        batch = np.empty((min(batch_size, n_permutations - start), len(labels)), int)
        for units in members:
            batch[:, units] = rng.permuted(np.tile(units, (len(batch), 1)), axis=1)
        yield batch


def factorize_rows(*columns: np.ndarray) -> np.ndarray:
    """Encode the distinct rows of `columns` as 0, 1, ... in order of first appearance."""
    codes: dict[tuple, int] = {}
    return np.array([codes.setdefault(row, len(codes)) for row in zip(*columns, strict=True)], int)


def _label_components(pairs: np.ndarray, linked_to_next: np.ndarray) -> np.ndarray:
    """Return each trial's connected component, given index `pairs` and links between consecutive trials."""
    n_trials = len(linked_to_next) + 1
    edges = np.concatenate([pairs, np.flatnonzero(linked_to_next)[:, None] + np.array([0, 1])])
    graph = sparse.coo_array((np.ones(len(edges)), edges.T), shape=(n_trials, n_trials))
    return factorize_rows(connected_components(graph, directed=False)[1])


def _is_sorted_by_class(labels: np.ndarray, sessions: np.ndarray) -> bool:
    classes = factorize_rows(labels)
    steps = [np.diff(classes[sessions == session]) for session in np.unique(sessions)]
    return all(step.any() and (step >= 0).all() for step in steps)


def _is_block_design(labels: np.ndarray, sessions: np.ndarray) -> bool:
    """Run a runs test: whether consecutive cues share a class more often than in a random order."""
    classes = factorize_rows(labels)
    n_repeats = np.sum(np.diff(classes) == 0)
    n_extreme = sum(
        np.sum((np.diff(classes[batch]) == 0).sum(axis=1) >= n_repeats)
        for batch in generate_permutations(classes, sessions, 1999, np.random.default_rng(0))
    )
    return bool((1 + n_extreme) / 2000 <= BLOCK_ALPHA)
