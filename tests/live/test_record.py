import json
import math
import random
import signal
import subprocess
import sys

import mne
import numpy as np
import pytest

from amanet import Selection, read, record, train
from amanet.cli import main
from amanet.data.simulation import Simulator
from amanet.live.options import Page, Protocol, Source
from amanet.live.sources.simulated import SimulatedStream

pytest.importorskip("aiohttp")
UNATTENDED = ["--simulate", "--speed", "inf", "--start", "--no-browser", "--port=0"]
QUICK = {"source": Source(simulate=True, speed=math.inf), "start": True, "page": Page(port=0, browser=False)}


def test_record_then_train_then_live_follows_a_simulated_subject(tmp_path, capfd):
    recording, model = str(tmp_path / "me.fif"), str(tmp_path / "me.amanet")
    assert (
        main(
            [
                "record",
                "--out",
                recording,
                "--trials",
                "12",
                "--cue-seconds",
                "2.5",
                "--pause-seconds",
                "1",
                "--seed",
                "1",
                *UNATTENDED,
            ]
        )
        == 0
    )
    assert "simulated signal, left × 12, rest × 12, right × 12" in capfd.readouterr().out
    assert mne.io.read_raw(recording, verbose="error").annotations.duration == pytest.approx(
        [2.5] * 36, abs=1e-3
    )
    assert main(["train", recording, "--out", model, "--model", "csp-lda"]) == 0
    capfd.readouterr()

    random.seed(0)  # the live simulation's noise
    assert (
        main(["live", model, "--simulate", "--speed", "inf", "--no-browser", "--port=0", "--duration", "60"])
        == 0
    )
    lines = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert len(lines) == 600 and all(line["simulated"] for line in lines)
    settled = [line for line in lines if line["time"] % 5 > 4]
    assert np.mean([line["decision"] == line["intention"] for line in settled]) > 0.55  # chance is a third
    assert train(recording, model="csp-lda", selection=Selection(events="left,right")).classes.tolist() == [
        "left",
        "right",
    ]


def test_cues_are_marked_at_the_exact_sample(tmp_path, monkeypatch):
    plain = Simulator.generate_samples

    def with_cue_on_first_channel(simulator, n_samples):
        samples = plain(simulator, n_samples)
        samples[0] += 1000 * (simulator.intent == "左")
        return samples

    monkeypatch.setattr(Simulator, "generate_samples", with_cue_on_first_channel)
    recording = read(record(tmp_path / "me.fif", protocol=Protocol(classes="左,右", trials=2), **QUICK).path)
    rises = np.flatnonzero(np.diff(recording.signal[0]) > 500) + 1
    cued = [recording.classes[marker] == "左" for marker in recording.event_names]
    assert np.rint(recording.event_onsets[cued] * 250).tolist() == rises.tolist() != []


def test_a_cue_that_loses_samples_is_repeated_and_the_gap_is_marked(tmp_path, monkeypatch):
    pull = SimulatedStream.pull_chunk

    def pull_with_loss(stream, timeout):
        if stream.get_time() == 999 / 250:
            pull(stream, timeout)
        return pull(stream, timeout)

    monkeypatch.setattr(SimulatedStream, "pull_chunk", pull_with_loss)
    summary = record(tmp_path / "me.fif", protocol=Protocol(trials=1, pause_seconds=2), **QUICK)
    recording = read(summary.path)
    assert (summary.n_gaps, recording.breaks) == (1, (1000,))
    assert sorted(recording.event_names) == ["left", "rest", "right"]
    assert recording.event_onsets.min() > 4


def test_a_model_gives_feedback_on_its_own_classes(tmp_path, decoder):
    summary = record(tmp_path / "me.fif", protocol=Protocol(trials=3, seed=5), model=decoder, **QUICK)
    assert summary.counts == {"left": 3, "rest": 3, "right": 3}
    assert summary.n_judged == 6 and summary.n_agreed >= 5
    assert "chance (50%): it takes 6 of 6" in summary.describe_outcome().details[-1]


def test_cues_wait_for_the_page(tmp_path):
    summary = record(tmp_path / "me.fif", duration=20, **QUICK | {"start": False})
    assert (summary.counts, summary.complete, summary.seconds) == ({}, False, 20)


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("old.fif", [], "never overwritten"),
        ("new.edf", [], ".fif"),
        ("old.fif/new.fif", [], "Cannot write"),
        ("new.fif", ["--recover"], "nothing to recover"),
        ("new.fif", ["--channels", "C3,Oz"], "no channel Oz"),
        ("new.fif", ["--units", "V"], "--units uV"),
        ("new.fif", ["--sfreq", "500"], "about 250"),
        ("new.fif", ["--board", "synthetic"], "only one"),
        ("new.fif", ["--port", "70000"], "--port"),
        ("new.fif", ["--duration", "0"], "--duration"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(tmp_path, capsys, out, options, message):
    (tmp_path / "old.fif").write_text("existing")
    assert main(["record", "--out", str(tmp_path / out), *UNATTENDED, *options]) == 2
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("error: ") and message in last
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.fif": "existing"}


def call_at_time(monkeypatch, seconds, function):
    """Call `function` when the simulated stream has delivered `seconds` of signal."""
    pull_chunk = SimulatedStream.pull_chunk

    def pull_and_call(stream, timeout):
        if round(stream.get_time(), 1) == seconds:
            function()
        return pull_chunk(stream, timeout)

    monkeypatch.setattr(SimulatedStream, "pull_chunk", pull_and_call)


def assert_is_prefix(kept, seed, directory):
    protocol = Protocol(seed=seed, trials=500)
    whole = read(
        record(directory / "whole.fif", protocol=protocol, duration=kept.duration + 15, **QUICK).path
    )
    np.testing.assert_array_equal(kept.signal, whole.signal[:, : kept.signal.shape[1]])
    np.testing.assert_array_equal(kept.event_onsets, whole.event_onsets[: len(kept.event_onsets)])
    return whole


@pytest.mark.parametrize(("seconds", "expected_files"), [(4, []), (20, ["me.fif"])])
def test_sigterm_saves_the_recording_once_a_cue_is_complete(tmp_path, monkeypatch, seconds, expected_files):
    out = tmp_path / "me.fif"
    with monkeypatch.context() as patch:
        call_at_time(patch, seconds, lambda: signal.raise_signal(signal.SIGTERM))
        assert main(["record", "--out", str(out), "--seed=2", "--trials=500", *UNATTENDED]) == 0
    assert [path.name for path in tmp_path.iterdir()] == expected_files
    if expected_files:
        kept = read(out)
        assert kept.duration == seconds and len(kept.event_names) >= 2
        assert_is_prefix(kept, 2, tmp_path)


def test_a_killed_recording_keeps_all_that_had_arrived(tmp_path):
    out, options = tmp_path / "me.fif", ["--simulate", "--speed=40", "--start", "--no-browser", "--port=0"]
    command = [
        sys.executable,
        "-m",
        "amanet",
        "record",
        "--out",
        str(out),
        "--seed=0",
        "--trials=500",
        *options,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Cue 3 ") for line in process.stderr)
        process.kill()
        n_shown = 3 + process.stderr.read().count("Cue ")
    assert main(["record", "--out", str(out), *UNATTENDED]) == 2
    assert main(["record", "--out", str(out), "--recover"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["me.fif"]

    whole = assert_is_prefix(kept := read(out), 0, tmp_path)
    assert len(kept.event_names) >= n_shown - 1
    assert kept.duration >= whole.event_onsets[n_shown - 1]  # up to the last cue that was announced
