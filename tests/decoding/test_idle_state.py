from dataclasses import replace

import numpy as np
import pytest

from amanet import Decoder, Selection, simulate, train
from amanet.decoding.idle_calibration import CuedSignal, fit_idle_model
from amanet.decoding.idle_state import IdleModel, build_prior_weights, compute_log_power

CH_NAMES = ("Fp1", "C3", "Cz", "C4", "O1")


@pytest.fixture(scope="module")
def decoder():
    recording = simulate(30, ch_names=CH_NAMES, strength=0.7)
    return train(recording, selection=Selection(window=(0.5, 2.5)), model="csp-lda", jobs=1)


@pytest.fixture(scope="module")
def cued(decoder):
    recording = simulate(24, ch_names=CH_NAMES, strength=0.7, seed=1)
    signal = decoder.preprocessing.transform(recording.signal, recording.sfreq)
    return CuedSignal(signal, recording.event_onsets, recording.event_names)


def test_log_power_is_the_variance_in_each_band():
    sine = 2 * np.sin(2 * np.pi * 12 * np.arange(128) / 64)
    np.testing.assert_allclose(np.exp(compute_log_power(sine[None], 64))[0], [0, 2, 0, 0], atol=1e-3)


def test_prior_weights_apply_only_to_hand_areas_and_hand_classes():
    weights = build_prior_weights(CH_NAMES, ["left_hand", "right_hand"])
    assert np.sign(weights.sum(axis=1)).tolist() == [0, -1, 0, -1, 0]
    assert not build_prior_weights(CH_NAMES, ["left_hand", "feet"]).any()
    assert not build_prior_weights(["EEG 1", "EEG 2"], ["left_hand", "right_hand"]).any()


def test_training_learns_desynchronization_from_sensorimotor_channels_alone(decoder, cued):
    # Unknown class names have no prior weights.
    weights = fit_idle_model(replace(decoder, classes=np.array(["a", "b"]), events=None), [cued]).weights
    assert (weights[[1, 3], 1] < 0).all()
    assert not weights[[0, 4]].any()


def test_signal_without_pauses_gives_no_idle_model(decoder, cued):
    onsets = np.arange(0, cued.onsets[-1] + 8, 4.0)
    assert fit_idle_model(decoder, [replace(cued, onsets=onsets, labels=["left_hand"] * len(onsets))]) is None
    assert fit_idle_model(decoder, [replace(cued, signal=cued.signal[:, :100])]) is None
    assert fit_idle_model(decoder, []) is None


def test_dropouts_and_artifacts_do_not_affect_the_calibration(decoder, cued):
    signal = cued.signal.copy()
    signal[1, 1000:1010], signal[3, 4000:4100] = np.nan, 1e4 * signal[3, 4000:4100]
    expected, actual = (fit_idle_model(decoder, [each]) for each in (cued, replace(cued, signal=signal)))
    np.testing.assert_allclose(actual.rest.variance, expected.rest.variance, rtol=0.4)


def test_the_model_file_stores_the_idle_model(decoder, tmp_path):
    decoder.save(tmp_path / "model.amanet")
    np.testing.assert_equal(
        Decoder.load(tmp_path / "model.amanet").idle.to_arrays(), decoder.idle.to_arrays()
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [("weights", np.zeros((4, 4))), ("variance", -np.ones(3)), ("seconds", np.array(np.nan))],
)
def test_invalid_arrays_are_refused(decoder, key, value):
    with pytest.raises(ValueError, match=f"idle.{key}"):
        IdleModel.from_arrays(decoder.idle.to_arrays() | {key: value}, len(CH_NAMES), 2)
