"""A simulated subject as a stream."""

import time

import numpy as np

from amanet.data.simulation import Simulator
from amanet.live.sources.stream import Stream
from amanet.live.timestamp_monitor import BLOCKS_PER_SECOND


class SimulatedStream(Stream):
    """Plays a `Simulator` at `speed` times real time. Equal chunks make a run reproducible."""

    name = "simulated subject"
    simulated = True

    def __init__(self, simulator: Simulator, speed: float) -> None:
        self.simulator = simulator
        self.sfreq, self.ch_names = simulator.sfreq, simulator.ch_names
        self.ch_types, self.units = ["EEG"] * len(self.ch_names), ["uV"] * len(self.ch_names)
        self._speed = speed
        self._n_samples = 0
        self._start_time: float | None = None

    def pull_chunk(self, timeout: float) -> tuple[np.ndarray, np.ndarray]:
        self._start_time = self._start_time or time.monotonic()
        first, end = self._n_samples, self._n_samples + int(self.sfreq // BLOCKS_PER_SECOND)
        wait = self._start_time + end / self.sfreq / self._speed - time.monotonic()
        time.sleep(min(max(wait, 0), timeout))
        if wait > timeout:
            return self.create_empty_chunk()
        self._n_samples = end
        return self.simulator.generate_samples(end - first), np.arange(first, end) / self.sfreq

    def get_time(self) -> float:
        return (self._n_samples - 1) / self.sfreq

    def close(self) -> None:
        pass
