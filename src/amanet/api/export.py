"""Export of a decoder as a verified ONNX file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from amanet.data.notes import merge_file_notes
from amanet.data.selection import Selection
from amanet.data.subject_data import SubjectData
from amanet.data.subjects import Sources, check_model_channels, list_sources, open_subjects
from amanet.decoding.decoder import Decoder, resolve_decoder
from amanet.decoding.loading import cut_for_decoder, specialize_for_subject
from amanet.decoding.output_paths import check_output_path
from amanet.exceptions import AmanetError
from amanet.live.options import Policy
from amanet.onnx_export.verification import GraphMetrics, check_graph, cut_verification_trials, measure_graph
from amanet.utils.files import write_atomically
from amanet.utils.optional import import_extra
from amanet.utils.validation import FilePath, replace_options, validate_arguments

logger = logging.getLogger(__name__)


@validate_arguments
def export(
    decoder: Any,
    out: FilePath,
    sources: Sources = (),
    *,
    selection: Selection | None = None,
    int8: bool = False,
    streaming: bool = False,
    policy: Policy | None = None,
    classes: str | Sequence[Any] | None = None,
    **options: Any,
) -> dict[str, GraphMetrics]:
    """Write a decoder's preprocessing and model as one ONNX file, after verifying its predictions.

    Parameters
    ----------
    decoder : path, Decoder or AMANetClassifier
        The fitted decoder. "pretrained" is specialized to `sources` or, with `streaming`, to the `channels`
        and `sfreq` of `selection`.
    out : path
        The ONNX file to write.
    sources, selection
        Data for verification: up to 200 trials, or 120 s of a stream. Default: synthetic noise.
    int8 : bool
        Quantize the network weights to 8 bits.
    streaming : bool
        Export the live decoder: a graph from a chunk and a state to a decision and the next state.
    policy : Policy, optional
        The decision policy of a streaming graph.
    classes : str or sequence, optional
        A subset of the decoder's classes, in any usual spelling.
    **options
        Changes to the fields of `selection`, such as `events` and `window`.

    Returns
    -------
    dict of GraphMetrics
        The metrics of the "float32" graph and, with `int8`, of the "int8" graph, which is then written.
    """
    sources, selection = list_sources(sources), replace_options(selection or Selection(), options)
    if (policy := policy or Policy()) != Policy() and not streaming:
        raise AmanetError("Only a streaming graph makes decisions. Set `streaming=True`, or omit the policy.")
    check_output_path(Path(out), [decoder, *sources], protected_suffixes=(".amanet",))
    decoder = resolve_decoder(decoder)
    decoder = decoder if classes is None else decoder.select_classes(classes)
    subjects = _load_subjects(decoder, sources, selection)
    decoder = _specialize_decoder(decoder, subjects, selection, streaming)
    if streaming:
        decoder.session(adapt=policy.adapt)  # raises if the decoder requires adaptation
    elif decoder.alignment is not None and not decoder.alignment.has_reference:
        decoder = _align_decoder(decoder, subjects)
    for module in ("torch", "onnx", "onnxruntime", "onnxscript"):
        import_extra(module, "export")
    from amanet.onnx_export.model_graph import build_model_graph, build_trial_graph
    from amanet.onnx_export.quantization import quantize_weights

    if streaming:
        from amanet.onnx_export.streaming.graph import build_streaming_graph
        from amanet.onnx_export.streaming.verification import decode_streams, measure_streaming_graph

        build = partial(build_streaming_graph, decoder, policy=policy)
        measure = partial(measure_streaming_graph, streams=decode_streams(decoder, subjects, policy))
    else:
        build = partial(build_trial_graph, decoder)
        measure = partial(measure_graph, trials=cut_verification_trials(decoder, subjects))
    model_graph = build_model_graph(decoder.model, single_window=streaming)
    graph = build(model_graph).SerializeToString()
    metrics = {"float32": check_graph(measure(graph), streaming=streaming)}
    if int8:
        graph = build(quantize_weights(model_graph)).SerializeToString()
        metrics["int8"] = measure(graph)
    with write_atomically(Path(out)) as temporary_path:
        temporary_path.write_bytes(graph)
    return metrics


def _load_subjects(decoder: Decoder, sources: list, selection: Selection) -> list[SubjectData]:
    if not (sources or selection.dataset):
        check_model_channels(selection, decoder)
        return []
    subjects = open_subjects(sources, selection, labelled=False, decoder=decoder)
    return [subject.load(tile=True) for subject in subjects]


def _specialize_decoder(
    decoder: Decoder, subjects: list[SubjectData], selection: Selection, streaming: bool
) -> Decoder:
    """Return the decoder with the channels, classes and sampling rate of the graph's input."""
    if subjects:
        decoder = specialize_for_subject(decoder, subjects[0])
    elif decoder.is_template:
        if not (streaming and selection.channels and selection.sfreq):
            raise AmanetError(
                "The pretrained model has no channels or sampling rate yet. Pass a recording from the "
                "device, or set `streaming=True` with `channels` and `sfreq`."
            )
        decoder = decoder.specialize(selection.parse_channels())
    if streaming and (sfreq := subjects[0].sfreq if subjects else selection.sfreq):
        decoder.check_sfreq(sfreq)
        decoder = replace(decoder, sfreq=sfreq)
    for file in (file for data in subjects for file in data.files.values()):
        if file.sfreq != decoder.sfreq:
            raise AmanetError(
                f"The ONNX file requires {decoder.sfreq:g} Hz, but one of these files has {file.sfreq:g} Hz. "
                "Pass files with that rate, or no files."
            )
    for note in merge_file_notes(note for data in subjects for note in data.notes):
        logger.info(note)
    return decoder


def _align_decoder(decoder: Decoder, subjects: list[SubjectData]) -> Decoder:
    if len(subjects) != 1:
        raise AmanetError("This model has no fixed alignment. Pass one subject's recordings to align it to.")
    logger.info("The ONNX file has the alignment of these recordings.")
    return replace(decoder.align_to(cut_for_decoder(subjects[0], decoder)), sfreq=decoder.sfreq)
