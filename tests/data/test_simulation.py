import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch

from amanet.data.rhythms import compute_class_rhythms
from amanet.data.simulation import Simulator, simulate
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError


def compute_class_difference(strength):
    """Return left minus right in dB, shape (n_bands, n_chans)."""
    rhythms = compute_class_rhythms(open_subjects(simulate(60, strength=strength))[0].load().cut(None))
    assert (rhythms.classes, rhythms.ch_names) == (("left_hand", "right_hand"), ("C3", "Cz", "C4"))
    return (rhythms.power[0] - rhythms.power[1]).mean(axis=2)


def test_mu_and_beta_decrease_contralaterally():
    difference = compute_class_difference(0.4)
    assert (difference[:, 0] > 1).all() and (difference[:, 2] < -1).all()


def test_zero_strength_gives_no_class_difference():
    assert np.abs(compute_class_difference(0)).max() < 0.8


def test_the_background_spectrum_is_one_over_f():
    frequencies, power = welch(Simulator(ch_names=["O1"]).generate_samples(50_000)[0], 250, nperseg=1000)
    in_range = (frequencies >= 1) & (frequencies <= 40)
    assert np.polyfit(np.log(frequencies[in_range]), np.log(power[in_range]), 1)[0] == pytest.approx(
        -1, abs=0.2
    )


@settings(max_examples=8)
@given(st.lists(st.integers(0, 200), max_size=5))
def test_any_chunking_gives_the_same_signal(sizes):
    unchunked, chunked = Simulator(), Simulator()
    unchunked.intent = chunked.intent = "left_hand"
    chunks = [chunked.generate_samples(size) for size in [*sizes, 1]]
    np.testing.assert_allclose(np.hstack(chunks), unchunked.generate_samples(sum(sizes) + 1), atol=1e-4)


def test_runs_are_deterministic_balanced_and_marked_as_simulated():
    first, repeated, other = (simulate(6, classes=["a", "b", "rest"], seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.signal, repeated.signal)
    assert not np.allclose(first.signal[:, :100], other.signal[:, :100])
    assert first.simulated and sorted(first.event_names) == ["a", "a", "b", "b", "rest", "rest"]


@pytest.mark.parametrize(
    "options",
    [{"n_trials": 0}, {"n_trials": 10**9}, {"sfreq": 0}, {"strength": 2}, {"classes": []}, {"person": -1}],
)
def test_invalid_arguments_are_rejected(options):
    with pytest.raises(AmanetError):
        simulate(**options)
