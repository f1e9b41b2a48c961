"""The acquisition loop of the live commands: read, decode, save and display a stream."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from amanet.data.channels import get_grid_position
from amanet.exceptions import AmanetError
from amanet.live.callback_queue import CallbackQueue
from amanet.live.decoding.block_buffer import Block, BlockBuffer
from amanet.live.decoding.decision import Decision
from amanet.live.options import Page, Policy, Source
from amanet.live.recording.journal import Journal, encode_marker
from amanet.live.simulated_subject import SimulatedSubject
from amanet.live.sources.eeg_stream import EegStream, open_stream
from amanet.live.timestamp_monitor import describe_wrong_sfreq
from amanet.live.web.quality import NO_SIGNAL_RATING, QualityMeter
from amanet.live.web.server import PageServer
from amanet.utils.formatting import format_command, format_count, format_option, show_as_options
from amanet.utils.messages import forward_messages, get_message_callback

if TYPE_CHECKING:
    from amanet.decoding.decoder import Decoder
    from amanet.live.decoding.live_decoder import LiveDecoder

logger = logging.getLogger(__name__)

PULL_TIMEOUT_SECONDS = 0.09  # "no signal" is then also reported ten times per second
STALE_SECONDS = 1.0
RATE_CHECK_SECONDS = 10  # a wrong rate before this is a configuration error; later it is a transient fault
QUALITY_INTERVAL_SECONDS = 0.5
HEARTBEAT_SECONDS = 0.15  # the page reports "no signal" after 0.75 s without a state
HISTORY_BLOCKS = 150
GAP_MARKER = "EDGE boundary"  # MNE's annotation for a discontinuity


class Acquisition:
    """One running stream. Call `poll_stream` in a loop."""

    journal: Journal | None = None
    live_decoder: LiveDecoder | None = None

    def __init__(
        self, stream: EegStream, server: PageServer, simulator: SimulatedSubject | None, stack: ExitStack
    ) -> None:
        self.stream, self.server, self.simulator, self._stack = stream, server, simulator, stack
        n_chans = len(stream.ch_names)
        self.description = f"{stream.name} · {format_count(n_chans, 'channel')} · {stream.sfreq:g} Hz"
        self.notice = ""  # the current fault of the whole stream
        self._quality = QualityMeter(n_chans, stream.sfreq)
        self._ratings = self._quality.rate_channels()
        self._recovery: dict[str, str] = {}
        self._rated_at = self._published_at = 0.0
        self._journal_start = 0
        self._is_announced = False
        self.reset_clock()

    @property
    def seconds(self) -> float:
        return self.buffer.n_samples / self.stream.sfreq

    @property
    def elapsed_seconds(self) -> float:
        """The duration of the signal plus the time spent waiting for it."""
        return self.seconds + self._silent_seconds

    @property
    def recorded_seconds(self) -> float:
        return (self.buffer.n_samples - self._journal_start) / self.stream.sfreq

    @property
    def n_stored(self) -> int:
        """The number of samples in complete blocks."""
        return self._history[-1].end if self._history else 0

    @property
    def is_page_outdated(self) -> bool:
        return time.perf_counter() - self._published_at > HEARTBEAT_SECONDS

    def reset_clock(self) -> None:
        """Count samples and time from zero."""
        self.buffer = BlockBuffer(len(self.stream.ch_names) + len(self.stream.eog_names), self.stream.sfreq)
        self._history: deque[Block] = deque(maxlen=HISTORY_BLOCKS)
        self.n_gaps, self._silent_seconds = 0, 0.0

    def announce_page(self, page: Page) -> None:
        """Log the stream and the page's address, and open the browser. Later calls have no effect."""
        if self._is_announced:
            return
        self._is_announced = True
        for note in (f"Reading: {self.description}", *self.stream.notes, f"The page is at {self.server.url}"):
            logger.info(note)
        if page.browser:
            self.server.open_browser()

    def start_decoding(self, decoder: Decoder, policy: Policy) -> LiveDecoder:
        from amanet.live.decoding.live_decoder import LiveDecoder

        stream = self.stream
        self.live_decoder = LiveDecoder(
            decoder, stream.sfreq, stream.ch_names, policy=policy, source=stream.title
        )
        for note in self.live_decoder.get_notes(simulated=stream.simulated):
            logger.info(note)
        return self.live_decoder

    def start_journal(self, out: Path, classes: Sequence[str] = (), cue_seconds: float | None = None) -> None:
        """Save the signal from the next block on, until the acquisition is closed."""
        stream = self.stream
        markers = {encode_marker(name): name for name in classes} if cue_seconds else None
        window = (0.0, cue_seconds) if cue_seconds else None
        metadata = {"simulated": stream.simulated, "classes": markers, "window": window}
        journal = Journal(out, stream.ch_names, stream.sfreq, metadata, stream.eog_names)
        self.journal, self._journal_start = self._stack.enter_context(journal), self.n_stored
        command = format_command(["amanet", "record", "--recover", *format_option("--out", str(out))])
        self._recovery = {"Recover the recording": command}
        self._stack.callback(self.server.publish_state, {"phase": "saving", "recovery": self._recovery})

    def write_marker(self, name: str, first: int, n_samples: int) -> None:
        if self.journal and first >= self._journal_start:
            self.journal.write_marker(name, first - self._journal_start, n_samples)

    def get_samples(self, start: int, stop: int) -> np.ndarray | None:
        """Return the EEG (n_chans, stop - start), or None if it is not in the recent blocks."""
        first = self.n_stored - len(self._history) * self.buffer.block_size
        if not first <= start < stop <= self.n_stored:
            return None
        samples = np.hstack([block.samples for block in self._history])
        return samples[: len(self.stream.ch_names), start - first : stop - first]

    def poll_stream(self) -> Iterator[Decision]:
        """Wait briefly for samples and yield each decision. Saving comes last, so it adds no latency."""
        chunk = self.stream.pull_chunk(PULL_TIMEOUT_SECONDS)
        self.buffer.chunk_seconds = self.stream.chunk_seconds
        blocks = self.buffer.push(*chunk)
        if self.stream.is_silent:
            self._silent_seconds += PULL_TIMEOUT_SECONDS
            self._set_notice("No signal. Waiting for the stream.")
            yield Decision(self.seconds, None, "no signal")
        try:
            if self.live_decoder:
                for block in blocks:
                    eeg = replace(block, samples=block.samples[: len(self.stream.ch_names)])
                    yield self._mark_if_stale(self.live_decoder.decode_block(eeg))
        finally:
            for block in blocks:
                self._store_block(block)

    def publish_state(self, **state: Any) -> None:
        """Send `state` and the signal quality to the page."""
        self._published_at = now = time.perf_counter()
        if not self.server.has_clients:
            self.server.publish_state({"phase": "connecting"})  # a new page must not see an old decision
            return
        if now - self._rated_at > QUALITY_INTERVAL_SECONDS:
            self._ratings, self._rated_at = self._quality.rate_channels(), now
        self.server.publish_state(
            state
            | {
                "source": self.description,
                "simulated": self.stream.simulated,
                "notice": show_as_options(self.notice),
                "channels": self._describe_channels(self._ratings),
                "recovery": self._recovery,
            }
        )

    def list_poor_channels(self) -> list[str]:
        channels = self._describe_channels(self._quality.rate_channels())
        return [
            f"{item['name']} ({item['state']})"
            for item in channels
            if item["state"] not in ("good", "no signal")
        ]

    def _describe_channels(self, ratings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        lost = self.live_decoder.lost_channels if self.live_decoder else {}
        channels = []
        for name, rating in zip(self.stream.ch_names, ratings, strict=True):
            if self.stream.is_silent:
                rating = NO_SIGNAL_RATING
            elif rating["state"] == "good" and name in lost:
                rating = rating | {"state": lost[name]}
            channels.append({"name": name, "position": get_grid_position(name), **rating})
        return channels

    def _mark_if_stale(self, decision: Decision) -> Decision:
        timestamp = decision.timestamp
        if decision.status != "ok" or timestamp is None or self.stream.get_delay(timestamp) < STALE_SECONDS:
            return decision
        return Decision(decision.time, timestamp, "stale")

    def _store_block(self, block: Block) -> None:
        self._history.append(block)
        self._quality.push(block.samples[: len(self.stream.ch_names)])
        if self.journal:
            self.journal.write(block.samples)
        if block.gap_index is not None:
            self.n_gaps += 1
            self.write_marker(GAP_MARKER, block.gap_index, 0)
        if block.measured_sfreq is None:
            self._set_notice("")
        elif block.end < RATE_CHECK_SECONDS * self.stream.sfreq:
            if self.journal:
                self.journal.discard_samples()
            raise AmanetError(describe_wrong_sfreq(block.measured_sfreq, self.stream.sfreq))
        elif not self.notice:
            self._set_notice(describe_wrong_sfreq(block.measured_sfreq, self.stream.sfreq))

    def _set_notice(self, notice: str) -> None:
        if notice != self.notice:
            logger.info(notice or "The signal has resumed.")
        self.notice = notice


@contextmanager
def open_acquisition(
    server: PageServer,
    source: Source,
    classes: Sequence[str],
    decoder: Decoder | None,
    seed: int | None = None,
) -> Iterator[Acquisition]:
    """Open the stream, and close it and save any journal on exit. `classes` are those to simulate."""
    with ExitStack() as stack:
        simulator = SimulatedSubject(classes, decoder, seed) if source.simulate else None
        if decoder is not None:
            # Load the kernels and SciPy's filters now, so that they do not delay the stream's start.
            window = np.ones((1, decoder.model.n_chans, decoder.model.min_times), np.float32)
            decoder.model.predict_proba(decoder.preprocessing.transform(window, decoder.recipe.sfreq))
        stream = EegStream(stack.enter_context(closing(open_stream(source, simulator))), source)
        # Queue the messages, so that a blocked terminal cannot delay decisions.
        messages = stack.enter_context(CallbackQueue(get_message_callback()))
        stack.enter_context(forward_messages(messages.put_item))
        yield Acquisition(stream, server, simulator, stack)
