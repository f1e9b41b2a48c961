"""The models' predictions as PyTorch modules for ONNX export. `as_module` imports this module lazily."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from amanet.models.array_backend import ArrayBackend
from amanet.models.windowed import WindowedModel
from amanet.network.torch_backend.covariance import compute_matrix_log


def _compute_logsumexp(values: Tensor) -> Tensor:
    maximum = values.amax(-1, keepdim=True)
    return (values - maximum).exp().sum(-1).log() + maximum[..., 0]


def _convolve_rows(signals: Tensor, taps: Tensor) -> Tensor:
    padded = F.pad(signals.float(), (taps.shape[1] - 1, 0))  # ONNX Runtime convolves only in float32
    return F.conv1d(padded, taps.float().flip(1)[:, None], groups=len(taps)).double()


TORCH_BACKEND = ArrayBackend(
    log=torch.log,
    logsumexp=_compute_logsumexp,
    eye=lambda size: torch.eye(size).double(),
    concatenate=partial(torch.cat, dim=-1),
    matrix_log=compute_matrix_log,
    convolve=_convolve_rows,
)


class WindowedModule(nn.Module):
    """`WindowedModel.predict_proba` in PyTorch."""

    def __init__(self, model: WindowedModel) -> None:
        super().__init__()
        self.starts = model.get_window_starts(model.n_times).tolist()
        self.length, self.n_classes = model.min_times, model.n_classes

    def extract_windows(self, X: Tensor) -> Tensor:
        return torch.stack([X[..., start : start + self.length] for start in self.starts], 1).flatten(0, 1)

    def compute_flat_logits(self, X: Tensor) -> Tensor:
        raise NotImplementedError

    def compute_window_logits(self, X: Tensor) -> Tensor:
        return self.compute_flat_logits(X).reshape(-1, len(self.starts), self.n_classes)

    def forward(self, X: Tensor) -> Tensor:
        return self.compute_window_logits(X).softmax(-1).mean(1)


class NetworkModule(WindowedModule):
    def __init__(self, model: WindowedModel, spatial: np.ndarray, network: nn.Module) -> None:
        super().__init__(model)
        self.spatial, self.network = nn.Buffer(torch.tensor(spatial)), network

    def compute_flat_logits(self, X: Tensor) -> Tensor:
        return self.network(self.extract_windows(self.spatial @ X))


class ClassicalModule(WindowedModule):
    def __init__(self, model: WindowedModel, classify_windows: Callable[..., Tensor]) -> None:
        super().__init__(model)
        self.classify_windows = classify_windows
        for name, array in model.arrays().items():
            self.register_buffer(name, torch.tensor(array))

    def compute_flat_logits(self, X: Tensor) -> Tensor:
        windows = self.extract_windows(X).double()
        return self.classify_windows(windows, dict(self.named_buffers()), TORCH_BACKEND).float()


class EnsembleModule(nn.Module):
    """The softmax of the weighted sum of the logits of all members and windows."""

    def __init__(
        self,
        members: Sequence[WindowedModule],
        weights: Sequence[float],
        window_weights: np.ndarray,
        max_amplitude: float,
    ) -> None:
        super().__init__()
        self.members, self.terms = nn.ModuleList(members), list(zip(weights, members, strict=True))
        self.window_weights = nn.Buffer(torch.tensor(window_weights[:, None], dtype=torch.float32))
        self.max_amplitude = max_amplitude

    def forward(self, X: Tensor) -> Tensor:
        X = X.clamp(-self.max_amplitude, self.max_amplitude)
        logits = [weight * member.compute_window_logits(X) for weight, member in self.terms]
        return (torch.stack(logits).sum(0) * self.window_weights).sum(1).softmax(-1)
