from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from decoding_helpers import PAPER, fit_decoder

import amanet
from amanet import AmanetError, Decoder, LiveDecoder, Policy

pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

from amanet.onnx_export.model_graph import build_model_graph
from amanet.onnx_export.streaming.graph import build_streaming_graph
from amanet.onnx_export.verification import open_graph

MONTAGE, SFREQ = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"), 160


def make_signal(ch_names=MONTAGE, sfreq=SFREQ):
    return amanet.simulate(n_trials=4, ch_names=ch_names, sfreq=sfreq, strength=0.7, seed=5).signal.copy()


@cache
def train_decoder():
    """Return a default decoder with an idle state, and its model's graph."""
    recording = amanet.simulate(n_trials=30, ch_names=MONTAGE, sfreq=SFREQ, strength=0.7)
    decoder = amanet.train(recording, epochs=4, n_networks=2, device="cpu")
    return decoder, build_model_graph(decoder.model, single_window=True)


@cache
def build_graph(policy=Policy(), has_reference=True):
    decoder, model_graph = train_decoder()
    if not has_reference:
        decoder = replace(decoder, alignment=decoder.alignment.without_reference(len(MONTAGE), 2), idle=None)
    return decoder, build_streaming_graph(decoder, model_graph, policy).SerializeToString()


def compare_with_live_decoder(decoder, graph, signal, policy=Policy()):
    """Assert that every output equals the live decoder's, and return the decisions."""
    session, metadata = open_graph(graph)
    size, state = metadata["chunk_size"], np.zeros(metadata["state_size"])
    decisions = LiveDecoder(decoder, policy=policy).push(signal)
    for index, expected in enumerate(decisions):
        inputs = {"eeg": signal[:, index * size : (index + 1) * size], "state": state}
        probabilities, decision, control, status, is_lost, state = session.run(None, inputs)
        assert (
            metadata["statuses"][status],
            [*metadata["classes"], None][decision],
            tuple(np.array(metadata["ch_names"])[is_lost]),
        ) == (expected.status, expected.label, expected.lost_channels), f"chunk {index}"
        np.testing.assert_allclose(probabilities, expected.probabilities or 1 / len(probabilities), atol=1e-3)
        assert control == pytest.approx(expected.control, abs=1e-2)
    return decisions


@pytest.mark.parametrize(
    ("policy", "has_reference"),
    [(Policy(), True), (Policy(), False), (Policy(threshold=0.7, adapt=False), True)],
)
def test_graph_equals_live_decoder_on_a_new_day(policy, has_reference):
    signal = make_signal() * np.float32([[2], [1], [1.5], [1], [0.7], [1], [1]]) + 20_000
    signal[3, : 6 * SFREQ] = 0
    decisions = compare_with_live_decoder(*build_graph(policy, has_reference), signal, policy)
    assert len({decision.label for decision in decisions}) > 1


@pytest.mark.parametrize(
    ("channels", "corrupt", "expected_status", "is_lost"),
    [
        ([2], lambda x: 0 * x, "flat", True),
        ([2, 5], lambda x: np.nan * x, "broken", True),
        ([0, 1, 2, 3, 4], lambda x: 0 * x, "flat", True),
        ([4], lambda x: x.mean() + np.random.default_rng(0).normal(0, 2, x.shape), "ok", True),
        ([1], lambda x: x + 2000 * np.sin(2 * np.pi * 50 / SFREQ * np.arange(x.shape[1])), "artefact", True),
        ([3], lambda x: x + 3000 * (np.arange(x.shape[1]) // 20 == 10), "artefact", False),
    ],
)
def test_graph_handles_faults_as_the_live_decoder_does(channels, corrupt, expected_status, is_lost):
    signal = make_signal()[:, : 20 * SFREQ]
    signal[channels, 4 * SFREQ : 12 * SFREQ] = corrupt(signal[channels, 4 * SFREQ : 12 * SFREQ])
    decisions = compare_with_live_decoder(*build_graph(), signal)
    assert expected_status in {decision.status for decision in decisions} and decisions[-1].status == "ok"
    assert any(decision.lost_channels for decision in decisions) == is_lost


def test_graph_reports_a_wrong_unit():
    decisions = compare_with_live_decoder(*build_graph(), make_signal()[:, : 4 * SFREQ] * 1e-6)
    assert decisions[-1].status == "wrong unit"


def test_decoder_without_alignment_is_exported_for_another_rate(tmp_path):
    decoder, path = fit_decoder(PAPER), tmp_path / "me.onnx"
    assert amanet.export(decoder, path, streaming=True, sfreq=256)["float32"].agreement == 1
    signal = make_signal(decoder.ch_names, 256)[:, : 12 * 256]
    signal[1, 1000:1500] = 0
    compare_with_live_decoder(replace(decoder, sfreq=256), path.read_bytes(), signal)


def test_pretrained_model_is_exported_without_a_recording(tmp_path):
    channels, path = ("C3", "Cz", "C4"), tmp_path / "me.onnx"
    with pytest.raises(AmanetError, match="`channels` and `sfreq`"):
        amanet.export("pretrained", path, streaming=True)
    with pytest.raises(AmanetError, match="`streaming=True`"):
        amanet.export("pretrained", path, policy=Policy(threshold=0.8))
    classes = ["left", "rest", "right"]
    amanet.export("pretrained", path, streaming=True, channels=channels, sfreq=250, classes=classes)
    decoder = replace(Decoder.load("pretrained").specialize(channels, classes), sfreq=250)
    compare_with_live_decoder(decoder, path.read_bytes(), make_signal(channels, 250)[:, : 15 * 250])
