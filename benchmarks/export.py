"""The exported graphs against the decoder on a new day of BCI Competition IV 2b.

    python benchmarks/export.py DIRECTORY [--subjects 1-9]

DIRECTORY contains sub-01_ses-1.npz and so on. Each subject trains on sessions 1-2 and is tested on session 3.
The streaming graph receives the first 120 s of that session's trials, end to end.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import amanet
from amanet.data.selection import parse_ranges

GRAPHS = ("Trials, float32", "Trials, int8", "Streaming, float32", "Streaming, int8")


def measure_subject(directory, subject, output_path):
    """Return, for each of GRAPHS: agreement, largest difference, kilobytes and milliseconds."""
    *training, test = (directory / f"sub-{int(subject):02}_ses-{session}.npz" for session in (1, 2, 3))
    decoder = amanet.train(training, device="cpu")
    return [
        (graph.agreement, graph.max_difference, graph.n_bytes / 1000, graph.latency * 1000)
        for streaming in (False, True)
        for graph in amanet.export(decoder, output_path, test, int8=True, streaming=streaming).values()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--subjects", default="1-9")
    options = parser.parse_args()
    subjects = parse_ranges(options.subjects, "subjects")
    # The graphs run on the calling thread, whose CPU time does not depend on other processes.
    with tempfile.TemporaryDirectory() as output_directory, patch("time.perf_counter", time.thread_time):
        output_path = Path(output_directory, "model.onnx")
        results = np.array([measure_subject(options.directory, name, output_path) for name in subjects])
    print("| Graph | Agreement | Largest difference | Size | Median latency |\n|---|---|---|---|---|")
    for name, means, maxima in zip(GRAPHS, results.mean(axis=0), results.max(axis=0), strict=True):
        print(f"| {name} | {means[0]:.2%} | {maxima[1]:.1e} | {means[2]:.0f} kB | {means[3]:.2f} ms |")


if __name__ == "__main__":
    main()
