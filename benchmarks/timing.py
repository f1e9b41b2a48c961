"""Helpers that time amanet's training step and the standard PyTorch reference."""

import json
import os
import subprocess
import sys
import time
import timeit
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.nn import functional as F

from amanet import Decoder, Trials
from amanet.models.augmentation import count_epoch_windows
from amanet.models.base import Resources
from amanet.models.recipes import PAPER_RECIPE

LAYOUTS = (torch.contiguous_format, torch.channels_last)
# Restricts Numba and PyTorch's libraries to AVX2.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def use_one_core():
    torch.set_num_threads(1)
    threadpool_limits(1)


def make_noise_trials(n_trials, n_chans, n_times=1000, n_classes=4):
    X = np.random.default_rng(0).standard_normal((n_trials, n_chans, n_times), np.float32)
    return Trials(X, np.arange(n_trials) % n_classes, 250.0, tuple(f"E{index}" for index in range(n_chans)))


def measure_min_time(call, number=1, repeat=5):
    """Return the minimum seconds per call after a warm-up call. The minimum has the least noise."""
    call()
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def measure_epoch(trials, recipe=PAPER_RECIPE, epochs=6, n_threads=1):
    """Return the decoder, and the seconds of one whole epoch inside `fit`."""
    ends = []
    resources = Resources(n_threads=n_threads, progress=lambda fraction: ends.append(time.perf_counter()))
    decoder = Decoder.fit(trials, replace(recipe, epochs=epochs), seed=0, resources=resources)
    return decoder, float(np.diff(ends).min())


def measure_step(n_chans, recipe=PAPER_RECIPE, n_trials=96, **options):
    """Return the model, and the seconds of one step with its batch assembly and optimizer."""
    decoder, epoch = measure_epoch(make_noise_trials(n_trials, n_chans), recipe, **options)
    n_windows = count_epoch_windows(n_trials, decoder.model.get_window_starts(decoder.model.n_times), recipe)
    return decoder.model, epoch * recipe.batch_size / n_windows


def build_reference_networks(model):
    for layout in LAYOUTS:
        yield model.get_module().train().to(memory_format=layout)


def build_reference_steps(model, device="cpu"):
    """Yield a training step of the standard modules on a preassembled batch, for each memory layout."""
    windows = torch.randn(32, len(model.spatial), model.min_times, device=device)
    labels = torch.arange(32, device=device) % model.n_classes
    for network in build_reference_networks(model):
        optimizer = torch.optim.Adam(network.to(device).parameters(), fused=True, capturable=device == "cuda")

        def run_step(network=network, optimizer=optimizer):
            optimizer.zero_grad()
            F.cross_entropy(network.forward_plain(windows), labels).backward()
            optimizer.step()

        yield run_step


def measure_reference_step(model, repeat=5):
    """Return the seconds of a step in the faster layout."""
    return min(measure_min_time(step, repeat=repeat) for step in build_reference_steps(model))


def run_in_subprocess(script, *arguments, **environment):
    """Run a benchmark script in a new process, and return the JSON that it prints."""
    command = [sys.executable, script, *map(str, arguments)]
    return json.loads(
        subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE).stdout
    )
