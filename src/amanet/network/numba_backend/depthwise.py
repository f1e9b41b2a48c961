"""The depthwise temporal convolution. The vector axis is the feature map.

    out[t, f] = Σ_j weight[f, j] · maps[t + j - n_before, f]

Both of its gradients are cross-correlations of the same form.
"""

from amanet.network.architecture import ConvSpec, compute_padding
from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.numba_backend.processor import LANES, allocate_buffer
from amanet.network.numba_backend.simd import fma, load_tile, load_vector, store_tile, zero_tile

TILE_ROWS = 8


@compile_kernel
def _correlate(maps: Array, n_before: int, weights: Array, padded: Array, sums: Array, out: Array) -> None:
    """Set out[w, t] to Σ_j weights[w, j] · maps[w, t + j - n_before]. `weights` broadcasts along w."""
    (n_windows, n_times, width), n_terms, n_out = maps.shape, weights.shape[1], out.shape[1]
    for index in range(0, padded.size, LANES):
        store_tile(padded, index, 0, zero_tile(1, 1))
    for window in range(n_windows):
        for f in range(0, width, LANES):
            weights_index = window % len(weights) * n_terms * width + f
            for t in range(n_times):
                sample = load_vector(maps, (window * n_times + t) * width + f)
                store_tile(padded, (n_before + t) * LANES, 0, sample)
            for t in range(0, n_out, TILE_ROWS):
                total = zero_tile(TILE_ROWS, 1)
                for j in range(n_terms):
                    samples = load_tile(padded, (t + j) * LANES, TILE_ROWS, LANES, 1)
                    total = fma(load_vector(weights, weights_index + j * width), samples, total)
                store_tile(sums, t * LANES, LANES, total)
            for t in range(n_out):
                store_tile(out, (window * n_out + t) * width + f, 0, load_vector(sums, t * LANES))


class FusedDepthwiseConv(FusedLayer):
    def __init__(self, shape: MapShape, spec: ConvSpec, context: LayerContext) -> None:
        self.shape, self._out = shape, shape.allocate_maps()
        self._n_before, self._n_after = compute_padding(spec.size)
        self._weight, self._d_weight = (array[:, 0, 0].T for array in context.get_parameter(spec))
        self._taps, self._reversed = allocate_buffer(2, 1, spec.size, shape.n_padded)
        self._d_taps = allocate_buffer(shape.n_windows, spec.size, shape.n_padded)
        self._scratch = tuple(allocate_buffer(2, shape.n_times + spec.size + TILE_ROWS, LANES))

    def pack_parameters(self, training: bool) -> None:
        self._taps[0, :, : self.shape.n_maps] = self._weight

    def forward(self, maps: Array, seed: int | None) -> Array:
        self._maps, out = maps, self._out[: len(maps)]
        _correlate(maps, self._n_before, self._taps, *self._scratch, out)
        return out

    def backward(self, d_out: Array) -> Array:
        d_taps = self._d_taps[: len(d_out)]
        _correlate(self._maps, self._n_before, d_out, *self._scratch, d_taps)
        self._d_weight[...] = d_taps.sum(0)[:, : self.shape.n_maps]
        self._reversed[...] = self._taps[:, ::-1]
        _correlate(d_out, self._n_after, self._reversed, *self._scratch, d_out)
        return d_out
