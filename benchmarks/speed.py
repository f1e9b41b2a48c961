"""The main speed table: ratios from one run on noise. Requires Linux, all extras and an idle machine."""

import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from timing import (
    AVX2,
    build_reference_networks,
    make_noise_trials,
    measure_epoch,
    measure_min_time,
    measure_reference_step,
    measure_step,
    run_in_subprocess,
    use_one_core,
)

from amanet import AMANetClassifier
from amanet.models.recipes import PAPER_RECIPE
from amanet.models.registry import resolve_recipe


def print_row(measure, value, reference, ratio):
    print(f"| {measure} | {value} | {reference} | {ratio} |", flush=True)


def print_comparison(measure, seconds, reference_seconds):
    print_row(
        measure,
        f"{seconds * 1e3:.3g} ms",
        f"{reference_seconds * 1e3:.4g} ms",
        f"{reference_seconds / seconds:.1f}×",
    )


def measure_steps(n_chans):
    model, seconds = measure_step(n_chans)
    return seconds, measure_reference_step(model, repeat=10)


def measure_fit(n_trials, epochs):
    """Return the seconds of a warm `fit`, the peak bytes of the process, and the trials' bytes."""

    classifier = AMANetClassifier(recipe="paper", epochs=epochs, n_jobs=1, device="cpu")
    classifier.fit(make_noise_trials(8, 22))
    trials = make_noise_trials(n_trials, 22)
    start = time.perf_counter()
    classifier.fit(trials)
    seconds = time.perf_counter() - start
    # Not getrusage, whose peak a child inherits from its parent.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return seconds, 1024 * int(peak[1]), trials.X.nbytes


def measure_startup():
    """Return the seconds by which a process's first training is slower than its second."""

    def measure_training():
        start = time.perf_counter()
        measure_step(3, n_trials=8, epochs=2)
        return time.perf_counter() - start

    return measure_training() - measure_training()


def compare_prediction(model):
    windows = torch.randn(256, 12, 500)
    with torch.inference_mode():
        reference_seconds = min(
            measure_min_time(
                lambda network=network.eval(), size=size: [
                    network.forward_plain(w) for w in windows.split(size)
                ],
                repeat=2,
            )
            for network in build_reference_networks(model)
            for size in (4, 32)
        )
    print_comparison(
        "Prediction of 256 windows, 12 × 500, against standard PyTorch",
        measure_min_time(lambda: model.compute_logits(windows.numpy())),
        reference_seconds,
    )


def compare_latency(model):
    import onnxruntime

    window = np.random.default_rng(0).standard_normal((1, 12, 500), np.float32)
    with warnings.catch_warnings(action="ignore"):
        graph = torch.onnx.export(
            model.get_module(), (torch.tensor(window),), input_names=["x"], verbose=False
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.model_proto.SerializeToString(), options)
    reference_seconds = measure_min_time(lambda: session.run(None, {"x": window}), number=200)
    print_comparison(
        "One window, against ONNX Runtime",
        measure_min_time(lambda: model.compute_logits(window), number=200),
        reference_seconds,
    )


def compare_peak_throughput(model, step):
    """Compare a step with its direct multiply-adds at the peak throughput of a matrix product."""
    from torch.utils.flop_counter import FlopCounterMode

    from amanet.network.numba_backend.dense import matmul
    from amanet.network.numba_backend.processor import allocate_buffer

    with FlopCounterMode(display=False) as counter:
        model.get_module().forward_plain(torch.randn(32, 12, 500))
    first_layer = sum(
        2 * 32 * 12 * 500 * bank.numel() for bank in model.get_module().multiscale.filters.parameters()
    )
    flops = 3 * counter.get_total_flops() - first_layer  # the input needs no gradient
    left, right, out = allocate_buffer(1, 512, 128), allocate_buffer(1, 128, 32), allocate_buffer(1, 512, 32)
    rate = (
        2 * 512 * 128 * 32 / measure_min_time(lambda: matmul(left, right, out, 512, False, False), number=500)
    )
    name = f"That step against the lower bound ({flops / 1e9:.2f} GFLOP at {rate / 1e9:.0f} GFLOP/s)"
    print_row(name, f"{step * 1e3:.3g} ms", f"{flops / rate * 1e3:.3g} ms", f"{flops / rate / step:.0%}")


def compare_baselines():
    trials = make_noise_trials(96, 22)
    seconds = measure_epoch(trials)[1]
    for name in ("eegnet", "atcnet"):
        recipe = replace(resolve_recipe(model=name), sfreq=PAPER_RECIPE.sfreq, batch_size=32)
        print_comparison(
            f"An epoch of 96 trials, 22 × 1000, against braindecode's {name}",
            seconds,
            measure_epoch(trials, recipe, 3)[1],
        )


def compare_data_sizes():
    (small, small_peak, small_bytes), (large, large_peak, large_bytes) = (
        run_in_subprocess(__file__, "fit", n_trials, 4) for n_trials in (288, 2880)
    )
    print_row(
        "`fit` on 2,880 trials against 288, 22 × 1000",
        f"{large:.1f} s",
        f"{small:.2f} s",
        f"{large / small:.1f}× the time",
    )
    growth = (large_peak - small_peak) / (large_bytes - small_bytes)
    print_row(
        "Peak memory of that `fit`",
        f"{large_peak / 1e6:.0f} MB",
        f"{small_peak / 1e6:.0f} MB",
        f"{growth:.1f} bytes per byte of trials",
    )


def main():
    print("| Measure | amanet | Reference | Ratio |\n|---|---|---|---|")
    model, step = measure_step(22)
    print_comparison(
        "Training step, 12 × 500, against standard PyTorch", step, measure_reference_step(model, repeat=10)
    )
    compare_peak_throughput(model, step)
    print_comparison("That step on two threads, against one", measure_step(22, n_threads=2)[1], step)
    print_comparison("Training step, 2 × 500, against standard PyTorch", *measure_steps(3))
    print_comparison(
        "Training step, 12 × 500, both limited to AVX2", *run_in_subprocess(__file__, "steps", 22, **AVX2)
    )
    compare_prediction(model)
    compare_latency(model)
    compare_baselines()
    compare_data_sizes()
    with tempfile.TemporaryDirectory() as cache:
        first, later = (run_in_subprocess(__file__, "startup", NUMBA_CACHE_DIR=cache) for _ in range(2))
    print_row(
        "Kernels: cached start-up against compilation",
        f"{later:.2f} s",
        f"{first:.1f} s",
        f"{first / later:.0f}×",
    )
    print(flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name("parallel.py")], check=True)


if __name__ == "__main__":
    use_one_core()
    if len(sys.argv) > 1:
        function = {"steps": measure_steps, "fit": measure_fit, "startup": measure_startup}[sys.argv[1]]
        print(json.dumps(function(*map(int, sys.argv[2:]))))
    else:
        main()
