"""Functions of covariance matrices from ONNX operators, which include no eigendecomposition."""

import torch
from torch import Tensor


def compute_matrix_log(matrices: Tensor) -> Tensor:
    """Return the logarithm of positive definite matrices (..., n, n), by a fixed number of products.

    Repeated square roots bring the eigenvalues close to 1, where a short Taylor series is accurate.
    The iteration converges for eigenvalues down to 1e-6 of the Frobenius norm.
    """
    identity = torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    norm = (matrices * matrices).sum((-2, -1), keepdim=True).sqrt()
    root = matrices / norm
    newton_schulz_steps = (22, 13, 9, 7, 6)  # each root is better conditioned than the previous one
    for n_steps in newton_schulz_steps:
        inverse_root = identity
        for _ in range(n_steps):
            correction = 1.5 * identity - 0.5 * (inverse_root @ root)
            root, inverse_root = root @ correction, correction @ inverse_root
    remainder = identity - root
    series = identity / 12
    for power in range(11, 0, -1):
        series = identity / power + remainder @ series
    return norm.log() * identity - 2 ** len(newton_schulz_steps) * (remainder @ series)
