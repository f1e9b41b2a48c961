"""Comparison of the streaming graph with `LiveDecoder`."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amanet.data.channels import match_channels
from amanet.data.recording import Recording
from amanet.data.subject_data import SubjectData
from amanet.data.trials import convert_to_text
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.live.decoding.decision import Decision
from amanet.live.decoding.live_decoder import LiveDecoder
from amanet.live.options import Policy
from amanet.onnx_export.verification import GraphMetrics, generate_noise, open_graph

NOISE_SECONDS, MAX_SECONDS = 20, 120

type Stream = tuple[np.ndarray, list[Decision]]  # a signal (n_chans, n_samples) and the live decisions


def decode_streams(decoder: Decoder, subjects: Sequence[SubjectData], policy: Policy) -> list[Stream]:
    """Decode the first MAX_SECONDS of the files, each as a session, or noise if there are no `subjects`."""
    signals, n_remaining = [], round(MAX_SECONDS * decoder.sfreq)
    for name, file in (item for data in subjects for item in data.files.items()):
        indices = match_channels(decoder.resolve_ch_names(file.ch_names), file.ch_names, source=name)
        signal = file.signal[indices] if isinstance(file, Recording) else np.hstack(list(file.X[:, indices]))
        signals.append(signal[:, :n_remaining].astype(np.float32))
        if not (n_remaining := n_remaining - signals[-1].shape[1]):
            break
    if not signals:
        signals = list(
            generate_noise(decoder, (1, len(decoder.ch_names), round(NOISE_SECONDS * decoder.sfreq)))
        )
    decoder = replace(decoder, classes=convert_to_text(decoder.classes))  # as in the graph's metadata
    streams = [(signal, LiveDecoder(decoder, policy=policy).push(signal)) for signal in signals]
    if not any(decision.status == "ok" for _, decisions in streams for decision in decisions):
        raise AmanetError(
            "No part of the signal can be decoded. Check it with amanet replay, or pass no files."
        )
    return streams


def measure_streaming_graph(graph: bytes, streams: Sequence[Stream]) -> GraphMetrics:
    """Run `graph` on each stream. A chunk agrees if it has the same decision and status."""
    session, metadata = open_graph(graph)
    labels, size = [*metadata["classes"], None], metadata["chunk_size"]
    rows, durations, agreements, differences = [], [], [], [0.0]
    for signal, decisions in streams:
        state = np.zeros(metadata["state_size"])
        for index, expected in enumerate(decisions):
            start, chunk = time.perf_counter(), signal[:, index * size : (index + 1) * size]
            probabilities, decision, _, status, _, state = session.run(None, {"eeg": chunk, "state": state})
            durations.append(time.perf_counter() - start)
            rows.append(probabilities)
            is_same_status = metadata["statuses"][status] == expected.status
            agreements.append(is_same_status and labels[decision] == expected.label)
            if is_same_status and expected.probabilities:
                differences.append(np.abs(probabilities - expected.probabilities).max())
    latency, agreement = float(np.median(durations)), float(np.mean(agreements))
    return GraphMetrics(len(graph), latency, agreement, float(np.max(differences)), np.array(rows), metadata)
