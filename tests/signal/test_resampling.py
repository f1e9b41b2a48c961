import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import upfirdn

from amanet.signal.resampling import (
    Resampler,
    compute_resampled_length,
    compute_resampling_ratio,
    design_antialiasing_filter,
)


@given(
    sfreq=st.sampled_from([60.0, 100.0, 128.0, 160.0, 250.0, 333.3, 512.0, 5000.0]),
    split_indices=st.lists(st.integers(0, 3000), max_size=20),
)
def test_chunked_output_matches_scipy_upfirdn(sfreq, split_indices):
    signal, ratio = np.random.default_rng(0).normal(size=(2, 3000)), compute_resampling_ratio(sfreq, 125)
    resampler = Resampler(ratio, 2)
    streamed = np.concatenate(
        [resampler.process_chunk(chunk) for chunk in np.split(signal, sorted(split_indices), 1)], 1
    )
    expected = upfirdn(design_antialiasing_filter(ratio), signal, *ratio.as_integer_ratio())[
        :, : compute_resampled_length(3000, ratio)
    ]
    np.testing.assert_allclose(streamed, expected, atol=1e-12)


@given(source=st.floats(20, 20_000), target=st.sampled_from([125.0, 250.0]))
def test_ratio_is_accurate_and_has_bounded_terms(source, target):
    ratio = compute_resampling_ratio(source, target)
    assert max(ratio.numerator, ratio.denominator) <= 4096
    assert float(ratio) == pytest.approx(target / source, rel=3e-4)
