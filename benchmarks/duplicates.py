"""Measure the duplicate detector's false positives, recall and CPU time.

python benchmarks/duplicates.py PHYSIONET_DIRECTORY [--other DIRECTORY ...]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import signal

import amanet
from amanet import Recording, Trials
from amanet.data.duplicates.detection import (
    attach_segments,
    compute_signature,
    find_copies,
    find_duplicate_trials,
    get_segments,
)
from amanet.data.duplicates.matching import find_matches
from amanet.data.duplicates.signature import Signature

MOTOR = ("C3", "Cz", "C4")
BIPOLAR = (("FC3", "CP3"), ("FCz", "CPz"), ("FC4", "CP4"))
MONTAGES = {  # of arrays: channels and trial length in seconds
    "C3 Cz C4, 4 s": (MOTOR, 4),
    "C3 Cz C4, 2 s": (MOTOR, 2),
    "C3 C4, 4 s": (("C3", "C4"), 4),
    "FC1 FC2, 4 s": (("FC1", "FC2"), 4),
}


def get_rows(recording: Recording, names: Sequence[str]) -> np.ndarray:
    return recording.signal[[recording.ch_names.index(name) for name in names]]


def apply_filter(recording: Recording, band: tuple[float, float], method: Callable) -> Recording:
    sos = signal.butter(4, band, "bandpass", fs=recording.sfreq, output="sos")
    return replace(recording, signal=method(sos, recording.signal))


def resample(recording: Recording, sfreq: float) -> Recording:
    samples = signal.resample_poly(recording.signal, round(2 * sfreq), round(2 * recording.sfreq), axis=1)
    return replace(recording, signal=samples, sfreq=sfreq)


def subtract_average(recording: Recording) -> Recording:
    return replace(recording, signal=recording.signal - recording.signal.mean(axis=0))


def derive_bipolar(recording: Recording) -> Recording:
    first, second = (get_rows(recording, names) for names in zip(*BIPOLAR, strict=True))
    return replace(recording, signal=first - second, ch_names=MOTOR)


def standardize(recording: Recording) -> Recording:
    return replace(recording, signal=recording.signal / recording.signal.std(axis=1, keepdims=True))


TRANSFORMS: dict[str, Callable[[Recording], Recording]] = {
    "Unchanged": lambda r: r,
    "Referenced to Cz": lambda r: replace(r, signal=r.signal - get_rows(r, ["Cz"])),
    "Bipolar, as in 2b": derive_bipolar,
    "Each channel standardized": standardize,
    "Rounded to 4 µV": lambda r: replace(r, signal=np.round(r.signal / 4)),
    "Zero-phase 1-40 Hz": lambda r: apply_filter(r, (1, 40), signal.sosfiltfilt),
    "Causal 8-30 Hz": lambda r: apply_filter(r, (8, 30), signal.sosfilt),
    "Zero-phase 7-25 Hz": lambda r: apply_filter(r, (7, 25), signal.sosfiltfilt),
    "Zero-phase 13-30 Hz": lambda r: apply_filter(r, (13, 30), signal.sosfiltfilt),
    "Zero-phase 8-13 Hz": lambda r: apply_filter(r, (8, 13), signal.sosfiltfilt),
    "Resampled to 62.5 Hz": lambda r: resample(r, 62.5),
    "Average reference, causal 1-40 Hz, 250 Hz": lambda r: resample(
        apply_filter(subtract_average(r), (1, 40), signal.sosfilt), 250.0
    ),
}


def cut_array(recording: Recording, names: Sequence[str], seconds: float, delay: float = 0.0) -> Trials:
    """Return shuffled trials without their origin, as the estimator receives them."""
    rows, n_times = get_rows(recording, names), round(seconds * recording.sfreq)
    starts = np.rint((recording.event_onsets[recording.event_names != "T0"] + delay) * recording.sfreq)
    starts = np.random.default_rng(0).permutation(starts[starts + n_times <= rows.shape[1]].astype(int))
    X = rows[:, starts[:, None] + np.arange(n_times)].swapaxes(0, 1)
    return Trials(X, np.array(""), recording.sfreq, tuple(names))


def count_false_positives(subjects: dict[str, list[Path]], signature: Signature) -> Signature:
    """Compare every file with every other, print each match, and return the extended signature."""
    n_files, n_flagged, n_trials, n_trials_flagged, start = 0, 0, 0, 0, signature.duration
    for paths in subjects.values():
        queries, files, arrays = [], [], []
        for index, path in enumerate(paths):
            data = amanet.read(path)
            segments = [replace(segment, name=path.name) for segment in get_segments(data)]
            queries, files = queries + segments, files + [index] * len(segments)
            if isinstance(data, Trials):
                arrays.append(data)
            elif path.stem.endswith("R04"):
                arrays.append(cut_array(data, MOTOR, 4))
        own = Signature.from_segments(queries)
        flagged = set()
        for references, groups in ((own.segments, np.array(files)), (signature.segments, None)):
            matches = find_matches(queries, references, groups)
            pairs = zip(matches.query, matches.reference, strict=True)
            flagged |= {(queries[query].name, references[reference].name) for query, reference in pairs}
        for names in sorted(flagged):
            print("Match:", *names, flush=True)
        for trials in arrays:
            is_flagged = find_copies(trials, signature).mask
            is_flagged[find_duplicate_trials(trials)] = True
            n_trials, n_trials_flagged = n_trials + len(trials), n_trials_flagged + is_flagged.sum()
        n_files, n_flagged = n_files + len(paths), n_flagged + len(flagged)
        signature = Signature.concatenate([signature, own])
    print(
        f"{n_files} files, {signature.duration - start:,.0f} s: {n_flagged} pairs of files and "
        f"{n_trials_flagged} of {n_trials} array trials flagged",
        flush=True,
    )
    return signature


def measure_recall(recordings: Sequence[Recording], signature: Signature) -> None:
    """Print the percentage of runs recognized, and for arrays that of their trials."""
    print("| Copy of one run | File |", " | ".join(MONTAGES), "|")
    for label, transform in TRANSFORMS.items():
        copies = list(map(transform, recordings))
        cells = [f"{100 * np.mean([bool(find_copies(copy, signature)) for copy in copies]):.0f}"]
        for names, seconds in MONTAGES.values():
            if not set(names) <= set(copies[0].ch_names):
                cells.append("")
                continue
            masks = [find_copies(cut_array(copy, names, seconds, 0.53), signature).mask for copy in copies]
            runs, trials = np.mean([mask.any() for mask in masks]), np.concatenate(masks).mean()
            cells.append(f"{100 * runs:.0f} ({100 * trials:.0f})")
        print("|", label, "|", " | ".join(cells), "|", flush=True)


def measure_time(signature: Signature) -> None:
    for n_trials in (400, 1600, 6400):
        X = np.random.default_rng(0).standard_normal((n_trials, 3, 1000), np.float32)
        start = time.process_time()
        trials = attach_segments(Trials(X, np.array(""), 250.0, MOTOR))
        compute_signature(trials)
        find_copies(trials, signature)
        print(
            f"{n_trials} trials against {signature.duration:,.0f} s: {time.process_time() - start:.2f} CPU s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("physionet", type=Path)
    parser.add_argument("--other", type=Path, nargs="*", default=[], help="directories of sub-* files")
    parser.add_argument(
        "--copies", type=int, default=20, help="subjects whose run 4 is copied, from the last"
    )
    arguments = parser.parse_args()
    subjects = {path.name: sorted(path.glob("*.edf")) for path in sorted(arguments.physionet.glob("S???"))}
    combined = signature = count_false_positives(subjects, Signature())
    for directory in arguments.other:
        others: dict[str, list[Path]] = {}
        for path in sorted(directory.rglob("sub-*")):
            if path.suffix in (".npz", ".edf"):
                others.setdefault(path.name.split("_")[0], []).append(path)
        combined = count_false_positives(others, combined)
    measure_time(signature)
    names = list(subjects)[-arguments.copies :]
    measure_recall([amanet.read(arguments.physionet / name / f"{name}R04.edf") for name in names], signature)


if __name__ == "__main__":
    main()
