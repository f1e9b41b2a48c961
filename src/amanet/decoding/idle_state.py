"""The idle state: a linear detector of sensorimotor activity, and the noise of a decoder at rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from amanet.decoding.montage import locate_channels

BANDS = ((7.0, 10.0), (10.0, 14.0), (14.0, 20.0), (20.0, 31.0))
POWER_FLOOR = 1e-4  # the model's input has a power near 1
HAND_CLASSES = frozenset({"left_hand", "right_hand", "both_hands"})
HAND_AREA = (2.0, -0.5)  # between C4 and CP4, in 10-10 grid steps; mirrored for the left hemisphere
MAX_HAND_AREA_DISTANCE = 0.75
PRIOR_GAIN = 2.0  # log odds of activity per unit decrease of the hand areas' mean log power above 10 Hz


@dataclass(frozen=True, eq=False)
class RestStatistics:
    """Variances at rest of each class's log odds and, last, of the activity, shape (n_classes + 1,)."""

    variance: np.ndarray
    difference_variance: np.ndarray  # of the change over `decision_policy.LAG_SECONDS`
    seconds: float  # the duration of the rest signal


@dataclass(frozen=True, eq=False)
class IdleModel:
    """What training learns from the signal between cues."""

    weights: np.ndarray  # (n_chans, n_bands): from log power to the log odds of activity against rest
    rest: RestStatistics

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights} | {key: np.asarray(value) for key, value in vars(self.rest).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_chans: int, n_classes: int) -> Self | None:
        """Return the model that `to_arrays` stored, or None for no arrays. Raise ValueError if invalid."""
        if not arrays:
            return None
        shapes = {
            "weights": (n_chans, len(BANDS)),
            "variance": (n_classes + 1,),
            "difference_variance": (n_classes + 1,),
            "seconds": (),
        }
        for key, shape in shapes.items():
            array = arrays.get(key)
            if (
                array is None
                or array.shape != shape
                or array.dtype.kind != "f"
                or not np.isfinite(array).all()
            ):
                raise ValueError(f"idle.{key} must be finite floats of shape {shape}")
            if key != "weights" and (array < 0).any():
                raise ValueError(f"idle.{key} must be >= 0")
        rest = RestStatistics(arrays["variance"], arrays["difference_variance"], float(arrays["seconds"]))
        return cls(arrays["weights"], rest)


def compute_log_power(windows: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the log power (..., n_chans, n_bands) of the model's input (..., n_chans, n_times)."""
    basis, bands = build_spectral_matrices(windows.shape[-1], sfreq)
    return np.log((windows @ basis) ** 2 @ bands + POWER_FLOOR)


@lru_cache(maxsize=16)
def build_spectral_matrices(n_times: int, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a real Fourier basis (n_times, n_components), and the band of each (n_components, n_bands)."""
    frequencies = np.fft.rfftfreq(n_times, 1 / sfreq)
    bands = np.array([(low <= frequencies) & (frequencies < high) for low, high in BANDS]).T
    is_used = bands.any(axis=1)
    phases = 2 * np.pi * np.outer(np.arange(n_times) / sfreq, frequencies[is_used])
    basis = np.hstack([np.cos(phases), np.sin(phases)]) * np.sqrt(2) / n_times
    return basis.astype(np.float32), np.vstack([bands[is_used]] * 2).astype(np.float32)


def build_prior_weights(ch_names: Sequence[str], class_names: Sequence[str]) -> np.ndarray:
    """Return activity weights that require no training: hand imagery desynchronizes both hand areas.

    They are zero unless the standard `class_names` are hand movements and electrodes cover the hand areas.
    """
    weights = np.zeros((len(ch_names), len(BANDS)))
    positions = locate_channels(ch_names)
    distances = np.hypot(abs(positions[:, 0]) - HAND_AREA[0], positions[:, 1] - HAND_AREA[1])
    is_near = distances <= MAX_HAND_AREA_DISTANCE
    if is_near.any() and set(class_names) <= HAND_CLASSES:
        weights[is_near, 1:] = -PRIOR_GAIN / weights[is_near, 1:].size
    return weights
