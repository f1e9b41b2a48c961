"""Efficient channel attention. The vector axis is the feature map.

gate[f] = sigmoid(Σ_j weight[j] · mean_t maps[t, f + j - radius]);    out[t, f] = gate[f] · maps[t, f]
"""

import numpy as np

from amanet.network.architecture import AttentionSpec
from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.numba_backend.processor import LANES, allocate_buffer
from amanet.network.numba_backend.simd import fma, load_vector, store_tile, zero_tile


@compile_kernel
def _apply_gates(maps: Array, n_maps: int, weight: Array, means: Array, gates: Array, out: Array) -> None:
    (n_windows, n_times, width), radius = maps.shape, len(weight) // 2
    for window in range(n_windows):
        first, last = window * n_times * width, (window + 1) * n_times * width
        for f in range(0, width, LANES):
            total = zero_tile(1, 1)
            for index in range(first + f, last, width):
                total += load_vector(maps, index)
            store_tile(means, window * width + f, 0, total * (1 / n_times))
        for f in range(n_maps):
            mixed = 0.0
            for source in range(max(0, f - radius), min(n_maps, f + radius + 1)):
                mixed += weight[source - f + radius] * means[window, source]
            gates[window, f] = 1 / (1 + np.exp(-mixed))
        for f in range(0, width, LANES):
            for index in range(first + f, last, width):
                store_tile(out, index, 0, load_vector(maps, index) * load_vector(gates, window * width + f))


@compile_kernel
def _backprop_gates(
    maps: Array, n_maps: int, weight: Array, means: Array, gates: Array, d_out: Array, scratch: Array,
    d_weight: Array,
) -> None:  # fmt: skip
    (n_windows, n_times, width), radius = maps.shape, len(weight) // 2
    for j in range(len(weight)):
        d_weight[j] = 0
    for window in range(n_windows):
        first, last = window * n_times * width, (window + 1) * n_times * width
        for f in range(0, width, LANES):
            d_gate, gate = zero_tile(1, 1), load_vector(gates, window * width + f)
            for index in range(first + f, last, width):
                d_gate = fma(load_vector(maps, index), load_vector(d_out, index), d_gate)
            store_tile(scratch, f, 0, d_gate * (gate - gate * gate))
            store_tile(scratch, width + f, 0, zero_tile(1, 1))
        for f in range(n_maps):
            for source in range(max(0, f - radius), min(n_maps, f + radius + 1)):
                d_weight[source - f + radius] += scratch[0, f] * means[window, source]
                scratch[1, source] += scratch[0, f] * weight[source - f + radius] / n_times
        for f in range(0, width, LANES):
            gate, d_mean = load_vector(gates, window * width + f), load_vector(scratch, width + f)
            for index in range(first + f, last, width):
                store_tile(d_out, index, 0, fma(load_vector(d_out, index), gate, d_mean))


class FusedECA(FusedLayer):
    def __init__(self, shape: MapShape, spec: AttentionSpec, context: LayerContext) -> None:
        self.shape, self._out = shape, shape.allocate_maps()
        weight, self._d_weight = (array.reshape(-1) for array in context.get_parameter(spec, "mix.weight"))
        means, self._gates = allocate_buffer(2, shape.n_windows, shape.n_padded)
        self._state = (shape.n_maps, weight, means, self._gates)
        self._scratch = allocate_buffer(2, shape.n_padded)

    def forward(self, maps: Array, seed: int | None) -> Array:
        self._maps, out = maps, self._out[: len(maps)]
        _apply_gates(maps, *self._state, out)
        return out

    def backward(self, d_out: Array) -> Array:
        _backprop_gates(self._maps, *self._state, d_out, self._scratch, self._d_weight)
        return d_out

    def get_activations(self) -> dict[str, Array]:
        return {"attention": self._gates[: len(self._maps), : self.shape.n_maps]}
