"""Self-paced control with default options: hits, wrong decisions and false activations in `replay`.

PHYSIONET holds S0NN/S0NNRkk.edf. GRASP is OpenNeuro's ds003810. Trained models are cached in --cache.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

import amanet
from amanet.data.readers.dispatch import read

PHYSIONET_EVENTS = "T1=left,T2=right"
GRASP_EVENTS = "OVTK_GDF_Right=right_hand,OVTK_GDF_Tongue=rest"
MOTOR_CHANNELS = ("FC3", "FCz", "FC4", "C3", "Cz", "C4", "CP3", "CPz", "CP4")
DETACHED_MICROVOLTS, HUM_MICROVOLTS = 2.0, 1000.0


def get_physionet_path(directory, subject, run):
    return directory / f"S{subject:03d}" / f"S{subject:03d}R{run:02d}.edf"


def train_cached(path, files, **options):
    if not path.exists():
        amanet.train(files, path, selection=amanet.Selection(**options), jobs=1)
    return amanet.Decoder.load(path)


def compute_rate(scores):
    return 60 * sum(s.false_activations for s in scores) / sum(s.rest_seconds for s in scores)


def print_row(name, results):
    """Print the pooled scores of `results`, in which a file without cues is a rest run."""
    scores = [score for result in results for _, score in result.files]
    cued, rest = [s for s in scores if s.n_cues], [s for s in scores if not s.n_cues]
    n_cues, chance = sum(s.n_cues for s in cued), sum(result.chance.hits for result in results)
    hits, wrong = sum(s.hits for s in cued), sum(s.wrong for s in cued)
    print(
        f"| {name} | {n_cues} | {hits / n_cues:.1%} | {chance / n_cues:.1%} | {wrong / n_cues:.1%} | "
        f"{compute_rate(cued):.2f} | {f'{compute_rate(rest):.2f}' if rest else ''} |",
        flush=True,
    )


def score_physionet(arguments, is_trained):
    results = []
    for subject in range(arguments.subjects[0], arguments.subjects[1] + 1):
        rest, *training, test = (get_physionet_path(arguments.physionet, subject, r) for r in (1, 4, 8, 12))
        model = "pretrained"
        if is_trained:
            model = train_cached(arguments.cache / f"S{subject}.amanet", training, events=PHYSIONET_EVENTS)
        results.append(amanet.replay([test, rest], model, events=PHYSIONET_EVENTS))
        print_row(f"Subject {subject}", results[-1:])
    print_row(f"PhysioNet, {'trained' if is_trained else 'no labels'}", results)


def score_grasp(arguments, is_trained):
    results = []
    for directory in sorted(arguments.grasp.glob("sub-*")):
        *training, test = sorted(directory.glob("eeg/*run-[1-4]_eeg.edf"))
        model = "pretrained"
        if is_trained:
            model = train_cached(arguments.cache / f"{directory.name}.amanet", training, events=GRASP_EVENTS)
        results.append(amanet.replay(test, model, events=GRASP_EVENTS))
        print_row(directory.name, results[-1:])
    print_row(f"OpenBCI, {'trained' if is_trained else 'no labels'}", results)


def score_lost_electrodes(arguments):
    """Print subject 7's hits with each of nine motor electrodes lost from the start."""
    *training, test = (get_physionet_path(arguments.physionet, 7, run) for run in (4, 8, 12))
    path = arguments.cache / "S7-motor.amanet"
    decoder = train_cached(path, training, events=PHYSIONET_EVENTS, channels=MOTOR_CHANNELS)
    recording = read(test, amanet.Selection())
    times = np.arange(recording.signal.shape[1]) / recording.sfreq
    noise = np.random.default_rng(0).normal(0, DETACHED_MICROVOLTS, len(times))
    faults = {"flat": 0, "detached": noise, "hum": noise + HUM_MICROVOLTS * np.sin(2 * np.pi * 60 * times)}
    print(f"No electrode lost: {amanet.replay(recording, decoder).score.hits} hits")
    for fault in arguments.faults:
        for name in MOTOR_CHANNELS:
            signal = recording.signal.copy()
            signal[recording.ch_names.index(name)] = faults[fault]
            result = amanet.replay(replace(recording, signal=signal), decoder)
            score = result.score
            print(
                f"{name} {fault}: {score.hits} hits, {score.wrong} wrong, {score.false_activations} false; "
                f"seconds excluded: {result.lost_channels}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("physionet", type=Path)
    parser.add_argument("--grasp", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--subjects", type=int, nargs=2, default=(9, 16))
    parser.add_argument("--tables", nargs="+", default=("trained", "unlabeled", "lost"))
    parser.add_argument("--faults", nargs="+", default=("flat", "detached", "hum"))
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.INFO)
    print("| Data | Cues | Hits | Chance | Wrong | False activations per minute | The same in the rest run |")
    for table in arguments.tables:
        if table == "lost":
            score_lost_electrodes(arguments)
            continue
        score_physionet(arguments, table == "trained")
        if arguments.grasp:
            score_grasp(arguments, table == "trained")


if __name__ == "__main__":
    main()
