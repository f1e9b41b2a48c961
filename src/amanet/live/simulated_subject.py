"""The simulated subject of the live commands, whose electrodes can be detached from the page."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from amanet.data.simulation import Simulator

if TYPE_CHECKING:
    from amanet.decoding.decoder import Decoder

STRENGTH = 0.6  # a proficient subject
DETACHED_MICROVOLTS = 2.0


class SimulatedSubject(Simulator):
    """Has the channels of `decoder`, if it has any. A channel in `detached` contains only amplifier noise."""

    def __init__(self, classes: Sequence[str], decoder: Decoder | None, seed: int | None) -> None:
        # A new seed by default, so that a model is not tested on its own training signal.
        seed = random.getrandbits(32) if seed is None else seed
        self.detached: set[int] = set()
        self._noise_rng = np.random.default_rng(seed)
        montage: dict[str, Any] = {}
        if decoder and not decoder.is_template:
            montage = {"ch_names": decoder.ch_names, "sfreq": decoder.sfreq}
        super().__init__(sorted(classes), strength=STRENGTH, seed=seed, **montage)

    def generate_samples(self, n_samples: int) -> np.ndarray:
        samples = super().generate_samples(n_samples)
        for index in self.detached:
            samples[index] = self._noise_rng.normal(0, DETACHED_MICROVOLTS, n_samples)
        return samples
