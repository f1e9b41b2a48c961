"""`amanet export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import amanet
from amanet.cli.parsing import PolicyGroup, SelectionGroup
from amanet.cli.terminal import flush_messages, print_message
from amanet.data.selection import Selection
from amanet.live.options import Policy
from amanet.utils.formatting import format_list


def export(
    model_file: Annotated[Path, Parameter(name="MODEL")],
    /,
    *files: Path,
    out: Path,
    streaming: bool = False,
    int8: bool = False,
    classes: str | None = None,
    model: str | None = None,
    selection: SelectionGroup = Selection(),
    policy: PolicyGroup = Policy(),
) -> None:
    """Write a decoder and its preprocessing as one ONNX file, which runs without amanet or PyTorch.

    Parameters
    ----------
    model_file
        The model file, or pretrained.
    files
        Recordings or trials on which to compare the ONNX file with the model. Default: synthetic noise.
    out
        The file to write, such as me.onnx.
    streaming
        Export the live decoder, with adaptive alignment, signal checks and decisions, for --sfreq or the
        rate of the files. The options under Decisions require it.
    classes
        A subset of the model's classes, such as left,right,feet.
    int8
        Quantize the network's weights to 8 bits.
    model
        module:Class, if the model file contains a custom network.
    """
    from amanet.decoding.output_paths import check_output_path

    decoder = amanet.Decoder.load(model_file, model)
    check_output_path(out, [model_file])
    graphs = amanet.export(
        decoder,
        out,
        files,
        selection=selection,
        int8=int8,
        streaming=streaming,
        policy=policy,
        classes=classes,
    )
    flush_messages()
    if decoder.simulated:
        print_message("The model was trained on simulated data.")
    metadata, count = graphs["float32"].metadata, len(graphs["float32"].probabilities)
    unit, command = ("chunk", "live") if streaming else ("trial", "predict")
    n_chans, sfreq = len(metadata["ch_names"]), metadata["sfreq"]
    shape = (
        f"{n_chans}, {metadata['chunk_size']}" if streaming else f"trials, {n_chans}, {metadata['n_samples']}"
    )
    print(f"Saved {out}. Its input is float32 microvolts ({shape}) at {sfreq:g} Hz.")
    print(f"Channels: {format_list(metadata['ch_names'])}. Classes: {format_list(metadata['classes'])}.")
    if streaming:
        print(f"Start with a state of {metadata['state_size']} float64 zeros, and then pass each next_state.")
    else:
        print(f"Each trial must end {metadata['window'][1]:g} s after its cue, and may begin earlier.")
    print(f"On {count} {unit}s of {'your signal' if files or selection.dataset else 'synthetic noise'}:")
    for name, graph in graphs.items():
        print(
            f"  {name}: size {graph.n_bytes / 1000:.0f} kB, latency {graph.latency * 1000:.2f} ms per "
            f"{unit}, agreement with amanet {command} {graph.agreement:.1%}, probabilities within "
            f"{graph.max_difference:.1e}{'' if streaming else ' of those with fixed alignment'}"
        )
    if not streaming and decoder.recipe.align:
        print("This graph's alignment is fixed. With --streaming, it adapts to each session as predict does.")
