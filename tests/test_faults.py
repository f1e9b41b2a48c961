"""Fault injection: killed commands, concurrent runs, and unwritable caches or streams."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from synthetic_eeg import QUICK_OPTIONS, make_trials, save_trials

import amanet
from amanet.cli import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# Runs a command, and terminates it without cleanup shortly after its Nth access to the directory `out`.
KILLED_COMMAND = """
import signal, sys
from amanet.cli import main

n_remaining, delay = int(sys.argv[1]), float(sys.argv[2])

def count_access(event, arguments):
    global n_remaining
    if event in ("open", "os.rename") and "out/" in str(arguments[0]):
        n_remaining -= 1
        if n_remaining == 0:
            signal.setitimer(signal.ITIMER_REAL, delay)

sys.addaudithook(count_access)
main(sys.argv[3:])
"""


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_trials("old.npz", make_trials(seed=1))
    save_trials("new.npz", make_trials(seed=2))


def run_until_killed(arguments, n_accesses, rng):
    command = [
        sys.executable,
        "-c",
        KILLED_COMMAND,
        str(n_accesses),
        str(rng.uniform(1e-5, 1e-3)),
        *arguments,
    ]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGALRM


def read_outputs(pattern):
    return {path.name: path.read_bytes() for path in Path("out").glob(pattern)}


@pytest.mark.parametrize("n_accesses", [1, 2, 3, 4])
def test_killed_training_leaves_a_valid_model_and_can_be_repeated(n_accesses):
    old, new = (["train", name, "--out", "out/me.amanet", *QUICK_OPTIONS] for name in ("old.npz", "new.npz"))
    assert main(old) == 0
    before = amanet.load("out/me.amanet").decoder_.signature.fingerprints.tolist()
    run_until_killed(new, n_accesses, random.Random(n_accesses))
    after_kill = amanet.load("out/me.amanet").decoder_.signature.fingerprints.tolist()
    assert main(new) == 0
    after = amanet.load("out/me.amanet").decoder_.signature.fingerprints.tolist()
    assert before != after and after_kill in (before, after)


def test_killed_and_concurrent_studies_match_an_uninterrupted_one():
    options = ["--recipe", "default", "--folds", "8", *QUICK_OPTIONS, "--out"]
    old, new = (["study", "calibration", name, *options] for name in ("old.npz", "new.npz"))
    assert main([*old, "out"]) == main([*new, "expected"]) == 0
    before, n_folds, rng = read_outputs("calibration.*"), [len(read_outputs("folds/[!.]*"))], random.Random(0)
    for _ in range(2):
        run_until_killed([*new, "out"], rng.randrange(40, 50), rng)
        n_folds.append(len(read_outputs("folds/[!.]*")))
    assert read_outputs("calibration.*") == before and n_folds[0] < n_folds[1] < n_folds[2]

    completed = read_outputs("folds/[!.]*.npz")
    with subprocess.Popen(
        [sys.executable, "-m", "amanet", *new, "out"], stdout=subprocess.DEVNULL
    ) as concurrent:
        assert main([*new, "out"]) == 0
    assert concurrent.returncode == 0 and completed.items() <= read_outputs("folds/[!.]*.npz").items()
    assert Path("out/calibration.svg").read_bytes() == Path("expected/calibration.svg").read_bytes()


def test_evaluation_works_without_writable_cache_directories(tmp_path):
    package = tmp_path / "site" / "amanet"
    shutil.copytree(Path(amanet.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Root ignores permissions, so block each cache directory with a file of the same name.
    for blocked in (package / "network" / "numba_backend" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_", "MPL"))
    }
    completed = subprocess.run(
        [sys.executable, "-m", "amanet", "evaluate", "new.npz", "--epochs=1", "--folds=2", "--jobs=1"],
        env=environment | {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0 and "Compiling" in completed.stderr, completed.stderr
    assert Path("amanet-results/report.html").exists() and not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("inspect new.npz >/dev/full", 2),
        ("inspect new.npz >&-", 2),
        ("inspect absent.npz 2>/dev/full", 2),
        (f"train new.npz --out me.amanet {' '.join(QUICK_OPTIONS)} 2>/dev/full", 0),
    ],
)
def test_full_or_closed_stream_gives_no_traceback(arguments, status):
    completed = subprocess.run(
        ["sh", "-c", f'"$0" -m amanet {arguments}', sys.executable], capture_output=True
    )
    assert (completed.returncode, b"Traceback" in completed.stderr) == (status, False)
