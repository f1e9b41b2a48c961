import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from amanet.decoding.decision_policy import (
    EvidenceAccumulator,
    compute_decay,
    compute_log_odds,
    compute_variance_reduction,
    compute_z_threshold,
    measure_rest,
)


def generate_window_noise(n_steps, seed=0):
    """Return unit-variance noise as a sliding window of 20 steps produces it."""
    return np.convolve(np.random.default_rng(seed).normal(size=n_steps + 19), np.full(20, 20**-0.5), "valid")


def compute_z_scores(log_odds, accumulator=None):
    accumulator = accumulator or EvidenceAccumulator(2, 0.1, 2.0)
    return np.array([accumulator.push(np.array([-value, value, 0.0]))[1] for value in log_odds])


@given(st.lists(st.floats(0, 1), min_size=2, max_size=5).filter(lambda weights: sum(weights) > 0.01))
def test_log_odds_are_finite_and_positive_above_chance(weights):
    probabilities = np.array(weights) / sum(weights)
    log_odds, excess = compute_log_odds(probabilities), probabilities - 1 / len(weights)
    assert np.isfinite(log_odds).all()
    assert (np.sign(log_odds) == np.sign(excess))[abs(excess) > 1e-6].all()


@pytest.mark.parametrize("time_constant", [0, 0.5, 2])
def test_variance_reduction_matches_filtered_noise(time_constant):
    decay = compute_decay(0.1, time_constant)
    measured = lfilter([1 - decay], [1, -decay], generate_window_noise(200_000)).var()
    assert compute_variance_reduction(time_constant, 2.0) == pytest.approx(measured, rel=0.06)


def test_z_threshold_rises_with_fewer_false_activations_and_more_classes():
    assert compute_z_threshold(0.5, 2) > compute_z_threshold(2, 4) > compute_z_threshold(2, 2)
    assert compute_z_threshold(60, 1) > 0


@pytest.mark.parametrize(("scale", "bias"), [(2, 0), (20, 0), (2, 3)])
def test_z_scores_of_noise_are_standardized_for_any_scale_and_bias(scale, bias):
    z_scores = compute_z_scores(scale * generate_window_noise(4000) + bias)[2000:]
    assert abs(z_scores.mean()) < 0.2
    assert z_scores.std() == pytest.approx(1, abs=0.25)


def test_a_sustained_movement_keeps_its_evidence():
    log_odds = generate_window_noise(800)
    log_odds[600:] += np.minimum(np.arange(200) / 20, 1) * 8
    assert compute_z_scores(log_odds)[640:].min() > compute_z_threshold(2, 2)


def test_slow_noise_at_rest_lowers_the_z_scores():
    inputs = np.tile(3 * np.sin(np.arange(3000) / 30)[:, None], 3)
    calibrated = EvidenceAccumulator(2, 0.1, 2.0)
    calibrated.calibrate_noise(measure_rest(inputs, inputs[5:] - inputs[:-5], 300))
    log_odds = 3 * generate_window_noise(900)
    assert compute_z_scores(log_odds, calibrated)[600:].std() < 0.9 * compute_z_scores(log_odds)[600:].std()
