import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from amanet.data.selection import Selection
from amanet.data.simulation import simulate
from amanet.data.subjects import open_subjects
from amanet.decoding.decoder import Decoder, get_preprocessing
from amanet.models.registry import resolve_recipe

SUBJECT = {"classes": ("left", "right"), "strength": 0.7}


@pytest.fixture(scope="session")
def fit_decoder():
    """Return a function that trains on a simulated subject's two-second trials."""

    def fit_decoder(recipe, **simulation):
        data = open_subjects([simulate(30, **SUBJECT | simulation)], Selection(window=(0.5, 2.5)))[0].load()
        return Decoder.fit(data.cut(get_preprocessing(recipe)), recipe, seed=0)

    return fit_decoder


@pytest.fixture(scope="session")
def decoder(fit_decoder):
    return fit_decoder(resolve_recipe(model="csp-lda", align=True))


@pytest.fixture(scope="session")
def model_file(decoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "subject.amanet"
    decoder.save(path)
    return path


@pytest.fixture(scope="session")
def later_run():
    """The same subject again: 8 cues in 55 seconds."""
    return simulate(8, seed=1, **SUBJECT)


@pytest.fixture(scope="session")
def wait_until():
    """Return a function that waits for a condition, far longer than any machine should need."""

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.01)
        return result

    return wait_until


@pytest.fixture
def start_command(wait_until, monkeypatch):
    """Return a function that runs a live command in a thread, and gives its future and page.

    Its `stop` acts as Ctrl-C would, and waits for the command to end.
    """
    from amanet.live.sources.eeg_stream import EegStream

    stopping, pull, futures = threading.Event(), EegStream.pull_chunk, []

    def pull_until_stopped(headset, timeout):
        if stopping.is_set():
            raise KeyboardInterrupt
        return pull(headset, timeout)

    monkeypatch.setattr(EegStream, "pull_chunk", pull_until_stopped)

    def start(function, *arguments, **options):
        notes = []
        future = pool.submit(function, *arguments, notify=notes.append, **options)
        futures.append(future)
        found = wait_until(
            lambda: re.search(r"http://\S+", " ".join(notes)) or (future.done() and future.result())
        )
        return future, found[0]

    def stop_commands():
        stopping.set()
        wait(futures)
        stopping.clear()

    start.stop = stop_commands
    with ThreadPoolExecutor() as pool:
        yield start
        stopping.set()
