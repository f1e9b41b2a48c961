"""AMANet's training step on the Numba kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amanet.models.augmentation import Batch, assemble_windows
from amanet.models.base import Task
from amanet.models.recipes import Recipe
from amanet.network.numba_backend.network import FusedAMANet
from amanet.network.numba_backend.optimizer import apply_adamw, compute_cross_entropy
from amanet.network.numba_backend.threads import Mapper
from amanet.network.parameters import Parameters
from amanet.utils.optional import import_extra


def build_fused_network(
    parameters: Parameters, batch_size: int, *, requires_grad: bool, mapper: Mapper = map
) -> FusedAMANet:
    """Return a network that reads `parameters` in place. Only SE and CBAM attention import PyTorch."""
    architecture, adapter = parameters.architecture, None
    if architecture.requires_torch:
        import_extra("torch", "torch")
        from amanet.network.torch_backend.adapter import TorchAttentionAdapter

        adapter = TorchAttentionAdapter
    shape = (batch_size, architecture.n_chans, architecture.n_times)
    return FusedAMANet(architecture.layers, parameters.state, shape, requires_grad, mapper, adapter)


class FusedOptimizer:
    """Updates `parameters` in place. Instances have no common state, so they can run in threads."""

    def __init__(self, network: FusedAMANet, parameters: Parameters, recipe: Recipe, seed: int) -> None:
        self.network = network
        self.vector, self.moments = parameters.vector, np.zeros((2, len(parameters.vector)), np.float32)
        self.smoothing, self.decay = float(recipe.label_smoothing), float(recipe.weight_decay)
        self.dropout_rng = np.random.default_rng([seed, 1])
        self.n_steps, self.loss = 0, 0.0

    def update_parameters(self, windows: Any, labels: np.ndarray, learning_rate: float) -> None:
        """Apply one AdamW step for `windows`, the input of `network.forward`."""
        seeds = self.dropout_rng.bit_generator.random_raw(len(self.network.layers)) >> 1
        self.network.pack_parameters(training=True)
        logits = self.network.forward(windows, seeds).copy()
        d_logits = np.empty_like(logits)
        self.loss += compute_cross_entropy(logits, labels, self.smoothing, d_logits)
        self.network.backward(d_logits)
        self.n_steps += 1
        apply_adamw(self.vector, self.network.gradient, self.moments, self.n_steps, learning_rate, self.decay)

    def pop_losses(self) -> np.ndarray:
        loss, self.loss = self.loss, 0.0
        return np.array([loss])


class FusedTrainer(FusedOptimizer):
    """Trains `parameters` on the windows of one task."""

    min_batch_size = 1

    def __init__(self, parameters: Parameters, task: Task, recipe: Recipe, mapper: Mapper = map) -> None:
        network = build_fused_network(parameters, recipe.batch_size, requires_grad=True, mapper=mapper)
        super().__init__(network, parameters, recipe, task.seed)
        self.all_windows = sliding_window_view(task.X, parameters.architecture.n_times, axis=-1)

    def run_step(self, batches: Sequence[Batch], learning_rate: float) -> None:
        (batch,) = batches
        self.update_parameters(assemble_windows(self.all_windows, batch), batch.labels, learning_rate)
