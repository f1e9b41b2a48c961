"""A recording played as a Lab Streaming Layer stream."""

import logging
import time
from collections.abc import Iterator

import numpy as np

from amanet.data.events import parse_events
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.live.options import Playback
from amanet.live.sources.lsl import create_marker_outlet, create_numeric_outlet, get_lsl_time

logger = logging.getLogger(__name__)

CHUNKS_PER_SECOND = 50
BREAK_SECONDS = 1.0  # the timestamp jump that represents a break in the recording
LINGER_SECONDS = 1.5  # for a consumer to connect to the markers, and to pull the last samples


def play_recording(recording: Recording, selection: Selection, playback: Playback) -> None:
    """Send a recording and its markers in real time, or at the playback's speed."""
    markers = recording.event_names.tolist()
    renamed = parse_events(selection.events, markers) if selection.events else {}
    order = np.argsort(recording.event_onsets, kind="stable")
    samples = np.rint(recording.event_onsets[order] * recording.sfreq).clip(0, recording.signal.shape[1] - 1)
    event_times = _compute_timestamps(recording, samples.astype(int))

    names = recording.ch_names
    signal = create_numeric_outlet(
        playback.name, "EEG", names, recording.sfreq, "microvolts", recording.simulated
    )
    events = create_marker_outlet(f"{playback.name}-markers")
    logger.info(f"Publishing the LSL streams {playback.name} and {playback.name}-markers.")
    deadline = time.monotonic() + playback.wait
    while time.monotonic() < deadline and not signal.wait_for_consumers(0.2):
        pass
    if signal.have_consumers():
        events.wait_for_consumers(LINGER_SECONDS)
    logger.info(f"Playing {recording.duration:.0f} s of {'simulated ' if recording.simulated else ''}signal.")

    # The timestamps advance at the recording's rate at any speed, so that consumers measure that rate.
    start_time, n_sent = get_lsl_time(), 0
    length = max(1, round(recording.sfreq * min(playback.speed, CHUNKS_PER_SECOND) / CHUNKS_PER_SECOND))
    for chunk, times in iterate_chunks(recording, length):
        time.sleep(max(0, start_time + times[-1] / playback.speed - get_lsl_time()))
        signal.push_chunk(chunk.T, (start_time + times).tolist())
        while n_sent < len(order) and event_times[n_sent] <= times[-1]:
            marker = markers[order[n_sent]]
            events.push_sample([renamed.get(marker, marker)], start_time + event_times[n_sent])
            n_sent += 1
    if signal.have_consumers():
        time.sleep(LINGER_SECONDS)


def iterate_chunks(recording: Recording, length: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield chunks of the signal, with timestamps that jump at its breaks."""
    for first in range(0, recording.signal.shape[1], length):
        chunk = recording.signal[:, first : first + length]
        yield chunk, _compute_timestamps(recording, np.arange(first, first + chunk.shape[1]))


def _compute_timestamps(recording: Recording, samples: np.ndarray) -> np.ndarray:
    breaks = sorted({*recording.breaks, *recording.run_starts} - {0})
    return samples / recording.sfreq + BREAK_SECONDS * np.searchsorted(breaks, samples, side="right")
