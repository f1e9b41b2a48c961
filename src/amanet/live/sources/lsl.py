"""Lab Streaming Layer: stream discovery, inlets and outlets."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from statistics import median_low
from types import ModuleType
from typing import Any

import numpy as np

from amanet.data.limits import check_size
from amanet.exceptions import AmanetError
from amanet.live.sources.stream import Stream
from amanet.utils.formatting import format_list
from amanet.utils.optional import import_extra

SEARCH_SECONDS = 1.0  # long enough for every stream to respond, so that ambiguity is detected
CONNECT_SECONDS = 5.0
BUFFER_SECONDS = 60  # LSL drops the oldest samples past this
BURST_SECONDS = 0.02  # samples that arrive within this interval belong to one chunk
MAX_CHUNK_SECONDS = 2.0  # EmotivPRO's largest: 256 samples at 128 Hz
# UnicornLSL and OpenViBE use the generic types, which count only if no stream has an EEG type.
EEG_TYPES, GENERIC_TYPES = ("EEG", "EXG"), ("DATA", "SIGNAL")


def _import_pylsl() -> ModuleType:
    try:
        return import_extra("pylsl", "live")
    except AmanetError as error:
        if not isinstance(error.__cause__, RuntimeError):
            raise
        # pylsl is installed, but its wheel for this platform has no library.
        raise AmanetError(
            "pylsl cannot load liblsl. Install it with: conda install -c conda-forge liblsl"
        ) from error


def get_lsl_time() -> float:
    return _import_pylsl().local_clock()


class LslStream(Stream):
    """An inlet that reconnects when its stream reappears with the same description."""

    def __init__(self, name: str | None, wait: float) -> None:
        self._lsl = _import_pylsl()
        self._error_types = (self._lsl.util.LostError, self._lsl.util.TimeoutError)
        stream_info, visible = _resolve_stream(name, wait)
        self.name, self.sfreq, self._source_id = (
            stream_info.name(),
            stream_info.nominal_srate(),
            stream_info.source_id(),
        )
        if stream_info.channel_format() == self._lsl.cf_string:
            raise AmanetError(
                f"The stream {format_list([self.name])} carries text. Set `stream` to an EEG stream."
            )
        check_size(stream_info.channel_count(), 1, f"The stream {format_list([self.name])}")
        # Never reconnect to another headset with the same name.
        self._other_source_ids = {other.source_id() for other in visible} - {self._source_id, ""}
        self._resolver: Any = None
        self._chunk_sizes: deque[int] = deque(maxlen=6)
        self._chunk_started_at = -np.inf
        try:
            self._inlet, self._description = self._open_inlet(stream_info)
        except self._error_types as error:
            raise AmanetError(
                f"The stream {format_list([self.name])} is visible but does not respond. "
                "Check its program and the firewall."
            ) from error
        self.ch_names, self.ch_types, self.units = self._description

    def pull_chunk(self, timeout: float) -> tuple[np.ndarray, np.ndarray]:
        try:
            if self._inlet is None:
                time.sleep(timeout)
                self._reopen_inlet()
                return self.create_empty_chunk()
            samples, timestamps = self._inlet.pull_chunk(timeout, 4096, min_samples=1, as_numpy=True)
        except self._error_types:
            self._inlet = None
            return self.create_empty_chunk()
        if len(timestamps):
            self._measure_chunk(len(timestamps))
        return samples.T, timestamps

    def get_time(self) -> float:
        return self._lsl.local_clock()

    def close(self) -> None:
        self._inlet = self._resolver = None

    def _measure_chunk(self, n_samples: int) -> None:
        if (now := time.monotonic()) - self._chunk_started_at > BURST_SECONDS:
            self._chunk_started_at = now
            self._chunk_sizes.append(0)
        self._chunk_sizes[-1] += n_samples
        # The newest chunk may be incomplete. The median ignores the backlog after a stall.
        sizes = list(self._chunk_sizes)
        self.chunk_seconds = min(median_low(sizes[:-1] or sizes) / (self.sfreq or np.inf), MAX_CHUNK_SECONDS)

    def _open_inlet(self, stream_info: Any) -> tuple[Any, list[list[str]]]:
        # liblsl's own recovery waits for the same source ID, which many programs regenerate at each start.
        # Timestamps are not smoothed, since that would hide lost samples.
        inlet = self._lsl.StreamInlet(
            stream_info, BUFFER_SECONDS, recover=False, processing_flags=self._lsl.proc_clocksync
        )
        info = inlet.info(CONNECT_SECONDS)
        self.simulated = info.desc().child_value("simulated") == "true"
        inlet.time_correction(CONNECT_SECONDS)
        inlet.open_stream(CONNECT_SECONDS)
        return inlet, _describe_channels(info)

    def _reopen_inlet(self) -> None:
        self._resolver = self._resolver or self._lsl.ContinuousResolver(forget_after=2)
        for stream_info in self._resolver.results():
            if stream_info.name() == self.name and stream_info.source_id() not in self._other_source_ids:
                with suppress(*self._error_types):  # the resolver briefly keeps listing a closed stream
                    inlet, description = self._open_inlet(stream_info)
                    if (stream_info.nominal_srate(), description) != (self.sfreq, self._description):
                        raise AmanetError(
                            f"The stream {format_list([self.name])} changed its channels, units or rate. "
                            "Restart amanet."
                        )
                    self._inlet, self._resolver = inlet, None
                    return


def _resolve_stream(name: str | None, wait: float) -> tuple[Any, list[Any]]:
    """Return the selected stream and all visible streams."""
    deadline = time.monotonic() + wait
    while True:
        visible = list(
            {stream.uid(): stream for stream in _import_pylsl().resolve_streams(SEARCH_SECONDS)}.values()
        )
        if name is None:
            matches = [stream for stream in visible if stream.type().upper() in EEG_TYPES] or [
                stream
                for stream in visible
                if stream.type().upper() in GENERIC_TYPES and stream.nominal_srate()
            ]
        else:
            matches = [stream for stream in visible if name in (stream.name(), stream.source_id())]
        if len(matches) == 1:
            return matches[0], visible
        if matches:
            names = sorted(stream.name() for stream in matches)
            choices = (
                names if len(set(names)) == len(names) else sorted(stream.source_id() for stream in matches)
            )
            raise AmanetError(
                f"Several streams are available: {_format_streams(matches)}. Select one by name or ID, "
                f"such as `stream={choices[-1]!r}`."
            )
        if time.monotonic() >= deadline:
            target = "EEG stream" if name is None else f"stream named {format_list([name])}"
            advice = f"Set `stream` to one of: {_format_streams(visible)}." if visible else ""
            raise AmanetError(
                f"No {target} appeared in {wait:g} s. "
                + (advice or "Start the headset's LSL program, or use `board` or `simulate`.")
            )


def _format_streams(streams: Sequence[Any]) -> str:
    return format_list(
        sorted(f"{stream.name()} ({stream.type()}, ID {stream.source_id() or 'none'})" for stream in streams)
    )


def _describe_channels(info: Any) -> list[list[str]]:
    """Return the channels' names, types and units. pylsl's getters would print to standard output."""
    parent = info.desc().child("channels")
    channel = (info.desc() if parent.empty() else parent).child("channel")  # Neuroelectrics omits the parent
    rows = []
    while not channel.empty():
        label, name, *others = (
            channel.child_value(field).strip() for field in ("label", "name", "type", "unit")
        )
        rows.append([label or name, *others])
        channel = channel.next_sibling("channel")
    if len(rows) != info.channel_count():
        rows = [["", "", ""]] * info.channel_count()
    return list(map(list, zip(*rows, strict=True)))


def create_numeric_outlet(
    name: str,
    stream_type: str,
    ch_names: Sequence[str],
    sfreq: float,
    unit: str = "",
    simulated: bool = False,
) -> Any:
    """Return an outlet of float32 samples. Pushing never blocks."""
    lsl = _import_pylsl()
    info = lsl.StreamInfo(
        _validate_stream_name(name), stream_type, len(ch_names), sfreq, "float32", f"amanet:{name}"
    )
    info.set_channel_labels(list(ch_names))
    info.set_channel_types(stream_type)
    if unit:
        info.set_channel_units(unit)
    if simulated:
        info.desc().append_child_value("simulated", "true")
    return lsl.StreamOutlet(info, max_buffered=BUFFER_SECONDS)


def create_marker_outlet(name: str) -> Any:
    """Return an outlet of string markers."""
    lsl = _import_pylsl()
    info = lsl.StreamInfo(
        _validate_stream_name(name), "Markers", 1, lsl.IRREGULAR_RATE, "string", f"amanet:{name}"
    )
    return lsl.StreamOutlet(info, max_buffered=BUFFER_SECONDS)


def _validate_stream_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise AmanetError(f"{name!r} is not a valid stream name. Use plain text.")
    return name
