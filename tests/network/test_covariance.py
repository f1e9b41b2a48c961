import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from amanet.network.torch_backend.covariance import compute_matrix_log


@given(size=st.integers(1, 30), decades=st.floats(0, 5), scale=st.floats(-6, 6))
def test_matrix_log_equals_the_eigenvalue_definition(size, decades, scale):
    rotation = np.linalg.qr(np.random.default_rng(size).normal(size=(size, size)))[0]
    values = 10 ** (scale + np.linspace(0, decades, size))
    logarithm = compute_matrix_log(torch.tensor(rotation * values @ rotation.T))
    np.testing.assert_allclose(logarithm, rotation * np.log(values) @ rotation.T, atol=1e-5)
