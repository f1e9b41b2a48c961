"""Weight-only quantization. Activations stay in floating point, because EEG has no bounded range."""

import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

MIN_QUANTIZED_SIZE = 256  # for a smaller array, the scales and the extra node outweigh the saving


def quantize_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy of `model` with int8 Conv and Gemm weights, scaled per output channel."""
    model = copy.deepcopy(model)
    graph = model.graph
    layers = {node.input[1]: node for node in graph.node if node.op_type in ("Conv", "Gemm")}
    for tensor in list(graph.initializer):
        values, name, stored_name = numpy_helper.to_array(tensor), tensor.name, f"{tensor.name}.quantized"
        if not name.startswith("model.") or values.size < MIN_QUANTIZED_SIZE:
            continue
        if layer := layers.get(name):
            is_transposed = any(attribute.name == "transB" and attribute.i for attribute in layer.attribute)
            axis = 0 if layer.op_type == "Conv" or is_transposed else 1
            other_axes = tuple(other for other in range(values.ndim) if other != axis)
            scales = np.maximum(np.abs(values).max(other_axes, keepdims=True), np.float32(1e-30)) / 127
            graph.initializer.append(numpy_helper.from_array(scales.ravel(), f"{name}.scale"))
            stored = np.rint(values / scales).astype(np.int8)
            node = helper.make_node("DequantizeLinear", [stored_name, f"{name}.scale"], [name], axis=axis)
        elif values.dtype == np.float64:  # a classical model's matrices require more than 8 bits
            stored = values.astype(np.float32)
            node = helper.make_node("Cast", [stored_name], [name], to=onnx.TensorProto.DOUBLE)
        else:
            continue
        tensor.CopyFrom(numpy_helper.from_array(stored, stored_name))
        graph.node.insert(0, node)
    return model
