"""OpenViBE .ov files: EBML that interleaves the chunks of a signal stream and stimulation streams.

General EBML libraries limit element IDs to 4 bytes, and OpenViBE's have up to 10.
"""

import mmap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from amanet.data.limits import check_file_size, check_size
from amanet.data.readers.annotations import convert_times_to_onsets
from amanet.data.readers.signals import apply_events, create_recording
from amanet.data.readers.standardization import add_notes, drop_auxiliary_columns
from amanet.data.recording import Recording
from amanet.data.selection import Selection, split_items
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

EBML_HEADER, FILE_HEADER, COMPRESSION, STREAM_TYPE = (
    0x0A45DFA3,
    0xF59505AB3684C8D8,
    0x40358769166380D1,
    0x732EC1D1FE904087,
)
SIGNAL_TYPE, STIMULATION_TYPE = 0x5BA36127195FEAE1, 0x6F752DD0082A321E
CHUNK, STREAM_INDEX, START_TIME, CONTENT = (
    0x2E60AD1887A29BDF,
    0x30A56D8AB9C12238,
    0x093E6A0AC5A9467B,
    0x8D4B0BE87051265C,
)
HEADER, BUFFER = 0x002B395F108ADFAE, 0x00CF210102375310
SIGNAL_HEADER, SFREQ = 0x007855DE3748D375, 0x00141C430C37006B
MATRIX_HEADER, DIMENSION, SIZE, LABEL = (
    0x0072F5607ED2CBED,
    0x0000E3C03A7D5141,
    0x001302F736D8438A,
    0x00153E40190227E0,
)
MATRIX, VALUES = 0x0012066308FBC165, 0x00B18C10427D098C
STIMULATIONS, STIMULATION, CODE, DATE = (
    0x006DEABE7FC05A20,
    0x0016EAC629FBCAA1,
    0x006FA5DB4BAC31E9,
    0x00B866D814DA5374,
)
TICKS_PER_SECOND = 2**32

Chunk = tuple[float, memoryview]  # start time in seconds, content


class TruncatedElementError(ValueError):
    def __init__(self, end: int) -> None:
        super().__init__("an element declares too many bytes")
        self.end = end


def read_openvibe_stream(path: Path, selection: Selection) -> Recording:
    types, streams = _split_streams(path)
    signal_indices = [index for index, kind in enumerate(types) if kind == SIGNAL_TYPE and streams[index]]
    if not signal_indices:
        raise AmanetError(f"{path.name} has no signal stream. Record the signal input of the stream writer.")
    numbers = [str(index + 1) for index in signal_indices]
    requested = split_items(selection.streams) or numbers[:1]
    if len(requested) > 1 or requested[0] not in numbers:
        raise AmanetError(
            f"The signal streams of {path.name} are {format_list(numbers)}. Set `streams` to one."
        )
    recording = _convert_signal(streams[int(requested[0]) - 1], path.name, selection)
    if len(numbers) > 1 and not selection.streams:
        note = f"Read the first of the signal streams {format_list(numbers)}. Select another with `streams`."
        recording = add_notes(recording, note)
    events = dict.fromkeys(
        (_read_integer(stimulation, DATE) / TICKS_PER_SECOND, _read_integer(stimulation, CODE))
        for kind, chunks in zip(types, streams, strict=True)
        if kind == STIMULATION_TYPE
        for _, content in chunks
        for stimulation in _find_elements(content, BUFFER, STIMULATIONS, STIMULATION)
    )
    onsets = convert_times_to_onsets(recording, np.array([time for time, _ in events]))
    recording = apply_events(recording, selection, onsets, [code for _, code in events])
    return drop_auxiliary_columns(recording, selection)


def _split_streams(path: Path) -> tuple[list[int], list[list[Chunk]]]:
    """Return each stream's type and chunks."""
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if _read_variable_integer(content, 0)[0] not in (EBML_HEADER, FILE_HEADER):
        raise ValueError("no OpenViBE header")
    try:
        elements = list(_iterate_elements(content))
    except TruncatedElementError as error:
        check_file_size(path, error.end)
        raise
    header = next((body for key, body in elements if key == FILE_HEADER), content[:0])
    if any(map(int.from_bytes, _find_elements(header, COMPRESSION))):
        raise AmanetError(
            f"{path.name} is compressed, which OpenViBE cannot read either. Record it uncompressed."
        )
    types = list(map(int.from_bytes, _find_elements(header, STREAM_TYPE)))
    streams: list[list[Chunk]] = [[] for _ in types]
    for key, body in elements:
        if key == CHUNK:
            fields = dict(_iterate_elements(body))
            if not fields.keys() >= {STREAM_INDEX, START_TIME, CONTENT}:
                raise ValueError("a chunk is incomplete")
            start = int.from_bytes(fields[START_TIME]) / TICKS_PER_SECOND
            streams[int.from_bytes(fields[STREAM_INDEX])].append((start, fields[CONTENT]))
    return types, streams


def _convert_signal(chunks: list[Chunk], source: str, selection: Selection) -> Recording:
    header = chunks[0][1]
    dimensions = _find_elements(header, HEADER, MATRIX_HEADER, DIMENSION)
    if len(dimensions) != 2:
        raise ValueError("the signal stream has no header")
    n_channels, n_times = (_read_integer(dimension, SIZE) for dimension in dimensions)
    blocks = [
        (time, values) for time, body in chunks for values in _find_elements(body, BUFFER, MATRIX, VALUES)
    ]
    check_size(n_channels, n_times * len(blocks), source)
    if any(len(values) != 8 * n_channels * n_times for _, values in blocks):
        raise ValueError("a signal chunk does not match its header")
    signal = np.empty((n_channels, len(blocks), n_times), np.float32)
    for index, (_, values) in enumerate(blocks):
        signal[:, index] = np.frombuffer(values, "<f8").reshape(n_channels, n_times)
    names = [str(label, selection.encoding).rstrip("\0") for label in _find_elements(dimensions[0], LABEL)]
    sfreq = _read_integer(header, HEADER, SIGNAL_HEADER, SFREQ)
    recording = create_recording(signal.reshape(n_channels, -1), sfreq, names, source, selection, None)
    starts = np.array([time for time, _ in blocks])
    breaks = (np.flatnonzero(np.abs(np.diff(starts) * sfreq - n_times) > 0.5) + 1) * n_times
    timestamps = (starts[:, None] + np.arange(n_times) / sfreq).ravel()
    return replace(recording, breaks=tuple(breaks.tolist()), timestamps=timestamps)


def _find_elements(content: memoryview, *keys: int) -> list[memoryview]:
    """Return the bodies of all elements at the path `keys`."""
    bodies = [content]
    for expected in keys:
        bodies = [body for parent in bodies for key, body in _iterate_elements(parent) if key == expected]
    return bodies


def _read_integer(content: memoryview, *keys: int) -> int:
    bodies = _find_elements(content, *keys)
    if len(bodies) != 1 or len(bodies[0]) > 8:
        raise ValueError("an integer element is missing or invalid")
    return int.from_bytes(bodies[0])


def _iterate_elements(content: memoryview) -> Iterator[tuple[int, memoryview]]:
    offset = 0
    while offset < len(content):
        key, offset = _read_variable_integer(content, offset)
        size, offset = _read_variable_integer(content, offset)
        if offset + size > len(content):
            raise TruncatedElementError(offset + size)
        yield key, content[offset : offset + size]
        offset += size


def _read_variable_integer(content: memoryview, offset: int) -> tuple[int, int]:
    """Return the value and the next offset. The number of leading zero bits is the length minus one."""
    try:
        length = (
            9 - first.bit_length() if (first := content[offset]) else 17 - content[offset + 1].bit_length()
        )
    except IndexError:
        raise TruncatedElementError(offset + 2) from None
    if length > 10:
        raise ValueError("invalid element length")
    return int.from_bytes(content[offset : offset + length]) & ((1 << 7 * length) - 1), offset + length
