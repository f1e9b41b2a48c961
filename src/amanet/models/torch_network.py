"""The base class of models whose network is an arbitrary PyTorch module."""

from abc import abstractmethod

import numpy as np
import torch
from torch import nn

from amanet.models.base import Resources, Task
from amanet.models.network import NetworkModel
from amanet.models.trainers.standard import TorchTrainer
from amanet.models.training import run_training
from amanet.network.torch_backend.determinism import seed_torch, train_deterministically, use_single_thread


class TorchNetworkModel(NetworkModel):
    network: nn.Module

    @abstractmethod
    def build_network(self, n_components: int, n_times: int) -> nn.Module:
        """Return a new network from windows (batch, n_components, n_times) to logits."""

    def initialize_network(self, seed: int) -> None:
        with seed_torch(seed):
            self.network = self.build_network(len(self.spatial), self.min_times).eval()

    def train_network(self, task: Task, resources: Resources) -> None:
        starts = self.get_window_starts(self.n_times)
        with train_deterministically(task.seed, resources.device), use_single_thread():
            trainer = TorchTrainer(self.network, task.X, self.min_times, self.recipe, resources.device)
            (self.losses,) = run_training(trainer, [task], starts, self.recipe, resources.progress)
        self.network.cpu().eval()

    def compute_logits(self, windows: np.ndarray) -> np.ndarray:
        with torch.no_grad(), use_single_thread():
            return torch.cat([self.network(batch) for batch in torch.from_numpy(windows).split(32)]).numpy()

    def get_state(self) -> dict[str, np.ndarray]:
        return {key: tensor.numpy() for key, tensor in self.network.state_dict().items()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.initialize_network(seed=0)
        self.network.load_state_dict({key: torch.tensor(state[key]) for key in self.network.state_dict()})

    def get_module(self) -> nn.Module:
        return self.network
