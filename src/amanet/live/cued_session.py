"""A session of cues, synchronized with the stream, the page and the journal."""

import logging
import math
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from amanet.live.acquisition import Acquisition
from amanet.live.decoding.decision import Decision
from amanet.live.options import Protocol
from amanet.live.recording.cues import Cue, CueScheduler
from amanet.live.sources.lsl import create_marker_outlet
from amanet.utils.formatting import format_list, show_as_options

logger = logging.getLogger(__name__)

CUE_STREAM = "amanet-cues"


class CuedSession:
    """Runs a cue protocol and records it to `out`. A live decoder, if there is one, gives feedback."""

    min_signal_seconds = 0.0  # before the cues can start

    def __init__(
        self,
        acquisition: Acquisition,
        protocol: Protocol,
        out: Path,
        *,
        unattended: bool,
        publish_markers: bool,
    ) -> None:
        self._acquisition, self._protocol, self._out = acquisition, protocol, out
        self._unattended = self._start_pending = unattended
        self._outlet = create_marker_outlet(CUE_STREAM) if publish_markers else None
        self._model_classes = (
            list(map(str, acquisition.live_decoder.classes)) if acquisition.live_decoder else []
        )
        self._decision = Decision(0.0, None, "starting")
        self.cues = CueScheduler(protocol, acquisition.stream.sfreq)
        self.counts: Counter[str] = Counter()
        self.agreed: list[bool] = []
        self.is_cancelled = False  # the user quit before the first complete cue

    @property
    def is_complete(self) -> bool:
        return self.cues.n_done == self.cues.n_cues

    def run_cues(self, duration: float | None) -> None:
        """Run until the last cue, `duration` seconds, the page's Finish button or Ctrl-C."""
        acquisition, limit = self._acquisition, duration or math.inf
        if self._unattended or duration:
            self._start_journal()
        if not self._unattended:
            logger.info("Check the signal on the page, then press Start. Ctrl-C stops early and saves.")
        with suppress(KeyboardInterrupt):
            while self.cues.phase != "done" and acquisition.elapsed_seconds < limit:
                self._run_step()
        self.is_cancelled = not self.counts and acquisition.elapsed_seconds < limit
        if self.is_cancelled and acquisition.journal:
            acquisition.journal.discard_samples()

    def _run_step(self) -> None:
        acquisition, cues, buffer = self._acquisition, self.cues, self._acquisition.buffer
        phase, cue, n_gaps = cues.phase, cues.current, acquisition.n_gaps
        for decision in (decisions := list(acquisition.poll_stream())):
            self._handle_decision(decision)
        if acquisition.n_gaps > n_gaps:
            logger.info("The stream lost samples." + (" The cue will be repeated." if cues.current else ""))
        if acquisition.n_gaps > n_gaps or acquisition.stream.is_silent:
            cues.repeat_cue(buffer.n_samples)
        self._handle_commands()
        # Count only saved samples, so that a marked cue is always complete in the file.
        n_in_transit = buffer.n_samples - acquisition.n_stored + acquisition.stream.count_samples_in_transit()
        if completed := cues.advance_clock(acquisition.n_stored, n_in_transit):
            acquisition.write_marker(completed.name, completed.onset, completed.n_samples)
            self.counts[completed.name] += 1
            self._score_cue(completed)
        if cues.current != cue:
            self._announce_cue(cues.current.name if cues.current else None)
        is_changed = decisions or (cues.phase, cues.current) != (phase, cue)
        if (is_changed or acquisition.is_page_outdated) and cues.phase != "done":
            acquisition.publish_state(**self._describe_state())

    def _can_start(self) -> bool:
        return self._acquisition.seconds > self.min_signal_seconds and not self._acquisition.stream.is_silent

    def _start_journal(self) -> None:
        if not self._acquisition.journal:
            self._acquisition.start_journal(
                self._out, self._protocol.get_cue_names(), self._protocol.cue_seconds
            )

    def _handle_decision(self, decision: Decision) -> None:
        self._decision = decision

    def _handle_commands(self) -> None:
        server = self._acquisition.server
        commands = server.pop_commands()
        # A cue that is not visible would be a wrong label.
        is_hidden = not self._unattended and ("hidden" in commands or not server.has_clients)
        if "finish" in commands:
            self.cues.finish_cues()
        elif "pause" in commands or is_hidden:
            self.cues.suspend_cues()
        elif ("start" in commands or self._start_pending) and self._can_start():
            self._start_pending = False
            self._start_journal()
            self.cues.start_cues(self._acquisition.buffer.n_samples)
            if poor_channels := self._acquisition.list_poor_channels():
                logger.info(f"Poor signal on {format_list(poor_channels)}.")

    def _score_cue(self, cue: Cue) -> None:
        if feedback := self._get_feedback(cue):
            self.agreed.append(feedback["agrees"])

    def _announce_cue(self, name: str | None) -> None:
        if self._acquisition.simulator:
            self._acquisition.simulator.intent = name
        if self._outlet:
            self._outlet.push_sample([name or "pause"])
        if name:
            logger.info(f"Cue {self.cues.n_done + 1} of {self.cues.n_cues}: {name}")

    def _get_feedback(self, cue: Cue | None) -> dict[str, Any] | None:
        probabilities = self._decision.probabilities
        if cue is None or cue.name not in self._model_classes or probabilities is None:
            return None
        index = self._model_classes.index(cue.name)
        return {"probability": probabilities[index], "agrees": int(np.argmax(probabilities)) == index}

    def _describe_state(self) -> dict[str, Any]:
        cues = self.cues
        return {
            "phase": cues.phase,
            "cue": cues.current and cues.current.name,
            "feedback": self._get_feedback(cues.current),
            "detail": show_as_options(self._decision.detail),
            "has_model": bool(self._model_classes),
            "can_start": self._can_start(),
            "names": self._protocol.get_cue_names(),
            "n_done": cues.n_done,
            "n_cues": cues.n_cues,
            "seconds_left": cues.seconds_left,
        }
