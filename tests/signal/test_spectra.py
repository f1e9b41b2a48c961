import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.signal.spectra import compute_psd


@given(st.integers(4, 100), st.floats(0.1, 100), st.sampled_from([None, 125]))
def test_a_sinusoid_has_its_power_at_its_frequency(frequency, amplitude, n_per_segment):
    signal = 1000 + amplitude * np.sin(2 * np.pi * frequency * np.arange(500) / 250)
    frequencies, density = compute_psd(np.tile(signal, (2, 3, 1)), 250, n_per_segment)
    assert frequencies[1] == 250 / (n_per_segment or 500)
    assert abs(frequencies[density[1, 2].argmax()] - frequency) <= frequencies[1] / 2
    assert density.sum(axis=-1) * frequencies[1] == pytest.approx(np.full((2, 3), amplitude**2 / 2), rel=0.03)
