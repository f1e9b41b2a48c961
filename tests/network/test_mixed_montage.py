import numpy as np
import pytest

from amanet.network.architecture import Architecture
from amanet.network.numba_backend.mixed_montage import MixedMontageAMANet, Shard
from amanet.network.parameters import Parameters


def test_gradient_through_shards_of_different_montages_matches_finite_differences():
    rng, parameters = np.random.default_rng(0), Parameters(Architecture(6, 2, 32, dropout=0))
    parameters.initialize(0)
    network = MixedMontageAMANet(parameters.architecture.layers, parameters.state, (8, 6, 32), True)
    shards = [
        Shard(
            rng.standard_normal((4, n_chans, 32), np.float32), rng.standard_normal((n_chans, 6), np.float32)
        )
        for n_chans in (2, 5)
    ]
    d_logits, initial = rng.standard_normal((8, 2), np.float32), parameters.vector.copy()

    def compute_loss(change):
        parameters.vector[:] = initial + change
        network.pack_parameters(training=True)
        return (network.forward(shards, np.zeros(len(network.layers), int)) * d_logits).sum(dtype=float)

    compute_loss(0)
    network.backward(d_logits)
    for key in ("spatiotemporal.spatial.weight", "multiscale.filters.0.weight"):
        gradient = network.gradients[key].copy()
        network.gradient.fill(0)
        network.gradients[key][:] = gradient
        norm = np.linalg.norm(gradient)
        step = 3e-3 * network.gradient / norm
        assert (compute_loss(step) - compute_loss(-step)) / 6e-3 == pytest.approx(norm, rel=0.02)
        compute_loss(0)
        network.backward(d_logits)
    with pytest.raises(ValueError, match="max_shape"):
        network.forward(shards * 2)
