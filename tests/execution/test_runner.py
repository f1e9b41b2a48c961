import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from synthetic_eeg import make_trials, save_trials

from amanet import AmanetError, evaluate, study
from amanet.decoding.decoder import get_preprocessing
from amanet.execution import cache, pool
from amanet.execution.jobs import Job
from amanet.execution.runner import Runner
from amanet.models.registry import resolve_recipe

CLASSICAL = resolve_recipe(model="csp-lda")
ADDRESS = "tcp://127.0.0.1:18786"
DASK_MAIN = "from dask.__main__ import main; main()"
CUSTOM_MODEL = """
from features import extract_features
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def make_model():
    return make_pipeline(FunctionTransformer(extract_features), LogisticRegression())
"""
BLOCKED_POOL = """
import os, time
from amanet.execution import pool

def block_worker(*arguments):
    os.write(2, b"started\\n")
    time.sleep(120)

pool._run_worker_job = block_worker
list(pool.run_in_pool({"a": None, "b": None}, 2))
"""


def make_jobs(recipe=CLASSICAL, n_jobs=4):
    trials, preprocessing = make_trials(48, strength=0.6), get_preprocessing(recipe)
    trials = replace(
        trials,
        X=preprocessing.transform(trials.X, trials.sfreq),
        sfreq=recipe.sfreq,
        preprocessing=preprocessing,
    )
    fold = np.arange(48) % n_jobs
    return [
        Job(trials, np.flatnonzero(fold != index), np.flatnonzero(fold == index), recipe, 0)
        for index in range(n_jobs)
    ]


def predict_folds(runner, jobs, **options):
    return np.concatenate([result.probabilities for result in runner.run(jobs, **options)])


def make_runner(directory):
    return Runner(directory, jobs=1, device="cpu")


@pytest.fixture
def batches(monkeypatch):
    sizes, run_jobs = [], pool.run_jobs
    monkeypatch.setattr(
        pool,
        "run_jobs",
        lambda jobs, resources: sizes.append((len(jobs), resources.n_threads)) or run_jobs(jobs, resources),
    )
    return sizes


def test_interrupted_run_resumes_from_completed_jobs(tmp_path, batches):
    def interrupt_after_two_folds(fraction):
        if len(list(tmp_path.glob("stopped/*.npz"))) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_runner(tmp_path / "stopped").run(make_jobs(), interrupt_after_two_folds)
    batches.clear()
    resumed = predict_folds(make_runner(tmp_path / "stopped"), make_jobs())
    assert len(batches) == 2
    assert np.array_equal(resumed, predict_folds(make_runner(tmp_path / "uninterrupted"), make_jobs()))


def test_cache_key_depends_on_data_settings_and_code(tmp_path, monkeypatch):
    job = make_jobs()[0]
    perturbed = job.trials.X.copy()
    perturbed[-1, -1, -1] += 1e-3
    variants = [
        job,
        replace(job, trials=replace(job.trials, X=perturbed)),
        replace(job, trials=replace(job.trials, y=np.roll(job.trials.y, 1))),
        replace(job, trials=replace(job.trials, session=np.arange(48) // 24)),
        replace(job, train=job.train[1:]),
        replace(job, test=job.test[1:]),
        replace(job, seed=1),
        replace(job, recipe=replace(job.recipe, epochs=7)),
        *(
            replace(job, base=result.decoder)
            for result in make_runner(tmp_path).run(
                [replace(item, test=item.test[:0]) for item in make_jobs(n_jobs=2)]
            )
        ),
    ]
    fold_cache = cache.FoldCache(tmp_path)
    keys = [fold_cache.compute_key(variant, "cpu") for variant in variants] + [
        fold_cache.compute_key(job, "cuda")
    ]
    assert fold_cache.compute_key(make_jobs()[0], "cpu") == keys[0]
    monkeypatch.setattr(cache, "hash_code", lambda: "another version")
    assert len({*keys, fold_cache.compute_key(job, "cpu")}) == len(keys) + 1


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:200],
        lambda content: content[:150] + bytes(400) + content[550:],
    ],
)
def test_corrupt_cache_entry_is_recomputed(tmp_path, corrupt):
    first = predict_folds(make_runner(tmp_path), make_jobs())
    for path in tmp_path.glob("*.npz"):
        path.write_bytes(corrupt(path.read_bytes()))
    assert np.array_equal(predict_folds(make_runner(tmp_path), make_jobs()), first)


def test_results_do_not_depend_on_the_core_count(tmp_path):
    jobs, fractions = make_jobs(resolve_recipe(epochs=2), n_jobs=3), []
    sequential = predict_folds(make_runner(tmp_path / "one"), jobs)
    parallel = predict_folds(Runner(tmp_path / "two", jobs=2, device="cpu"), jobs, progress=fractions.append)
    assert np.array_equal(sequential, parallel)
    assert sum(fractions) == pytest.approx(1)


def test_single_job_uses_all_cores(tmp_path, batches):
    Runner(tmp_path, jobs=3, device="cpu").run(make_jobs()[:1])
    assert batches == [(1, 3)]


def test_gpu_batches_each_subjects_folds(batches):
    jobs = dict(zip("abcdef", make_jobs() + make_jobs(n_jobs=2), strict=True))
    results = dict(pool.run_in_process(jobs, "cuda", 1, lambda keys, fraction: None))
    assert (results.keys(), batches) == (jobs.keys(), [(4, 1), (2, 1)])


def test_classical_models_run_on_the_cpu_beside_a_gpu(tmp_path, monkeypatch):
    dispatched = []

    def simulate_gpu(jobs, device, n_threads, progress):
        dispatched.extend((job.recipe.model, device) for job in jobs.values())
        return pool.run_in_process(jobs, "cpu", n_threads, progress)

    monkeypatch.setattr("amanet.execution.runner.select_device", lambda name: name or "cuda")
    networks, classical = make_jobs(resolve_recipe(epochs=1), n_jobs=2), make_jobs(n_jobs=2)
    jobs = [networks[0], classical[0], networks[1], classical[1]]
    expected = predict_folds(make_runner(tmp_path / "cpu"), jobs)
    monkeypatch.setattr("amanet.execution.runner.run_in_process", simulate_gpu)
    assert np.array_equal(predict_folds(Runner(tmp_path / "gpu", jobs=2), jobs), expected)
    assert dispatched == [("blend", "cuda")] * 2


def test_code_hash_ignores_line_endings_but_not_edits(tmp_path):
    hashes = []
    for index, source in enumerate([b"x = 1\n", b"x = 1\r\n", b"x = 2\n"]):
        path = tmp_path / str(index) / "models" / "baselines" / "module.py"
        path.parent.mkdir(parents=True)
        path.write_bytes(source)
        hashes.append(cache.hash_code(tmp_path / str(index)))
    assert hashes[0] == hashes[1] != hashes[2]


def test_version_of_a_missing_library_is_none(monkeypatch):
    monkeypatch.setattr(cache, "LIBRARIES", ("numpy", "not-installed"))
    assert cache.get_library_versions() == {"numpy": np.__version__, "not-installed": None}


@pytest.mark.parametrize("run", [evaluate, partial(study, {"only": CLASSICAL})], ids=["evaluate", "study"])
def test_reuse_of_folds_is_stated(tmp_path, run):
    first, second = [], []
    options = {"model": "csp-lda"} if run is evaluate else {}
    for notes in (first, second):
        run(make_trials(), tmp_path, note=notes.append, folds=2, jobs=1, **options)
    assert [note for note in first if "Reused" in note] == []
    assert [note for note in second if "Reused" in note] == [
        f"Reused 2 of 2 folds from an earlier run. Delete {tmp_path / 'folds'} to recompute them."
    ]


def test_editing_a_custom_models_imported_module_invalidates_its_folds(tmp_path):
    (tmp_path / "custom.py").write_text(CUSTOM_MODEL)
    arguments = [
        "evaluate",
        save_trials(tmp_path / "trials.npz", make_trials()),
        "--model",
        "custom:make_model",
    ]

    def evaluate_with_features(expression):
        (tmp_path / "features.py").write_text(f"def extract_features(X):\n    return {expression}\n")
        command = [sys.executable, "-m", "amanet", *arguments, "--folds=2", "--jobs=1", "--out=out"]
        stderr = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        return json.loads((tmp_path / "out/results.json").read_text())["above_chance"], "Reused 2" in stderr

    assert evaluate_with_features("X.std(axis=-1)") == (True, False)
    assert evaluate_with_features("X.std(axis=-1)") == (True, True)
    assert evaluate_with_features("X[:, :2, -1]") == (False, False)


def test_workers_exit_when_the_parent_is_killed():
    # Workers inherit the standard error pipe, so it closes only when all of them have exited.
    command = [sys.executable, "-c", BLOCKED_POOL]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as parent:
        try:
            assert [parent.stderr.readline() for _ in range(2)] == ["started\n"] * 2
        finally:
            parent.kill()
        parent.communicate(timeout=60)


def start_dask(arguments, directory, has_amanet):
    script = "import sys; sys.modules['amanet'] = None; " * (not has_amanet) + DASK_MAIN
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-c", script, *arguments, *options]
    return subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)


@contextmanager
def start_cluster(directory, workers_have_amanet):
    """Yield the worker processes of a cluster whose scheduler lacks amanet."""
    from distributed import Client

    arguments = ["worker", ADDRESS, "--nthreads", "1", "--no-nanny"]
    scheduler = start_dask(["scheduler", "--port", "18786"], directory, has_amanet=False)
    workers = [start_dask(arguments, directory, has_amanet) for has_amanet in workers_have_amanet]
    try:
        with Client(ADDRESS, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield workers
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


@pytest.mark.isolated
def test_cluster_matches_local_results_when_a_worker_is_killed(tmp_path):
    jobs, n_pending_at_kill = make_jobs(n_jobs=24), []
    with start_cluster(tmp_path, [True, True]) as workers:

        def kill_worker(fraction):
            if not n_pending_at_kill:
                workers[0].kill()
                n_pending_at_kill.append(24 - len(list(tmp_path.glob("cluster/*.npz"))))

        actual = predict_folds(Runner(tmp_path / "cluster", scheduler=ADDRESS), jobs, progress=kill_worker)
    assert n_pending_at_kill == [23]
    assert np.array_equal(actual, predict_folds(make_runner(tmp_path / "local"), jobs))


@pytest.mark.isolated
def test_worker_without_amanet_gives_a_one_line_error(tmp_path):
    message = r"\AA Dask worker cannot load the job \(No module named 'amanet.* on every worker\.\Z"
    with start_cluster(tmp_path, [False]), pytest.raises(AmanetError, match=message):
        Runner(tmp_path, scheduler=ADDRESS).run(make_jobs())


@pytest.mark.isolated
@pytest.mark.parametrize("address", ["tcp://127.0.0.1:9", "nonsense://127.0.0.1:9"])
def test_unreachable_scheduler_gives_a_one_line_error(tmp_path, monkeypatch, address):
    monkeypatch.setattr("amanet.execution.cluster.CONNECT_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(AmanetError, match="No Dask scheduler responds"):
        Runner(tmp_path, scheduler=address).run(make_jobs())
