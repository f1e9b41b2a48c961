"""The EEG and EOG channels of a stream, with standardized names and in microvolts."""

import math
import time
from collections import deque
from functools import partial

import numpy as np

from amanet.data.channels import (
    describe_unused_renames,
    generate_channel_names,
    infer_channel_type,
    match_channels,
    standardize_channel_names,
)
from amanet.data.eeg_columns import find_eeg_columns, parse_channel_type
from amanet.data.limits import MAX_SFREQ
from amanet.data.selection import Selection
from amanet.data.simulation import Simulator
from amanet.data.units import diagnose_unit, find_dominant_unit, find_unit, get_scale_factors, parse_unit
from amanet.exceptions import AmanetError
from amanet.live.options import Source
from amanet.live.sources.brainflow import BoardStream
from amanet.live.sources.lsl import LslStream
from amanet.live.sources.rate_correction import RateCorrector
from amanet.live.sources.simulated import SimulatedStream
from amanet.live.sources.stream import Stream
from amanet.utils.formatting import format_list

MIN_SFREQ = 40.0
NO_SIGNAL_SECONDS = 0.5
PROBE_TIMEOUT_SECONDS = 4.0
MAX_LEAD_SECONDS = 86_400
MAX_TRANSIT_SECONDS = 1.0  # a longer transit time implies a different clock


def open_stream(source: Source, simulator: Simulator | None) -> Stream:
    if simulator is not None:
        return SimulatedStream(simulator, source.speed)
    if source.board is not None:
        return BoardStream(source.board, source)
    return LslStream(source.stream, source.wait)


class EegStream:
    """A stream's EEG channels followed by its EOG channels, in microvolts and at the stated rate.

    The first second or more is buffered, to verify the unit and the rate.
    """

    def __init__(self, stream: Stream, source: Source) -> None:
        self._stream, self.name, self.simulated = stream, stream.name, stream.simulated
        self.title = f"The stream {format_list([stream.name])}"
        self.sfreq = source.sfreq or stream.sfreq
        if not MIN_SFREQ <= self.sfreq <= MAX_SFREQ:
            raise AmanetError(
                f"{self.title} runs at {self.sfreq:g} Hz, and EEG needs {MIN_SFREQ:g} to {MAX_SFREQ:,.0f}. "
                "Choose another `stream`, or set `sfreq` to its true rate."
            )
        self.notes: list[str] = []
        self.received_at = time.perf_counter()
        self._rate_corrector = RateCorrector(self.sfreq)
        self._transits: deque[float] = deque(maxlen=30)  # the minimum transit time per tenth of a second
        self._newest = self._transit = 0.0
        self._pending = [stream.create_empty_chunk()]
        self._is_verified = False
        self._select_channels(Selection(channels=source.channels, rename=source.rename))

        given_unit = parse_unit(source.units) if source.units else None
        units = [given_unit or find_unit(stream.units[pick]) for pick in self._picks]
        self._unit = find_dominant_unit(units)
        if self._unit is None:
            self.notes.append("The stream states no unit, so microvolts are assumed. Set `units` otherwise.")
        self._factors = get_scale_factors(units, self._unit)[:, None]

    @property
    def chunk_seconds(self) -> float:
        return self._stream.chunk_seconds

    @property
    def is_silent(self) -> bool:
        return time.perf_counter() - self.received_at > NO_SIGNAL_SECONDS + self.chunk_seconds

    def pull_chunk(self, timeout: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the new samples (n_eeg + n_eog, n) in microvolts, and their timestamps."""
        samples, timestamps = self._receive_chunk(timeout)
        with np.errstate(over="ignore"):
            samples = samples[self._picks] * self._factors
        if not self._is_verified:
            if len(timestamps) < self.sfreq or self._rate_corrector.is_undecided:
                return samples[:, :0], timestamps[:0]
            if problem := diagnose_unit(samples[: len(self.ch_names)], self.sfreq, self._unit):
                raise AmanetError(f"{self.title}: {problem}")
            self._is_verified = True
        self._pending.clear()
        return self._rate_corrector.resample_chunk(samples, timestamps)

    def get_delay(self, timestamp: float) -> float:
        """Return the age of a sample in seconds, minus the usual transit time and chunk duration."""
        transit = min(self._transits, default=0)
        # Timestamps slightly in the future come from fast playback; far in the future, from the Unix clock.
        transit = 0 if -MAX_LEAD_SECONDS < transit < 0 else transit
        return self._stream.get_time() - timestamp - transit - self.chunk_seconds

    def count_samples_in_transit(self) -> int:
        """Return the number of samples that the device has acquired but that have not arrived."""
        if not self._transits:
            return 0
        age = self._stream.get_time() - self._newest
        if not 0 <= min(self._transits) <= MAX_TRANSIT_SECONDS:
            age -= self._transit  # on another clock, only the time since arrival is known
        return round(max(age, 0) * self.sfreq)

    def _record_arrival(self, newest: float) -> None:
        before, self.received_at = self.received_at, time.perf_counter()
        if not math.isfinite(newest):
            return
        self._newest, self._transit = newest, self._stream.get_time() - newest
        if self._transits and int(10 * before) == int(10 * self.received_at):
            self._transits[-1] = min(self._transits[-1], self._transit)
        else:
            self._transits.append(self._transit)

    def _receive_chunk(self, timeout: float) -> tuple[np.ndarray, np.ndarray]:
        """Pull from the stream, and return all of its columns for every sample not yet delivered."""
        samples, timestamps = self._stream.pull_chunk(timeout)
        if len(timestamps):
            self._record_arrival(float(timestamps[-1]))
            self._rate_corrector.measure_rate(timestamps, self.chunk_seconds)
            self._pending.append((samples, timestamps))
        if self._pending:
            samples, timestamps = map(np.hstack, zip(*self._pending, strict=True))
            self._pending = [(samples, timestamps)]
        return samples, timestamps

    def _select_channels(self, selection: Selection) -> None:
        stream, renames, requested = self._stream, selection.parse_renames(), selection.parse_channels()
        defaults = generate_channel_names(len(stream.ch_names))
        labels = [label or default for label, default in zip(stream.ch_names, defaults, strict=True)]
        names = standardize_channel_names(labels, renames, self.title)
        types = zip(names, stream.ch_types, strict=True)
        eog = [
            i
            for i, (name, kind) in enumerate(types)
            if "eog" in (parse_channel_type(kind), infer_channel_type(name))
        ]
        if requested:
            eeg = list(
                dict.fromkeys(match_channels(requested, names, source=self.title, required_by="`channels`"))
            )
        else:
            # A stream states its types, so any other than EEG marks an auxiliary sensor.
            kinds = [kind if kind.upper() in ("", "EEG", "EXG") else "other" for kind in stream.ch_types]
            known = names if any(stream.ch_names) else stream.ch_names  # `rename` does not change the layout
            find_columns = partial(find_eeg_columns, known, kinds, sfreq=self.sfreq, device=stream.name)
            eeg = find_columns(signal=None if any(stream.ch_names) else self._probe_signal())
            if len(eeg) < len(names):  # auxiliary columns confirm a known layout, such as the Unicorn's
                eeg = sorted(set(eeg) & set(find_columns()))
        if not eeg:
            raise AmanetError(
                f"{self.title} has no EEG channel, only {format_list(names)}. Select the EEG with `channels`."
            )
        self._picks = eeg + [index for index in eog if index not in eeg]
        self.ch_names = tuple(names[index] for index in eeg)
        self.eog_names = tuple(names[index] for index in self._picks[len(eeg) :])
        self.notes += describe_unused_renames(names, renames)
        if not requested and (excluded := [name for i, name in enumerate(names) if i not in self._picks]):
            self.notes.append(f"Excluded non-EEG channels: {format_list(excluded)}.")

    def _probe_signal(self) -> np.ndarray | None:
        """Return the first second of all columns, or None if it does not arrive in time."""
        deadline = time.monotonic() + PROBE_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if (samples := self._receive_chunk(0.1)[0]).shape[1] >= self.sfreq:
                return samples
        return None
