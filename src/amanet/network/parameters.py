"""AMANet's parameters as one float32 vector, with named views under PyTorch's state dict keys."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from amanet.network.architecture import Architecture, LayerSpec, collect_tensors

State = Mapping[str, np.ndarray]


def split_vector(vector: np.ndarray, layers: Iterable[LayerSpec]) -> dict[str, np.ndarray]:
    """Return a view into `vector` for each trainable tensor of `layers`."""
    shapes = {key: tensor.shape for key, tensor in collect_tensors(layers).items() if tensor.trainable}
    parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {key: part.reshape(shape) for (key, shape), part in zip(shapes.items(), parts, strict=True)}


class Parameters:
    """The trainable `vector` and the batch norms' `buffers`, all zero until initialized or loaded."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture, self.vector = architecture, np.zeros(architecture.n_parameters, np.float32)
        self.buffers = {
            key: np.zeros(tensor.shape, np.float32 if tensor.shape else np.int64)  # scalars are counters
            for key, tensor in collect_tensors(architecture.layers).items()
            if not tensor.trainable
        }

    @property
    def state(self) -> dict[str, np.ndarray]:
        """Writable views of all tensors. They are not cached, since copying would detach them."""
        arrays = split_vector(self.vector, self.architecture.layers) | self.buffers
        return {key: arrays[key] for key in collect_tensors(self.architecture.layers)}

    def initialize(self, seed: int) -> None:
        """Draw the initial values from PyTorch's default distributions."""
        # The second word separates this stream from those of the batches and the dropout masks.
        rng, state = np.random.default_rng([seed, 2]), self.state
        for key, (shape, fan_in, constant, _) in collect_tensors(self.architecture.layers).items():
            state[key][...] = rng.uniform(-1, 1, shape) / math.sqrt(fan_in) if fan_in else constant

    def load_state(self, state: State) -> None:
        """Copy every tensor from `state`."""
        for key, target in self.state.items():
            if state[key].shape != target.shape:
                raise ValueError(f"{key} has shape {state[key].shape}, expected {target.shape}")
            target[...] = state[key]
