"""The verdict's two error rates: "works" without imagery, and "suspect" with it.

    python benchmarks/verdict.py artifacts PHYSIONET --subjects 9-16 --models default,csp-lda,tangent-space
    python benchmarks/verdict.py imagery PHYSIONET --subjects 9-16 --graz 2B_DIRECTORY --grasp BIDS_DIRECTORY
    python benchmarks/verdict.py leaks PHYSIONET --subjects 9
    python benchmarks/verdict.py time PHYSIONET --subjects 9

PHYSIONET contains S001/S001R04.edf and so on.
The thresholds were chosen on subjects 1-8, 2b sessions 1-3 and the grasp dataset.
"""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal
from verdict_cases import ARTIFACTS, IMAGERY_RUNS, apply_montage, filter_band, make_rest_runs, read_run

import amanet
from amanet.data.selection import parse_ranges
from amanet.evaluation import results as results_module
from amanet.execution import jobs

MOTOR_CHANNELS = "FC3 FC4 C3 Cz C4 CP3 CPz CP4"
CYTON_CHANNELS = "Fp1 Fp2 C3 C4 P7 P8 O1 O2"
MONTAGES = {
    "64 channels": partial(apply_montage, ch_names=None),
    "average reference": partial(apply_montage, ch_names=None, average=True),
    "Cyton": partial(apply_montage, ch_names=CYTON_CHANNELS),
    "8 motor channels": partial(apply_montage, ch_names=MOTOR_CHANNELS),
    "3 motor channels": partial(apply_montage, ch_names="C3 Cz C4"),
    "unnamed Cyton": partial(apply_montage, ch_names=CYTON_CHANNELS, named=False),
}
SIZES = (0.5, 1.0, 2.0)
HANDS = {"T1": "left", "T2": "right"}
TASKS = {
    "left or right": (IMAGERY_RUNS, HANDS),
    "hands or feet": ((6, 10, 14), {"T1": "hands", "T2": "feet"}),
}
type Case = tuple[str, str, Any, dict[str, Any]]  # table row, details, sources, options


def generate_artifact_cases(arguments: argparse.Namespace) -> Iterator[Case]:
    """Yield each artifact for each subject. Sizes and montages rotate, so that all occur equally often."""
    for subject in arguments.subjects:
        for index, artifact in enumerate(ARTIFACTS):
            size = SIZES[(subject + index) % len(SIZES)]
            runs = make_rest_runs(arguments.physionet, subject, artifact, size)
            for step in range(arguments.montages):
                name = list(MONTAGES)[(subject + index + index // 3 + 3 * step + step // 2) % len(MONTAGES)]
                yield name, f"S{subject} {artifact} x{size}", list(map(MONTAGES[name], runs)), {}
        read_run.cache_clear()


def generate_imagery_cases(arguments: argparse.Namespace) -> Iterator[Case]:
    for index in range(1, 6) if arguments.grasp else ():
        events = {"OVTK_GDF_Right": "grasp", "OVTK_GDF_Tongue": "rest"}
        directory = sorted(arguments.grasp.glob("sub-*"))[index - 1]
        yield (
            "openbci-grasp",
            directory.name,
            sorted(directory.rglob("*run-[1-4]_eeg.edf")),
            {"events": events},
        )
    for subject in range(1, 10) if arguments.graz else ():
        yield (
            "2b",
            f"S{subject}",
            [arguments.graz / f"sub-0{subject}_ses-{n}.npz" for n in arguments.sessions],
            {},
        )
    for subject in arguments.subjects:
        for task, (numbers, events) in TASKS.items():
            runs = [read_run(arguments.physionet, subject, number) for number in numbers]
            options = {"events": events, "channels": MOTOR_CHANNELS.split()}
            yield "PhysioNet, motor channels", f"S{subject} {task}", runs, options
            if arguments.montages > 1:
                yield "PhysioNet, all channels", f"S{subject} {task}", runs, {"events": events}
        read_run.cache_clear()


def generate_leak_cases(arguments: argparse.Namespace) -> Iterator[Case]:
    """Yield copies, which must be refused, and the cases that need no added artifact."""
    for subject in arguments.subjects:
        runs = [read_run(arguments.physionet, subject, number) for number in IMAGERY_RUNS]
        first, name, options = replace(runs[0], name="copy"), f"S{subject}", {"events": HANDS}
        copies = {
            "re-referenced": apply_montage(first, None, average=True),
            "shifted markers": replace(first, event_onsets=first.event_onsets + 0.5),
            "filtered": replace(first, signal=filter_band(first.signal, (8, 30), first.sfreq)),
            "resampled": replace(first, signal=signal.resample_poly(first.signal, 4, 5, axis=1), sfreq=128.0),
        }
        base = amanet.train(runs, model="csp-lda", jobs=1, **options)
        for kind, copy in copies.items():
            yield "copy as test data", f"{name} {kind}", runs, options | {"test": copy}
            yield "copy among the files", f"{name} {kind}", [*runs, copy], options
            yield "copy scored by its base", f"{name} {kind}", copy, options | {"base": base, "model": None}
        yield "occipital channels", name, runs, options | {"channels": "O1,Oz,O2,PO7,PO8,Iz"}
        rng, shuffled = np.random.default_rng(subject), []
        for run in runs:
            names, is_hand = run.event_names.copy(), run.event_names != "T0"
            names[is_hand] = rng.permutation(names[is_hand])
            shuffled.append(replace(run, event_names=names))
        options = {"events": HANDS | {"T0": "rest"}, "channels": MOTOR_CHANNELS.split()}
        yield "rest, with left and right shuffled", name, shuffled, options


def evaluate_cases(cases: Iterator[Case], models: list[str]) -> None:
    """Print each verdict as it is known, and then their counts."""
    counts: dict[tuple[str, str], Counter] = defaultdict(Counter)
    for row, details, sources, options in cases:
        for model in models:
            try:
                results = amanet.evaluate(
                    sources, **{"model": None if model == "default" else model} | options, jobs=1
                )
            except amanet.AmanetError as error:
                verdict, summary = "refused", str(error)
            else:
                verdict = results["verdict"] if results["above_chance"] else "not above chance"
                correlations = (
                    f"{name}={control['correlation']:.2f}{'!' * control['explains']}"
                    for name, control in results["controls"].items()
                    if control["correlation"] is not None and (control["fires"] or name == "sensorimotor")
                )
                summary = f"{results['accuracy']:.0%} {' '.join(correlations)}"
            counts[row, model][verdict] += 1
            print(row, details, model, verdict, summary, sep=" | ", flush=True)
    for (row, model), verdicts in sorted(counts.items()):
        print(f"TOTAL {row}, {model}: {dict(verdicts)}")


def measure_control_time(arguments: argparse.Namespace) -> None:
    """Print the CPU time of the controls, relative to the rest of a default evaluation without a report."""
    durations: list[float] = []

    def time_call(function: Any, *args: Any, **kwargs: Any) -> Any:
        start, result = time.process_time(), function(*args, **kwargs)
        durations.append(time.process_time() - start)
        return result

    timed = (results_module, "run_controls"), (results_module, "collect_evidence"), (jobs, "_predict_ablated")
    for module, name in timed:
        setattr(module, name, partial(time_call, getattr(module, name)))
    amanet.evaluate(amanet.simulate(12), epochs=1, folds=2, jobs=1)  # absorbs the imports
    for subject in arguments.subjects:
        runs = [read_run(arguments.physionet, subject, number) for number in IMAGERY_RUNS]
        for channels in (runs[0].ch_names, MOTOR_CHANNELS.split()):
            durations.clear()
            start = time.process_time()
            amanet.evaluate(runs, events=HANDS, channels=channels, jobs=1)
            controls = sum(durations)
            rest = time.process_time() - start - controls
            print(f"S{subject}, {len(channels)} channels: {controls / rest:.0%} of {rest:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=("artifacts", "imagery", "leaks", "time"))
    parser.add_argument("physionet", type=Path)
    parser.add_argument(
        "--subjects", type=lambda text: list(map(int, parse_ranges(text, "subjects"))), default=[]
    )
    parser.add_argument("--models", type=lambda text: text.split(","), default=["default"])
    parser.add_argument("--montages", type=int, default=1, help="the number of montages per recording")
    parser.add_argument("--graz", type=Path, help="BCI IV 2b, as sub-01_ses-1.npz and so on")
    parser.add_argument("--sessions", nargs="+", default=["4", "5"])
    parser.add_argument("--grasp", type=Path, help="OpenNeuro ds003810")
    arguments = parser.parse_args()
    if arguments.table == "time":
        return measure_control_time(arguments)
    generators = {
        "artifacts": generate_artifact_cases,
        "imagery": generate_imagery_cases,
        "leaks": generate_leak_cases,
    }
    evaluate_cases(generators[arguments.table](arguments), arguments.models)
    print(f"CPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
