"""Parallel efficiency of ten folds on two cores, relative to two independent processes.

Both sides are timed externally, including start-up, with an empty fold cache. Each independent process
trains five of the same folds without a runner, cache or shared memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time


def make_jobs(epochs):
    import amanet
    from amanet.data.subjects import open_subjects
    from amanet.evaluation.grouping import group_subject
    from amanet.evaluation.options import PAPER_SPLIT
    from amanet.evaluation.splitters import make_split
    from amanet.execution.jobs import Job
    from amanet.models.registry import resolve_recipe
    from amanet.signal.preprocessing import Preprocessing

    recipe = resolve_recipe("paper", epochs=epochs)
    data = open_subjects(amanet.simulate(200, ch_names=("C3", "Cz", "C4")), text_labels=True)[0].load()
    trials = data.cut(Preprocessing(recipe.sfreq, recipe.band))
    folds = make_split(group_subject(data, PAPER_SPLIT), PAPER_SPLIT, seed=0).folds
    return [Job(trials, fold.train, fold.test, recipe, 0) for fold in folds]


def run_role(role, epochs):
    from amanet.execution.jobs import run_jobs
    from amanet.execution.runner import Runner
    from amanet.models.base import Resources

    jobs = make_jobs(epochs)
    if role == "runner":
        with tempfile.TemporaryDirectory() as directory:
            Runner(directory, jobs=2, device="cpu").run(jobs)
    else:
        for job in jobs[int(role) :: 2]:
            run_jobs([job], Resources())


def measure_roles(roles, epochs):
    start = time.perf_counter()
    command = [sys.executable, __file__, "--epochs", str(epochs), "--role"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    processes = [subprocess.Popen([*command, role], env=one_thread) for role in roles]
    if any([process.wait() for process in processes]):  # noqa: C419 (wait for every process)
        sys.exit("A timed process failed.")
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=120)
    parser.add_argument("--role", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        run_role(options.role, options.epochs)
    else:
        measure_roles(["0"], 1)  # compiles the kernels, if they are not cached
        independent, runner = (
            measure_roles(["0", "1"], options.epochs),
            measure_roles(["runner"], options.epochs),
        )
        print("| Ten folds on two cores | Two independent processes | The runner | Efficiency |")
        print("|---|---|---|---|")
        work = f"200 simulated trials, paper recipe, {options.epochs} epochs"
        print(f"| {work} | {independent:.1f} s | {runner:.1f} s | {independent / runner:.0%} |")
