"""The training step in standard PyTorch, for any network on any device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from amanet.exceptions import AmanetError
from amanet.models.augmentation import Batch, assemble_windows
from amanet.models.recipes import Recipe


class TorchTrainer:
    """Trains one network. Its trials remain on the device."""

    min_batch_size = 2  # BatchNorm1d has no batch statistics for a single window

    def __init__(self, network: nn.Module, X: np.ndarray, length: int, recipe: Recipe, device: str) -> None:
        self.network = network.to(device).train()
        self.all_windows = torch.from_numpy(X).to(device).unfold(-1, length, 1)
        self.label_smoothing = recipe.label_smoothing
        self.optimizer = torch.optim.AdamW(network.parameters(), weight_decay=recipe.weight_decay, fused=True)
        self.loss: Tensor = torch.zeros(1, device=device)

    def run_step(self, batches: Sequence[Batch], learning_rate: float) -> None:
        batch = Batch(*(torch.from_numpy(field).to(self.loss.device) for field in batches[0]))
        try:
            logits = self.network(assemble_windows(self.all_windows, batch))
        except ValueError as error:
            if len(batch.labels) > 1:
                raise
            raise AmanetError(
                f"The network cannot train on a batch of one window ({error}). Set batch_size to 2 or more."
            ) from error
        loss = F.cross_entropy(logits, batch.labels, label_smoothing=self.label_smoothing)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        self.loss += loss.detach() * len(logits)

    def pop_losses(self) -> np.ndarray:
        losses, self.loss = self.loss, torch.zeros_like(self.loss)
        return losses.cpu().numpy()
