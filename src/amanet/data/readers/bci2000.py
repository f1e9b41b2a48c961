"""BCI2000 .dat files: a text header, then the channel values and the state vector of each sample.

MNE's reader ignores the gains, the offsets, the channel names and every state but StimulusCode.
"""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from amanet.data.limits import check_file_size, check_size
from amanet.data.readers.signals import apply_events, create_recording
from amanet.data.readers.standardization import drop_auxiliary_columns
from amanet.data.readers.triggers import apply_triggers
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.units import MICROVOLTS_PER_UNIT, find_unit
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

DATA_FORMATS = {"int16": "<i2", "int32": "<i4", "float32": "<f4"}
CUE_STATES = ("StimulusCode", "TargetCode")
_STATE = re.compile(r"^(\w+) +(\d+) +\d+ +(\d+) +(\d+)\s*$", re.MULTILINE)  # name, bits, value, byte, bit
_QUANTITY = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)(.*)")


def read_bci2000(path: Path, selection: Selection) -> Recording:
    with path.open("rb") as file:
        fields = dict(re.findall(r"(\w+)= *(\S+)", file.readline(1024).decode("latin-1").lower()))
        if not fields.keys() >= {"headerlen", "sourcech", "statevectorlen"}:
            raise ValueError("no BCI2000 header")
        header_bytes, n_channels, state_bytes = (
            abs(int(fields[key])) for key in ("headerlen", "sourcech", "statevectorlen")
        )
        check_size(n_channels, 1, path.name)
        check_file_size(path, header_bytes + state_bytes)
        file.seek(0)
        state_section, _, parameters = file.read(header_bytes).partition(b"[ Parameter Definition ]")
    value_type = DATA_FORMATS[fields.get("dataformat", "int16")]
    frame = np.dtype([("values", value_type, (n_channels,)), ("states", np.uint8, (state_bytes,))])
    n_samples = -(-(path.stat().st_size - header_bytes) // frame.itemsize)
    check_size(n_channels, n_samples, path.name)
    check_file_size(path, header_bytes + n_samples * frame.itemsize)

    def parse_list(name: str) -> list[str]:
        # A list starts with its length, or with its index labels in braces.
        text = _find_parameter(parameters, name, selection.encoding)
        if not (match := re.match(r"(?:(\d+)|[{\[](.*?)[}\]])(.*)", text)):
            return []
        return match[3].split()[: min(n_channels, int(match[1] or len(match[2].split())))]

    sfreq, unit = _parse_quantity(
        _find_parameter(parameters, "SamplingRate", selection.encoding), "SamplingRate"
    )
    names = [unquote(name, selection.encoding).strip("%") for name in parse_list("ChannelNames")]
    names += [""] * (n_channels - len(names))
    offsets = [_parse_quantity(text, "SourceChOffset")[0] for text in parse_list("SourceChOffset")]
    gains = [_parse_gain(text) for text in parse_list("SourceChGain")]
    if len(gains) != n_channels or len(offsets) != n_channels:
        raise ValueError("SourceChGain and SourceChOffset need one value per channel")
    frames = np.memmap(path, frame, "r", header_bytes, n_samples)
    sfreq *= 1000 if unit.startswith("kHz") else 1
    recording = create_recording(frames["values"].T, sfreq, names, path.name, selection)
    if any(offsets):
        recording.signal[:] -= np.array(offsets, np.float32)[:, None]
    recording.signal[:] *= np.array(gains, np.float32)[:, None]

    states = {
        match[0]: tuple(map(int, match[1:])) for match in _STATE.findall(state_section.decode("latin-1"))
    }
    if (name := selection.marker_column) and name not in (*states, *recording.ch_names):
        raise AmanetError(
            f"{path.name} has no state {name}. Set `marker_column` to one of: {format_list(states, 30)}."
        )
    cue_states = [state for state in ([name] if name else CUE_STATES) if state in states]
    levels = {state: _decode_state(frames["states"], *states[state]) for state in cue_states}
    recording = apply_events(recording, Selection() if levels else selection, np.empty(0), [])
    return drop_auxiliary_columns(apply_triggers(recording, levels, selection), selection)


def _find_parameter(parameters: bytes, name: str, encoding: str) -> str:
    match = re.search(rb"\s%s=(.*?)(//|$)" % name.encode(), parameters, re.MULTILINE)
    return match[1].decode(encoding).strip() if match else ""


def _parse_quantity(text: str, name: str) -> tuple[float, str]:
    if not (match := _QUANTITY.match(text)):
        raise ValueError(f"{name} is {text[:20]!r}, not a number")
    return float(match[1]), match[2]


def _parse_gain(text: str) -> float:
    """Return microvolts per A/D unit. A gain without a unit is in microvolts."""
    gain, unit = _parse_quantity(text, "SourceChGain")
    return gain * MICROVOLTS_PER_UNIT[find_unit(unit) or "uV"]


def _decode_state(vectors: np.ndarray, n_bits: int, first_byte: int, first_bit: int) -> np.ndarray:
    n_bytes = (first_bit + n_bits + 7) // 8
    if n_bytes > 7 or first_byte + n_bytes > vectors.shape[1]:
        raise ValueError("a state exceeds the state vector")
    values = vectors[:, first_byte : first_byte + n_bytes] @ (1 << 8 * np.arange(n_bytes))
    return (values >> first_bit) & ((1 << n_bits) - 1)
