"""The interface of the fused layers.

Feature maps are float32 arrays (n_windows, n_times, n_maps), with n_maps zero-padded to whole vectors.
A layer owns its buffers, so its output is valid until its next call.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from amanet.network.architecture import BatchNormSpec, LayerSpec
from amanet.network.numba_backend.processor import LANES, allocate_buffer, round_up
from amanet.network.parameters import State

Array = np.ndarray


class MapShape(NamedTuple):
    n_windows: int  # the maximum batch size
    n_times: int
    n_maps: int

    @property
    def n_padded(self) -> int:
        return round_up(self.n_maps, LANES)

    def allocate_maps(self) -> Array:
        return allocate_buffer(self.n_windows, self.n_times, self.n_padded)


class LayerContext(NamedTuple):
    """The arrays that the layers of one network read and write in place."""

    state: State
    gradients: State
    requires_grad: bool  # whether `forward` saves the activations for `backward`

    def get_parameter(self, spec: LayerSpec, key: str = "weight") -> tuple[Array, Array]:
        """Return a parameter of `spec` and its gradient."""
        return self.state[f"{spec.name}.{key}"], self.gradients[f"{spec.name}.{key}"]

    def get_norm(self, spec: BatchNormSpec) -> tuple[tuple[Any, ...], list[Array]]:
        """Return the trailing arguments of `update_statistics`, and the gradients of the weight and bias."""
        arrays = [self.state[f"{spec.name}.{key}"].reshape(-1) for key in spec.tensors]
        gradients = [self.get_parameter(spec, key)[1] for key in ("weight", "bias")]
        return (*arrays, float(spec.momentum), float(spec.eps)), gradients


class FusedLayer(ABC):
    """The implementation of one or more consecutive layer specifications."""

    shape: MapShape  # of the output

    def pack_parameters(self, training: bool) -> None:  # noqa: B027
        """Copy the current parameters into the memory layout of the kernels."""

    @abstractmethod
    def forward(self, maps: Array, seed: int | None) -> Array:
        """Return the output maps. `seed` determines the dropout mask, and is None in evaluation mode."""

    @abstractmethod
    def backward(self, d_out: Array) -> Array:
        """Write the parameter gradients and return the input gradient. This may overwrite `d_out`."""

    def get_activations(self) -> dict[str, Array]:
        """Return the diagnostic values of the last `forward`, with one row per window."""
        return {}
