"""Streams in the form that vendors' programs publish them."""

import time
import uuid
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet import Source
from amanet.live.decoding.block_buffer import BlockBuffer
from amanet.live.sources.eeg_stream import EegStream
from amanet.live.sources.lsl import LslStream
from amanet.live.sources.stream import Stream

RNG = np.random.default_rng(0)


@pytest.fixture
def open_published():
    """Return a function that publishes `signal` on LSL, and returns the EegStream with what it received."""
    pylsl, outlets = pytest.importorskip("pylsl"), []

    def open_published(stream_type, sfreq, signal, channels=(), parent="channels", clock=None):
        info = pylsl.StreamInfo("device", stream_type, len(signal), sfreq, "double64", uuid.uuid4().hex)
        element = info.desc().append_child(parent) if parent and channels else info.desc()
        for fields in channels:
            channel = element.append_child("channel")
            for name, value in fields.items():
                channel.append_child_value(name, value)
        outlets.append(outlet := pylsl.StreamOutlet(info))
        with closing(LslStream(None, 60)) as inlet:
            assert outlet.wait_for_consumers(60)
            outlet.push_chunk(signal.T.copy(), (clock or pylsl.local_clock)())
            stream, chunks = EegStream(inlet, Source()), []
            while sum(len(timestamps) for _, timestamps in chunks) < signal.shape[1]:
                chunks.append(stream.pull_chunk(1))
        return stream, *map(np.hstack, zip(*chunks, strict=True))

    yield open_published
    outlets.clear()


@pytest.mark.isolated
def test_unicorn_lsl_gives_its_eight_eeg_columns(open_published):
    motion, counter = RNG.normal(0, 5, (6, 500)), np.arange(500)
    signal = np.vstack([RNG.normal(2e5, 20, (8, 500)), motion, np.full(500, 80), counter, np.ones(500)])
    stream, samples, _ = open_published("Data", 250, signal)
    assert len(stream.ch_names) == 8
    np.testing.assert_array_equal(samples, signal[:8])


@pytest.mark.isolated
def test_neuroelectrics_channels_have_no_parent_element(open_published):
    channels = [{"name": name, "unit": "nanovolts", "type": "EEG"} for name in ("C3", "Cz", "C4", "EOG1")]
    signal = RNG.normal(0, 20_000, (4, 500))
    stream, samples, _ = open_published("EEG", 500, signal, channels, parent=None)
    assert (stream.ch_names, stream.eog_names) == (("C3", "Cz", "C4"), ("EOG1",))
    np.testing.assert_allclose(samples, signal / 1000)


@pytest.mark.isolated
def test_emotivpro_columns_and_long_chunks(open_published):
    labels = ["Timestamp", "Counter", "Interpolate", "FC5", "T7", "T8", "FC6", "HardwareMarker", "Markers"]
    signal = np.zeros((9, 256))
    signal[0], signal[1], signal[3:7] = (
        1.7e9 + np.arange(256) / 128,
        np.arange(256) % 128,
        RNG.normal(4200, 20, (4, 256)),
    )
    stream, samples, timestamps = open_published(
        "EEG", 128, signal, [{"label": label, "type": "EEG"} for label in labels]
    )
    assert stream.ch_names == ("FC5", "T7", "T8", "FC6")
    np.testing.assert_array_equal(samples, signal[3:7])
    # The chunk's first sample is 2 s old on arrival, which is normal for this stream.
    assert stream.chunk_seconds > 0
    assert stream.get_delay(timestamps[0]) - stream.get_delay(timestamps[-1]) == pytest.approx(
        255 / 128, abs=0.01
    )


@pytest.mark.isolated
def test_muse_unix_timestamps_age(open_published):
    channels = [
        {"label": label, "unit": "microvolts", "type": "EEG"} for label in ("TP9", "TP10", "Right AUX")
    ]
    stream, _, timestamps = open_published("EEG", 256, RNG.normal(0, 20, (3, 264)), channels, clock=time.time)
    assert stream.ch_names == ("TP9", "TP10")
    assert stream.get_delay(timestamps[-1] - 5) > 2


class SineStream(Stream):
    """States 250 Hz, and samples a 10 Hz sine at `true_sfreq`. Each chunk is timestamped on arrival."""

    name, sfreq, ch_names, ch_types, units = "sine", 250.0, ("C3", "C4"), ("", ""), ("uV", "uV")

    def __init__(self, true_sfreq, chunk_size, backdated, loss_rate=0.0):
        self.true_sfreq, self.chunk_size, self.backdated, self.loss_rate = (
            true_sfreq,
            chunk_size,
            backdated,
            loss_rate,
        )
        self.chunk_seconds, self.n_samples, self.rng = chunk_size / 250, 0, np.random.default_rng(0)

    def pull_chunk(self, timeout):
        self.n_samples += self.chunk_size * self.rng.geometric(1 - self.loss_rate)
        times = np.arange(self.n_samples - self.chunk_size, self.n_samples) / self.true_sfreq
        arrival = times[-1] + self.rng.uniform(0, 0.005)
        timestamps = arrival - self.backdated * np.arange(self.chunk_size)[::-1] / 250
        return np.tile(50_000 + 20 * np.sin(2 * np.pi * 10 * times), (2, 1)), timestamps

    def get_time(self):
        return self.n_samples / self.true_sfreq

    def close(self):
        pass


def receive_blocks(device, seconds=25):
    stream, buffer, blocks = EegStream(device, Source()), BlockBuffer(2, 250), []
    buffer.chunk_seconds = stream.chunk_seconds
    while buffer.n_samples < 250 * seconds:
        blocks += buffer.push(*stream.pull_chunk(0))
    return blocks


def find_peak_frequency(blocks):
    signal = np.concatenate([block.samples[0] for block in blocks]) - 50_000
    return np.abs(np.fft.rfft(signal, 250_000)).argmax() / 1000


@given(
    deviation=st.sampled_from([-0.07, -0.04, -0.02, 0, 0.02, 0.05, 0.07]),
    chunking=st.sampled_from([(10, True), (10, False), (32, True), (125, True), (500, True)]),
)
def test_a_true_rate_that_differs_from_the_stated_one_is_measured_and_used(deviation, chunking):
    blocks = receive_blocks(SineStream(250 * (1 + deviation), *chunking))
    assert find_peak_frequency(blocks) == pytest.approx(10, abs=0.05)
    assert all(
        block.gap_index is None and block.measured_sfreq is None and not block.is_late for block in blocks
    )


def test_lost_packets_are_gaps_and_not_a_lower_rate():
    blocks = receive_blocks(SineStream(250, 25, True, loss_rate=0.05))
    assert any(block.gap_index is not None for block in blocks)
    assert find_peak_frequency(blocks) == pytest.approx(10, abs=0.05)
