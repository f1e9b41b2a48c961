from dataclasses import replace

import numpy as np
import pytest
from decoding_helpers import ALIGNED, PAPER, compute_accuracy, fit_decoder, make_trials, scale_trials
from scipy.signal import resample_poly

from amanet.data.trials import concatenate_trials
from amanet.decoding.alignment import align_sessions
from amanet.decoding.decoder import Decoder, get_preprocessing
from amanet.exceptions import AmanetError


def test_decoder_generalizes_to_new_trials():
    assert compute_accuracy(fit_decoder(), make_trials(seed=1)) > 0.85


def test_predictions_are_independent_without_adaptation():
    decoder, trials = fit_decoder(), make_trials(seed=1)
    np.testing.assert_allclose(
        decoder.predict_proba(trials[5:6]), decoder.predict_proba(trials)[5:6], atol=1e-6
    )


def test_adaptation_is_causal_and_ignores_labels():
    decoder, trials = fit_decoder(), make_trials(seed=1)
    early = replace(trials[:10], y=np.array(""))
    np.testing.assert_array_equal(
        decoder.predict_proba(early, adapt=True), decoder.predict_proba(trials, adapt=True)[:10]
    )


@pytest.mark.parametrize("field", ["subject", "session"])
def test_adaptation_resets_per_subject_and_session(field):
    decoder, trials = fit_decoder(), make_trials(seed=1)[:10]
    both = concatenate_trials(
        [replace(scale_trials(make_trials(seed=2), [3, 1, 1]), **{field: np.array("other")}), trials]
    )
    np.testing.assert_array_equal(
        decoder.predict_proba(both, adapt=True)[-10:], decoder.predict_proba(trials, adapt=True)
    )


def test_session_matches_adaptive_predict_proba():
    decoder, trials = fit_decoder(), make_trials(seed=1)[:6]
    session = decoder.session()
    actual = [session.predict_proba(window) for window in decoder.preprocessing.transform(trials.X, 250)]
    np.testing.assert_array_equal(actual, decoder.predict_proba(trials, adapt=True))


def test_adaptation_compensates_for_channel_gain_change():
    shifted = scale_trials(make_trials(seed=1, n_trials=80), [3, 1, 1])
    assert (
        compute_accuracy(fit_decoder(), shifted)
        < 0.7
        < 0.8
        < compute_accuracy(fit_decoder(), shifted, adapt=True)
    )


def test_adaptation_tolerates_class_sorted_session():
    trials = make_trials(seed=1, n_trials=80)
    assert (
        compute_accuracy(fit_decoder(), trials[np.argsort(trials.y)], adapt=True)
        >= compute_accuracy(fit_decoder(), trials) - 0.05
    )


def test_training_sessions_are_aligned_separately():
    first = make_trials()
    both = concatenate_trials([first, replace(scale_trials(first, 5), session=np.array("2"))])
    both = replace(both, X=get_preprocessing(ALIGNED).transform(both.X, 250))
    aligned, _ = align_sessions(both, (both.y == "left").astype(int))
    np.testing.assert_allclose(aligned[:40], aligned[40:], atol=1e-3)


def test_alignment_preserves_class_difference_of_single_class_sessions():
    blocked = replace(make_trials(), session=make_trials().y)
    assert compute_accuracy(Decoder.fit(blocked, ALIGNED, seed=0), make_trials(seed=1)) > 0.85


def test_channels_are_matched_by_name():
    decoder, trials = fit_decoder(), make_trials(seed=1)
    shuffled = replace(trials, X=trials.X[:, [2, 0, 0, 1]], ch_names=("EEG C4", "Pz", "c3.", "CZ"))
    np.testing.assert_array_equal(decoder.predict_proba(shuffled), decoder.predict_proba(trials))
    with pytest.raises(AmanetError, match="no channel C4"):
        decoder.predict_proba(replace(trials, ch_names=("C3", "Cz", "Pz")))


def test_different_sfreq_is_resampled_unless_too_low():
    decoder, trials = fit_decoder(), make_trials(seed=1)
    faster = replace(trials, X=resample_poly(trials.X, 2, 1, axis=2, padtype="line"), sfreq=500.0)
    np.testing.assert_allclose(decoder.predict_proba(faster), decoder.predict_proba(trials), atol=0.05)
    with pytest.raises(AmanetError, match="25 Hz is too low"):
        decoder.predict_proba(replace(trials, X=trials.X[..., ::10], sfreq=25.0))


@pytest.mark.parametrize("recipe", [ALIGNED, PAPER])
def test_training_is_scale_invariant_and_unit_mismatch_raises(recipe):
    volts, test = Decoder.fit(scale_trials(make_trials(), 1e-6), recipe, seed=0), make_trials(seed=1)
    np.testing.assert_allclose(
        volts.predict_proba(scale_trials(test, 1e-6)), fit_decoder(recipe).predict_proba(test), atol=0.01
    )
    for decoder, trials in (
        (volts, test),
        (fit_decoder(recipe), scale_trials(test, 1e-6)),
        (fit_decoder(recipe), scale_trials(test, 1e-3)),
    ):
        with pytest.raises(AmanetError, match="units differ"):
            decoder.predict_proba(trials)


def test_longer_trials_are_cropped_to_training_window():
    trials = make_trials()
    middle = replace(trials, X=trials.X[..., 125:750], tmin=0.5)
    decoder = Decoder.fit(middle, ALIGNED, seed=0)
    preprocessed = decoder.preprocessing.transform(trials.X, 250)[..., 125:750]
    expected = decoder.predict_proba(replace(middle, X=preprocessed, preprocessing=decoder.preprocessing))
    np.testing.assert_array_equal(decoder.predict_proba(trials), expected)


def test_shorter_trials_are_accepted_down_to_window_length():
    decoder, trials = fit_decoder(PAPER), make_trials(seed=1)
    whole_window, nearly = (decoder.predict_proba(replace(trials, X=trials.X[..., :n])) for n in (500, 499))
    np.testing.assert_allclose(nearly, whole_window, atol=0.01)
    with pytest.raises(AmanetError, match=r"last 1.6 s.*at least 2 s"):
        decoder.predict_proba(replace(trials, X=trials.X[..., :400]))


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda t: replace(t, y=np.array("left")), "only one class"),
        (lambda t: replace(t, y=np.array(["a"] + ["b"] * 39)), "a has only one trial"),
        (lambda t: replace(t, y=np.arange(40) / 3), "continuous"),
        (lambda t: replace(t, y=np.array("")), "no label"),
        (lambda t: scale_trials(t, 0), "flat"),
        (lambda t: scale_trials(t, [1, np.nan, 1]), "NaN"),
        (lambda t: replace(t, sfreq=1.0), "Check the sampling rate"),
        (lambda t: replace(t, X=t.X[..., :300]), "window_length=300"),
        (
            lambda t: concatenate_trials([t, replace(scale_trials(t, 1e-6), source=np.array("volts.npz"))]),
            "units differ",
        ),
    ],
)
def test_invalid_training_trials_raise(corrupt, expected_message):
    with pytest.raises(AmanetError, match=expected_message):
        Decoder.fit(corrupt(make_trials()), PAPER, seed=0)


@pytest.mark.parametrize("recipe", [ALIGNED, PAPER])
@pytest.mark.filterwarnings("ignore:The signal on")
def test_training_tolerates_flat_channel_and_flat_trial(recipe):
    trials = scale_trials(make_trials(), [1, 0, 1])
    trials.X[3] = 0
    assert np.isfinite(Decoder.fit(trials, recipe, seed=0).predict_proba(trials, adapt=True)).all()
