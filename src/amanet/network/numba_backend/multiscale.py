"""The multi-scale block and the channel reduction as one layer, with the batch norms folded into the filters.

A filter's output is linear in its input patch. If the patches have mean m and covariance C, a filter w has
batch mean w·m and variance wᵀCw, so its batch norm reduces to a scale on its weights and a bias.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from amanet.network.architecture import ConvSpec, LayerSpec, MultiScaleSpec, compute_padding
from amanet.network.numba_backend import multiscale_kernels as kernels
from amanet.network.numba_backend import processor
from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.numba_backend.norm import MEAN, SCALE, SHIFT, VARIANCE, update_statistics
from amanet.network.numba_backend.processor import LANES, ROWS, SPAN, allocate_buffer, round_up
from amanet.network.numba_backend.threads import Mapper

# Threads process whole shards, whose sums are added in order, so results do not depend on the thread count.
SHARD_SIZE = 4


@compile_kernel
def _reduce_moments(moments: Array, count: int, mean: Array, covariance: Array) -> None:
    """Reduce the shards' `moments` (see `accumulate_moments`) to `mean` and `covariance`."""
    n_taps, total = len(mean), 0.0
    for i in range(n_taps):
        for shard in range(len(moments)):
            total += moments[shard, n_taps, i - 1] if i else moments[shard, 0, moments.shape[2] - 1]
        mean[i] = total / count
    for lag in range(n_taps):
        total = 0.0
        for i in range(n_taps - lag):
            for shard in range(len(moments)):
                total += moments[shard, i, lag]
            covariance[i, i + lag] = covariance[i + lag, i] = total / count - mean[i] * mean[i + lag]


class FusedMultiScaleConv(FusedLayer):
    """`reduction` is the spatial convolution, or the mean over channels."""

    def __init__(
        self, shape: tuple[int, ...], spec: MultiScaleSpec, reduction: LayerSpec, context: LayerContext,
        mapper: Mapper,
    ) -> None:  # fmt: skip
        (n_windows, n_chans, n_times), n_filters = shape, spec.merge.n_out
        depth = reduction.n_out // n_filters if isinstance(reduction, ConvSpec) else 1
        n_merged, n_taps = round_up(n_filters, ROWS), max(conv.size for conv in spec.filters)
        n_active, self._n_before = len(spec.filters) * n_merged, compute_padding(n_taps)[0]
        self.shape, self._mapper = MapShape(n_windows, n_times, n_filters * depth), mapper

        self._weights, self._d_weights = np.zeros((2, n_taps, n_active))
        self._filters = allocate_buffer(n_taps + 1, n_active)
        self._merge = allocate_buffer(n_active, n_merged)
        self._spatial = allocate_buffer(n_chans, depth, n_merged)
        self._mean, self._covariance = np.zeros(n_taps), np.zeros((n_taps, n_taps))
        self._table, self._d_norm = np.zeros((4, n_active)), np.zeros((2, n_active))

        sizes = np.cumsum([(n_taps + 2) * n_active, self._merge.size, self._spatial.size])
        self._gradient = allocate_buffer(round_up(sizes[-1], LANES))
        d_filters, d_merge, d_spatial, _ = np.split(self._gradient, sizes)
        self._d_filters = d_filters.reshape(-1, n_active)

        # Pairs of views (kernel layout, state dict layout), so that either transfer is a single copy.
        self._parameters: list[tuple[Array, Array]] = []
        self._gradients: list[tuple[Array, Array]] = []

        def bind_weight(conv: LayerSpec, packed: Array, d_packed: Array) -> None:
            weight, d_weight = context.get_parameter(conv)
            self._parameters.append((packed, weight.reshape(packed.shape)))
            self._gradients.append((d_packed, d_weight.reshape(packed.shape)))

        self._norms, tap_ranges = [], []
        for branch, (conv, norm) in enumerate(zip(spec.filters, spec.norms, strict=True)):
            first_tap = self._n_before - compute_padding(conv.size)[0]
            taps = slice(first_tap, first_tap + conv.size)
            columns = slice(branch * n_merged, branch * n_merged + n_filters)
            tap_ranges += [(taps.start, taps.stop)] * (n_merged // ROWS)
            bind_weight(conv, self._weights[taps, columns].T, self._d_weights[taps, columns].T)
            norm_state, norm_gradients = context.get_norm(norm)
            self._gradients += zip(self._d_norm[:, columns], norm_gradients, strict=True)
            self._norms.append((self._table[:, columns], norm_state))
        merges = (matrix.reshape(n_merged, -1, n_merged) for matrix in (self._merge.T, d_merge))
        bind_weight(spec.merge, *(matrix[:n_filters, :, :n_filters] for matrix in merges))
        if isinstance(reduction, ConvSpec):
            d_spatial = d_spatial.reshape(self._spatial.shape)
            bind_weight(reduction, self._spatial.T[:n_filters], d_spatial.T[:n_filters])
        else:
            self._spatial[..., :n_filters] = 1 / n_chans
        self._constants = (self._n_before, self._filters, np.array(tap_ranges), self._merge)

        n_shards, n_padded = -(-n_windows // SHARD_SIZE), round_up(n_times, SPAN)
        n_lags = round_up(round_up(n_taps, ROWS) + 1, LANES)
        self._rows = allocate_buffer(n_shards, n_padded + round_up(n_taps, LANES) + n_lags)
        # The extra vector maps the rows of a tile to different cache sets.
        self._maps = allocate_buffer(n_shards, round_up(n_merged * depth, LANES), n_padded + LANES)
        state_bytes = 4 * n_shards * SHARD_SIZE * n_chans * (n_active + n_merged) * n_padded
        n_states = (
            SHARD_SIZE * n_chans if context.requires_grad and state_bytes <= processor.MAX_SAVED_BYTES else 1
        )
        self._states = allocate_buffer(n_shards, n_states, n_active + n_merged, n_padded)
        self._d_states = allocate_buffer(n_shards, ROWS + n_merged, n_padded)
        self._moments = allocate_buffer(n_shards, n_taps + 1, n_lags)
        self._partials = allocate_buffer(n_shards, len(self._gradient), LANES)
        self._sums = allocate_buffer(n_shards, len(self._gradient))
        self._out = self.shape.allocate_maps()

    def pack_parameters(self, training: bool) -> None:
        for packed, weight in self._parameters:
            packed[...] = weight
        if not training:
            self._fold_norms(0)

    def _fold_norms(self, count: int) -> None:
        for table, norm in self._norms:
            update_statistics(table, count, *norm)
        self._filters[:-1] = self._weights * self._table[SCALE]
        self._filters[-1] = self._table[SHIFT]

    def _set_input(self, windows: Any) -> None:
        self._shard_windows: Sequence[Array] = [
            windows[start : start + SHARD_SIZE] for start in range(0, len(windows), SHARD_SIZE)
        ]

    def _get_spatial_filters(self, shard: int) -> Array:
        return self._spatial

    def _map_shards(self, function: Callable[[int], None]) -> int:
        list(self._mapper(function, range(len(self._shard_windows))))
        return len(self._shard_windows)

    def _get_arguments(self, shard: int) -> tuple[Any, ...]:
        scratch = self._rows[shard], self._maps[shard], self._states[shard]
        return self._shard_windows[shard], *self._constants, self._get_spatial_filters(shard), *scratch

    def _accumulate_shard(self, shard: int) -> None:
        windows = self._shard_windows[shard]
        kernels.accumulate_moments(windows, self._n_before, self._rows[shard], self._moments[shard])

    def _forward_shard(self, shard: int) -> None:
        kernels.compute_forward(*self._get_arguments(shard), self._out[shard * SHARD_SIZE :])

    def _backward_shard(self, shard: int) -> None:
        scratch = self._d_states[shard], self._partials[shard], self._sums[shard]
        kernels.compute_backward(*self._get_arguments(shard), self._d_out[shard * SHARD_SIZE :], *scratch)

    def forward(self, maps: Array, seed: int | None) -> Array:
        self._set_input(maps)
        self._training = seed is not None
        if self._training:
            count = sum(windows.size for windows in self._shard_windows)
            self._moments.fill(0)
            n_shards = self._map_shards(self._accumulate_shard)
            _reduce_moments(self._moments[:n_shards], count, self._mean, self._covariance)
            self._cross_covariance = self._covariance @ self._weights
            self._table[MEAN] = self._mean @ self._weights
            self._table[VARIANCE] = (self._weights * self._cross_covariance).sum(0)
            self._fold_norms(count)
        self._map_shards(self._forward_shard)
        return self._out[: sum(map(len, self._shard_windows))]

    def backward(self, d_out: Array) -> Array:
        self._d_out = d_out
        self._sums[: self._map_shards(self._backward_shard)].sum(0, out=self._gradient)
        d_folded, d_bias = self._d_filters[:-2], self._d_filters[-1]
        # Padding filters have zero variance, and their gradients are never read.
        variance = np.maximum(self._table[VARIANCE], np.finfo(np.float32).tiny)
        d_scale = (self._weights * d_folded).sum(0) - self._table[MEAN] * d_bias
        if self._training:
            d_folded = d_folded - self._mean[:, None] * d_bias - self._cross_covariance * (d_scale / variance)
        self._d_weights[...] = d_folded * self._table[SCALE]
        self._d_norm[0], self._d_norm[1] = d_scale / np.sqrt(variance), d_bias
        for d_packed, gradient in self._gradients:
            gradient[...] = d_packed
        return d_out
