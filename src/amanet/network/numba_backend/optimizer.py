"""The loss and the optimizer of a fused training step."""

import numpy as np

from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.layer import Array


@compile_kernel
def compute_cross_entropy(logits: Array, labels: Array, smoothing: float, d_logits: Array) -> float:
    """Return the summed loss, and fill `d_logits` with the gradient of its mean."""
    n_windows, n_classes = logits.shape
    loss = 0.0
    for window in range(n_windows):
        largest, total = -np.inf, 0.0
        for k in range(n_classes):
            largest = max(largest, logits[window, k])
        for k in range(n_classes):
            total += np.exp(logits[window, k] - largest)
        for k in range(n_classes):
            log_probability = logits[window, k] - largest - np.log(total)
            target = smoothing / n_classes + (1 - smoothing) * (k == labels[window])
            loss -= target * log_probability
            d_logits[window, k] = (np.exp(log_probability) - target) / n_windows
    return loss


@compile_kernel
def apply_adamw(
    weights: Array, gradient: Array, moments: Array, step: int, rate: float, decay: float
) -> None:
    """Apply update `step` (1-based) of `torch.optim.AdamW` with its default betas and epsilon."""
    retention, step_size = np.float32(1 - rate * decay), np.float32(rate / (1 - 0.9**step))
    correction = np.float32(1 / np.sqrt(1 - 0.999**step))
    mean, square = moments[0], moments[1]
    for i in range(len(weights)):
        mean[i] += np.float32(0.1) * (gradient[i] - mean[i])
        square[i] += np.float32(0.001) * (gradient[i] * gradient[i] - square[i])
        denominator = np.sqrt(square[i]) * correction + np.float32(1e-8)
        weights[i] = retention * weights[i] - step_size * mean[i] / denominator
