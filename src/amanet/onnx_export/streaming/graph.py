"""Assembly of the streaming graph: one run is one `LiveDecoder.decode_block`."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnxscript.optimizer import remove_unused_nodes

from amanet.decoding.decoder import Decoder
from amanet.live.decoding.block_buffer import BlockBuffer
from amanet.live.options import Policy
from amanet.onnx_export.model_graph import finish_graph
from amanet.onnx_export.preprocessing_graph import IR_VERSION, OPSET
from amanet.onnx_export.streaming.policy import TracedDecisionRule, TracedEvidenceTracker
from amanet.onnx_export.streaming.session import TracedSession
from amanet.onnx_export.streaming.window import STATUSES, TracedWindow
from amanet.onnx_export.tracing.program import Program, convert_object
from amanet.onnx_export.tracing.tensor import Tensor

OUTPUT_TYPES = {
    "probabilities": TensorProto.FLOAT,
    "decision": TensorProto.INT64,
    "control": TensorProto.FLOAT,
    "status": TensorProto.INT64,
    "lost_channels": TensorProto.BOOL,
    "next_state": TensorProto.DOUBLE,
}


def build_streaming_graph(decoder: Decoder, model_graph: onnx.ModelProto, policy: Policy) -> onnx.ModelProto:
    """Return the graph from `eeg` and `state` to OUTPUT_TYPES. `model_graph` decodes one aligned window."""
    program = Program()
    builder, shape = program.builder, (len(decoder.ch_names), BlockBuffer(1, decoder.sfreq).block_size)
    samples = Tensor(builder, "eeg", 0.0).apply("Cast", np.ones(shape), to=TensorProto.DOUBLE)
    outputs = dict(
        zip(OUTPUT_TYPES, _trace_block(program, decoder, model_graph, policy, samples), strict=True)
    )
    for name, element_type in OUTPUT_TYPES.items():
        builder.nodes.append(helper.make_node("Cast", [outputs[name].name], [name], to=element_type))
    graph = helper.make_graph(
        builder.nodes,
        "amanet",
        [
            helper.make_tensor_value_info("eeg", TensorProto.FLOAT, shape),
            helper.make_tensor_value_info("state", TensorProto.DOUBLE, [program.state_size]),
        ],
        [
            helper.make_tensor_value_info(name, kind, outputs[name].shape)
            for name, kind in OUTPUT_TYPES.items()
        ],
        [*builder.initializers, *model_graph.graph.initializer],
    )
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    remove_unused_nodes(model)
    return finish_graph(model, decoder, chunk_size=shape[1], state_size=program.state_size, statuses=STATUSES)


def _trace_block(
    program: Program, decoder: Decoder, model_graph: onnx.ModelProto, policy: Policy, samples: Tensor
) -> list[Any]:
    """Return the outputs in the order of OUTPUT_TYPES."""
    period = samples.shape[1] / decoder.sfreq
    window = TracedWindow(program, decoder, samples.shape[1], policy.artefact_limit)
    status = window.trace_block(samples)
    is_valid, is_lost = status == STATUSES.index("ok"), window.channel_monitor.is_lost
    session = convert_object(decoder.session(adapt=policy.adapt), TracedSession)
    session.declare_state(program, decoder.alignment)
    aligned = session.trace_alignment(window.samples, period, is_lost, is_valid)
    unsmoothed = _embed_model(model_graph, aligned, len(decoder.classes))
    program.call_if(is_valid, session.record_probabilities, unsmoothed)

    tracker = TracedEvidenceTracker(decoder, period, policy.smoothing)
    tracker.declare_state(program)
    probabilities, z_scores = program.call(tracker.trace_window, unsmoothed, aligned, is_valid)
    rule = TracedDecisionRule(policy, period, tracker.is_rest, decoder.threshold)
    rule.declare_state(program)
    decision, control = rule.trace_decision(probabilities, z_scores, is_valid)
    return [probabilities, decision, control, status, is_lost, program.write_state()]


def _embed_model(model_graph: onnx.ModelProto, aligned: Any, n_classes: int) -> Tensor:
    """Append the nodes of `model_graph`, and return its probabilities for the window `aligned`."""
    builder, graph = aligned.builder, model_graph.graph
    cast = helper.make_node("Cast", [aligned[None].name], [graph.input[0].name], to=TensorProto.FLOAT)
    builder.nodes += [cast, *graph.node]
    output = Tensor(builder, graph.output[0].name, 0.0)
    return output.apply("Cast", np.ones((1, n_classes)), to=TensorProto.DOUBLE)[0]
