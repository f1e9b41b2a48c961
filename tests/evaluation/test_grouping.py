from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_eeg import CHANNELS, SFREQ, make_labels, make_trials

from amanet import Trials
from amanet.evaluation.grouping import group_trials
from amanet.evaluation.overlap import find_overlapping_pairs


def test_mains_interference_and_flat_segments_are_not_overlap():
    trials = make_trials(60)
    X = trials.X + 1000 * np.sin(2 * np.pi * 50 * np.arange(128) / SFREQ).astype(np.float32)
    X[:, :, :20] = X[:, :, -20:] = 0
    grouping = group_trials(replace(trials, X=X))
    assert len(grouping.overlaps) == 0
    assert len(set(grouping.unit)) == 60


@given(stride=st.integers(1, 100), seed=st.integers(0, 99))
def test_shuffled_sliding_windows_are_grouped_by_trial(stride, seed):
    rng = np.random.default_rng(seed)
    originals = rng.normal(size=(8, 5, 128 + 2 * stride)).astype(np.float32)
    windows = np.concatenate([originals[..., index * stride : index * stride + 128] for index in range(3)])
    order = rng.permutation(24)
    origin = np.tile(np.arange(8), 3)[order]
    cue = group_trials(Trials(windows[order], origin % 2, SFREQ, CHANNELS)).cue
    assert np.array_equal(cue[:, None] == cue, origin[:, None] == origin)


def test_rounded_and_rescaled_copy_is_detected():
    trials = make_trials(20)
    trials.X[7] = np.round(3 * trials.X[2]) + 40
    assert find_overlapping_pairs(trials).tolist() == [[2, 7]]


def test_contiguous_windows_of_one_cue_are_one_unit():
    onsets = (10 * np.arange(8)[:, None] + np.arange(5)).ravel()
    trials = make_trials(labels=np.repeat(list("aabababb"), 5), onset=onsets)
    assert group_trials(trials).unit.tolist() == np.repeat(np.arange(8), 5).tolist()


def test_blocks_are_units_unless_unordered():
    trials = make_trials(labels=np.repeat(list("ababab"), 8))
    assert len(set(group_trials(trials).unit)) == 6
    assert len(set(group_trials(trials, ordered=False).unit)) == 48


@pytest.mark.parametrize("seed", range(5))
def test_shuffle_preserves_cues_and_each_runs_classes(seed):
    labels = np.concatenate([np.repeat(make_labels(10), 2), np.repeat(list("cdcddcdccd"), 2)])
    onsets = (10 * np.arange(20)[:, None] + np.arange(2)).ravel()
    grouping = group_trials(make_trials(labels=labels, onset=onsets, run=np.repeat(["1", "2"], 20)))
    shuffled = grouping.shuffle_labels(seed).labels
    assert (shuffled != labels).any()
    assert np.array_equal(shuffled[::2], shuffled[1::2])
    assert sorted(shuffled[:20]) == sorted(labels[:20])
