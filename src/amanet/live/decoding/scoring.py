"""Event-based scoring of live decisions against cues."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amanet.live.decoding.decision import Decision
from amanet.live.options import REST

GRACE_SECONDS = 1.0  # after a cue ends, while the window still contains it
N_CHANCE_SAMPLES = 1000
CHANCE_QUANTILE = 0.95


@dataclass(frozen=True)
class ControlScore:
    """An activation is the moment at which a class other than rest becomes the decision.

    A cue's first activation makes it a hit or a wrong decision. One outside every cue is false.
    """

    n_cues: int
    hits: int
    wrong: int
    missed: int
    seconds_to_decision: float | None  # from cue to activation, the median over hits
    rest_seconds: float
    false_activations: int
    false_activations_per_minute: float | None
    withheld: float  # the fraction of outputs without probabilities, because of a fault or the start


@dataclass(frozen=True)
class ChanceLevel:
    """The number of hits if the same activations were unrelated to the cues."""

    hits: float  # the mean
    threshold: int  # the 95th percentile


@dataclass(frozen=True, eq=False)
class CuedRun:
    """One recording's decisions, and its cues at `onsets` (seconds, ascending), each `cue_seconds` long."""

    decisions: Sequence[Decision]
    onsets: np.ndarray
    classes: Sequence[str]
    cue_seconds: float

    @cached_property
    def times(self) -> np.ndarray:
        return np.array([decision.time for decision in self.decisions])

    @cached_property
    def cues(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The movement cues' onsets and classes, and the start and stop indices of their decisions."""
        classes = np.array(self.classes, str)
        onsets = np.asarray(self.onsets, float)[classes != REST]
        ends = np.minimum(onsets + self.cue_seconds + GRACE_SECONDS, np.append(onsets[1:], np.inf))
        starts, stops = np.searchsorted(self.times, np.add([onsets, ends], 1e-6))
        return onsets, classes[classes != REST], starts, stops

    def get_labels(self) -> list[str | None]:
        return [None if decision.label is None else str(decision.label) for decision in self.decisions]


def score_runs(runs: Sequence[CuedRun], labels: Sequence[Sequence[str | None]] | None = None) -> ControlScore:
    """Return the pooled score of `runs`, or of other `labels` for each run's decisions."""
    delays: list[float] = []
    n_cues = n_wrong = n_false = n_valid = 0
    rest_seconds = 0.0
    for run, run_labels in zip(runs, labels or [run.get_labels() for run in runs], strict=True):
        onsets, classes, starts, stops = run.cues
        indices, names = _find_activations(run_labels)
        first = _find_first_activations(indices, starts, stops)
        is_hit = np.append(names, REST)[first] == classes
        delays += (run.times[indices[first[is_hit]]] - onsets[is_hit]).tolist()
        n_cues += len(onsets)
        n_wrong += int(np.count_nonzero((first >= 0) & ~is_hit))

        at_rest = np.ones(len(run.times), bool)
        for start, stop in zip(starts, stops, strict=True):
            at_rest[start:stop] = False
        is_valid = np.array([decision.status == "ok" for decision in run.decisions], bool)
        # Counting time without valid signal would lower the rate.
        rest_seconds += float(np.diff(run.times, prepend=0)[at_rest & is_valid].sum())
        n_false += int(np.count_nonzero(at_rest[indices]))
        n_valid += int(is_valid.sum())
    return ControlScore(
        n_cues=n_cues,
        hits=len(delays),
        wrong=n_wrong,
        missed=n_cues - len(delays) - n_wrong,
        seconds_to_decision=float(np.median(delays)) if delays else None,
        rest_seconds=rest_seconds,
        false_activations=n_false,
        false_activations_per_minute=60 * n_false / rest_seconds if rest_seconds else None,
        withheld=1 - n_valid / sum(len(run.times) for run in runs),
    )


def estimate_chance_level(runs: Sequence[CuedRun]) -> ChanceLevel:
    """Return the higher of two chance levels: with the decisions shifted in time, and the classes permuted.

    The first tests whether activations follow the cues. The second tests whether they select the right class,
    and does not apply if every cue has the same one.
    """
    rng = np.random.default_rng(0)
    shifted, permuted = np.zeros((2, N_CHANCE_SAMPLES), int)
    has_several_classes = len({name for run in runs for name in run.cues[1]}) > 1
    selected = []
    for run in runs:
        _, classes, starts, stops = run.cues
        indices, names = _find_activations(run.get_labels())
        selected.append(np.append(names, REST)[_find_first_activations(indices, starts, stops)])
        # A shift shorter than a cue would keep its hits.
        margin = min((stops - starts).max(initial=0), (len(run.times) - 1) // 2)
        shifts = rng.integers(margin, len(run.times) - margin, size=(N_CHANCE_SAMPLES, 1))
        # Two copies in a row make the shift circular.
        repeated = np.append(indices, indices + len(run.times))
        first = _find_first_activations(repeated, starts + shifts, stops + shifts)
        shifted += (np.append(np.tile(names, 2), REST)[first] == classes).sum(axis=1)
    if has_several_classes:
        classes = np.concatenate([run.cues[1] for run in runs])
        orders = rng.permuted(np.tile(np.arange(len(classes)), (N_CHANCE_SAMPLES, 1)), axis=1)
        permuted += (classes[orders] == np.concatenate(selected)).sum(axis=1)
    samples = np.stack([shifted, permuted])
    threshold = np.quantile(samples, CHANCE_QUANTILE, axis=1, method="higher").max()
    return ChanceLevel(float(samples.mean(axis=1).max()), int(threshold))


def _find_activations(labels: Sequence[str | None]) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and classes of the activations."""
    changes = enumerate(zip([None, *labels], labels, strict=False))
    indices = [index for index, (before, now) in changes if now != before and now not in (None, REST)]
    return np.array(indices, int), np.array([labels[index] for index in indices], str)


def _find_first_activations(indices: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the position in `indices` of the first one in each span, or -1."""
    first = np.searchsorted(indices, starts)
    return np.where(first < np.searchsorted(indices, stops), first, -1)
