import numpy as np
from scipy import signal

from amanet.network.torch_backend.baselines.shnn import SincFilters


def test_sinc_filters_match_firwin_and_have_trainable_cutoffs():
    filters = SincFilters(9, 125.0)
    taps = filters.compute_taps()
    for band, actual in enumerate(taps.detach().numpy()):
        expected = signal.firwin(
            len(actual), (4 + 4 * band, 8 + 4 * band), pass_zero=False, scale=False, fs=125
        )
        np.testing.assert_allclose(actual, expected, atol=1e-6)
    taps.square().sum().backward()
    assert filters.low.grad.any() and filters.width.grad.all()
