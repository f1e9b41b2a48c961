"""Comparison of an ONNX graph's predictions with its decoder's."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from amanet.data.subject_data import SubjectData
from amanet.data.trials import Trials, concatenate_trials
from amanet.decoding.decoder import Decoder
from amanet.decoding.loading import cut_for_decoder
from amanet.exceptions import AmanetError

N_NOISE_TRIALS, MAX_TRIALS = 100, 200
TOLERANCE = 1e-3  # in probability; rounding error is below 1e-4
STREAMING_TOLERANCE, MIN_STREAMING_AGREEMENT = 0.2, 0.98


@dataclass(frozen=True)
class GraphMetrics:
    """The size, speed and accuracy of an ONNX graph on the verification data."""

    n_bytes: int
    latency: float  # median seconds per trial, or per chunk of a stream, on one core
    agreement: float  # the fraction of outputs with the class that `predict`, or `live`, gives by default
    max_difference: float  # from the probabilities of the chain that the graph implements
    probabilities: np.ndarray  # (n_outputs, n_classes)
    metadata: dict[str, Any]  # as stored in the graph


class VerificationTrials(NamedTuple):
    X: np.ndarray  # (n_trials, n_chans, n_samples), unfiltered
    fixed: np.ndarray  # (n_trials, n_classes): the probabilities for `X` with fixed alignment
    adapted: np.ndarray  # the probabilities that `predict` gives by default


def check_graph(metrics: GraphMetrics, *, streaming: bool) -> GraphMetrics:
    """Return `metrics`, or raise if the graph does not reproduce its decoder."""
    # In a stream, rounding can flip an artifact check, after which the states differ briefly.
    tolerance, min_agreement = (STREAMING_TOLERANCE, MIN_STREAMING_AGREEMENT) if streaming else (TOLERANCE, 0)
    if not (metrics.max_difference <= tolerance and metrics.agreement >= min_agreement):
        raise AmanetError(
            f"The ONNX graph's probabilities differ from the model's by {metrics.max_difference:.1g} and its "
            f"decisions in {1 - metrics.agreement:.1%} of cases, so no file was written. Train another "
            "`model`, or report this bug."
        )
    return metrics


def open_graph(graph: bytes) -> tuple[Any, dict[str, Any]]:
    """Return a single-threaded ONNX Runtime session of `graph`, and its metadata."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    return session, {name: json.loads(text) for name, text in metadata.items()}


def measure_graph(graph: bytes, trials: VerificationTrials) -> GraphMetrics:
    """Run a graph of whole trials on each of `trials`."""
    session, metadata = open_graph(graph)
    rows, durations = [], []
    for trial in trials.X:
        start = time.perf_counter()
        rows.append(session.run(None, {"eeg": trial[None]})[0])
        durations.append(time.perf_counter() - start)
    actual = np.concatenate(rows)
    agreement = float(np.mean(actual.argmax(axis=1) == trials.adapted.argmax(axis=1)))
    max_difference = float(np.abs(actual - trials.fixed).max())
    return GraphMetrics(len(graph), float(np.median(durations)), agreement, max_difference, actual, metadata)


def cut_verification_trials(decoder: Decoder, subjects: Sequence[SubjectData]) -> VerificationTrials:
    """Return up to MAX_TRIALS evenly spaced trials, or synthetic noise if there are no `subjects`."""
    if subjects:
        parts = [cut_for_decoder(data, decoder, window=decoder.window, preprocess=False) for data in subjects]
        filtered = (cut_for_decoder(data, decoder, window=decoder.window) for data in subjects)
    else:
        shape = (N_NOISE_TRIALS, len(decoder.ch_names), decoder.n_samples)
        parts = [Trials(generate_noise(decoder, shape), np.array(""), decoder.sfreq, decoder.ch_names)]
        filtered = (part for part in parts)
    adapted = np.concatenate([decoder.predict_proba(part, adapt=True) for part in filtered])
    step = -(-len(adapted) // MAX_TRIALS)
    trials = concatenate_trials(parts)[::step]
    return VerificationTrials(trials.X, decoder.predict_proba(trials), adapted[::step])


def generate_noise(decoder: Decoder, shape: tuple[int, int, int]) -> np.ndarray:
    """Return noise trials whose covariance after preprocessing approximates that of the training signal."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(shape) * rng.lognormal(0, 0.2, (*shape[:2], 1))
    noise /= decoder.preprocessing.transform(noise[:4], decoder.sfreq).std()
    mixing = np.diag(decoder.amplitudes)
    if decoder.alignment is not None and decoder.alignment.has_reference:
        mixing = decoder.alignment.reference @ decoder.session().whitener
    return (mixing @ noise).astype(np.float32)
