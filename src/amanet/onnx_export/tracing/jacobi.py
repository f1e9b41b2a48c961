"""The symmetric eigendecomposition, for which ONNX has no operator, by the parallel Jacobi method."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from amanet.onnx_export.tracing.tensor import Tensor, convert_to_tensor, describe_tensor, finish_subgraph

MAX_SWEEPS = 15
TOLERANCE = 1e-10  # of an off-diagonal entry, relative to the largest entry
TINY = 1e-30  # nonzero in float32 too, in which ONNX Runtime's optimizer compares constants


def decompose_symmetric(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return the ascending eigenvalues and the eigenvectors of `matrix` (n, n), as `np.linalg.eigh` does."""
    builder, key, size = matrix.builder, ("eigh", matrix.name), len(matrix)
    if key not in builder.cache:
        # Indices rotate in pairs, so an odd size is padded. The padding stays decoupled and returns last.
        basis, scale = np.eye(size, size + size % 2), abs(matrix).max() + TINY
        diagonalized, vectors = _repeat_step(
            _run_sweep, [basis.T @ (matrix / scale) @ basis, basis], MAX_SWEEPS
        )
        values, count = (
            diagonalized.diagonal()[:size] * scale,
            builder.add_constant(np.array([size], np.int64)),
        )
        names = builder.add_node("TopK", [values.name, count], 2, largest=0)
        ordered, order = (Tensor(builder, name, values.example) for name in names)
        builder.cache[key] = ordered, vectors.take(order, 1)
    return builder.cache[key]


def _run_sweep(matrix: Tensor, vectors: Tensor) -> tuple[Any, ...]:
    """Rotate every pair of indices once, and return first whether another sweep is required."""
    matrix, vectors = _repeat_step(_rotate_pairs, [matrix, vectors], len(matrix) - 1)
    magnitudes = abs(matrix)
    return (magnitudes * (1 - np.eye(len(matrix)))).max() > TOLERANCE * magnitudes.max(), matrix, vectors


def _rotate_pairs(matrix: Tensor, vectors: Tensor) -> tuple[Any, ...]:
    """Zero the entries (i, n - 1 - i), and permute the indices as in a round-robin tournament."""
    size = len(matrix)
    indices = np.arange(size)
    entries = matrix.reshape(-1)
    # Both indices of a pair read the same entry, so that their angles are exact opposites.
    off_diagonal = 2 * entries.take(np.minimum(indices, indices[::-1]) * (size - 1) + size - 1)
    difference = entries.take(indices * (size + 1)) - entries.take(indices[::-1] * (size + 1))
    sign = np.sign(difference + TINY * np.sign(indices - indices[::-1]))
    radius = np.sqrt(difference * difference + off_diagonal * off_diagonal + TINY)
    tangent = off_diagonal / (difference + sign * radius)
    permutation = np.eye(size)[:, [0, *np.roll(indices[1:], 1)]]
    rotation = (permutation + (tangent[:, None] * permutation)[::-1]) / np.sqrt(1 + tangent * tangent)[
        :, None
    ]
    return True, rotation.T @ matrix @ rotation, vectors @ rotation


def _repeat_step(
    step: Callable[..., tuple[Any, ...]], initial: Sequence[Any], max_count: int
) -> list[Tensor]:
    """Return the values after a Loop of `step`, which returns whether to continue and the next values."""
    builder = initial[0].builder
    tensors = [convert_to_tensor(builder, value) for value in initial]
    with builder.open_subgraph():
        index = helper.make_tensor_value_info(builder.create_name(), onnx.TensorProto.INT64, ())
        inputs = [
            Tensor(builder, builder.create_name(), item) for item in (True, *(t.example for t in tensors))
        ]
        body = finish_subgraph(builder, [index, *map(describe_tensor, inputs)], step(*inputs[1:]))
    controls = [builder.add_constant(np.array(value)) for value in (np.int64(max_count), True)]
    names = builder.add_node(
        "Loop", [*controls, *(tensor.name for tensor in tensors)], len(tensors), body=body
    )
    return [Tensor(builder, name, tensor.example) for name, tensor in zip(names, tensors, strict=True)]
