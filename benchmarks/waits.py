"""The overhead of each command and public function beyond training epochs, on simulated recordings.

Times are CPU seconds on one core. Training runs for one epoch, to isolate the overhead. Memory is the
increase in the process's peak resident size, read from /proc, so this requires Linux.
"""

import ctypes
import math
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from timing import use_one_core

import amanet
from amanet.data.readers.fif import write_fif
from amanet.data.subjects import open_subjects

SFREQ = 500
SIZES = {"Typical": (150, 16), "Ten times the trials": (1500, 16), "128 channels": (150, 128)}
ONE_EPOCH = {"epochs": 1, "device": "cpu", "jobs": 1}
PAGE = amanet.Page(browser=False)
SIMULATED = amanet.Source(simulate=True, speed=math.inf)


def make_command(line):
    arguments = [sys.executable, "-m", "amanet", *line.split()]
    return lambda: subprocess.run(arguments, check=True, capture_output=True)


def make_operations(n_trials, n_chans):
    """Return the operations by name, ordered so that each one's input files exist when variant runs."""
    run = amanet.simulate(n_trials, ch_names=[f"E{number}" for number in range(n_chans)], sfreq=SFREQ)
    write_fif(run, "run.fif")
    trials, seconds = open_subjects(run)[0].load().cut(None), round(run.duration)
    classifier = amanet.AMANetClassifier(SFREQ, epochs=1, device="cpu", n_jobs=1)
    one_epoch = " ".join(f"--{name} {value}" for name, value in ONE_EPOCH.items())
    simulated, cues = "--simulate --speed inf --no-browser", amanet.Protocol(trials=math.ceil(n_trials / 3))
    return {
        "simulate": lambda: amanet.simulate(n_trials, ch_names=run.ch_names, sfreq=SFREQ),
        "read": lambda: amanet.read("run.fif"),
        "inspect": lambda: amanet.inspect("run.fif"),
        "train": lambda: amanet.train("run.fif", "me.amanet", **ONE_EPOCH),
        "load": lambda: amanet.load("me.amanet"),
        "predict": lambda: amanet.predict("me.amanet", "run.fif"),
        "AMANetClassifier.fit": lambda: classifier.fit(trials.X, trials.y),
        "AMANetClassifier.predict": lambda: classifier.predict(trials.X),
        "evaluate": lambda: amanet.evaluate("run.fif", "first", folds=2, **ONE_EPOCH),
        "study": lambda: amanet.study("headline", "run.fif", "second", folds=2, **ONE_EPOCH),
        "export": lambda: amanet.export("me.amanet", "me.onnx", "run.fif"),
        "replay": lambda: amanet.replay("run.fif", "me.amanet"),
        "record": lambda: amanet.record("first.fif", SIMULATED, cues, start=True, page=PAGE),
        "run_live": lambda: amanet.run_live("me.amanet", SIMULATED, duration=seconds / 10, page=PAGE),
        "amanet --help": make_command("--help"),
        "amanet inspect": make_command("inspect run.fif"),
        "amanet train": make_command(f"train run.fif --out me.amanet {one_epoch}"),
        "amanet predict": make_command("predict me.amanet run.fif"),
        "amanet evaluate": make_command(f"evaluate run.fif --folds 2 {one_epoch}"),
        "amanet study": make_command(f"study headline run.fif --folds 2 {one_epoch}"),
        "amanet export": make_command("export me.amanet run.fif --out me.onnx"),
        "amanet replay": make_command("replay run.fif --model me.amanet"),
        "amanet record": make_command(f"record --out second.fif --trials {cues.trials} --start {simulated}"),
        "amanet live": make_command(f"live me.amanet --duration {seconds / 10} {simulated}"),
    }


def read_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure_operation(operation):
    """Return an operation's CPU seconds and its increase of peak memory in megabytes."""
    ctypes.CDLL(None).malloc_trim(0)  # prevent reuse of memory that earlier operations freed
    Path("/proc/self/clear_refs").write_text("5")
    start, before = sum(os.times()[:4]), read_megabytes("VmRSS")
    operation()
    return max(sum(os.times()[:4]) - start, 0.01), max(read_megabytes("VmHWM") - before, 1)


def measure_sizes(sizes, is_selected):
    """Return each size's measurements by name. Sizes are interleaved, because processor speed drifts."""
    with tempfile.TemporaryDirectory() as root:
        operations, measurements = {}, [{} for _ in sizes]
        for size in sizes:
            with chdir(directory := tempfile.mkdtemp(dir=root)):
                operations[directory] = make_operations(*size)
        for name in filter(is_selected, operations[directory]):
            for directory, measured in zip(operations, measurements, strict=True):
                with chdir(directory):
                    measured[name] = measure_operation(operations[directory][name])
        return measurements


def main():
    use_one_core()
    os.environ["OMP_NUM_THREADS"] = "1"
    measure_sizes([(12, 3)], lambda name: not name.startswith("amanet"))  # warm-up, to exclude import time
    typical, tenfold, wide = measure_sizes(SIZES.values(), lambda name: True)
    print(f"| Operation | {' | '.join(SIZES)} | Typical memory | Memory at ten times |\n|{'---|' * 6}")
    for name, (seconds, memory) in typical.items():
        times = [
            f"{variant[name][0]:.2f} s ({variant[name][0] / seconds:.1f}×)" for variant in (tenfold, wide)
        ]
        sizes = [f"{memory:,.0f} MB", f"{tenfold[name][1]:,.0f} MB ({tenfold[name][1] / memory:.1f}×)"]
        cells = [f"`{name}`", f"{seconds:.2f} s", *times, *([""] * 2 if name.startswith("amanet") else sizes)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
