"""Peak memory of `--dataset high-gamma`, on a simulated subject of the real size. Linux only.

    unshare -n python benchmarks/high_gamma_memory.py

Noise is written as the dataset's two EDF files (1.1 GB) into a temporary copy of MOABB's cache, so nothing is
downloaded. Memory does not depend on the number of epochs, so one is run.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import edfio
import numpy as np

CACHE = "MNE-schirrmeister2017-data/robintibor/high-gamma-dataset/raw/master/data"
TRIALS = {"train": 880, "test": 160}
SFREQ, SECONDS_PER_TRIAL = 500, 8
CLASSES = ("right_hand", "left_hand", "rest", "feet")
COMMANDS = (
    "study headline --split official",
    "evaluate --split official",
)


def write_run(path, n_trials):
    from mne.channels import make_standard_montage

    rng = np.random.default_rng(n_trials)
    ch_names = make_standard_montage("brainproducts-RNP-BA-128").ch_names[:128]
    labels = [f"EEG {name}" for name in ch_names] + ["EOG EOGh", "EOG EOGv", "EMG RH", "EMG LH", "EMG RF"]
    signals = [
        edfio.EdfSignal.from_digital(
            rng.integers(-3000, 3000, (n_trials + 1) * SECONDS_PER_TRIAL * SFREQ, np.int16),
            SFREQ,
            label=label,
            physical_dimension="uV",
            physical_range=(-327.68, 327.67),
        )
        for label in labels
    ]
    cues = rng.permutation(np.resize(CLASSES, n_trials))
    annotations = [
        edfio.EdfAnnotation(4 + SECONDS_PER_TRIAL * index, 4, str(cue)) for index, cue in enumerate(cues)
    ]
    path.parent.mkdir(parents=True)
    edfio.Edf(signals, annotations=annotations).write(path)


def measure_peak_gigabytes(command, directory):
    options = f"--dataset high-gamma --subjects 1 --epochs 1 --jobs 1 --device cpu --out {directory}/out"
    process = subprocess.Popen(
        [sys.executable, "-m", "amanet", *command.split(), *options.split()],
        env=os.environ | {"MNE_DATA": directory, "MNE_DATASETS_SCHIRRMEISTER2017_PATH": directory},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"amanet {command} failed.")
    return usage.ru_maxrss * 1024 / 1e9


def main():
    with tempfile.TemporaryDirectory() as directory:
        # Use a separate process, because a child inherits its parent's peak memory.
        with ProcessPoolExecutor(1) as writer:
            for part, n_trials in TRIALS.items():
                writer.submit(write_run, Path(directory, CACHE, part, "1.edf"), n_trials).result()
        print("| Command, on one simulated subject | Peak memory, GB |\n|---|---:|")
        for command in COMMANDS:
            print(f"| `amanet {command}` | {measure_peak_gigabytes(command, directory):.1f} |", flush=True)


if __name__ == "__main__":
    main()
