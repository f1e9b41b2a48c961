import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet import AmanetError
from amanet.signal.preprocessing import Preprocessing, StreamPreprocessor
from amanet.signal.windows import compute_window_starts

SFREQS = st.sampled_from([125.0, 128.0, 160.0, 250.0, 256.0, 500.0, 2048.0])
BROADBAND = Preprocessing(250.0, (0.5, 100.0))


def measure_gain(preprocessing, sfreq, frequency):
    sinusoid = np.sin(2 * np.pi * frequency * np.arange(int(12 * sfreq)) / sfreq)
    return preprocessing.transform(sinusoid[None], sfreq)[0, -1000:].std() * np.sqrt(2)


@given(sfreq=SFREQS, split_indices=st.lists(st.integers(0, 1500), max_size=20))
def test_output_is_independent_of_chunk_boundaries(sfreq, split_indices):
    signal = np.random.default_rng(0).normal(size=(2, 1500)).astype(np.float32)
    preprocessor = StreamPreprocessor(BROADBAND, sfreq)
    streamed = np.concatenate(
        [preprocessor.process_chunk(chunk) for chunk in np.split(signal, sorted(split_indices), axis=1)],
        axis=1,
    )
    np.testing.assert_allclose(streamed, BROADBAND.transform(signal, sfreq), atol=1e-6)


@given(sfreq=SFREQS)
def test_dc_offset_of_300_millivolts_causes_no_transient(sfreq):
    signal = np.random.default_rng(0).normal(size=(1, 1000))
    np.testing.assert_allclose(
        BROADBAND.transform(signal + 3e5, sfreq), BROADBAND.transform(signal, sfreq), atol=1e-5
    )


@pytest.mark.parametrize("sfreq", [125.0, 128.0, 160.0, 250.0, 2048.0])
def test_filter_passes_the_band_and_attenuates_mains(sfreq):
    assert measure_gain(BROADBAND, sfreq, 20) == pytest.approx(1, abs=0.01)
    assert max(measure_gain(BROADBAND, sfreq, 50), measure_gain(BROADBAND, sfreq, 60)) < 0.01


def test_frequencies_above_nyquist_do_not_alias():
    assert measure_gain(BROADBAND, 1000.0, 230) < 1e-3


@pytest.mark.parametrize("band", [(0, 30), (30, 8), (130, 140), (np.nan, 30)])
def test_invalid_band_is_rejected(band):
    with pytest.raises(AmanetError, match="`band`"):
        Preprocessing(250.0, band)


def test_window_starts_respect_limit_and_trial_length():
    assert len(compute_window_starts(1000, 500, 75)) == 7
    assert compute_window_starts(1000, 500, 75, 5).tolist() == [0, 75, 150, 225, 300]
    with pytest.raises(AmanetError, match="`window_length=313`"):
        compute_window_starts(313, 500, 75)
