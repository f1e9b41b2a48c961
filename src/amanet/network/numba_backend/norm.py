"""Batch norm, ELU and average pooling in one layer. The vector axis is the feature map.

out[t, f] = mean over the pooling window of ELU(scale[f] · maps[t, f] + shift[f])
"""

import numpy as np

from amanet.network.architecture import AveragePoolSpec, BatchNormSpec
from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.numba_backend.processor import LANES, allocate_buffer
from amanet.network.numba_backend.simd import backprop_elu, elu, fma, load_vector, store_tile, zero_tile

MEAN, VARIANCE, SCALE, SHIFT = range(4)  # the rows of a table of statistics


@compile_kernel
def update_statistics(
    table: Array, count: int, weight: Array, bias: Array, running_mean: Array, running_var: Array,
    n_batches: Array, momentum: float, eps: float,
) -> None:  # fmt: skip
    """Compute the scale and shift from the statistics of `count` values, or the running ones if it is 0.

    On return, the variance in `table` includes `eps`.
    """
    n_batches[0] += count > 0
    for f in range(len(weight)):
        if count:
            running_mean[f] += momentum * (table[MEAN, f] - running_mean[f])
            running_var[f] += momentum * (table[VARIANCE, f] * count / (count - 1) - running_var[f])
        else:
            table[MEAN, f], table[VARIANCE, f] = running_mean[f], running_var[f]
        table[VARIANCE, f] = max(table[VARIANCE, f], 0) + eps
        table[SCALE, f] = weight[f] / np.sqrt(table[VARIANCE, f])
        table[SHIFT, f] = bias[f] - table[SCALE, f] * table[MEAN, f]


@compile_kernel
def _compute_moments(maps: Array, table: Array) -> None:
    n_windows, n_times, width = maps.shape
    for f in range(0, width, LANES):
        # Summing deviations from a pivot, window by window, limits the float32 rounding error.
        pivot = zero_tile(1, 1)
        for t in range(n_times):
            pivot = fma(load_vector(maps, t * width + f), 1 / n_times, pivot)
        mean, square = zero_tile(1, 1), zero_tile(1, 1)
        for window in range(n_windows):
            total, total_square = zero_tile(1, 1), zero_tile(1, 1)
            for t in range(window * n_times, (window + 1) * n_times):
                deviation = load_vector(maps, t * width + f) - pivot
                total += deviation
                total_square = fma(deviation, deviation, total_square)
            mean = fma(total, 1 / (n_windows * n_times), mean)
            square = fma(total_square, 1 / (n_windows * n_times), square)
        store_tile(table, MEAN * width + f, 0, pivot + mean)
        store_tile(table, VARIANCE * width + f, 0, square - mean * mean)


@compile_kernel
def _apply_norm(maps: Array, table: Array, pool_size: int, out: Array) -> None:
    (n_windows, n_times, width), n_pooled = maps.shape, out.shape[1]
    for window in range(n_windows):
        for f in range(0, width, LANES):
            scale, shift = load_vector(table, SCALE * width + f), load_vector(table, SHIFT * width + f)
            for pooled in range(n_pooled):
                total = zero_tile(1, 1)
                for t in range(pooled * pool_size, (pooled + 1) * pool_size):
                    total += elu(fma(load_vector(maps, (window * n_times + t) * width + f), scale, shift))
                store_tile(out, (window * n_pooled + pooled) * width + f, 0, total * (1 / pool_size))


@compile_kernel
def _backprop_pool(maps: Array, table: Array, size: int, d_out: Array, d_maps: Array, sums: Array) -> None:
    """Fill `d_maps` with the gradient g at the norm's output, and `sums` with Σg and Σg·(maps - mean)."""
    (n_windows, n_times, width), n_pooled = maps.shape, d_out.shape[1]
    for f in range(0, width, LANES):
        scale, shift = load_vector(table, SCALE * width + f), load_vector(table, SHIFT * width + f)
        mean = load_vector(table, MEAN * width + f)
        total, weighted = zero_tile(1, 1), zero_tile(1, 1)
        for window in range(n_windows):
            window_total, window_weighted = zero_tile(1, 1), zero_tile(1, 1)
            for pooled in range(n_pooled):
                d_pooled = load_vector(d_out, (window * n_pooled + pooled) * width + f) * (1 / size)
                for t in range(pooled * size, (pooled + 1) * size):
                    index = (window * n_times + t) * width + f
                    value = load_vector(maps, index)
                    gradient = backprop_elu(d_pooled, elu(fma(value, scale, shift)))
                    store_tile(d_maps, index, 0, gradient)
                    window_total += gradient
                    window_weighted = fma(gradient, value - mean, window_weighted)
            for t in range(n_pooled * size, n_times):
                store_tile(d_maps, (window * n_times + t) * width + f, 0, zero_tile(1, 1))
            total += window_total
            weighted += window_weighted
        store_tile(sums, f, 0, total)
        store_tile(sums, width + f, 0, weighted)


@compile_kernel
def _backprop_norm(
    maps: Array, table: Array, count: int, sums: Array, d_maps: Array, d_weight: Array, d_bias: Array
) -> None:
    width = maps.shape[2]
    inverse_count = 1 / count if count else 0.0  # running statistics do not depend on the batch
    for f in range(len(d_weight)):
        d_bias[f], d_weight[f] = sums[0, f], sums[1, f] / np.sqrt(table[VARIANCE, f])
        sums[0, f] *= inverse_count
        sums[1, f] *= inverse_count / table[VARIANCE, f]
    for f in range(0, width, LANES):
        scale, mean = load_vector(table, SCALE * width + f), load_vector(table, MEAN * width + f)
        offset, slope = load_vector(sums, f), load_vector(sums, width + f)
        # Iterate in reverse, since the end of both arrays is still cached.
        for index in range(maps.size - width + f, -1, -width):
            correction = fma(load_vector(maps, index) - mean, slope, offset)
            store_tile(d_maps, index, 0, scale * (load_vector(d_maps, index) - correction))


class FusedBatchNormElu(FusedLayer):
    def __init__(self, shape: MapShape, spec: BatchNormSpec, context: LayerContext, pool_size: int) -> None:
        self.shape, self._pool_size = shape._replace(n_times=shape.n_times // pool_size), pool_size
        self._norm, self._gradients = context.get_norm(spec)
        self._table, self._sums = allocate_buffer(4, shape.n_padded), allocate_buffer(2, shape.n_padded)
        self._out = self.shape.allocate_maps()
        self._d_maps = shape.allocate_maps() if pool_size > 1 else None

    def pack_parameters(self, training: bool) -> None:
        if not training:
            update_statistics(self._table, 0, *self._norm)

    def forward(self, maps: Array, seed: int | None) -> Array:
        self._maps, self._count = maps, 0 if seed is None else maps.shape[0] * maps.shape[1]
        if self._count:
            _compute_moments(maps, self._table)
            update_statistics(self._table, self._count, *self._norm)
        out = self._out[: len(maps)]
        _apply_norm(maps, self._table, self._pool_size, out)
        return out

    def backward(self, d_out: Array) -> Array:
        d_maps = d_out if self._d_maps is None else self._d_maps[: len(d_out)]
        _backprop_pool(self._maps, self._table, self._pool_size, d_out, d_maps, self._sums)
        _backprop_norm(self._maps, self._table, self._count, self._sums, d_maps, *self._gradients)
        return d_maps


class FusedAveragePool(FusedLayer):
    """Pooling without a preceding batch norm. Only ablations use it, so it has no kernel."""

    def __init__(self, shape: MapShape, spec: AveragePoolSpec, context: LayerContext) -> None:
        self.shape, self._size = shape._replace(n_times=shape.n_times // spec.size), spec.size
        self._out, self._d_maps = self.shape.allocate_maps(), shape.allocate_maps()

    def _split_time(self, maps: Array) -> Array:
        return maps[:, : self.shape.n_times * self._size].reshape(len(maps), -1, self._size, maps.shape[2])

    def forward(self, maps: Array, seed: int | None) -> Array:
        return self._split_time(maps).mean(2, out=self._out[: len(maps)])

    def backward(self, d_out: Array) -> Array:
        d_maps = self._d_maps[: len(d_out)]
        self._split_time(d_maps)[...] = d_out[:, :, None] / self._size
        d_maps[:, self.shape.n_times * self._size :] = 0
        return d_maps
