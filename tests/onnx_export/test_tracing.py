import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx
import onnxruntime

from amanet.onnx_export.preprocessing_graph import IR_VERSION, OPSET
from amanet.onnx_export.tracing.program import Program
from amanet.onnx_export.tracing.tensor import Tensor, describe_tensor, finish_subgraph


def run_traced(function, array):
    program = Program()
    builder = program.builder
    inputs = [Tensor(builder, "array", array), Tensor(builder, "state", np.zeros(1))]
    graph = finish_subgraph(builder, list(map(describe_tensor, inputs)), program.call(function, inputs[0]))
    graph.initializer.extend(builder.initializers)
    model = onnx.helper.make_model(
        graph, ir_version=IR_VERSION, opset_imports=[onnx.helper.make_opsetid("", OPSET)]
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(
        None, {"array": array, "state": np.zeros(1)}
    )


@given(
    size=st.integers(1, 12), rank=st.integers(0, 14), exponent=st.integers(-12, 6), seed=st.integers(0, 99)
)
def test_eigendecomposition_matches_numpy(size, rank, exponent, seed):
    factor = np.random.default_rng(seed).standard_normal((size, rank))
    matrix, tolerance = factor @ factor.T * 10.0**exponent, 10.0 ** (exponent - 7)
    values, vectors = run_traced(np.linalg.eigh, matrix)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix), atol=tolerance)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(size), atol=1e-9)
    np.testing.assert_allclose(vectors * values @ vectors.T, matrix, atol=tolerance)


@given(st.lists(st.floats(-5, 5), min_size=3, max_size=6))
def test_branches_and_masked_median_match_numpy(values):
    def compute_outputs(array):
        result = array[::-1] * min(array[0], array[1], 2.0)
        if -1 < array[2] < 1:
            result[0] = array.sum()
        return result, np.median(array[array >= array[0]])

    for actual, expected in zip(
        run_traced(compute_outputs, np.array(values)), compute_outputs(np.array(values)), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-12)
