"""The tables of docs/accuracy.md. An interrupted run resumes from CACHE; empty it after changing the code.

DATA holds bci-iv-2b-unfiltered/sub-0N_ses-K.npz, physionet/S0NN/S0NNRkk.edf and openbci-grasp (BIDS).
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from amanet import DEFAULT_RECIPE, Decoder, Recipe, Selection
from amanet.data.subjects import open_subjects
from amanet.decoding.state import get_preprocessing
from amanet.evaluation.metrics import N_CALIBRATION_BINS
from amanet.models.registry import resolve_recipe

SEEDS = (1, 2, 3)
MOTOR_CHANNELS = "FC3,FC4,C3,Cz,C4,CP3,CP4,CPz"
SCRATCH_RECIPE = replace(DEFAULT_RECIPE, pretrained=False)


@dataclass(frozen=True)
class Row:
    """A decoder trained on a subject's first `n_trials` training trials: all if None, and none if 0."""

    name: str
    dataset: str
    recipe: Recipe = DEFAULT_RECIPE
    n_trials: int | None = None
    seeds: tuple[int, ...] = SEEDS[:1]
    one_class: bool = False  # also decode each class of a test session as a separate session


@cache
def load_subjects(data, dataset):
    if dataset == "2b":
        sources, selection = data / "bci-iv-2b-unfiltered", Selection()
    elif dataset == "physionet":
        sources = [
            data / f"physionet/S{s:03}/S{s:03}R{run:02}.edf" for s in range(9, 17) for run in (4, 8, 12)
        ]
        selection = Selection(events="T1=left,T2=right", channels=MOTOR_CHANNELS)
    else:  # run 0 is executed, not imagined
        sources = sorted((data / "openbci-grasp").glob("sub-*/eeg/*run-[1-4]_eeg.edf"))
        selection = Selection(events="OVTK_GDF_Right=right_hand,OVTK_GDF_Tongue=rest")
    return [subject.load() for subject in open_subjects(sources, selection)]


def split_trials(trials, row):
    """Return (training, test) pairs: sessions 1-3 against 4-5, or each run against the others."""
    if row.dataset == "2b":
        masks = [trials.session.astype(int) > 3]
    elif row.n_trials == 0:
        masks = [np.ones(len(trials), bool)]
    else:
        masks = [trials.source == source for source in np.unique(trials.source)]
    return [(select_earliest(trials[~mask], row.n_trials), trials[mask]) for mask in masks]


def select_earliest(trials, count):
    """Return the first `count` / 2 trials of each of the two classes, as --train-trials does."""
    is_first_class = trials.y == trials.y[:1]
    ranks = np.where(is_first_class, is_first_class.cumsum(), (~is_first_class).cumsum())
    return trials if count is None else trials[ranks <= count // 2]


def score_subject(subject, row, seed):
    """Return the test labels, their probabilities in mixed and one-class sessions, and a fit's CPU time."""
    trials, pretrained = subject.cut(get_preprocessing(row.recipe)), Decoder.load("pretrained")
    pretrained.check_unseen(trials)
    folds = []
    for train, test in split_trials(trials, row):
        start = time.process_time()
        if row.n_trials == 0:
            decoder = pretrained.specialize_for(test)
        else:
            (decoder,) = Decoder.fit_many([train], row.recipe, seeds=[seed])
        seconds = np.full(len(test), time.process_time() - start)
        mixed = one_class = decoder.predict_proba(test, adapt=True)
        if row.one_class:
            separated = replace(test, session=np.char.add(test.session, test.y))
            one_class = decoder.predict_proba(separated, adapt=True)
        folds.append((np.searchsorted(decoder.classes, test.y), mixed, one_class, seconds))
    return dict(
        zip(
            ("y", "mixed", "one_class", "seconds"), map(np.concatenate, zip(*folds, strict=True)), strict=True
        )
    )


def load_scores(data, cache_directory, row, seed):
    scores = []
    for subject in load_subjects(data, row.dataset):
        path = cache_directory / f"{row.dataset} {row.name} {subject.name} {seed}.npz"
        if not path.exists():
            np.savez(path, **score_subject(subject, row, seed))
        scores.append(dict(np.load(path)))
    return scores


def compute_accuracies(scores_by_seed, key):
    """Return percentages (n_seeds, n_subjects)."""
    return 100 * np.array(
        [[np.mean(s[key].argmax(1) == s["y"]) for s in scores] for scores in scores_by_seed]
    )


def format_row(row, scores_by_seed):
    accuracies, errors = compute_accuracies(scores_by_seed, "mixed"), []
    for scores in scores_by_seed:
        y, probabilities = (np.concatenate([each[key] for each in scores]) for key in ("y", "mixed"))
        confidence, is_correct = probabilities.max(1), probabilities.argmax(1) == y
        excess = np.bincount((N_CALIBRATION_BINS * confidence).astype(int), confidence - is_correct)
        errors.append(np.abs(excess).sum() / len(y))
    differences = (compute_accuracies(scores_by_seed, "one_class") - accuracies).mean(0)
    cells = [
        f"{row.dataset}: {row.name}",
        f"{accuracies.mean():.1f}",
        ", ".join(f"{accuracy:.1f}" for accuracy in accuracies.mean(1)),
        f"{np.mean(errors):.3f}",
        f"{differences.mean():+.1f} ({differences.min():+.1f})" if row.one_class else "",
        f"{np.median([each['seconds'].mean() for scores in scores_by_seed for each in scores]):.1f}",
        " ".join(f"{accuracy:.0f}" for accuracy in accuracies.mean(0)),
    ]
    return f"| {' | '.join(cells)} |"


TABLES = {
    "default": [
        Row("no labels", "2b", n_trials=0, one_class=True),
        Row("40 trials", "2b", n_trials=40, seeds=SEEDS, one_class=True),
        Row("all trials", "2b", seeds=SEEDS, one_class=True),
    ],
    "montages": [
        Row("no labels", "physionet", n_trials=0),
        Row("no labels", "grasp", n_trials=0),
        Row("all trials", "physionet", seeds=SEEDS),
        Row("all trials", "grasp"),
    ],
    "curve": [
        *(Row(f"{count} trials", "2b", n_trials=count) for count in (10, 20, 80, 160)),
        Row("40 trials from scratch", "2b", SCRATCH_RECIPE, 40),
        Row("all trials from scratch", "2b", SCRATCH_RECIPE),
    ],
    "baselines": [
        Row("tangent space", "2b", resolve_recipe("matched", "tangent-space")),
        Row("EEGNet", "2b", resolve_recipe("matched", "eegnet", learning_rate=0.003, epochs=60)),
        # ATCNet would shrink its kernels for 2 s windows, so it gets whole trials.
        Row(
            "ATCNet",
            "2b",
            replace(
                resolve_recipe("matched", "atcnet", learning_rate=0.003, epochs=20),
                window_length=None,
                random_windows=False,
            ),
        ),
    ],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    print("| Decoder | Accuracy | Each seed | Calibration error | One class (worst) | CPU s | Each subject |")
    print("|---|---|---|---|---|---|---|")
    for row in (row for name in arguments.tables for row in TABLES[name]):
        scores_by_seed = [load_scores(arguments.data, arguments.cache, row, seed) for seed in row.seeds]
        print(format_row(row, scores_by_seed), flush=True)
