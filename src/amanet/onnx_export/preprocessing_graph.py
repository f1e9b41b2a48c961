"""A decoder's resampling, filtering and alignment as an ONNX graph."""

from fractions import Fraction

import numpy as np
import onnx
from onnx import numpy_helper, parser
from scipy.signal import sosfilt

from amanet.decoding.decoder import Decoder
from amanet.signal import resampling

OPSET, IR_VERSION = 18, 10
BLOCK_SIZE = 32  # samples per iteration of the filter's Scan

# Rows are (trial, channel) pairs. Subtracting the first sample removes the DC offset, preserving precision.
CENTER = """
    first = Slice(eeg, zero, one, two)
    centered = Sub(eeg, first)
    length = Shape<start = 2>(eeg)
    n_trials = Shape<end = 1>(eeg)
"""
SAME_RATE = """
    rows = Flatten<axis = 2>(centered)
    n_times = Identity(length)
"""
# Each period of `down` input samples gives `up` output samples, one per output channel of the convolution.
RESAMPLE = """
    signals_shape = Concat<axis = 0>(minus_one, one, length)
    signals = Reshape(centered, signals_shape)
    phases = Conv<strides = [{down}], pads = [{n_before}, {n_after}]>(signals, phase_taps)
    periods = Transpose<perm = [0, 2, 1]>(phases)
    resampled = Flatten(periods)
    scaled_length = Mul(length, up)
    rounded_up = Add(scaled_length, down_minus_one)
    n_times = Div(rounded_up, down)
    rows = Slice(resampled, zero, n_times, one)
"""
# The IIR filter runs in float64 state-space form: a block and the state map linearly to the output and the
# next state. Leading zeros, which leave the state at zero, pad the length to a multiple of the block size.
FILTER = """
    negative_length = Neg(n_times)
    n_zeros = Mod(negative_length, block)
    padding = Concat<axis = 0>(zero, n_zeros, zero, zero)
    padded = Pad(rows, padding)
    doubles = Cast<to = 11>(padded)
    blocks = Reshape(doubles, blocks_shape)
    n_rows = Shape<end = 1>(rows)
    state_shape = Concat<axis = 0>(n_rows, n_states)
    initial_state = Expand(zero_state, state_shape)
    last_state, outputs = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1], body = step
        (double[R, S] state, double[R, B] samples) => (double[R, S] next_state, double[R, B] output) {
            block_and_state = Concat<axis = 1>(samples, state)
            output = MatMul(block_and_state, to_output)
            next_state = MatMul(block_and_state, to_state)
        }
    >(initial_state, blocks)
    filtered = Flatten(outputs)
"""
# The trial is the end of the input. The Reshape fails if the input is too short.
ALIGN = """
    unpadded = Slice(filtered, n_zeros, end, one)
    trial_rows = Slice(unpadded, trial_start, end, one)
    trials_shape = Concat<axis = 0>(n_trials, trial_shape)
    trials = Reshape(trial_rows, trials_shape)
    whitened = MatMul(whitener, trials)
    floats = Cast<to = 1>(whitened)
    aligned = Gather<axis = 2>(floats, sample_indices)
"""


def build_preprocessing_graph(decoder: Decoder) -> onnx.ModelProto:
    """Return the graph from `eeg` (trials, channels, samples) to the model's input, `aligned`."""
    ratio = resampling.compute_resampling_ratio(decoder.sfreq, decoder.preprocessing.sfreq)
    up, down = ratio.numerator, ratio.denominator
    n_chans, n_times = len(decoder.ch_names), decoder.model.n_times
    n_resampled = resampling.compute_resampled_length(decoder.n_samples, ratio)
    to_output, to_state = build_block_matrices(decoder.preprocessing.sos, BLOCK_SIZE)
    constants = {
        "zero": [0],
        "one": [1],
        "two": [2],
        "end": [np.iinfo(np.int64).max],
        "block": [BLOCK_SIZE],
        "blocks_shape": [0, -1, BLOCK_SIZE],
        "n_states": [to_state.shape[1]],
        "zero_state": 0.0,
        "to_output": to_output,
        "to_state": to_state,
        "trial_start": [-n_resampled],
        "trial_shape": [n_chans, n_resampled],
        "whitener": decoder.session().whitener.astype(np.float64),
    }
    resample = SAME_RATE
    if ratio != 1:
        taps = _build_phase_taps(ratio)
        resample = RESAMPLE.format(down=down, n_before=taps.shape[2] - down, n_after=down - 1)
        constants |= {"phase_taps": taps, "up": [up], "down": [down], "down_minus_one": [down - 1]}
        constants["minus_one"] = [-1]
    # Rounding between sampling rates can add or remove one sample.
    constants["sample_indices"] = np.pad(np.arange(n_resampled), (0, n_times), "reflect")[:n_times]
    model = parser.parse_model(
        f'<ir_version: {IR_VERSION}, opset_import: ["" : {OPSET}]>'
        f"filter (float[trials, {n_chans}, samples] eeg) => (float[trials, {n_chans}, {n_times}] aligned)"
        f"{{ {CENTER} {resample} {FILTER} {ALIGN} }}"
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model


def build_block_matrices(sos: np.ndarray, block_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices that map a block, concatenated with the state, to the output and next state."""
    basis = np.eye(block_size + 2 * len(sos))
    states = basis[:, block_size:].reshape(len(basis), -1, 2).swapaxes(0, 1)
    outputs, next_states = sosfilt(sos, basis[:, :block_size], zi=states)
    return outputs, next_states.swapaxes(0, 1).reshape(len(basis), -1)


def _build_phase_taps(ratio: Fraction) -> np.ndarray:
    """Return (up, 1, width): each output phase's taps over the input samples up to the period's end."""
    inputs = range(resampling.find_first_input(ratio, 0), ratio.denominator)
    matrix = resampling.build_resampling_matrix(ratio, range(ratio.numerator), inputs)
    return matrix.T[:, None].astype(np.float32)
