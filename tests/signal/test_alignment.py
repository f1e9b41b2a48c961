import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.signal.alignment import (
    OnlineAligner,
    ReferenceCovariance,
    compute_covariances,
    estimate_reference,
    fit_alignment,
)


def make_mixing(seed, n_chans=4):
    return np.eye(n_chans) + 0.25 * np.random.default_rng(seed).standard_normal((n_chans, n_chans))


def make_trials(mixing, n_trials=40, seed=0):
    return mixing @ np.random.default_rng(seed).standard_normal((n_trials, len(mixing), 400))


def fit_aligner(mixing):
    """Return an aligner trained on two classes that do not differ."""
    observed = compute_covariances(make_trials(mixing, seed=9))
    reference = estimate_reference(observed)
    return OnlineAligner(
        fit_alignment(reference, reference.whitener @ observed @ reference.whitener, np.arange(40) % 2, 4)
    )


def compute_whitening_error(whitener, mixing):
    """Return the largest factor by which whitened power deviates from 1, in any direction."""
    return np.exp(np.abs(np.log(np.linalg.eigvalsh(whitener @ mixing @ mixing.T @ whitener))).max())


@given(seed=st.integers(0, 100), n_chans=st.integers(1, 5), scale=st.sampled_from([1e-6, 1, 1e4]))
def test_whitening_is_symmetric_and_gives_unit_covariance_at_any_scale(seed, n_chans, scale):
    mixing = scale * make_mixing(seed, n_chans)
    whitener = estimate_reference(compute_covariances(make_trials(mixing))).whitener
    np.testing.assert_allclose(whitener * scale, whitener.T * scale, atol=1e-9)
    assert compute_whitening_error(whitener, mixing) < 1.1


def test_training_null_space_is_never_amplified():
    average_reference = np.eye(4) - 1 / 4
    aligner = fit_aligner(average_reference @ make_mixing(0))
    for trial in make_trials(make_mixing(0)):
        aligner.update_covariance(trial, 4)
    np.testing.assert_allclose(aligner.whitener @ np.ones(4), 0, atol=1e-5)
    whitened = compute_covariances(aligner.whitener @ make_trials(make_mixing(0))).mean(0)
    np.testing.assert_allclose(whitened, average_reference, atol=0.1)


@pytest.mark.parametrize("gain", [0.05, 1, 20])
def test_aligner_converges_on_a_new_session_within_60_seconds(gain):
    aligner, mixing = fit_aligner(np.eye(4)), gain * make_mixing(1)
    for trial in make_trials(mixing, 15):
        aligner.update_covariance(trial, 4)
    assert compute_whitening_error(aligner.whitener, mixing) < 1.5


@pytest.mark.parametrize("gains", [[1e4] * 4, [1e4, 1, 1, 1], [0] * 4, [np.nan] * 4, [np.inf, 1, 1, 1]])
def test_alignment_is_robust_to_one_outlier_trial(gains):
    aligner, trials = fit_aligner(np.eye(4)), make_trials(np.eye(4), 11)
    trials[5] *= np.array(gains)[:, None]
    for trial in trials:
        aligner.update_covariance(trial, 4)
    assert compute_whitening_error(aligner.whitener, np.eye(4)) < 1.3
    if np.isfinite(gains).all():
        assert (
            compute_whitening_error(estimate_reference(compute_covariances(trials)).whitener, np.eye(4)) < 1.5
        )


def test_aligner_recovers_after_a_flat_channel_resumes():
    aligner = fit_aligner(np.eye(4))
    for trial in [*make_trials(np.diag([0, 1, 1, 1]), 60), *make_trials(np.eye(4), 30)]:
        aligner.update_covariance(trial, 4)
    assert compute_whitening_error(aligner.whitener, np.eye(4)) < 1.3


def test_trials_and_overlapping_windows_adapt_at_the_same_rate():
    signal = np.diag([2, 1, 1, 0.5]) @ np.random.default_rng(0).standard_normal((4, 4200))  # 100 Hz
    by_trial, by_window = fit_aligner(np.eye(4)), fit_aligner(np.eye(4))
    for start in range(0, 4000, 400):
        by_trial.update_covariance(signal[:, start : start + 400], 4)
    for start in range(0, 4000, 10):
        by_window.update_covariance(signal[:, start : start + 200], 0.1)
    assert np.abs(by_trial.whitener - np.eye(4)).max() > 0.2
    np.testing.assert_allclose(by_window.whitener, by_trial.whitener, atol=0.05)


def test_consecutive_trials_of_one_class_are_not_treated_as_drift():
    left, right = np.diag([0.7, 1, 1, 1.2]), np.diag([1.2, 1, 1, 0.7])
    trials, classes = (
        np.concatenate([make_trials(left, 10), make_trials(right, 50)]),
        np.repeat([0, 1], [10, 50]),
    )
    reference = estimate_reference(compute_covariances(trials), classes)
    assert reference.covariance[0, 0] == pytest.approx(reference.covariance[3, 3], rel=0.05)
    alignment = fit_alignment(reference, compute_covariances(reference.whitener @ trials), classes, 4)
    with_classes, without_classes = OnlineAligner(alignment), OnlineAligner(alignment)
    for trial in make_trials(left, 60, seed=1):
        with_classes.update_covariance(trial, 4)
        with_classes.update_class_proportions(np.array([1, 0]))
        without_classes.update_covariance(trial, 4)
    start = ReferenceCovariance(reference.covariance).whitener
    assert (
        np.abs(with_classes.whitener - start).max()
        < 0.1
        < 0.2
        < np.abs(without_classes.whitener - start).max()
    )
