"""Kernels of the multi-scale block and the spatial convolution, by row (one channel of one window).

    active[k, t] = ELU(bias[k] + Σ_j weights[j, k] · row[t + j])     with the batch norm folded in
    merged[f, t] = Σ_k merge[k, f] · active[k, t]
    out[t, f·D + d] = Σ_channels spatial[channel, d, f] · merged[f, t]

The vector axis is time. Filters form banks of ROWS, and `tap_ranges[bank]` bounds the taps j of a bank.
A row's `state` is `active` followed by `merged`, with layout [bank][t / SPAN][ROWS][SPAN]. `states` holds
either one state per row, or a single cache-resident state that the backward pass recomputes.
"""

import numpy as np

from amanet.network.numba_backend.compilation import compile_kernel, compile_subroutine
from amanet.network.numba_backend.layer import Array
from amanet.network.numba_backend.processor import LANES, ROWS, SPAN
from amanet.network.numba_backend.simd import (
    backprop_elu,
    elu,
    fma,
    load_scalars,
    load_tile,
    load_vector,
    store_tile,
    sum_rows,
    transpose_grid,
    transpose_lanes,
    zero_tile,
)

TILE = ROWS * SPAN


@compile_subroutine
def _copy_row(windows: Array, window: int, channel: int, row: Array, n_before: int) -> None:
    source, target = windows[window, channel], row[n_before:]
    for t in range(len(source)):
        target[t] = source[t]


@compile_subroutine
def _sum_lanes(vectors: Array, sums: Array) -> None:
    """Move the sum of each vector into `sums`, whose length is a multiple of LANES, and clear it."""
    for first in range(0, sums.size, LANES):
        block = transpose_lanes(load_tile(vectors, first * LANES, LANES, LANES, 1))
        store_tile(sums, first, 0, sum_rows(block))
        store_tile(vectors, first * LANES, LANES, zero_tile(LANES, 1))


@compile_kernel
def accumulate_moments(windows: Array, n_before: int, row: Array, moments: Array) -> None:
    """Add patch·patchᵀ, summed over all patches of `windows`, to moments[:-1], and patch to moments[-1].

    Only the first row of that matrix requires a pass over time: each step along a diagonal removes one
    product at the start of `row` and adds one at its end. For i > 0, moments[i] holds these differences.
    """
    n_times, (n_rows, width) = windows.shape[2], moments.shape
    lagged, lag_sums = np.zeros(width * LANES, np.float32), np.zeros(width, np.float32)
    head = np.zeros_like(row)
    for window in range(windows.shape[0]):
        for channel in range(windows.shape[1]):
            _copy_row(windows, window, channel, row, n_before)
            for t in range(n_times):
                head[t] = row[t]
            for lag in range(0, n_rows - 1, ROWS):
                products = load_tile(lagged, lag * LANES, ROWS, LANES, 1)
                for t in range(0, n_times, LANES):
                    products = fma(load_vector(head, t), load_tile(row, t + lag, ROWS, 1, 1), products)
                store_tile(lagged, lag * LANES, LANES, products)
            total = zero_tile(1, 1)
            for t in range(0, n_times, LANES):
                total += load_vector(head, t)
            for lag in range(0, width, LANES):
                for i in range(n_rows - 2):
                    index = (i + 1) * width + lag
                    tail = load_vector(row, n_times + i + lag)
                    added = fma(row[n_times + i], tail, load_vector(moments, index))
                    store_tile(moments, index, 0, fma(-row[i], load_vector(row, i + lag), added))
                index = (n_rows - 1) * width + lag
                added = load_vector(moments, index) + load_vector(row, n_times + lag)
                store_tile(moments, index, 0, added - load_vector(row, lag))
            index = (width - 1) * LANES
            store_tile(lagged, index, 0, load_vector(lagged, index) + total)
    _sum_lanes(lagged, lag_sums)
    for lag in range(width):
        moments[0, lag] += lag_sums[lag]


@compile_subroutine
def _compute_state(row: Array, filters: Array, tap_ranges: Array, merge: Array, state: Array) -> None:
    """Fill one row's state. `filters` is the weights, with the bias as its last row."""
    (n_active, n_merged), n_padded = merge.shape, state.shape[1]
    for t in range(0, n_padded, SPAN):
        for bank in range(n_active // ROWS):
            total = zero_tile(ROWS, 2) + load_scalars(filters, filters.size - n_active + bank * ROWS, ROWS, 1)
            for j in range(tap_ranges[bank, 0], tap_ranges[bank, 1]):
                weights = load_scalars(filters, j * n_active + bank * ROWS, ROWS, 1)
                total = fma(weights, load_tile(row, t + j, 1, 0, 2), total)
            store_tile(state, (bank * n_padded + t) * ROWS, SPAN, elu(total))
        for f in range(0, n_merged, ROWS):
            total = zero_tile(ROWS, 2)
            for first in range(0, n_active, ROWS):
                index = first * n_padded + t * ROWS
                for k in range(ROWS):
                    weights = load_scalars(merge, (first + k) * n_merged + f, ROWS, 1)
                    total = fma(weights, load_tile(state, index + k * SPAN, 1, 0, 2), total)
            store_tile(state, (n_active + f) * n_padded + t * ROWS, SPAN, total)


@compile_kernel
def compute_forward(
    windows: Array, n_before: int, filters: Array, tap_ranges: Array, merge: Array, spatial: Array,
    row: Array, maps: Array, states: Array, out: Array,
) -> None:  # fmt: skip
    """Fill `out` (n_windows, n_times, n_maps). `maps` (n_maps or more, pitch) is scratch."""
    n_windows, n_chans, n_times = windows.shape
    (n_active, n_merged), depth = merge.shape, spatial.shape[1]
    n_padded, pitch, n_maps = states.shape[2], maps.shape[1], out.shape[2]
    for window in range(n_windows):
        for index in range(0, maps.size, LANES):
            store_tile(maps, index, 0, zero_tile(1, 1))
        for channel in range(n_chans):
            _copy_row(windows, window, channel, row, n_before)
            state = states[(window * n_chans + channel) % len(states)]
            _compute_state(row, filters, tap_ranges, merge, state)
            for f in range(0, n_merged, ROWS):
                for d in range(depth):
                    weights = load_scalars(spatial, (channel * depth + d) * n_merged + f, ROWS, 1)
                    for t in range(0, n_padded, SPAN):
                        merged = load_tile(state, (n_active + f) * n_padded + t * ROWS, ROWS, SPAN, 2)
                        index = (f * depth + d) * pitch + t
                        total = fma(weights, merged, load_tile(maps, index, ROWS, depth * pitch, 2))
                        store_tile(maps, index, depth * pitch, total)
        for first in range(0, n_maps, LANES):
            for start in range(0, n_times, LANES):
                t = min(start, n_times - LANES)
                block = transpose_lanes(load_tile(maps, first * pitch + t, LANES, pitch, 1))
                store_tile(out, (window * n_times + t) * n_maps + first, n_maps, block)


@compile_kernel
def compute_backward(
    windows: Array, n_before: int, filters: Array, tap_ranges: Array, merge: Array, spatial: Array,
    row: Array, maps: Array, states: Array, d_out: Array, d_state: Array, partial: Array, gradients: Array,
) -> None:  # fmt: skip
    """Fill `gradients` for `filters` (with a padding row before the bias), `merge`ᵀ and `spatial`.

    `partial` holds a vector of partial sums per gradient. `d_state` is scratch for one bank and `merged`.
    """
    n_windows, n_chans, n_times = windows.shape
    (n_active, n_merged), depth = merge.shape, spatial.shape[1]
    n_padded, pitch, n_maps = states.shape[2], maps.shape[1], d_out.shape[2]
    bias_index, merge_index = filters.size, filters.size + n_active
    spatial_index = merge_index + merge.size
    bank_size = ROWS * n_padded  # also the index of the gradient of `merged` in `d_state`
    for index in range(0, maps.size, LANES):
        store_tile(maps, index, 0, zero_tile(1, 1))
    for window in range(n_windows):
        for first in range(0, n_maps, LANES):
            for start in range(0, n_times, LANES):
                t = min(start, n_times - LANES)
                block = load_tile(d_out, (window * n_times + t) * n_maps + first, LANES, n_maps, 1)
                store_tile(maps, first * pitch + t, pitch, transpose_lanes(block))
        for channel in range(n_chans):
            _copy_row(windows, window, channel, row, n_before)
            state = states[(window * n_chans + channel) % len(states)]
            if len(states) == 1:
                _compute_state(row, filters, tap_ranges, merge, state)

            for f in range(0, n_merged, ROWS):
                for d in range(depth):
                    entry = (channel * depth + d) * n_merged + f
                    weights = load_scalars(spatial, entry, ROWS, 1)
                    d_weights = load_tile(partial, (spatial_index + entry) * LANES, ROWS, LANES, 1)
                    for t in range(0, n_padded, LANES):
                        index = f * n_padded + t // SPAN * TILE + t % SPAN
                        d_map = load_tile(maps, (f * depth + d) * pitch + t, ROWS, depth * pitch, 1)
                        merged = load_tile(state, n_active * n_padded + index, ROWS, SPAN, 1)
                        d_weights = fma(d_map, merged, d_weights)
                        index += bank_size
                        previous = load_tile(d_state, index, ROWS, SPAN, 1) if d else zero_tile(ROWS, 1)
                        store_tile(d_state, index, SPAN, fma(weights, d_map, previous))
                    store_tile(partial, (spatial_index + entry) * LANES, LANES, d_weights)

            for bank in range(n_active // ROWS):
                first, active_index = bank * ROWS, bank * bank_size
                d_bias = load_tile(partial, (bias_index + first) * LANES, ROWS, LANES, 1)
                for index in range(0, bank_size, TILE):
                    d_active = zero_tile(ROWS, 2)
                    for f in range(0, n_merged, ROWS):
                        start = bank_size + f * n_padded + index
                        for i in range(ROWS):
                            d_merged = load_tile(d_state, start + i * SPAN, 1, 0, 2)
                            weights = load_scalars(merge, first * n_merged + f + i, ROWS, n_merged)
                            d_active = fma(weights, d_merged, d_active)
                    d_filtered = backprop_elu(d_active, load_tile(state, active_index + index, ROWS, SPAN, 2))
                    store_tile(d_state, index, SPAN, d_filtered)
                    d_bias += transpose_grid(sum_rows(transpose_grid(d_filtered)))
                store_tile(partial, (bias_index + first) * LANES, LANES, d_bias)

                for f in range(0, n_merged, 2):
                    sums_index = (merge_index + f * n_active + first) * LANES
                    sums = load_tile(partial, sums_index, 2, n_active * LANES, ROWS)
                    pair_index = bank_size + f // ROWS * bank_size + f % ROWS * SPAN
                    for tile_index in range(0, bank_size, TILE):
                        for index in range(tile_index, tile_index + SPAN, LANES):
                            active = transpose_grid(load_tile(state, active_index + index, ROWS, SPAN, 1))
                            sums = fma(load_tile(d_state, pair_index + index, 2, SPAN, 1), active, sums)
                    store_tile(partial, sums_index, n_active * LANES, sums)

                for j in range(tap_ranges[bank, 0], tap_ranges[bank, 1], 2):
                    sums_index = (j * n_active + first) * LANES
                    sums = load_tile(partial, sums_index, 2, n_active * LANES, ROWS)
                    for t in range(0, n_padded, SPAN):
                        for lane in range(0, SPAN, LANES):
                            d_bank = transpose_grid(load_tile(d_state, t * ROWS + lane, ROWS, SPAN, 1))
                            sums = fma(load_tile(row, t + lane + j, 2, 1, 1), d_bank, sums)
                    store_tile(partial, sums_index, n_active * LANES, sums)
    _sum_lanes(partial, gradients)
