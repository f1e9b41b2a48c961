import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from amanet import AmanetError, read, record, replay, simulate
from amanet.api.run_live import run_live
from amanet.live.options import Page, Playback, Protocol, Source

pytestmark = pytest.mark.isolated
HIDDEN = Page(browser=False)


@pytest.fixture
def pylsl():
    return pytest.importorskip("pylsl")


@pytest.fixture
def create_outlet(pylsl):
    def create_outlet(name, ch_names, unit="", types="EEG", source_id=""):
        info = pylsl.StreamInfo(name, "EEG", len(ch_names), 250, "float32", source_id)
        info.set_channel_labels(list(ch_names))
        info.set_channel_types(types)
        info.set_channel_units(unit)
        return pylsl.StreamOutlet(info)

    return create_outlet


def open_inlet(pylsl, name):
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=60)[0])
    inlet.open_stream(60)
    return inlet


def push_signal(pylsl, outlet, signal, first=0):
    """Send at once, with timestamps that run ahead of the clock as a fast replay's do."""
    assert outlet.wait_for_consumers(60)
    outlet.push_chunk(
        signal.T, (pylsl.local_clock() + 600 + first + np.arange(signal.shape[1]) / 250).tolist()
    )


def test_replay_through_lsl_into_live_gives_the_offline_decisions(pylsl, decoder, start_command, wait_until):
    recording = simulate(4, classes=("left", "right"), strength=0.7, sfreq=160, seed=1)
    offline, lines = replay(recording, decoder).decisions, []
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(replay, recording, playback=Playback(speed=20, wait=60))
        markers = open_inlet(pylsl, "amanet-replay-markers")
        start_command(run_live, decoder, page=HIDDEN, on_line=lambda line: lines.append(json.loads(line)))
        playing.result()
    wait_until(lambda: lines and lines[-1]["time"] >= offline[-1].time - 1e-6)
    live = [line for line in lines if line["status"] != "no signal"]

    assert [line["decision"] for line in live] == [decision.label for decision in offline]
    assert {"left", "right"} <= {line["decision"] for line in live} and live[0]["simulated"]
    probabilities = [list(line["probabilities"].values()) for line in live[19:]]
    np.testing.assert_allclose(
        probabilities, [decision.probabilities for decision in offline[19:]], atol=1e-5
    )
    names, times = zip(*(markers.pull_sample(60) for _ in range(4)), strict=True)
    assert [name for (name,) in names] == recording.event_names.tolist()
    start = live[0]["timestamp"] - offline[0].timestamp
    np.testing.assert_allclose(np.subtract(times, start), recording.event_onsets, atol=2e-3)


def test_live_publishes_and_recovers_when_its_stream_comes_back(
    pylsl, create_outlet, decoder, later_run, start_command, wait_until
):
    lines, signal = [], later_run.signal[:, :1500]
    headset = create_outlet("headset", later_run.ch_names, source_id="first start")
    start_command(run_live, decoder, page=HIDDEN, on_line=lambda line: lines.append(json.loads(line)))
    numbers, words = open_inlet(pylsl, "amanet"), open_inlet(pylsl, "amanet-decisions")
    push_signal(pylsl, headset, signal)
    wait_until(lambda: lines and (lines[-1]["status"], lines[-1]["time"]) == ("no signal", 6))
    cue = later_run.event_names[0]
    last = wait_until(
        lambda: (
            (sample := numbers.pull_sample(1)[0])
            and sample[2] == decoder.classes.tolist().index(cue)
            and sample
        )
    )
    assert sum(last[:2]) == pytest.approx(1)
    wait_until(lambda: words.pull_sample(1)[0] == [cue])
    assert words.pull_sample(60)[0] == ["no decision"]

    del headset
    headset = create_outlet("headset", later_run.ch_names, source_id="second start")
    push_signal(pylsl, headset, signal, first=20)
    wait_until(lambda: lines[-1]["time"] == 12)
    after = [line for line in lines if line["time"] > 6 and line["status"] != "no signal"]
    assert {line["status"] for line in after[:20]} == {"gap"}
    assert after[-1]["decision"] == cue


def test_record_takes_volts_and_leaves_out_what_is_not_eeg(
    pylsl, create_outlet, later_run, start_command, tmp_path, wait_until
):
    headset = create_outlet(
        "lab", ["c3", "C4", "AccX", "Belt"], "volts", ["EEG", "EEG", "EEG", "Respiration"]
    )
    protocol = Protocol(pause_seconds=0, cue_seconds=0.5, seed=1)
    future, _ = start_command(
        record, tmp_path / "me.fif", Source(stream="lab"), protocol, start=True, page=HIDDEN
    )
    cues = open_inlet(pylsl, "amanet-cues")
    volts, timestamps = (
        later_run.signal[:4, :2500].T * 1e-6,
        pylsl.local_clock() + 600 + np.arange(2500) / 250,
    )
    assert headset.wait_for_consumers(60)
    headset.push_chunk(volts[:500], timestamps[:500].tolist())
    assert cues.pull_sample(60)[0][0] in protocol.get_cue_names()
    headset.push_chunk(volts[500:], timestamps[500:].tolist())
    assert cues.pull_sample(60)[0] == ["pause"]
    wait_until(lambda: (tmp_path / "me.fif.partial" / "recording.eeg").stat().st_size == 2 * 2500 * 4)
    start_command.stop()
    recording = read(future.result().path)
    assert recording.ch_names == ("C3", "C4")
    np.testing.assert_allclose(recording.signal, later_run.signal[:2, :2500], atol=1e-3)


def test_no_stream_several_streams_a_missing_channel_and_an_unstated_unit(
    pylsl, create_outlet, decoder, later_run
):
    def get_error_message(source):
        with pytest.raises(AmanetError) as caught:
            run_live(
                decoder,
                replace(source, wait=0 if source.stream == "absent" else 60),
                page=HIDDEN,
                duration=60,
            )
        return str(caught.value)

    outlets = create_outlet("few", ["C3", "C4"]), create_outlet("in volts", later_run.ch_names)
    assert (
        "No stream named absent" in (message := get_error_message(Source(stream="absent")))
        and "few (EEG" in message
    )
    assert "Several streams" in get_error_message(Source())
    assert "no channel Fz" in get_error_message(Source(stream="few"))
    with ThreadPoolExecutor() as pool:
        pool.submit(push_signal, pylsl, outlets[1], later_run.signal[:, :500] * 1e-6)
        assert "units='V'" in get_error_message(Source(stream="in volts"))
