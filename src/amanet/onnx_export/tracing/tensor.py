"""A symbolic array: NumPy operations on it add nodes to an ONNX graph.

A tensor has a static shape and is bool or float64. Any other type is represented as float64.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper

from amanet.onnx_export.tracing.builder import GraphBuilder

type Axes = int | tuple[int, ...] | None

ARITHMETIC_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "matmul": "MatMul",
    "negative": "Neg", "absolute": "Abs", "sign": "Sign", "sqrt": "Sqrt", "exp": "Exp", "log": "Log",
    "floor": "Floor", "ceil": "Ceil", "maximum": "Max", "minimum": "Min", "equal": "Equal", "less": "Less",
    "less_equal": "LessOrEqual", "greater": "Greater", "greater_equal": "GreaterOrEqual",
}  # fmt: skip
LOGICAL_OPERATORS = {"bitwise_and": "And", "bitwise_or": "Or", "bitwise_xor": "Xor", "invert": "Not"}
COMPOSITE_UFUNCS: dict[str, Callable[..., Any]] = {
    "not_equal": lambda first, second: ~(first == second),
    "log1p": lambda values: np.log(1 + values),
    "expit": lambda values: 1 / (1 + np.exp(-values)),
    "isfinite": lambda values: abs(values) < np.inf,
    "floor_divide": lambda first, second: np.floor(first / second),
    "remainder": lambda first, second: first - first // second * second,
}
NUMPY_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}  # filled by the module `functions`


class UndecidedConditionError(Exception):
    """Python requested the truth value of the tensor `args[0]`, so both outcomes must be traced."""


class MaskedTensor(NamedTuple):
    """The result of indexing the last axis by a symbolic mask. Only `np.median` accepts it."""

    values: Tensor
    mask: Tensor

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return NUMPY_FUNCTIONS[function](*args, **kwargs)


class Tensor(NDArrayOperatorsMixin):
    """The value `name` in a graph. `example` is any array of its shape and type."""

    def __init__(self, builder: GraphBuilder, name: str, example: Any) -> None:
        example = np.asarray(example)
        self.builder, self.name = builder, name
        self.example: Any = np.broadcast_to(
            np.ones((), bool if example.dtype == bool else float), example.shape
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.example.shape

    @property
    def dtype(self) -> np.dtype:
        return self.example.dtype

    @property
    def mT(self) -> Tensor:
        return NUMPY_FUNCTIONS[np.moveaxis](self, -1, -2)

    T = mT

    def __len__(self) -> int:
        return len(self.example)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("A Tensor has no values. Use a function that is in NUMPY_FUNCTIONS.")

    def __bool__(self) -> bool:
        condition = self.astype(bool)
        if condition.name not in self.builder.assumptions:
            raise UndecidedConditionError(condition)
        return self.builder.assumptions[condition.name]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        if (name := ufunc.__name__) in COMPOSITE_UFUNCS:
            return COMPOSITE_UFUNCS[name](*inputs)
        dtype = bool if name in LOGICAL_OPERATORS else float
        tensors = [convert_to_tensor(self.builder, value).astype(dtype) for value in inputs]
        example = ufunc(*(tensor.example for tensor in tensors))
        return tensors[0].apply((ARITHMETIC_OPERATORS | LOGICAL_OPERATORS)[name], example, *tensors[1:])

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return NUMPY_FUNCTIONS[function](*args, **kwargs) if function in NUMPY_FUNCTIONS else NotImplemented

    def __getitem__(self, key: Any) -> Any:
        keys = list(key) if isinstance(key, tuple) else [key]
        if isinstance(keys[-1], Tensor):
            return MaskedTensor(self, keys[-1])
        if isinstance(keys[-1], np.ndarray):
            return self.take(np.arange(self.shape[-1])[keys[-1]], axis=-1)
        keys, result = [item for item in keys if item is not None], self
        if ... in keys:
            keys[keys.index(...) : keys.index(...) + 1] = [slice(None)] * (len(self.shape) + 1 - len(keys))
        for axis, item in enumerate(keys):
            indices = np.arange(self.shape[axis])
            if not np.array_equal(selected := np.atleast_1d(indices[item]), indices):
                result = result.take(selected, axis)
        return result.reshape(self.example[key].shape)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Assign a scalar."""
        mask = np.zeros(self.shape, bool)
        mask[key] = True
        self.name = NUMPY_FUNCTIONS[np.where](mask, value, self).astype(self.dtype).name

    def apply(self, operator: str, example: Any, *others: Any, **attributes: Any) -> Tensor:
        """Return the ONNX `operator` of this tensor and `others`, which are tensors or int64 constants."""
        names = [
            other.name if isinstance(other, Tensor) else self.builder.add_constant(np.array(other, np.int64))
            for other in others
        ]
        return Tensor(
            self.builder, self.builder.add_node(operator, [self.name, *names], **attributes)[0], example
        )

    def astype(self, dtype: Any) -> Tensor:
        if (dtype == np.dtype(bool)) == (self.dtype == bool):
            return self
        if self.dtype != bool:
            return self != 0
        return self.apply("Cast", self.example + 0.0, to=onnx.TensorProto.DOUBLE)

    def reshape(self, *shape: Any) -> Tensor:
        example = self.example.reshape(*shape)
        return self if example.shape == self.shape else self.apply("Reshape", example, example.shape)

    def take(self, indices: Any, axis: int = 0) -> Tensor:
        """Select by constant or symbolic indices, which must be in range."""
        example = self.example.take(np.zeros(np.shape(indices), int), axis)
        if isinstance(indices, Tensor):
            indices = indices.apply("Cast", indices.example, to=onnx.TensorProto.INT64)
        return self.apply("Gather", example, indices, axis=axis)

    def diagonal(self) -> Tensor:
        return self.reshape(*self.shape[:-2], -1).take(np.arange(self.shape[-1]) * (self.shape[-1] + 1), -1)

    def trace(self) -> Tensor:
        return self.diagonal().sum(-1)

    def clip(self, lower: Any, upper: Any = np.inf) -> Any:
        return np.minimum(np.maximum(self, lower), upper)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceMean", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceMax", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceMin", axis, keepdims)

    def any(self, axis: Axes = None) -> Any:
        return self.astype(bool).max(axis) > 0

    def all(self, axis: Axes = None) -> Any:
        return self.astype(bool).min(axis) > 0

    def _reduce(self, operator: str, axis: Axes, keepdims: bool) -> Tensor:
        axes = normalize_axis_tuple(range(len(self.shape)) if axis is None else axis, len(self.shape))
        example = self.example.sum(axes, float, keepdims=keepdims)
        return self.astype(float).apply(operator, example, axes, keepdims=int(keepdims))


def convert_to_tensor(builder: GraphBuilder, value: Any) -> Tensor:
    """Return `value` as a tensor. An array or a number becomes a constant."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    return Tensor(builder, builder.add_constant(array if array.dtype == bool else array.astype(float)), array)


def describe_tensor(tensor: Tensor) -> onnx.ValueInfoProto:
    """Return the declaration of `tensor` as a graph's input or output."""
    return helper.make_tensor_value_info(
        tensor.name, helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape
    )


def finish_subgraph(builder: GraphBuilder, inputs: Sequence[Any], outputs: Sequence[Any]) -> onnx.GraphProto:
    """Return the open subgraph of `builder`, with the declarations `inputs`."""
    results = []
    for output in outputs:
        # Each output must be a distinct value that the subgraph itself computes.
        tensor = convert_to_tensor(builder, output)
        results.append(Tensor(builder, builder.create_name(), tensor.example))
        builder.nodes.append(helper.make_node("Identity", [tensor.name], [results[-1].name]))
    return helper.make_graph(builder.nodes, "body", inputs, list(map(describe_tensor, results)))
