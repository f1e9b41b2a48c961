"""A decoder's preprocessing and model as one ONNX graph."""

import json
import logging
import warnings
from copy import copy
from typing import Any

import onnx
import torch
from onnx import compose, helper

from amanet.data.trials import convert_to_text
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.models.base import Model
from amanet.models.ensemble import StackedEnsemble
from amanet.models.torch_modules import EnsembleModule, WindowedModule
from amanet.onnx_export.preprocessing_graph import IR_VERSION, OPSET, build_preprocessing_graph


def build_trial_graph(decoder: Decoder, model_graph: onnx.ModelProto) -> onnx.ModelProto:
    """Return the graph from `eeg` (trials, channels, samples) to `probabilities` (trials, classes)."""
    merged = compose.merge_models(
        build_preprocessing_graph(decoder),
        model_graph,
        [("aligned", "model.aligned")],
        name="amanet",
        doc_string="",
    )
    merged.graph.node.append(helper.make_node("Identity", ["model.probabilities"], ["probabilities"]))
    shape = ("trials", len(decoder.classes))
    merged.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, shape)
    )
    return finish_graph(
        merged, decoder, n_samples=decoder.n_samples, window=decoder.window, threshold=decoder.threshold
    )


def finish_graph(graph: onnx.ModelProto, decoder: Decoder, **metadata: Any) -> onnx.ModelProto:
    """Add the metadata of `decoder` and `metadata` to `graph`, and validate it."""
    graph.producer_name, graph.producer_version = "amanet", ""
    metadata |= {"classes": convert_to_text(decoder.classes).tolist(), "units": "uV"}
    metadata |= {name: getattr(decoder, name) for name in ("ch_names", "sfreq", "simulated", "description")}
    helper.set_model_props(graph, {name: json.dumps(value) for name, value in metadata.items()})
    onnx.checker.check_model(graph)
    return graph


def build_model_graph(model: Model, *, single_window: bool = False) -> onnx.ModelProto:
    """Return the graph from `model.aligned`, of trials or of single windows, to `model.probabilities`."""
    is_shortened = single_window and model.min_times < model.n_times
    module = _build_window_module(model) if is_shortened else model.as_module()
    n_times = model.min_times if single_window else model.n_times
    logging.disable(logging.WARNING)  # the exporter logs warnings about its internals and optional packages
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (torch.randn(2, model.n_chans, n_times, generator=torch.Generator()),),
                input_names=["aligned"],
                output_names=["probabilities"],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise AmanetError(f"PyTorch cannot export this model ({cause}). Train another `model`.") from error
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    proto = program.model_proto
    proto.ir_version = IR_VERSION
    # The metadata contains stack traces with local paths, and is larger than the weights.
    for element in (proto.graph, *proto.graph.node, *proto.graph.input, *proto.graph.initializer):
        element.ClearField("metadata_props")
    for node in proto.graph.node:
        node.ClearField("name")
    proto.graph.ClearField("value_info")
    return compose.add_prefix(proto, "model.")


def _build_window_module(model: Model) -> torch.nn.Module:
    """Return `model.as_module()`, restricted to its first window."""
    if isinstance(model, StackedEnsemble) and len(model.networks[0].get_window_starts(model.n_times)) > 1:
        model = copy(model)
        model.trial_weights = model.window_weights
    module = model.as_module()
    for part in module.modules():
        if isinstance(part, WindowedModule):
            part.starts = [0]
        elif isinstance(part, EnsembleModule):
            part.window_weights = torch.nn.Buffer(torch.ones(1, 1))
    return module
