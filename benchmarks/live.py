"""Live latency and memory: the default model, 22 channels at 250 Hz, simulated signal, decision core.

Latency runs from a chunk's arrival to its line of JSON. Memory is read from /proc, so this needs Linux.
"""

import json
import math
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from amanet import LiveDecoder, simulate, train
from amanet.api.run_live import run_live
from amanet.live.options import Page, Source

CHANNELS = [
    "Fz", "FC3", "FC1", "FCz", "FC2", "FC4", "C5", "C3", "C1", "Cz", "C2",
    "C4", "C6", "CP3", "CP1", "CPz", "CP2", "CP4", "P1", "Pz", "P2", "POz",
]  # fmt: skip
MEDIAN_BUDGET, P99_BUDGET = 2.0, 10.0  # ms


def get_resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_run(name, decoder, seconds, speed):
    latencies, memory = np.full(10 * seconds + 1, np.nan), []

    def record_line(line):
        output = json.loads(line)
        step = round(10 * output["time"])
        if output["status"] == "ok":
            latencies[step] = output["latency_ms"]
        if step in (seconds, 10 * seconds - 1):
            memory.append(get_resident_megabytes())

    with tempfile.TemporaryDirectory() as directory:
        source, save = Source(simulate=True, speed=speed), Path(directory, "run.fif")
        run_live(decoder, source, duration=seconds, save=save, page=Page(browser=False), on_line=record_line)
    print_row(name, latencies, f"{memory[0]:.1f} → {memory[-1]:.1f} MB ({memory[-1] / memory[0]:.3f})")


def measure_cpu_time(decoder):
    """The loop alone, on a clock that other programs on the machine do not disturb."""
    loop, signal, times = LiveDecoder(decoder), simulate(20, ch_names=CHANNELS, seed=1).signal, []
    for end in range(25, signal.shape[1], 25):
        start_time = time.thread_time()
        (decision,) = loop.push(signal[:, end - 25 : end], np.arange(end - 25, end) / 250)
        if decision.status == "ok":
            times.append(1000 * (time.thread_time() - start_time))
    print_row("`LiveDecoder.push`, CPU time", times, "")


def print_row(name, latencies, memory):
    median, p99 = np.nanpercentile(latencies, [50, 99])
    print(
        f"| {name} | {median:.2f} ms ({median / MEDIAN_BUDGET:.2f}) | {p99:.2f} ms ({p99 / P99_BUDGET:.2f}) "
        f"| {memory} |"
    )


def main():
    decoder = train(simulate(60, ch_names=CHANNELS), epochs=2, jobs=1)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(
        f"| Run | Median (fraction of {MEDIAN_BUDGET:g} ms) | 99th percentile (fraction of "
        f"{P99_BUDGET:g} ms) | Memory, a tenth of the way and at the end (ratio) |\n|---|---|---|---|"
    )
    with threadpool_limits(1):
        measure_cpu_time(decoder)
        measure_run("`live --save`, 30 s in real time", decoder, 30, 1.0)
        measure_run("`live --save`, an hour at full speed", decoder, 3600, math.inf)


if __name__ == "__main__":
    main()
