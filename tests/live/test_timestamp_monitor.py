import numpy as np
import pytest

from amanet.live.decoding.block_buffer import BlockBuffer

SFREQ = 250
EXACT = np.arange(60 * SFREQ) / SFREQ


def split_into_blocks(timestamps):
    return BlockBuffer(1, SFREQ).push(np.zeros((1, len(timestamps))), timestamps)


def find_gap_indices(timestamps):
    return [block.gap_index for block in split_into_blocks(timestamps) if block.gap_index is not None]


def simulate_radio_link(mean_delay):
    """Packets of ten samples, each stamped when it arrives."""
    sent = EXACT[9::10]
    return np.repeat(
        np.maximum.accumulate(sent + np.random.default_rng(0).exponential(mean_delay, len(sent))), 10
    )


@pytest.mark.parametrize(
    "timestamps",
    [
        EXACT,
        EXACT * 1.02,
        EXACT * 0.98,
        simulate_radio_link(0.005),
        simulate_radio_link(0.02),
        simulate_radio_link(0.05),
        EXACT // 0.25 * 0.25,
    ],
    ids=["exact", "slow clock", "fast clock", "radio", "poor radio", "very poor radio", "bursts"],
)
def test_jitter_and_drift_are_neither_losses_nor_another_rate(timestamps):
    blocks = split_into_blocks(timestamps)
    assert find_gap_indices(timestamps) == []
    assert all(block.measured_sfreq is None for block in blocks)
    assert np.mean([block.is_late for block in blocks]) < 0.01


@pytest.mark.parametrize(
    ("timestamps", "n_lost"),
    [(EXACT, 5), (EXACT, 5000), (simulate_radio_link(0.005), 30), (simulate_radio_link(0.02), 100)],
)
def test_a_loss_is_found_where_it_happened(timestamps, n_lost):
    assert find_gap_indices(np.delete(timestamps, slice(5010, 5010 + n_lost))) == [5010]


def test_a_stall_that_catches_up_is_late_but_no_loss():
    timestamps = EXACT.copy()
    timestamps[5000:5200] = timestamps[5200]
    assert find_gap_indices(timestamps) == []
    assert any(block.is_late for block in split_into_blocks(timestamps))


def test_a_clock_that_is_set_back_is_a_loss():
    assert find_gap_indices(np.concatenate([EXACT[:5003] + 1000, EXACT[:5000]])) == [5003]


@pytest.mark.parametrize("true_rate", [125, 200, 500])
def test_another_rate_is_measured(true_rate):
    assert split_into_blocks(np.arange(1000) / true_rate)[-1].measured_sfreq == pytest.approx(true_rate)
