"""Explicit SIMD vectors for Numba.

A tile is a grid (rows, columns) of vectors of LANES floats, which LLVM keeps in registers. Its shape is a
compile-time constant, and arithmetic broadcasts over the grid as in NumPy. Offsets and strides count
floats from the start of a C-contiguous array, without bounds checks.
"""

import math
import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from amanet.network.numba_backend.processor import LANES

VECTOR = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class Tile(types.Type):
    def __init__(self, rows: int, columns: int) -> None:
        super().__init__(f"Tile({rows}, {columns})")
        self.rows, self.columns = rows, columns
        self.cells = list(product(range(rows), range(columns)))


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(VECTOR, len(tile.cells)))


def define_intrinsic(infer_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from `emit(builder, result_type, *operands)`. `infer_type` gives its result type.

    `emit` receives an array as a float pointer, a tile or a float as a function from a cell to its vector,
    and an integer as 64 bits.
    """

    def wrap_emitter(emit: Callable[..., Any]) -> Any:
        def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
            operands = [_convert_operand(context, builder, *pair) for pair in pairs]
            emitted = emit(builder, signature.return_type, *operands)
            if isinstance(signature.return_type, Tile):
                return cgutils.pack_array(builder, emitted)
            return context.get_dummy_value() if emitted is None else emitted

        def resolve_signature(context: Any, *arguments: Any) -> Any:
            returned = infer_type(*arguments)
            return returned and (returned(types.StarArgTuple.from_types(arguments)), lower_call)

        resolve_signature.__name__ = emit.__name__
        return intrinsic(prefer_literal=True)(resolve_signature)

    return wrap_emitter


def _convert_operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        if kind.layout != "C" or kind.dtype != types.float32:
            raise TypeError(f"Tiles require C-contiguous float32 arrays, got {kind}.")
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, Tile):

        def get_cell(row: int, column: int) -> Any:
            return builder.extract_value(value, row % kind.rows * kind.columns + column % kind.columns)

        get_cell.tile = kind  # type: ignore[attr-defined]
        return get_cell
    if isinstance(kind, types.Float):
        vector = _splat_scalar(builder, context.cast(builder, value, kind, types.float32))
        return lambda row, column: vector
    return context.cast(builder, value, kind, types.int64)


def _infer_literal_type(rows: Any, columns: Any = types.literal(1)) -> Tile | None:
    is_literal = isinstance(rows, types.IntegerLiteral) and isinstance(columns, types.IntegerLiteral)
    return Tile(rows.literal_value, columns.literal_value) if is_literal else None


def _infer_broadcast_type(*operands: Any) -> Tile:
    tiles = [Tile(1, 1), *(operand for operand in operands if isinstance(operand, Tile))]
    return Tile(max(tile.rows for tile in tiles), max(tile.columns for tile in tiles))


def make_constant(value: float) -> Any:
    return ir.Constant(VECTOR, [value] * LANES)


def _shuffle_lanes(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(INTEGERS, lanes))


def _splat_scalar(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.Constant(VECTOR, None), scalar, ir.IntType(32)(0))
    return _shuffle_lanes(builder, vector, vector, [0] * LANES)


def _get_address(builder: Any, data: Any, offset: Any, row: int, stride: Any, column: int = 0) -> Any:
    shift = builder.add(builder.mul(stride, stride.type(row)), stride.type(column * LANES))
    return builder.gep(builder.gep(data, [offset]), [shift])


def _cast_pointer(builder: Any, address: Any) -> Any:
    return builder.bitcast(address, VECTOR.as_pointer())


def _emit_fma(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    signature = ir.FunctionType(VECTOR, [VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [first, second, addend])


def _clamp_value(builder: Any, value: Any, comparison: str, bound: Any) -> Any:
    """Return `bound` where `comparison` holds, and `value` elsewhere. NaN propagates, as in PyTorch."""
    return builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)


@define_intrinsic(_infer_literal_type)
def zero_tile(builder: Any, tile: Tile, rows: Any, columns: Any) -> Any:
    return [make_constant(0.0) for _ in tile.cells]


@define_intrinsic(lambda array, offset, rows, stride, columns: _infer_literal_type(rows, columns))
def load_tile(builder: Any, tile: Tile, data: Any, offset: Any, rows: Any, stride: Any, columns: Any) -> Any:
    """Read `rows` rows, `stride` apart, of `columns` adjacent vectors."""
    addresses = (_get_address(builder, data, offset, row, stride, column) for row, column in tile.cells)
    return [builder.load(_cast_pointer(builder, address), align=4) for address in addresses]


@define_intrinsic(lambda array, offset: Tile(1, 1))
def load_vector(builder: Any, tile: Tile, data: Any, offset: Any) -> Any:
    return [builder.load(_cast_pointer(builder, builder.gep(data, [offset])), align=4)]


@define_intrinsic(lambda array, offset, rows, stride: _infer_literal_type(rows))
def load_scalars(builder: Any, tile: Tile, data: Any, offset: Any, rows: Any, stride: Any) -> Any:
    """Read `rows` floats, `stride` apart, and broadcast each to the lanes of its row."""
    addresses = (_get_address(builder, data, offset, row, stride) for row, _ in tile.cells)
    return [_splat_scalar(builder, builder.load(address)) for address in addresses]


@define_intrinsic(lambda array, offset, stride, tile: types.none)
def store_tile(builder: Any, _: Any, data: Any, offset: Any, stride: Any, values: Any) -> None:
    """Write a tile in the layout that `load_tile` reads."""
    for row, column in values.tile.cells:
        address = _get_address(builder, data, offset, row, stride, column)
        builder.store(values(row, column), _cast_pointer(builder, address), align=4)


@define_intrinsic(lambda tile: Tile(tile.columns, tile.rows))
def transpose_grid(builder: Any, tile: Tile, values: Any) -> Any:
    """Swap the rows and columns of the grid, without changing any vector."""
    return [values(column, row) for row, column in tile.cells]


@define_intrinsic(lambda tile: tile)
def transpose_lanes(builder: Any, tile: Tile, values: Any) -> Any:
    """Swap the rows and lanes of a tile (LANES, 1), by repeated interleaving."""
    rows, half = [values(*cell) for cell in tile.cells], LANES // 2
    masks = [[start + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for start in (0, half)]
    for _ in range(LANES.bit_length() - 1):
        rows = [_shuffle_lanes(builder, rows[i], rows[i + half], mask) for i in range(half) for mask in masks]
    return rows


@define_intrinsic(lambda tile: Tile(1, tile.columns))
def sum_rows(builder: Any, tile: Tile, values: Any) -> Any:
    totals = []
    for _, column in tile.cells:
        terms = [values(row, column) for row in range(values.tile.rows)]
        while len(terms) > 1:
            terms = [*terms[2:], builder.fadd(*terms[:2])]
        totals += terms
    return totals


@define_intrinsic(_infer_broadcast_type)
def fma(builder: Any, tile: Tile, first: Any, second: Any, addend: Any) -> Any:
    """Return first * second + addend. A column times a row is their outer product."""
    return [_emit_fma(builder, first(*cell), second(*cell), addend(*cell)) for cell in tile.cells]


# Minimax coefficients of (e**r - 1) / r for |r| <= log(2) / 2, highest power first: e**r to 2e-7.
_EXP_COEFFICIENTS = (0.008290314, 0.04189793, 0.16667636, 0.49999149, 0.9999997)
# Adding this constant rounds to an integer n, and leaves the biased exponent of 2**n in the lowest bits.
_ROUNDING_BIAS = 1.5 * 2**23 + 127


def _emit_negative_expm1(builder: Any, value: Any) -> Any:
    value = _clamp_value(builder, value, ">", make_constant(0.0))
    value = _clamp_value(builder, value, "<", make_constant(-30.0))
    rounded = _emit_fma(builder, value, make_constant(1 / math.log(2)), make_constant(_ROUNDING_BIAS))
    power = builder.fsub(rounded, make_constant(_ROUNDING_BIAS))
    remainder = _emit_fma(builder, power, make_constant(-math.log(2)), value)
    series = make_constant(_EXP_COEFFICIENTS[0])
    for coefficient in (*_EXP_COEFFICIENTS[1:], 1.0):
        series = _emit_fma(builder, series, remainder, make_constant(coefficient))
    exponent = builder.shl(builder.bitcast(rounded, INTEGERS), ir.Constant(INTEGERS, [23] * LANES))
    return _emit_fma(builder, series, builder.bitcast(exponent, VECTOR), make_constant(-1.0))


@define_intrinsic(_infer_broadcast_type)
def elu(builder: Any, tile: Tile, values: Any) -> Any:
    inputs = (values(*cell) for cell in tile.cells)
    return [_clamp_value(builder, _emit_negative_expm1(builder, value), "<", value) for value in inputs]


@define_intrinsic(_infer_broadcast_type)
def backprop_elu(builder: Any, tile: Tile, gradients: Any, outputs: Any) -> Any:
    """Return gradients times the ELU's slope, which is min(output, 0) + 1."""
    below_zero = {cell: _clamp_value(builder, outputs(*cell), ">", make_constant(0.0)) for cell in tile.cells}
    return [_emit_fma(builder, gradients(*cell), below_zero[cell], gradients(*cell)) for cell in tile.cells]


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    @define_intrinsic(_infer_broadcast_type)
    def emit_operator(builder: Any, tile: Tile, first: Any, second: Any) -> Any:
        return [getattr(builder, instruction)(first(*cell), second(*cell)) for cell in tile.cells]

    def select_overload(first: Any, second: Any) -> Any:
        def apply_operator(first: Any, second: Any) -> Any:
            return emit_operator(first, second)

        return apply_operator if isinstance(first, Tile) else None

    for function in operators:
        overload(function)(select_overload)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul)
