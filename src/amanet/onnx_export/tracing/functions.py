"""The NumPy functions that accept tensors. Importing this module registers them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from amanet.onnx_export.tracing.jacobi import decompose_symmetric
from amanet.onnx_export.tracing.tensor import NUMPY_FUNCTIONS, MaskedTensor, Tensor, convert_to_tensor


def _convert_all(values: Sequence[Any]) -> list[Tensor]:
    builder = next(value.builder for value in values if isinstance(value, Tensor))
    return [convert_to_tensor(builder, value) for value in values]


def _select_values(*arguments: Any) -> Tensor:
    condition, first, second = _convert_all(arguments)
    if first.dtype == second.dtype == bool:  # ONNX Runtime has no Where for bool
        return (condition & first) | (~condition & second)
    first, second = first.astype(float), second.astype(float)
    return condition.apply("Where", np.where(condition.example, first.example, second.example), first, second)


def _concatenate_tensors(values: Sequence[Any], axis: int = 0) -> Tensor:
    first, *others = tensors = [tensor.astype(float) for tensor in _convert_all(values)]
    example = np.concatenate([tensor.example for tensor in tensors], axis)
    return first.apply("Concat", example, *others, axis=axis)


def _move_axis(tensor: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(len(tensor.shape)))
    order.insert(destination % len(order), order.pop(source))
    return tensor.apply("Transpose", tensor.example.transpose(order), perm=order)


def _contract_axis(first: Any, second: Any, axes: int | tuple[int, int]) -> Tensor:
    first_axis, second_axis = axes if isinstance(axes, tuple) else {1: (-1, 0)}[axes]
    first, second = np.moveaxis(first, first_axis, -1), np.moveaxis(second, second_axis, 0)
    return (first @ second.reshape(len(second), -1)).reshape(*first.shape[:-1], *second.shape[1:])


def _sort_last_axis(tensor: Tensor, axis: int = -1) -> Tensor:
    size = tensor.builder.add_constant(np.array([tensor.shape[axis]], np.int64))
    name, _ = tensor.builder.add_node("TopK", [tensor.name, size], 2, axis=axis, largest=0)
    return Tensor(tensor.builder, name, tensor.example)


def _compute_median(selection: MaskedTensor, axis: int = -1, keepdims: bool = False) -> Tensor:
    """Return the median of the selected entries of the last axis, or infinity if there is none."""
    ordered: Any = np.sort(np.where(selection.mask, selection.values, np.inf))
    middle = (selection.mask.sum() - [1, 0]).clip(0) // 2
    return ordered.take(middle, -1).mean(axis, keepdims)


NUMPY_FUNCTIONS.update(
    {
        np.append: lambda *values: np.concatenate([tensor.reshape(-1) for tensor in _convert_all(values)]),
        np.einsum: lambda subscripts, first, second, **_: (first * second).sum(
            {"...t,...t->...": -1}[subscripts]
        ),
        np.concatenate: _concatenate_tensors,
        np.diag: lambda vector: vector * np.eye(len(vector)),
        np.linalg.eigh: decompose_symmetric,
        np.median: _compute_median,
        np.moveaxis: _move_axis,
        np.shape: lambda tensor: tensor.shape,
        np.sort: _sort_last_axis,
        np.stack: lambda values: np.concatenate([tensor[None] for tensor in _convert_all(values)]),
        np.tensordot: _contract_axis,
        np.trace: lambda tensor, axis1=-2, axis2=-1: tensor.trace(),
        np.vdot: lambda first, second: (first * second).sum(),
        np.zeros_like: lambda tensor: np.zeros_like(tensor.example),
        np.where: _select_values,
    }
)
