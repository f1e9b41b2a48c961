"""The GPU tables: a step against standard PyTorch on the same GPU, and whole jobs against the CPU.

DATA contains bci-iv-2b/sub-0N_ses-K.npz. Without it, only the steps are timed.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from timing import build_reference_steps, make_noise_trials, measure_min_time

import amanet
from amanet.models.amanet import AMANetModel
from amanet.models.augmentation import count_epoch_windows
from amanet.models.base import Resources, Task
from amanet.models.recipes import DEFAULT_RECIPE, PAPER_RECIPE

GROUPS = (1, 5, 25)
N_TRIALS = 320
SHAPES = {
    "12 × 500": (PAPER_RECIPE, 22),
    "22 × 256": (DEFAULT_RECIPE, 22),
    "3 × 256": (DEFAULT_RECIPE, 3),
}


def measure_grouped_step(recipe, n_chans, n_networks):
    """Return a model, and the seconds of a step for each network, from the fastest whole epoch."""
    trials = make_noise_trials(N_TRIALS, n_chans)
    models = [AMANetModel(replace(recipe, epochs=6), *trials.X.shape[1:], 4) for _ in range(n_networks)]
    ends = []
    resources = Resources("cuda", progress=lambda fraction: ends.append(time.perf_counter()))
    AMANetModel.fit_many(models, [Task(trials.X, trials.y, seed) for seed in range(n_networks)], resources)
    n_windows = count_epoch_windows(N_TRIALS, models[0].get_window_starts(models[0].n_times), recipe)
    return models[0], np.diff(ends).min() * recipe.batch_size / n_windows / n_networks


def measure_on_gpu(call, number=50):
    def run_calls():
        for _ in range(number):
            call()
        torch.cuda.synchronize()

    return measure_min_time(run_calls) / number


def capture_graph(step):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        measure_on_gpu(step, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def measure_reference(model):
    """Return the seconds of a standard PyTorch step, eager and replayed from a CUDA graph."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        eager = min(measure_on_gpu(step) for step in build_reference_steps(model, "cuda"))
        return eager, min(
            measure_on_gpu(capture_graph(step)) for step in build_reference_steps(model, "cuda")
        )


def print_step_table():
    print("| Step of one network | PyTorch | PyTorch in a graph | Group of 1 | Group of 5 | Group of 25 |")
    print("|---|---|---|---|---|---|")
    for name, (recipe, n_chans) in SHAPES.items():
        models, seconds = zip(*(measure_grouped_step(recipe, n_chans, size) for size in GROUPS), strict=True)
        eager, graph = measure_reference(models[0])
        cells = [f"{each * 1e3:.2f} ms ({eager / each:.1f}×, {graph / each:.1f}×)" for each in seconds]
        print(f"| {name} | {eager * 1e3:.2f} ms | {graph * 1e3:.2f} ms | {' | '.join(cells)} |", flush=True)


def print_job_table(directory):
    paths = sorted(directory.glob("sub-01_*.npz"))
    calls = {
        "`train`, one subject": lambda **options: amanet.train(paths, **options),
        "`evaluate`, leave-one-session-out on that subject": lambda **options: amanet.evaluate(
            paths, split="session", **options
        ),
        "`evaluate`, the later sessions of nine subjects": lambda **options: amanet.evaluate(
            directory, test_sessions="4,5", **options
        ),
    }
    print(f"\n| Job | {len(os.sched_getaffinity(0))} cores | GPU | Ratio |\n|---|---|---|---|")
    for name, call in calls.items():
        seconds, accuracies = [], []
        for device in ("cpu", "cuda"):
            call(device=device, epochs=1)  # compiles the kernels and starts the workers
            start = time.perf_counter()
            result = call(device=device)
            seconds.append(time.perf_counter() - start)
            accuracies.append(f", {result['accuracy']:.1%}" if isinstance(result, dict) else "")
        cells = [f"{each:.1f} s{accuracy}" for each, accuracy in zip(seconds, accuracies, strict=True)]
        print(f"| {name} | {' | '.join(cells)} | {seconds[0] / seconds[1]:.1f}× |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA")
    data = parser.parse_args().data
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print_step_table()
    if data:
        print_job_table(data / "bci-iv-2b")
