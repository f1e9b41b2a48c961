"""Matrix multiplication, the pointwise convolution, and the layers of the classifier."""

from typing import Any

from amanet.network.architecture import ConvSpec, EluSpec, LinearSpec
from amanet.network.numba_backend.compilation import compile_kernel, compile_subroutine
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.numba_backend.processor import LANES, ROWS, SPAN, allocate_buffer
from amanet.network.numba_backend.simd import (
    backprop_elu,
    elu,
    fma,
    load_scalars,
    load_tile,
    load_vector,
    store_tile,
    zero_tile,
)


def _compile_tile_product(rows: int, columns: int) -> Any:
    @compile_subroutine
    def multiply_tile(
        left: Array, index: int, row_step: int, term_step: int, right: Array, right_index: int, n_terms: int,
        out: Array, out_index: int, add: bool,
    ) -> None:  # fmt: skip
        width = out.shape[2]
        total = load_tile(out, out_index, rows, width, columns) if add else zero_tile(rows, columns)
        for term in range(n_terms):
            factors = load_scalars(left, index + term * term_step, rows, row_step)
            total = fma(factors, load_tile(right, right_index + term * width, 1, 0, columns), total)
        store_tile(out, out_index, width, total)

    return multiply_tile


_multiply_wide, _multiply_narrow = _compile_tile_product(ROWS, 2), _compile_tile_product(ROWS, 1)
_multiply_row = _compile_tile_product(1, 1)


@compile_kernel
def matmul(left: Array, right: Array, out: Array, n_rows: int, transposed: bool, add: bool) -> None:
    """Set (or `add` to) out[i] the product of left[i, :n_rows], optionally `transposed`, and right[i].

    The row length of `right` and `out` must be a multiple of LANES.
    """
    pitch, width = left.shape[2], out.shape[2]
    n_out, n_terms = (pitch, n_rows) if transposed else (n_rows, pitch)
    row_step, term_step = (1, pitch) if transposed else (pitch, 1)
    for i in range(len(left)):
        row = 0
        while row < n_out:
            index, column = i * left.shape[1] * pitch + row * row_step, 0
            is_full = row + ROWS <= n_out
            while column < width:
                j, k = i * right.shape[1] * width + column, (i * out.shape[1] + row) * width + column
                if is_full and column + SPAN <= width:
                    _multiply_wide(left, index, row_step, term_step, right, j, n_terms, out, k, add)
                    column += LANES
                elif is_full:
                    _multiply_narrow(left, index, row_step, term_step, right, j, n_terms, out, k, add)
                else:
                    _multiply_row(left, index, row_step, term_step, right, j, n_terms, out, k, add)
                column += LANES
            row += ROWS if is_full else 1


class FusedLinear(FusedLayer):
    """A pointwise convolution at each time step, or a linear layer over all time steps of a window."""

    def __init__(self, shape: MapShape, spec: ConvSpec | LinearSpec, context: LayerContext) -> None:
        n_steps, n_out = shape.n_times if isinstance(spec, LinearSpec) else 1, spec.n_out
        self.shape = MapShape(shape.n_windows, shape.n_times // n_steps, n_out)
        n_in = n_steps * shape.n_padded
        self._weight, self._d_weight = (a.reshape(n_out, -1, n_steps).T for a in context.get_parameter(spec))
        self._bias = context.get_parameter(spec, "bias") if "bias" in spec.tensors else None
        self._matrix, self._d_matrix = allocate_buffer(2, 1, n_in, self.shape.n_padded)
        self._transposed = allocate_buffer(1, self.shape.n_padded, n_in)
        self._packed, self._d_packed = (
            matrix.reshape(n_steps, shape.n_padded, -1)[:, : shape.n_maps, :n_out]
            for matrix in (self._matrix, self._d_matrix)
        )
        self._out, self._d_maps = self.shape.allocate_maps(), shape.allocate_maps()

    def pack_parameters(self, training: bool) -> None:
        self._packed[...] = self._weight

    def forward(self, maps: Array, seed: int | None) -> Array:
        out = self._out[: len(maps)]
        self._rows = maps.reshape(1, -1, self._matrix.shape[1])
        matmul(self._rows, self._matrix, out.reshape(1, -1, out.shape[2]), self._rows.shape[1], False, False)
        if self._bias:
            out[..., : self.shape.n_maps] += self._bias[0]
        return out

    def backward(self, d_out: Array) -> Array:
        d_rows, d_maps = d_out.reshape(1, -1, d_out.shape[2]), self._d_maps[: len(d_out)]
        matmul(self._rows, d_rows, self._d_matrix, d_rows.shape[1], True, False)
        self._d_weight[...] = self._d_packed
        if self._bias:
            d_rows[0, :, : self.shape.n_maps].sum(0, out=self._bias[1])
        self._transposed[0] = self._matrix[0].T
        matmul(d_rows, self._transposed, d_maps.reshape(self._rows.shape), d_rows.shape[1], False, False)
        return d_maps


@compile_kernel
def _apply_elu(maps: Array, d_out: Array, out: Array, backward: bool) -> None:
    for index in range(0, maps.size, LANES):
        values = elu(load_vector(maps, index))
        store_tile(out, index, 0, backprop_elu(load_vector(d_out, index), values) if backward else values)


class FusedElu(FusedLayer):
    def __init__(self, shape: MapShape, spec: EluSpec, context: LayerContext) -> None:
        self.shape, self._out = shape, shape.allocate_maps()

    def forward(self, maps: Array, seed: int | None) -> Array:
        self._maps, out = maps, self._out[: len(maps)]
        _apply_elu(maps, maps, out, False)
        return out

    def backward(self, d_out: Array) -> Array:
        _apply_elu(self._maps, d_out, d_out, True)
        return d_out
