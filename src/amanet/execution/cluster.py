"""Job execution on a Dask cluster. Trials are sent over the network, so workers need no shared disk."""

import pickle
import threading
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from amanet.exceptions import AmanetError
from amanet.execution.cache import hash_code
from amanet.execution.jobs import FoldResult, Job, ResultStream, run_jobs
from amanet.models.base import Resources
from amanet.utils.optional import import_extra

CONNECT_TIMEOUT_SECONDS = 10
INSTALL_ADVICE = "Install the same versions of amanet and its libraries on every worker."
_TRAINING_LOCK = threading.Lock()


def run_on_cluster(jobs: Mapping[str, Job], address: str, device: str) -> ResultStream:
    """Run `jobs` on the scheduler at `address`. Dask resubmits the jobs of a lost worker."""
    distributed, cloudpickle = import_extra("distributed", "cluster"), import_extra("cloudpickle", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except Exception as error:  # each part of a malformed address raises a different type
        raise AmanetError(
            f"No Dask scheduler responds at {address}. Start one, and set `scheduler` to its address."
        ) from error

    # A local function is pickled by value, so Dask can deserialize the task without amanet. The scheduler
    # then needs no amanet, and a worker that lacks it reports an ImportError instead of crashing.
    def run_task(payload: bytes, X: np.ndarray) -> object:
        return pickle.loads(payload)(X)

    with client, warnings.catch_warnings():
        # Signals are submitted as tasks, because scattered data is lost with the worker that holds it.
        warnings.filterwarnings("ignore", "Sending large graph")
        signals = {id(job.trials.X): job.trials.X for job in jobs.values()}
        signal_futures = {name: client.submit(np.asarray, X, pure=False) for name, X in signals.items()}
        keys = {}
        for key, job in jobs.items():
            metadata = replace(job.trials, X=np.empty((len(job.trials), 0, 0)))
            task = partial(_run_remote_job, replace(job, trials=metadata), device, hash_code())
            arguments = cloudpickle.dumps(task), signal_futures[id(job.trials.X)]
            keys[client.submit(run_task, *arguments, pure=False)] = key
        try:
            for future in distributed.as_completed(keys, loop=client.loop):
                yield keys[future], future.result()
        except (ImportError, AttributeError) as error:  # what pickle raises for a missing module or name
            raise AmanetError(f"A Dask worker cannot load the job ({error}). {INSTALL_ADVICE}") from error
        except (distributed.KilledWorker, distributed.CancelledError, OSError, RuntimeError) as error:
            raise AmanetError(
                f"The Dask cluster at {address} failed ({type(error).__name__}). "
                "Completed folds are cached: check the cluster's logs, and run the same command again."
            ) from error


def _run_remote_job(job: Job, device: str, code_hash: str, X: np.ndarray) -> FoldResult | AmanetError:
    if hash_code() != code_hash:
        raise AmanetError(f"A Dask worker has different code from this client. {INSTALL_ADVICE}")
    with _TRAINING_LOCK:  # training seeds a process-wide random generator
        return run_jobs([replace(job, trials=replace(job.trials, X=X))], Resources(device))[0]
