"""The loop of `amanet live`: decisions, the page's buttons, and the simulated subject's intent."""

import math
from collections import Counter
from contextlib import suppress

from amanet.live.acquisition import Acquisition
from amanet.live.decoding.decision import Decision
from amanet.live.options import REST
from amanet.live.publisher import DecisionPublisher
from amanet.live.web.outcome import format_duration
from amanet.utils.formatting import format_list, show_as_options

SIMULATED_INTENT_SECONDS = 5


class ControlSession:
    def __init__(self, acquisition: Acquisition, publisher: DecisionPublisher) -> None:
        assert acquisition.live_decoder
        self._acquisition, self._live_decoder, self._publisher = (
            acquisition,
            acquisition.live_decoder,
            publisher,
        )
        self._classes = list(map(str, self._live_decoder.classes))
        self._movements = [name for name in self._classes if name != REST]
        self._intents = [*self._movements, REST] if acquisition.simulator else []
        self._selected_intent: str | None = None
        self._decision = Decision(0.0, None, "starting")
        self._is_paused = self._is_finished = False
        self._status_counts: Counter[str] = Counter()
        self._activations: Counter[str] = Counter()

    def run_decoding(self, duration: float | None) -> None:
        """Run until `duration` seconds, the page's Stop button or Ctrl-C."""
        acquisition = self._acquisition
        with suppress(KeyboardInterrupt):
            while not self._is_finished and acquisition.elapsed_seconds < (duration or math.inf):
                self._handle_commands()
                self._update_intent()
                previous = self._decision
                for decision in acquisition.poll_stream():
                    self._handle_decision(decision)
                is_changed = acquisition.server.has_clients and self._decision is not previous
                if is_changed or acquisition.is_page_outdated:
                    self._publish_state()
        self._publisher.clear_decision()

    def describe_run(self) -> list[str]:
        """Return sentences on the decoded time, the activations and the faults."""
        seconds = {status: count * self._live_decoder.period for status, count in self._status_counts.items()}
        counts = format_list(f"{name} × {self._activations[name]}" for name in self._movements)
        details = [f"Decoded {format_duration(seconds.pop('ok', 0))} of signal. Activations: {counts}."]
        others = [f"{status} {format_duration(value)}" for status, value in seconds.items() if value >= 1]
        return details + [f"Time without decoding: {format_list(others)}."] * bool(others)

    def _handle_decision(self, decision: Decision) -> None:
        if self._is_paused:
            decision = Decision(decision.time, decision.timestamp, "paused")
        self._publisher.publish_decision(decision)
        self._status_counts[decision.status] += 1
        if decision.label is not None and decision.label != self._decision.label:
            self._activations[str(decision.label)] += 1
        self._decision = decision

    def _handle_commands(self) -> None:
        simulator = self._acquisition.simulator
        for command in self._acquisition.server.pop_commands():
            name, _, argument = command.partition(" ")
            index = int(argument) if argument.isdecimal() else math.inf
            if name in ("pause", "resume"):
                self._is_paused = name == "pause" and self._live_decoder.baseline_progress is None
            elif name == "finish":
                self._is_finished = True
            elif name == "skip":
                self._live_decoder.stop_baseline()
            elif name == "intent" and index < len(self._intents):
                self._selected_intent = self._intents[int(index)]
            elif name == "detach" and simulator and index < len(simulator.ch_names):
                simulator.detached ^= {int(index)}

    def _update_intent(self) -> None:
        """Set a simulated subject's intent to the selected class, or cycle through the classes."""
        if simulator := self._acquisition.simulator:
            cycle_index, is_moving = divmod(int(self._acquisition.seconds // SIMULATED_INTENT_SECONDS), 2)
            is_moving = is_moving and self._live_decoder.baseline_progress is None
            scheduled = self._movements[cycle_index % len(self._movements)] if is_moving else REST
            simulator.intent = self._selected_intent or scheduled

    def _publish_state(self) -> None:
        decision, simulator = self._decision, self._acquisition.simulator
        progress = self._live_decoder.baseline_progress
        self._acquisition.publish_state(
            phase="decoding" if progress is None else "baseline",
            baseline=progress,
            classes=self._classes,
            decision=None if decision.label is None else str(decision.label),
            status=decision.status,
            detail=show_as_options(decision.detail),
            probabilities=decision.probabilities,
            evidence=decision.evidence,
            control=decision.control,
            paused=self._is_paused,
            latency=self._publisher.compute_latency(),
            intents=self._intents,
            intent=simulator and simulator.intent,
        )
