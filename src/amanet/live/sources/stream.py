"""The interface of a live signal source."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np


class Stream(ABC):
    """An open source of samples, with the device's channel names and units."""

    name: str
    sfreq: float
    ch_names: Sequence[str]  # "" where the device does not state it
    ch_types: Sequence[str]  # "" where the device does not state it
    units: Sequence[str]  # "" where the device does not state it
    simulated = False
    chunk_seconds = 0.0  # the typical duration of the signal that arrives at once

    @abstractmethod
    def pull_chunk(self, timeout: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the new samples (n_chans, n) and their timestamps (n,) as soon as there are any.

        If none arrive within `timeout` seconds, for example while the device is disconnected, n is 0.
        """

    @abstractmethod
    def get_time(self) -> float:
        """Return the current time, on the clock of the timestamps."""

    @abstractmethod
    def close(self) -> None: ...

    def create_empty_chunk(self) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((len(self.ch_names), 0)), np.empty(0)
