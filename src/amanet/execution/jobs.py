"""The unit of work: one fit and its predictions."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from amanet.data.trials import Trials, convert_to_text
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.models.base import Resources
from amanet.models.recipes import Recipe
from amanet.signal.alignment import compute_covariances, estimate_reference
from amanet.utils.messages import forward_messages


@dataclass(frozen=True, eq=False)
class Job:
    """Fit on one subset of `trials` and predict another. Jobs with the same `trials.X` share its memory."""

    trials: Trials  # preprocessed for `recipe`
    train: np.ndarray  # indices; if empty, `base` predicts without fine-tuning
    test: np.ndarray  # indices; if empty, the result holds the fitted decoder
    recipe: Recipe
    seed: int
    base: Decoder | None = None
    n_explained: int = 0  # the maximum number of training trials, and of test trials, in the explanation
    kept_channels: tuple[int, ...] = ()  # if set, also predict with all other channels ablated


@dataclass(frozen=True, eq=False)
class FoldResult:
    """The output of one job."""

    classes: np.ndarray  # (n_classes,) text
    probabilities: np.ndarray  # (n_test, n_classes)
    threshold: float  # the decoder abstains below this probability
    cpu_seconds: float  # fit and prediction; a cached result keeps its original measurement
    explanation: dict[str, np.ndarray] = field(default_factory=dict)  # the arrays that the report plots
    decoder: Decoder | None = None
    ablated_probabilities: np.ndarray | None = None  # as `probabilities`, from `Job.kept_channels` alone
    messages: tuple[str, ...] = ()  # logged by the model


type ResultStream = Generator[tuple[str, FoldResult | AmanetError]]  # (cache key, result), as completed


def run_jobs(jobs: Sequence[Job], resources: Resources) -> list[FoldResult | AmanetError]:
    """Run jobs with the same recipe as one batch. An AmanetError is returned for each job, not raised."""
    start = time.process_time()
    training_jobs = [job for job in jobs if len(job.train)]
    messages: list[str] = []  # returned with the results, so that they survive the worker and the cache
    try:
        # Multithreaded BLAS changes the summation order, which would make results depend on the core count.
        with threadpool_limits(1, "blas"), forward_messages(messages.append):
            fitted = iter(_fit_decoders(training_jobs, resources) if training_jobs else [])
            decoders = [next(fitted) if len(job.train) else job.base for job in jobs]
            seconds = (time.process_time() - start) / len(jobs)
            results = [_predict_fold(*pair, seconds) for pair in zip(jobs, decoders, strict=True)]
    except AmanetError as error:
        return [error] * len(jobs)
    return [replace(result, messages=tuple(dict.fromkeys(messages))) for result in results]


def _fit_decoders(jobs: list[Job], resources: Resources) -> list[Decoder]:
    return Decoder.fit_many(
        [_get_training_trials(job) for job in jobs],
        jobs[0].recipe,
        seeds=[job.seed for job in jobs],
        resources=resources,
        bases=[job.base for job in jobs],
    )


def _get_training_trials(job: Job) -> Trials:
    """Return the training trials with the base's label type, because numbers and text sort differently."""
    trials = job.trials[job.train]
    if job.base is None:
        return trials
    labels = dict(zip(convert_to_text(job.base.classes), job.base.classes, strict=True))
    if not set(trials.y) <= labels.keys():
        return trials
    return replace(trials, y=np.array([labels[name] for name in trials.y]))


def _predict_fold(job: Job, decoder: Decoder | None, fit_seconds: float) -> FoldResult:
    if decoder is None:
        raise AmanetError("There are no training trials and no base model. Set `base` or `transfer=True`.")
    classes = convert_to_text(decoder.classes)
    if not len(job.test):
        return FoldResult(classes, np.empty((0, len(classes))), decoder.threshold, fit_seconds, {}, decoder)
    start = time.process_time()
    probabilities = decoder.predict_proba(job.trials[job.test], adapt=decoder.recipe.align)
    seconds = fit_seconds + time.process_time() - start
    with forward_messages(lambda _: None):  # these passes would repeat the messages about the test trials
        explanation = _explain_fold(job, decoder) if job.n_explained else {}
        ablated = _predict_ablated(job, decoder) if job.kept_channels else None
    return FoldResult(classes, probabilities, decoder.threshold, seconds, explanation, None, ablated)


def _predict_ablated(job: Job, decoder: Decoder) -> np.ndarray:
    """Predict the test trials with no class information other than that of `job.kept_channels`.

    Each other channel is its regression on the kept ones, plus the residual of a random trial. Zeros would
    change the covariance and its rank, which by itself defeats most decoders.
    """
    trials, kept = job.trials[job.test], list(job.kept_channels)
    donors = job.trials.X[_select_donors(job)]
    covariance = estimate_reference(compute_covariances(donors)).covariance
    regression = covariance[:, kept] @ np.linalg.pinv(covariance[np.ix_(kept, kept)], 1e-6, hermitian=True)
    X = donors + regression.astype(np.float32) @ (trials.X[:, kept] - donors[:, kept])
    return decoder.predict_proba(replace(trials, X=X), adapt=decoder.recipe.align)


def _select_donors(job: Job) -> np.ndarray:
    """Return a random trial for each test trial, so that each class receives all classes equally often."""
    rng, y = np.random.default_rng([job.seed, job.test[0]]), job.trials.y
    by_class = [np.resize(rng.permutation(np.flatnonzero(y == name)), len(job.test)) for name in np.unique(y)]
    donors = np.empty(len(job.test), int)
    donors[np.lexsort((rng.random(len(donors)), y[job.test]))] = np.ravel(by_class, "F")[: len(donors)]
    return donors


def _explain_fold(job: Job, decoder: Decoder) -> dict[str, np.ndarray]:
    """Return the decoder's diagnostics on evenly spaced training and test trials."""
    train, test = (rows[:: -(-len(rows) // job.n_explained) or 1] for rows in (job.train, job.test))
    trials = job.trials[np.concatenate([train, test])]
    return decoder.explain(trials, adapt=decoder.recipe.align) | {
        "labels": trials.y,
        "held_out": np.arange(len(trials)) >= len(train),
    }
