import json
import math
import random
import subprocess
import sys
import time
from itertools import groupby

import numpy as np
import pytest

from amanet import read, replay
from amanet.api.live_demo import run_live_demo
from amanet.api.run_live import run_live
from amanet.cli import main
from amanet.live.options import Page, Source
from amanet.live.sources.simulated import SimulatedStream

pytest.importorskip("aiohttp")
FAST = ["--simulate", "--speed", "inf", "--no-browser", "--port=0"]


def run_fast(decoder, **options):
    lines = []
    run_live(
        decoder,
        Source(simulate=True, speed=math.inf),
        page=Page(port=0, browser=False),
        on_line=lines.append,
        **options,
    )
    return [json.loads(line) for line in lines]


def test_the_saved_signal_replays_to_the_saved_decisions(decoder, tmp_path):
    lines = run_fast(decoder, duration=12, save=tmp_path / "run.fif")
    assert [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()] == lines
    assert read(tmp_path / "run.fif").simulated
    again = replay(tmp_path / "run.fif", decoder).decisions
    assert [decision.label for decision in again] == [line["decision"] for line in lines]
    assert again[-1].probabilities == pytest.approx(tuple(lines[-1]["probabilities"].values()), abs=1e-4)


@pytest.mark.parametrize("taken", ["run.fif", "run.jsonl"])
def test_saving_overwrites_nothing(model_file, tmp_path, capsys, taken):
    (tmp_path / taken).write_text("existing")
    assert main(["live", str(model_file), *FAST, "--duration", "1", "--save", str(tmp_path / "run.fif")]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {taken: "existing"}


def test_a_model_option_alone_is_not_ignored(capsys):
    assert main(["live", "--model", "absent.amanet", *FAST, "--duration", "1"]) == 2
    assert "no model file absent.amanet" in capsys.readouterr().err


def test_a_stall_gives_no_decision_and_its_backlog_is_stale(decoder, monkeypatch):
    pull, now, stall = SimulatedStream.pull_chunk, SimulatedStream.get_time, {"pulls": 8}

    def pull_with_stall(stream, timeout):
        if 4.95 < now(stream) < 5.05 and stall["pulls"]:
            stall["pulls"] -= 1
            time.sleep(timeout)
            return stream.create_empty_chunk()
        return pull(stream, timeout)

    monkeypatch.setattr(SimulatedStream, "pull_chunk", pull_with_stall)
    # The clock runs on to 8 s meanwhile, and the samples up to then arrive late.
    monkeypatch.setattr(
        SimulatedStream, "get_time", lambda stream: max(now(stream), 0 if stall["pulls"] else 8)
    )
    lines = run_fast(decoder, duration=12)
    silent = [line for line in lines if line["status"] == "no signal" and line["time"] == 5]
    late = [line for line in lines if 5 < line["time"] < 6.95]
    assert silent and {line["status"] for line in late} == {"stale"}
    assert all(line["decision"] is line["probabilities"] is None for line in silent + late)
    assert lines[-1]["status"] == "ok"


def test_a_consumer_that_reads_nothing_stops_neither_decoding_nor_the_exit(model_file, tmp_path):
    options = [*FAST, "--duration", "30", "--save", str(tmp_path / "run.fif")]
    command = [sys.executable, "-m", "amanet", "live", str(model_file), *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pipesize=4096
    ) as process:
        assert process.wait(timeout=300) == 0
        n_piped = len(process.stdout.readlines())
    assert n_piped < len((tmp_path / "run.jsonl").read_text().splitlines()) == 300


def test_without_a_model_the_pretrained_one_decodes_after_a_baseline(capfd):
    random.seed(0)  # the simulation's noise
    assert main(["live", *FAST, "--duration", "45", "--classes", "left,right", "--channels", "C3,Cz,C4"]) == 0
    lines = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert [status for status, _ in groupby(line["status"] for line in lines)] == [
        "starting",
        "baseline",
        "ok",
    ]
    assert [line["intention"] for line in lines if line["status"] == "baseline"] == ["rest"] * 150
    moving = [line for line in lines if line["time"] % 5 > 2.5 and line["intention"] != "rest"]
    assert np.mean([line["probabilities"][line["intention"]] > 0.5 for line in moving]) > 0.8


def test_the_demo_shows_every_step_and_says_that_it_is_simulated(monkeypatch):
    monkeypatch.setattr("amanet.api.live_demo.N_TRIALS_PER_CLASS", 1)
    notes = []
    run_live_demo(duration=0.5, page=Page(port=0, browser=False), notify=notes.append)
    text = "\n".join(notes)
    assert all(f"amanet {command}" in text for command in ("practice", "record", "replay", "live"))
    assert " in 2 trials" in text and "(simulated)" in text
