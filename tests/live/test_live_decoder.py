import gc
import math
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amanet import AmanetError, LiveDecoder, load, simulate
from amanet.models.registry import resolve_recipe


@pytest.fixture(scope="module")
def default_decoder(fit_decoder):
    return fit_decoder(resolve_recipe(epochs=1))


def compute_offline_probabilities(decoder, recording, times, adapt):
    preprocessed = decoder.preprocessing.transform(recording.signal, recording.sfreq)
    ends = [math.ceil(time * decoder.preprocessing.sfreq - 1e-6) for time in times]
    session, period = decoder.session(adapt=adapt), times[1] - times[0]
    return [
        session.predict_proba(preprocessed[:, end - decoder.model.min_times : end], period) for end in ends
    ]


@settings(max_examples=6)
@given(
    sfreq=st.sampled_from([128, 160, 250, 256, 500]),
    cuts=st.lists(st.floats(0, 1), max_size=60),
    adapt=st.booleans(),
)
def test_streamed_probabilities_equal_offline_ones_for_any_chunking(default_decoder, sfreq, cuts, adapt):
    recording = simulate(1, sfreq=sfreq, trial_seconds=1, seed=2)
    edges = sorted(round(cut * recording.signal.shape[1]) for cut in cuts)
    loop = LiveDecoder(default_decoder, sfreq, adapt=adapt)
    streamed = [
        decision for chunk in np.split(recording.signal, edges, axis=1) for decision in loop.push(chunk)
    ]

    assert streamed == LiveDecoder(default_decoder, sfreq, adapt=adapt).push(recording.signal)
    assert np.diff([decision.time for decision in streamed]).max() < 0.1 + 1e-9
    full = [decision for decision in streamed if decision.time >= loop.window_seconds]
    offline = compute_offline_probabilities(
        default_decoder, recording, [decision.time for decision in full], adapt
    )
    np.testing.assert_allclose([decision.unsmoothed for decision in full], offline, atol=1e-5)


def test_a_file_a_decoder_and_an_estimator_give_the_same_decisions(decoder, model_file, later_run):
    signal = later_run.signal[:, :1500]
    first, *others = (LiveDecoder(model).push(signal) for model in (decoder, model_file, load(model_file)))
    assert others == [first, first]
    assert first[-1].label == later_run.event_names[0]


def test_channels_are_matched_by_name_and_others_are_ignored(decoder, later_run):
    signal = later_run.signal[:, :750]
    names = ["AUX", *(f"EEG {name.lower()}" for name in reversed(later_run.ch_names))]
    shuffled = np.vstack([np.full(750, np.nan), signal[::-1]])
    assert LiveDecoder(decoder, 250, names).push(shuffled) == LiveDecoder(decoder).push(signal)


def add_nan(signal, timestamps):
    signal[3, 1500] = np.nan


def add_overflow(signal, timestamps):
    signal[3, 1500:1510] = 3e38


def lose_samples(signal, timestamps):
    timestamps[1510:] += 0.05


def saturate_channel(signal, timestamps):
    signal[3, 1500:1550] = 5


def add_muscle_artifact(signal, timestamps):
    signal[:3, 1500:1550] += np.random.default_rng(0).normal(0, 200, (3, 50))


def add_movement_artifact(signal, timestamps):
    signal[0, 1490:1565] += 1500 * np.hanning(75)


@pytest.mark.parametrize(
    ("add_fault", "status"),
    [
        (add_nan, "broken"),
        (add_overflow, "broken"),
        (lose_samples, "gap"),
        (saturate_channel, "flat"),
        (add_muscle_artifact, "artefact"),
        (add_movement_artifact, "artefact"),
    ],
)
def test_no_decision_rests_on_damaged_signal_and_the_loop_recovers(decoder, later_run, add_fault, status):
    signal, timestamps = later_run.signal[:, :3500].copy(), np.arange(3500) / 250
    clean = LiveDecoder(decoder, adapt=False).push(signal, timestamps)
    add_fault(signal, timestamps)
    decisions = LiveDecoder(decoder, adapt=False).push(signal, timestamps)

    touched = [decision for decision in decisions if 6.05 < decision.time < 8.05]
    assert {(decision.status, decision.label, decision.probabilities) for decision in touched} == {
        (status, None, None)
    }
    assert decisions[:59] == clean[:59]
    assert {decision.status for decision in decisions[90:]} == {"ok"}
    np.testing.assert_allclose(decisions[-1].probabilities, clean[-1].probabilities, atol=1e-3)


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3])
def test_another_unit_gives_no_decision(decoder, later_run, factor):
    decisions = LiveDecoder(decoder).push(later_run.signal * factor)
    assert all(decision.probabilities is None for decision in decisions)
    assert "unit" in decisions[-1].detail


def test_another_rate_than_stated_gives_no_decision(decoder, later_run):
    last = LiveDecoder(decoder).push(later_run.signal[:, :1500], np.arange(1500) / 125)[-1]
    assert (last.status, last.label) == ("wrong rate", None)
    assert "125" in last.detail


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda decoder: LiveDecoder(decoder, 250, decoder.ch_names[1:]), "no channel Fz"),
        (lambda decoder: LiveDecoder(decoder, 50), "too low"),
        (lambda decoder: LiveDecoder(decoder, float("nan")), "rate"),
        (lambda decoder: LiveDecoder(decoder, threshold=70), "`threshold`"),
        (lambda decoder: LiveDecoder(decoder, dwell=-1), "`dwell`"),
        (lambda decoder: LiveDecoder(decoder, max_false_activations=0), "`max_false_activations`"),
        (lambda decoder: LiveDecoder("pretrained"), "sfreq and ch_names"),
        (lambda decoder: LiveDecoder(decoder).start_baseline(0), "seconds"),
        (lambda decoder: LiveDecoder(decoder).replace_decoder("pretrained"), "must have ch_names"),
        (lambda decoder: LiveDecoder(decoder).push(np.zeros((25, 8))), "Transpose"),
        (lambda decoder: LiveDecoder(decoder).push([["a"]] * 8), "numbers"),
        (lambda decoder: LiveDecoder(decoder).push(np.zeros((8, 5)), [0.0]), "one timestamp"),
    ],
)
def test_misuse_is_refused(decoder, misuse, message):
    with pytest.raises(AmanetError, match=message):
        misuse(decoder)


def test_memory_stays_flat(decoder, later_run):
    loop, signal = LiveDecoder(decoder), later_run.signal[:, :10_000]

    def measure_memory(number):
        loop.push(signal, 40 * number + np.arange(10_000) / 250)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        *_, first, second = map(measure_memory, range(5))  # bounded caches fill in the first passes
    finally:
        tracemalloc.stop()
    assert second - first < 400 * sys.getsizeof(0.0)  # less than one float per decision


def test_batches_give_the_same_decisions(decoder, later_run):
    signal = later_run.signal[:, :4000].copy()
    signal[3, 1500:2500] = 0
    expected, actual = LiveDecoder(decoder).push(signal), LiveDecoder(decoder).push_batch(signal)
    assert [(item.status, item.label) for item in actual] == [(item.status, item.label) for item in expected]
    np.testing.assert_allclose(*([item.control for item in items] for items in (actual, expected)), atol=1e-4)


def test_smoothing_has_its_time_constant(decoder, later_run):
    previous, last = LiveDecoder(decoder, smoothing=0.5).push(later_run.signal[:, :750])[-2:]
    distances = np.subtract([previous.probabilities, last.probabilities], last.unsmoothed)
    np.testing.assert_allclose(distances[1], distances[0] * math.exp(-0.1 / 0.5), atol=1e-6)


def test_the_pretrained_model_decides_after_its_baseline(later_run):
    live_decoder = LiveDecoder("pretrained", 250, later_run.ch_names)
    assert live_decoder.needs_baseline and live_decoder.classes == ["left_hand", "right_hand"]
    live_decoder.start_baseline(4)
    decisions = live_decoder.push(later_run.signal[:, :1000])
    assert live_decoder.baseline_progress == pytest.approx(0.5)
    decisions += live_decoder.push(later_run.signal[:, 1000:2000])
    assert [decision.status for decision in decisions] == ["starting"] * 20 + ["baseline"] * 40 + ["ok"] * 20
    assert {(decision.label, decision.control) for decision in decisions[:60]} == {(None, 0)}
    assert live_decoder.baseline_progress is None


def test_a_replaced_decoder_decides_the_next_block(decoder, later_run):
    kept, changed = LiveDecoder(decoder), LiveDecoder(decoder)
    for live_decoder in (kept, changed):
        live_decoder.push(later_run.signal[:, :1000])
    changed.replace_decoder(replace(decoder, model=decoder.model.select_classes([1, 0])))
    (expected,), (actual,) = (each.push(later_run.signal[:, 1000:1025]) for each in (kept, changed))
    np.testing.assert_allclose(actual.unsmoothed, expected.unsmoothed[::-1], atol=1e-6)
