"""The order and timing of calibration cues."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from amanet.live.options import Protocol


@dataclass(frozen=True)
class Cue:
    name: str
    onset: int  # the sample at which it appeared
    n_samples: int


class CueScheduler:
    """Steps through a protocol on the signal's clock, which counts samples."""

    def __init__(self, protocol: Protocol, sfreq: float) -> None:
        self._rng = np.random.default_rng(protocol.seed)
        names = protocol.get_cue_names()
        # Shuffle in rounds of two cues per class, so that the classes are balanced at any stopping point.
        rounds = [names * min(2, remaining) for remaining in range(protocol.trials, 0, -2)]
        self._pending = deque(cues[index] for cues in rounds for index in self._rng.permutation(len(cues)))
        self._cue_samples = math.ceil(protocol.cue_seconds * sfreq)
        self._pause_samples = protocol.pause_seconds * sfreq
        self._sfreq = sfreq
        self._due = 0
        self.n_cues = len(self._pending)
        self.phase: Literal["waiting", "pause", "cue", "done"] = "waiting"
        self.current: Cue | None = None

    @property
    def n_done(self) -> int:
        return self.n_cues - len(self._pending)

    @property
    def seconds_left(self) -> float:
        return len(self._pending) * (self._cue_samples + self._pause_samples) / self._sfreq

    def start_cues(self, n_samples: int) -> None:
        if self.phase == "waiting":
            self._start_pause(n_samples)

    def suspend_cues(self) -> None:
        """Wait for `start_cues`. An interrupted cue is repeated."""
        if self.phase != "done":
            self.phase, self.current = "waiting", None

    def finish_cues(self) -> None:
        self.phase, self.current = "done", None

    def repeat_cue(self, n_samples: int) -> None:
        """End the current cue, if any, and show it again later."""
        if self.current:
            self._start_pause(n_samples)

    def advance_clock(self, n_samples: int, n_in_transit: int = 0) -> Cue | None:
        """Advance to `n_samples` received, and return the cue that has just completed, if any.

        A new cue starts after the `n_in_transit` samples that are acquired but have not arrived.
        """
        if self.phase in ("waiting", "done") or n_samples < self._due:
            return None
        if finished := self.current:
            self._pending.popleft()
            self._start_pause(n_samples)
        elif self._pending:
            self.phase = "cue"
            self.current = Cue(self._pending[0], n_samples + n_in_transit, self._cue_samples)
            self._due = self.current.onset + self._cue_samples
        else:
            self.phase = "done"
        return finished

    def _start_pause(self, n_samples: int) -> None:
        self.phase, self.current = "pause", None
        self._due = n_samples + round(self._pause_samples * self._rng.uniform(0.75, 1.25))
