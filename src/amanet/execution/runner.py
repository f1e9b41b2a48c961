"""Cached job execution: each result is saved on completion, so that an interrupted run can resume."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from amanet.exceptions import AmanetError
from amanet.execution.cache import FoldCache
from amanet.execution.cluster import run_on_cluster
from amanet.execution.jobs import FoldResult, Job, ResultStream
from amanet.execution.pool import BatchProgress, run_in_pool, run_in_process
from amanet.models.devices import resolve_n_jobs, select_device
from amanet.models.recipes import Recipe
from amanet.models.registry import get_model_class
from amanet.utils.files import check_writable
from amanet.utils.progress import Progress, ignore_progress
from amanet.utils.validation import FilePath

logger = logging.getLogger(__name__)


class Runner:
    """Runs jobs on local cores, a GPU or a Dask cluster, and caches their results."""

    def __init__(
        self,
        cache_directory: str | Path,
        *,
        jobs: int | None = None,
        device: str | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.cache = FoldCache(cache_directory)
        self.n_cores = resolve_n_jobs(jobs)
        self.scheduler = scheduler
        # A local GPU does not imply that the cluster's workers have one.
        self.device = (device or "cpu") if scheduler else select_device(device)
        self.was_cached: dict[str, bool] = {}  # by cache key, at its first request

    def get_device(self, recipe: Recipe) -> str:
        """Return the runner's device, or "cpu" if the recipe's model cannot use a GPU."""
        return self.device if self.device != "cpu" and get_model_class(recipe).can_use_gpu else "cpu"

    def run(
        self, jobs: Sequence[Job], progress: Progress = ignore_progress, *, keep_going: bool = False
    ) -> list[FoldResult | AmanetError]:
        """Return each job's result. With `keep_going`, a failed job's error is returned, not raised."""
        keys = [self.cache.compute_key(job, self.get_device(job.recipe)) for job in jobs]
        results: dict[str, FoldResult | AmanetError] = {
            key: cached
            for key, job in dict(zip(keys, jobs, strict=True)).items()
            if (cached := self.cache.load_result(key, job.recipe))
        }
        self.was_cached = {key: key in results for key in keys} | self.was_cached
        pending = {key: job for key, job in zip(keys, jobs, strict=True) if key not in results}
        remaining = dict.fromkeys(pending, 1.0)

        def advance_progress(batch: Sequence[str], fraction: float) -> None:
            for key in batch:
                step = min(fraction, remaining[key])
                remaining[key] -= step
                progress(step / len(pending))

        if not pending:
            progress(1.0)
            return [results[key] for key in keys]
        check_writable(self.cache.directory / "fold.npz")
        with closing(self._dispatch_jobs(pending, advance_progress)) as completed:
            for key, result in completed:
                if isinstance(result, FoldResult):
                    self.cache.save_result(key, result)
                elif not keep_going:
                    raise result
                results[key] = result
                advance_progress([key], 1.0)
        return [results[key] for key in keys]

    def _dispatch_jobs(self, jobs: dict[str, Job], progress: BatchProgress) -> ResultStream:
        if self.scheduler:
            yield from run_on_cluster(jobs, self.scheduler, self.device)
            return
        for device in sorted({self.get_device(job.recipe) for job in jobs.values()}):
            selected = {key: job for key, job in jobs.items() if self.get_device(job.recipe) == device}
            if device != "cpu" or self.n_cores == 1 or len(selected) == 1:
                yield from run_in_process(selected, device, self.n_cores, progress)
            else:
                yield from run_in_pool(selected, self.n_cores)


@contextmanager
def open_runner(out: FilePath | None, **options: Any) -> Iterator[Runner]:
    """Yield a Runner that caches in `out`/folds, or in a temporary directory, and log any reuse of folds."""
    with nullcontext(out) if out else tempfile.TemporaryDirectory(prefix="amanet-") as directory:
        runner = Runner(Path(directory, "folds"), **options)
        yield runner
    if n_reused := sum(runner.was_cached.values()):
        message = "Reused %d of %d folds from an earlier run. Delete %s to recompute them."
        logger.info(message, n_reused, len(runner.was_cached), runner.cache.directory)
