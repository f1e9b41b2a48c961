import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from amanet.data.timestamps import find_gaps, measure_sfreq, round_to_nominal_sfreq

SAMPLES = np.arange(30_000)


@given(
    st.sampled_from([125, 250, 256, 500]),
    st.integers(1, 60),
    st.sampled_from([-5, 0, 1, 600]),
    st.integers(30, 400),
)
def test_bursts_and_rounding_hide_neither_the_rate_nor_a_gap(sfreq, burst, gap, n_bursts):
    gap_index = n_bursts * burst
    times = (1.6e9 + SAMPLES // burst * burst / sfreq + gap * (gap_index <= SAMPLES)).round(3)
    assert round_to_nominal_sfreq(measure_sfreq(times)) == sfreq
    assert find_gaps(times, sfreq) == ((gap_index,) if gap else ())


def test_a_stall_that_is_caught_up_is_no_gap():
    times = SAMPLES / 250
    times[5000:5300] = times[5300]
    assert find_gaps(times, 250) == ()


def test_an_unusual_rate_stays_as_it_is():
    assert [round_to_nominal_sfreq(rate) for rate in (251.0, 173.61, 256.03)] == [251, 173.61, 256]
