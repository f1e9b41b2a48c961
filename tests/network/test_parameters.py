import copy
import pickle

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from amanet import AMANet
from amanet.network.architecture import ATTENTION_KINDS, REMOVABLE_BLOCKS, Architecture
from amanet.network.parameters import Parameters

VARIANTS = [{"attention": kind} for kind in ATTENTION_KINDS] + [{"without": REMOVABLE_BLOCKS}]


def make_parameters(seed=0, **variant):
    parameters = Parameters(Architecture(3, 2, 64, **variant))
    parameters.initialize(seed)
    return parameters


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_state_and_initial_distributions_match_pytorch(variant):
    torch.manual_seed(0)
    expected_states = [AMANet(3, 2, 64, **variant).state_dict() for _ in range(40)]
    states = [make_parameters(seed, **variant).state for seed in range(40)]
    assert list(states[0]) == list(expected_states[0])
    for key in states[0]:
        actual, expected = (np.stack([state[key] for state in each]) for each in (states, expected_states))
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), key
        assert np.abs(actual).max() == pytest.approx(np.abs(expected).max(), rel=0.1), key
        assert ks_2samp(actual.ravel(), expected.ravel(), method="asymp").pvalue > 1e-4, key


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_views_of_a_copy_refer_to_its_own_vector(duplicate):
    original = make_parameters()
    copied = duplicate(original)
    copied.vector[:] = 7
    assert (copied.state["classifier.output.bias"] == 7).all()
    np.testing.assert_array_equal(original.vector, make_parameters().vector)


def test_load_state_rejects_broadcastable_shape():
    state = make_parameters().state | {"classifier.output.bias": np.zeros(1, np.float32)}
    with pytest.raises(ValueError, match=r"output.bias has shape \(1,\), expected \(2,\)"):
        make_parameters().load_state(state)
