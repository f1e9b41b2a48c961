"""Job execution on this machine: in the current process, or in a process pool."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from itertools import batched, groupby
from multiprocessing.connection import Connection, wait

from joblib import Parallel, delayed, parallel_config

from amanet.exceptions import AmanetError
from amanet.execution.jobs import FoldResult, Job, ResultStream, run_jobs
from amanet.models.base import Resources

type BatchProgress = Callable[[Sequence[str], float], None]  # (cache keys, newly completed fraction of each)
MAX_GPU_BATCH_SIZE = 32  # jobs

# Nothing is ever sent, so workers see end-of-file exactly when this process terminates, on every platform.
# The pipe is cached to keep its write end open, and because joblib reuses workers only for equal initargs.
_get_parent_pipe = cache(partial(multiprocessing.Pipe, duplex=False))


def run_in_process(
    jobs: Mapping[str, Job], device: str, n_threads: int, progress: BatchProgress
) -> ResultStream:
    """Run `jobs` in this process: sequentially on the CPU, or with a subject's folds batched on a GPU."""
    for _, keys in groupby(jobs, lambda key: (id(jobs[key].trials.X), jobs[key].recipe)):
        for batch in batched(keys, 1 if device == "cpu" else MAX_GPU_BATCH_SIZE, strict=False):
            resources = Resources(device, n_threads, partial(progress, batch))
            yield from zip(batch, run_jobs([jobs[key] for key in batch], resources), strict=True)


def run_in_pool(jobs: Mapping[str, Job], n_cores: int) -> ResultStream:
    """Run `jobs` in worker processes, which memory-map one copy of the trials."""
    # The jobs of an incomplete last round use the idle cores as threads.
    n_last = len(jobs) % n_cores
    thread_counts = [1] * (len(jobs) - n_last) + [n_cores // max(n_last, 1)] * n_last
    # loky restarts a worker whose memory has grown, for example by importing PyTorch. No result is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    reader, _ = _get_parent_pipe()
    with parallel_config("loky", inner_max_num_threads=1, initializer=_initialize_worker, initargs=(reader,)):
        parallel = Parallel(
            min(n_cores, len(jobs)), return_as="generator_unordered", batch_size=1, max_nbytes="100K"
        )
        results = parallel(map(delayed(_run_worker_job), jobs, jobs.values(), thread_counts, strict=True))
        try:
            for result in results:  # noqa: UP028 (`yield from` would close it with warnings enabled)
                yield result
        except BrokenProcessPool as error:
            raise AmanetError(
                "A worker process was terminated, probably for lack of memory. Completed folds are cached: "
                "run the same command with a lower `jobs`."
            ) from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns about canceled jobs
                results.close()


def _run_worker_job(key: str, job: Job, n_threads: int) -> tuple[str, FoldResult | AmanetError]:
    return key, run_jobs([job], Resources("cpu", n_threads))[0]


def _initialize_worker(parent_pipe: Connection) -> None:
    """Ignore SIGINT, which the parent process handles, and exit when the parent terminates."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # keep a custom model's output out of the command's results

    def exit_with_parent() -> None:
        wait([parent_pipe])
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
