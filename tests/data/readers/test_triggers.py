import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.data.readers.triggers import find_trigger_events


@pytest.mark.parametrize(
    ("levels", "lengths", "expected"),
    [
        ([0, 5, 0, 5, 0], [50, 2, 50, 2, 50], [5, 5]),
        ([1, 2, 1, 3], [50, 50, 50, 50], [2, 1, 3]),
        ([4, 0, 5, 0], [20, 50, 2, 50], [5]),
        ([4, 0, 5, 0], [1, 50, 1, 50], [4, 5]),
        ([65280, 65281, 65280, 65282, 65280], [50, 2, 50, 2, 50], [1, 2]),
        ([255, 1, 255, 2, 255], [50, 2, 50, 2, 50], [1, 2]),
        ([7], [100], []),
    ],
    ids=["pulses", "held levels", "held at 0", "impulse at 0", "stuck bits", "idle high", "constant"],
)
def test_each_pulse_or_level_with_a_known_onset_is_one_event(levels, lengths, expected):
    assert find_trigger_events(np.repeat(levels, lengths).astype(float))[1].tolist() == expected


@given(st.lists(st.integers(0, 3), min_size=1, max_size=20), st.integers(2, 9))
def test_events_are_the_transitions_to_nonzero_levels(codes, length):
    levels = np.repeat([*codes, 0], length)
    expected = [index for index in range(1, len(levels)) if levels[index] not in (0, levels[index - 1])]
    samples, event_codes = find_trigger_events(levels)
    assert (samples.tolist(), event_codes.tolist()) == (expected, levels[expected].tolist())
