import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.decoding.lost_channels import can_decode_without, find_lost_channels, measure_hum


def generate_signal(shared, n_chans=6):
    sources = np.random.default_rng(0).normal(size=(n_chans + 1, 128))
    return shared * sources[:1] + np.sqrt(1 - shared**2) * sources[1:]


@given(gain=st.floats(0.01, 100), index=st.integers(0, 5))
def test_faults_are_found_at_any_gain(gain, index):
    X = np.stack([generate_signal(0.9)] * 4)
    X[1, index], X[2, index] = 0, np.random.default_rng(1).normal(0, 0.25, 128)
    X[3, index] *= 0.3  # desynchronization
    faults = find_lost_channels(gain * X, np.ones(6))
    assert faults[:, index].tolist() == ["", "flat", "detached", ""]
    assert (np.delete(faults, index, axis=1) == "").all()


def test_a_weak_channel_among_uncorrelated_ones_is_not_detached():
    X = generate_signal(0)
    X[2] *= 0.3
    assert (find_lost_channels(X, np.ones(6)) == "").all()


@pytest.mark.parametrize(("frequency", "sfreq"), [(50, 125), (60, 160), (49.9, 500)])
def test_hum_is_a_fault_only_if_it_exceeds_that_of_the_other_channels(frequency, sfreq):
    hum = np.sin(2 * np.pi * frequency * np.arange(2 * sfreq) / sfreq)
    hum_rms = measure_hum(np.outer([30, 30, 900, 30, 30, 30], hum) + 1e4, sfreq)
    assert hum_rms[2] == pytest.approx(900 / np.sqrt(2), rel=0.02)
    assert find_lost_channels(generate_signal(0.9), np.ones(6), hum_rms).tolist() == [
        "",
        "",
        "hum",
        "",
        "",
        "",
    ]


@pytest.mark.parametrize(
    ("ch_names", "lost", "expected"),
    [
        ("C3 C4", "C3", False),
        ("C3 Cz C4", "C3", True),
        ("C3 Cz C4", "C3 Cz", False),
        ("Fp1 Fp2 C3 C4 P7 P8 O1 O2", "C3 O1 O2", True),
        ("Fp1 Fp2 C3 C4 P7 P8 O1 O2", "C3 C4", False),
    ],
)
def test_decoding_requires_half_of_all_and_of_the_sensorimotor_channels(ch_names, lost, expected):
    assert can_decode_without(np.isin(ch_names.split(), lost.split()), ch_names.split()) == expected
