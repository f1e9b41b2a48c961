from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from amanet.models.augmentation import Batch, assemble_windows, draw_epoch, split_epoch
from amanet.models.recipes import PAPER_RECIPE

STARTS, LENGTH = np.array([0, 7, 14]), 43


def make_indexed_trials(n_trials):
    """Return trials whose samples equal 100 * trial index + time index."""
    return (100 * np.arange(n_trials)[:, None, None] + np.arange(60) + np.zeros((2, 1))).astype(np.float32)


def assemble_epoch(y, seed, **changes):
    all_windows = sliding_window_view(make_indexed_trials(len(y)), LENGTH, axis=-1)
    epoch = draw_epoch(y, STARTS, replace(PAPER_RECIPE, **changes), np.random.default_rng(seed))
    return assemble_windows(all_windows, epoch), epoch.labels


@given(n_trials=st.integers(1, 40), seed=st.integers(0, 99))
def test_epoch_contains_every_window_once_with_its_label(n_trials, seed):
    y = np.arange(n_trials) % 3
    windows, labels = assemble_epoch(y, seed, amplitude_range=0)
    first = windows[:, 0, 0].astype(int)
    assert sorted(first) == [100 * trial + start for trial in range(n_trials) for start in STARTS]
    np.testing.assert_array_equal(labels, y[first // 100])


@given(y=st.lists(st.integers(0, 3), min_size=10, max_size=30).map(np.array), seed=st.integers(0, 99))
def test_spliced_segments_preserve_class_and_time_index(y, seed):
    windows, labels = assemble_epoch(y, seed, splice_share=1.0, amplitude_range=0)
    trials, times = np.divmod(windows[:, 0].astype(int), 100)
    assert (y[trials] == labels[:, None]).all()
    assert (np.diff(times) == 1).all()
    assert np.diff(trials).any()


@given(distribution=st.sampled_from(["uniform", "normal"]), seed=st.integers(0, 99))
def test_gains_cover_amplitude_range(distribution, seed):
    recipe = replace(PAPER_RECIPE, amplitude_law=distribution)
    gains = draw_epoch(np.zeros(300, int), STARTS, recipe, np.random.default_rng(seed)).gains
    assert np.float32(0.9) <= gains.min() < 0.91
    assert 1.09 < gains.max() <= np.float32(1.1)


def test_tensors_and_arrays_give_same_windows_without_modifying_trials():
    X = make_indexed_trials(9)
    batch = draw_epoch(
        np.arange(9) % 2, STARTS, replace(PAPER_RECIPE, splice_share=0.5), np.random.default_rng(0)
    )
    as_tensors = assemble_windows(
        torch.from_numpy(X).unfold(-1, LENGTH, 1), Batch(*map(torch.from_numpy, batch))
    )
    np.testing.assert_array_equal(
        as_tensors, assemble_windows(sliding_window_view(X, LENGTH, axis=-1), batch)
    )
    np.testing.assert_array_equal(X, make_indexed_trials(9))


def test_random_windows_cover_all_onsets_and_negate_about_half():
    windows, _ = assemble_epoch(
        np.zeros(400, int), 0, random_windows=True, flip_polarity=True, amplitude_range=0
    )
    trials, times = np.divmod(np.abs(windows[:, 0, 0]).astype(int), 100)
    assert sorted(trials) == list(range(400))
    assert set(times) == set(range(STARTS[-1] + 1))
    assert 0.4 < (windows[:, 0, 1] < 0).mean() < 0.6


@given(n_windows=st.integers(2, 100), batch_size=st.integers(2, 40), min_batch_size=st.integers(1, 2))
def test_batches_partition_epoch_and_respect_minimum_size(n_windows, batch_size, min_batch_size):
    batches = [range(n_windows)[rows] for rows in split_epoch(n_windows, batch_size, min_batch_size)]
    assert [index for batch in batches for index in batch] == list(range(n_windows))
    assert all(len(batch) == batch_size for batch in batches[:-1])
    assert min_batch_size <= len(batches[-1]) < batch_size + min_batch_size
