"""Dropout whose mask is a hash of the seed and the index. Unlike a generator, a hash vectorizes."""

import numpy as np

from amanet.network.architecture import DropoutSpec
from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape


@compile_kernel
def _apply_dropout(values: Array, probability: float, seed: int) -> None:
    threshold, gain = np.uint32(probability * 0xFFFFFFFF), np.float32(1 / (1 - probability))
    start, key = np.uint32(seed), np.uint32(seed >> 31)
    for index in range(len(values)):
        # MurmurHash3's finalizer. `key` prevents the masks of two seeds from being shifts of each other.
        bits = np.uint32(np.uint32(index) * np.uint32(0x9E3779B1) + start)
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16)) ^ key) * np.uint32(0x85EBCA6B))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        values[index] *= gain if np.uint32(bits ^ (bits >> np.uint32(16))) >= threshold else np.float32(0)


class FusedDropout(FusedLayer):
    """Operates in place, so the previous layer must not read its output in `backward`."""

    def __init__(self, shape: MapShape, spec: DropoutSpec, context: LayerContext) -> None:
        self.shape, self._probability = shape, float(spec.probability)

    def forward(self, maps: Array, seed: int | None) -> Array:
        self._seed = seed
        return self.backward(maps)

    def backward(self, d_out: Array) -> Array:
        if self._seed is not None:
            _apply_dropout(d_out.reshape(-1), self._probability, self._seed)
        return d_out
