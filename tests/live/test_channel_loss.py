from dataclasses import replace

import numpy as np
import pytest

from amanet import LiveDecoder

C3, SFREQ = 3, 250
FAULTS = {
    "flat": lambda signal: np.full_like(signal, 187_500),
    "broken": lambda signal: signal * np.nan,
    "detached": lambda signal: np.random.default_rng(0).normal(0, 2, signal.shape),
    "hum": lambda signal: signal + 800 * np.sin(2 * np.pi * 50 * np.arange(signal.shape[-1]) / SFREQ),
    "noisy": lambda signal: np.random.default_rng(0).normal(0, 900, signal.shape),
}


def decode_with_fault(decoder, recording, fault, start, rows=C3):
    """Decode 24 s in which `rows` have `fault` from `start` to 14 s."""
    signal, span = recording.signal[:, : 24 * SFREQ].copy(), slice(start * SFREQ, 14 * SFREQ)
    signal[rows, span] = FAULTS[fault](signal[rows, span])
    return LiveDecoder(decoder).push_batch(signal)


@pytest.mark.parametrize("start", [0, 4])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_lost_channel_is_named_excluded_and_used_again(decoder, later_run, fault, start):
    decisions = decode_with_fault(decoder, later_run, fault, start)
    assert {(decision.status, decision.detail) for decision in decisions[100:139]} == {
        ("ok", f"Decoding without C3 ({fault}).")
    }
    assert decisions[120].to_dict(["left", "right"], False)["lost_channels"] == ["C3"]
    assert {decision.status for decision in decisions[140:]} == {"ok"}
    assert {decision.lost_channels for decision in decisions[200:]} == {()}


@pytest.mark.parametrize("fault", ["detached", "hum"])
def test_a_channel_lost_from_the_start_never_reaches_the_alignment(decoder, later_run, fault):
    decisions = decode_with_fault(decoder, later_run, fault, 0)
    assert next(decision for decision in decisions if decision.status == "ok").lost_channels == ("C3",)


def test_clean_signal_loses_no_channel(decoder, later_run):
    assert not any(decision.lost_channels for decision in LiveDecoder(decoder).push_batch(later_run.signal))


@pytest.mark.parametrize("fault", ["flat", "detached"])
def test_losing_most_sensorimotor_channels_suspends_decoding(decoder, later_run, fault):
    decisions = decode_with_fault(decoder, later_run, fault, 4, rows=[1, 2, 3, 5])
    assert {(decision.status, decision.label) for decision in decisions[100:139]} == {("flat", None)}
    assert "C3" in decisions[120].detail
    assert (decisions[-1].status, decisions[-1].lost_channels) == ("ok", ())


def test_a_model_without_alignment_names_the_channel_and_decides_nothing(decoder, later_run):
    decision = decode_with_fault(replace(decoder, alignment=None), later_run, "detached", 4)[120]
    assert decision.status == "flat"
    assert "cannot decode without C3 (detached)" in decision.detail
