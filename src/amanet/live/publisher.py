"""Publication of live decisions to Lab Streaming Layer, to the other outputs and to the log."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from amanet.live.acquisition import Acquisition
from amanet.live.decoding.decision import Decision
from amanet.live.options import REST
from amanet.live.sources.lsl import create_marker_outlet, create_numeric_outlet

logger = logging.getLogger(__name__)

NO_DECISION = "no decision"
FAULT_LOG_INTERVAL_SECONDS = 30
LATENCY_QUANTILES = {"median": 0.5, "p99": 0.99}


class DecisionPublisher:
    def __init__(
        self,
        acquisition: Acquisition,
        outlet: str | None,
        line_callbacks: Sequence[Callable[[str], None]],
        send_to_outputs: Callable[[Decision, dict[str, Any]], None],
    ) -> None:
        assert acquisition.live_decoder
        self._acquisition, self._line_callbacks = acquisition, line_callbacks
        self._classes = list(map(str, acquisition.live_decoder.classes))
        self._send_to_outputs = send_to_outputs
        self._latencies: deque[float] = deque(maxlen=600)
        self._logged_at: dict[object, float] = {}
        self._label: str | None = None
        self._sample_outlet = self._marker_outlet = None
        if outlet:
            self._sample_outlet = create_numeric_outlet(
                outlet, "Probabilities", [*self._classes, "decision"], 1 / acquisition.live_decoder.period
            )
            self._marker_outlet = create_marker_outlet(f"{outlet}-decisions")
            logger.info(f"Publishing the LSL streams {outlet} and {outlet}-decisions.")

    def publish_decision(self, decision: Decision) -> None:
        """Send a decision to every output without blocking."""
        self._push_to_outlets(None if decision.label is None else str(decision.label), decision.probabilities)
        latency = (
            None
            if decision.status == "no signal"
            else 1000 * (time.perf_counter() - self._acquisition.stream.received_at)
        )
        fields = decision.to_dict(self._classes, self._acquisition.stream.simulated) | {
            "latency_ms": latency and round(latency, 3)
        }
        if self._acquisition.simulator:
            fields["intention"] = self._acquisition.simulator.intent or REST
        self._send_to_outputs(decision, fields)
        line = json.dumps(fields)
        for callback in self._line_callbacks:
            callback(line)
        if latency is not None and decision.status == "ok":
            self._latencies.append(latency)
        self._log_fault(decision)

    def clear_decision(self) -> None:
        """Clear the last decision for the consumers."""
        if self._label is not None:
            self._push_to_outlets(None, None)

    def compute_latency(self) -> dict[str, float] | None:
        """Return the quantiles of the last minute's latencies, in milliseconds."""
        if not (ordered := sorted(self._latencies)):
            return None
        return {name: ordered[int(quantile * len(ordered))] for name, quantile in LATENCY_QUANTILES.items()}

    def _push_to_outlets(self, label: str | None, probabilities: Sequence[float] | None) -> None:
        if self._sample_outlet and self._marker_outlet:
            index = -1 if label is None else self._classes.index(label)
            self._sample_outlet.push_sample([*(probabilities or [np.nan] * len(self._classes)), index])
            if label != self._label:
                self._marker_outlet.push_sample([NO_DECISION if label is None else label])
        self._label = label

    def _log_fault(self, decision: Decision) -> None:
        key = decision.status, decision.lost_channels
        if decision.detail and decision.time - self._logged_at.get(key, -np.inf) > FAULT_LOG_INTERVAL_SECONDS:
            self._logged_at[key] = decision.time
            prefix = "At" if decision.status == "ok" else "No decision at"
            logger.info(f"{prefix} {decision.time:.1f} s. {decision.detail}")
