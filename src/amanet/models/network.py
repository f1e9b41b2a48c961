"""The base class of network models: a spatial filter followed by a network that classifies windows."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from amanet.models.base import Resources, Task, select_arrays
from amanet.models.windowed import WindowedModel
from amanet.signal.csp import compute_class_covariances, fit_csp_filters

if TYPE_CHECKING:
    from torch import nn


class NetworkModel(WindowedModel):
    spatial: np.ndarray  # (n_components, n_chans): CSP or the identity, scaled to unit variance
    losses: np.ndarray  # (n_epochs,)

    @abstractmethod
    def initialize_network(self, seed: int) -> None:
        """Create an untrained network for windows of shape (len(spatial), min_times)."""

    @abstractmethod
    def train_network(self, task: Task, resources: Resources) -> None:
        """Train the network on a task from `prepare_task`, and set `losses`."""

    @abstractmethod
    def compute_logits(self, windows: np.ndarray) -> np.ndarray:
        """Return logits (n_windows, n_classes) for `windows` (n_windows, n_components, min_times)."""

    @abstractmethod
    def get_state(self) -> dict[str, np.ndarray]:
        """Return the network's state dict."""

    @abstractmethod
    def load_state(self, state: dict[str, np.ndarray]) -> None:
        """Create the network from a copy of `state`."""

    @abstractmethod
    def get_module(self) -> "nn.Module":  # noqa: UP037 (or `inspect.signature` fails)
        """Return the network as a PyTorch module in evaluation mode."""

    def fit(self, task: Task, resources: Resources) -> None:
        self.train_network(self.prepare_task(task), resources)

    def prepare_task(self, task: Task) -> Task:
        """Fit the spatial filter and create the network. Return `task` with spatially filtered trials."""
        if task.base_model is not None:
            self.restore(task.base_model.arrays())
        else:
            self.spatial = self._fit_spatial_filter(task)
            self.initialize_network(task.seed)
        X, y = self.apply_spatial_filter(task.X), task.y.astype(np.int64)
        return replace(task, X=X, y=y, sample_weights=None)

    def _fit_spatial_filter(self, task: Task) -> np.ndarray:
        if self.recipe.csp_filters is None:
            filters = np.eye(self.n_chans, dtype=np.float32)
            scales = np.sqrt(np.einsum("nct,nct->nc", task.X, task.X).mean(0, dtype=float) / self.n_times)
        else:
            windows = [task.X[..., i : i + self.min_times] for i in self.get_window_starts(self.n_times)]
            covariances = compute_class_covariances(windows, task.y)
            filters = fit_csp_filters(covariances, self.recipe.csp_filters).astype(np.float32)
            scales = (filters @ task.X).std((0, 2), dtype=float)
        return (filters / np.where(scales > 0, scales, 1)[:, None]).astype(np.float32)

    def apply_spatial_filter(self, X: np.ndarray) -> np.ndarray:
        """Return the spatial components (n_trials, n_components, n_times) of the trials `X`."""
        return self.spatial @ X.astype(np.float32, copy=False)

    def compute_flat_logits(self, X: np.ndarray) -> np.ndarray:
        return self.compute_logits(self.extract_windows(self.apply_spatial_filter(X)))

    def arrays(self) -> dict[str, np.ndarray]:
        state = {f"network.{key}": array for key, array in self.get_state().items()}
        return {"spatial": self.spatial, "losses": self.losses, **state}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.spatial, self.losses = arrays["spatial"], arrays["losses"]
        self.load_state(select_arrays("network.", arrays))

    def as_module(self) -> "nn.Module":  # noqa: UP037
        network = self.get_module()  # reports a missing extra before the import below
        from amanet.models.torch_modules import NetworkModule

        return NetworkModule(self, self.spatial, network).eval()

    def compute_diagnostics(self, X: np.ndarray) -> dict[str, np.ndarray]:
        return {"loss": self.losses} | ({"spatial_filters": self.spatial} if self.recipe.csp_filters else {})
