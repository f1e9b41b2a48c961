"""XDF, as written by LabRecorder: one EEG stream and any number of marker streams."""

import io
import logging
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import pyxdf

from amanet.data.channels import deduplicate_channel_names, generate_channel_names
from amanet.data.limits import check_file_size, check_sfreq, check_size
from amanet.data.readers.annotations import apply_annotations, convert_times_to_onsets
from amanet.data.readers.rates import apply_timestamps
from amanet.data.readers.standardization import add_notes, apply_channel_types, drop_auxiliary_columns
from amanet.data.readers.triggers import apply_triggers, find_trigger_channels, find_trigger_events
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.units import find_dominant_unit, find_unit, get_scale_factors
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

HEADER_TAG, SAMPLES_TAG = 2, 3
MAX_MARKER_DISTANCE_SECONDS = 60

# Without a handler, pyxdf prints warnings about clock segments even for valid files.
logging.getLogger("pyxdf").addHandler(logging.NullHandler())


class XdfStream:
    def __init__(self, header: Element) -> None:
        self.name, self.type = _get_text(header, "name"), _get_text(header, "type")
        self.n_channels = int(_get_text(header, "channel_count"))
        self.sfreq = float(_get_text(header, "nominal_srate"))
        self.channels = header.findall("desc/channels/channel") or header.findall("desc/channel")
        self.is_text = _get_text(header, "channel_format") == "string"
        self.is_signal = not self.is_text and self.sfreq > 0 and not _is_marker_type(self.type)
        self.n_samples = 0
        self.texts: list[bytes] = []  # one per sample; pyxdf would replace undecodable bytes


def read_xdf(path: Path, selection: Selection) -> Recording:
    streams = _scan_streams(path, selection.encoding)
    eeg_id, marker_ids = _find_streams(streams, selection, path.name)
    # pyxdf's dejittering would distribute any gap under 500 samples over the whole recording.
    loaded, _ = pyxdf.load_xdf(path, [eeg_id, *marker_ids], on_chunk=_cast_chunk, dejitter_timestamps=False)
    data = {stream["info"]["stream_id"]: stream for stream in loaded}
    recording, triggers = _convert_signal(streams[eeg_id], data[eeg_id], path.name, selection)
    recording = apply_timestamps(recording, data[eeg_id]["time_stamps"], selection)
    events = [row for key in marker_ids for row in _get_events(streams[key], data[key], selection.encoding)]
    onsets = convert_times_to_onsets(recording, np.array([time for time, _ in events]))
    recording = apply_annotations(recording, onsets, [name for _, name in events])
    recording = apply_triggers(recording, triggers, selection)
    if not len(recording.event_names) and not selection.event_file:
        recording = _check_clocks(recording, np.array([time for time, _ in events]))
    if unused := [stream.name for key, stream in streams.items() if key not in (eeg_id, *marker_ids)]:
        return add_notes(recording, f"Streams not read: {format_list(unused)}. Select them with `streams`.")
    return recording


def _check_clocks(recording: Recording, times: np.ndarray) -> Recording:
    """Set `sfreq_error` if the marker `times` are too far from the signal to be on its clock."""
    if recording.timestamps is None or len(times) < 2:
        return recording
    start, stop = recording.timestamps[[0, -1]]
    if max(start - times.max(), times.min() - stop) < MAX_MARKER_DISTANCE_SECONDS:
        return recording
    error = (
        f"The EEG and the markers are on different clocks: the EEG spans {start:,.0f} to {stop:,.0f} s, "
        f"and the markers {times.min():,.0f} to {times.max():,.0f} s. Record both with LSL's "
        "local_clock(), or set `event_file` to a table of onsets in seconds from the first sample."
    )
    return replace(
        recording, sfreq_error=error, notes=tuple(note for note in recording.notes if "outside" not in note)
    )


def _scan_streams(path: Path, encoding: str) -> dict[int, XdfStream]:
    """Validate the size of every chunk, and return the streams that have samples by their IDs."""
    streams: dict[int, XdfStream] = {}
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(4) != b"XDF:":
            raise ValueError("no XDF header")
        while file.tell() < size:
            if (end := _read_length(file) + file.tell()) > size:
                check_file_size(path, end)
            tag, key = struct.unpack("<HI", file.read(6))
            if end < file.tell():
                raise ValueError(f"invalid chunk at byte {end:,}")
            if tag == HEADER_TAG:
                streams[key] = XdfStream(fromstring(file.read(end - file.tell()).decode(encoding)))
                check_size(streams[key].n_channels or 1, 1, path.name)
            elif tag == SAMPLES_TAG:
                _scan_samples(file, end, streams[key])
                check_size(streams[key].n_channels or 1, streams[key].n_samples or 1, path.name)
            file.seek(end)
    return {key: stream for key, stream in streams.items() if stream.n_samples}


def _scan_samples(file: BinaryIO, end: int, stream: XdfStream) -> None:
    """Count the samples of a chunk and collect its strings. pyxdf would parse surplus bytes as a chunk."""
    n_samples, n_bytes = _read_length(file), end - file.tell()
    # A timestamp occupies 1 or 9 bytes, and a number 1 to 8.
    max_bytes = n_bytes if stream.is_text else n_samples * (9 + 8 * stream.n_channels)
    if not n_samples * (1 + stream.n_channels) <= n_bytes <= max_bytes:
        raise ValueError(f"a chunk of {n_bytes:,} bytes declares {n_samples:,} samples")
    stream.n_samples += n_samples
    if stream.is_text:
        chunk = io.BytesIO(file.read(n_bytes))
        for _ in range(n_samples):
            chunk.read(8 if any(chunk.read(1)) else 0)  # skip the timestamp
            cells = [chunk.read(_read_length(chunk)) for _ in range(stream.n_channels)]
            stream.texts.append(b",".join(filter(None, cells)))


def _read_length(file: BinaryIO) -> int:
    width = int.from_bytes(file.read(1))
    if width not in (1, 4, 8):
        raise ValueError("invalid length field")
    return int.from_bytes(file.read(width), "little")


def _get_text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _is_marker_type(text: str) -> bool:
    return any(keyword in text.lower() for keyword in ("marker", "event", "trigger", "stim"))


def _find_streams(streams: dict[int, XdfStream], selection: Selection, source: str) -> tuple[int, list[int]]:
    """Return the ID of the EEG stream and the IDs of the marker streams."""
    names = {selection.streams} if isinstance(selection.streams, str) else set(selection.streams or ())
    available = format_list(f'"{stream.name}" ({stream.type})' for stream in streams.values()) or "none"
    if unknown := sorted(names - {*map(str, streams), *(stream.name for stream in streams.values())}):
        raise AmanetError(
            f"{source} has no stream {format_list(unknown)}. Choose `streams` from: {available}."
        )
    requested = [key for key, stream in streams.items() if names & {stream.name, str(key)}]
    signal_ids = [key for key, stream in streams.items() if stream.is_signal]
    declared_ids = [key for key in signal_ids if streams[key].type.lower() in ("eeg", "exg")]
    eeg_ids = [key for key in requested if key in signal_ids] or declared_ids or signal_ids
    if len(eeg_ids) != 1:
        choices = format_list(f'{key} ("{streams[key].name}")' for key in eeg_ids)
        remedy = f"Set `streams` to a name or number: {choices}" if eeg_ids else f"Found: {available}"
        raise AmanetError(f"{source} has {len(eeg_ids) or 'no'} possible EEG streams. {remedy}.")
    return eeg_ids[0], (
        [key for key in requested if key not in signal_ids]
        or [key for key, stream in streams.items() if _is_marker_type(stream.type)]
        or [key for key, stream in streams.items() if stream.is_text]
    )


def _cast_chunk(values: Any, timestamps: np.ndarray, header: Any, stream_id: int) -> tuple[Any, ...]:
    is_64_bit_signal = isinstance(values, np.ndarray) and values.itemsize > 4 and values.shape[1] > 1
    return values.astype(np.float32) if is_64_bit_signal else values, timestamps, header


def _convert_signal(
    stream: XdfStream, data: dict[str, Any], source: str, selection: Selection
) -> tuple[Recording, dict[str, np.ndarray]]:
    """Return the stream as a recording without events, and its trigger channels."""
    check_sfreq(stream.sfreq, source)
    values, channels = data.pop("time_series"), stream.channels
    channels = channels if len(channels) == stream.n_channels else [Element("")] * stream.n_channels
    names = deduplicate_channel_names([
        _get_text(channel, "label") or _get_text(channel, "name") or default
        for channel, default in zip(channels, generate_channel_names(len(channels)), strict=True)
    ])  # fmt: skip
    types = {name: _get_text(channel, "type") for name, channel in zip(names, channels, strict=True)}
    declared = [row for row, name in enumerate(names) if _is_marker_type(types[name])]
    trigger_rows = find_trigger_channels(names, selection, source, declared)
    units = [find_unit(_get_text(channel, "unit")) for channel in channels]
    dominant = find_dominant_unit(unit for row, unit in enumerate(units) if row not in trigger_rows)
    signal = np.multiply(values.T, get_scale_factors(units, dominant)[:, None], dtype=np.float32, order="C")
    recording = Recording(signal, stream.sfreq, tuple(names), name=source, stored_unit=dominant)
    triggers = {names[row]: values[:, row].copy() for row in trigger_rows}
    recording = apply_channel_types(recording, types | dict.fromkeys(triggers, "trigger"))
    return drop_auxiliary_columns(recording, selection, stream.name), triggers


def _get_events(stream: XdfStream, data: dict[str, Any], encoding: str) -> list[tuple[float, object]]:
    timestamps, values = data["time_stamps"], data["time_series"]
    if stream.is_text:  # pyxdf drops a corrupt last sample
        return list(zip(timestamps, (text.decode(encoding) for text in stream.texts), strict=False))
    if stream.sfreq > 0 and (values[:, 0] == 0).any():  # a regularly sampled trigger line
        samples, codes = find_trigger_events(values[:, 0])
        return list(zip(timestamps[samples], codes, strict=True))
    return list(zip(timestamps, values[:, 0], strict=True))
