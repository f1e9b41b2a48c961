"""Voltage units, and the plausibility of a signal's amplitude in its unit."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from amanet.data.quality import split_into_blocks
from amanet.exceptions import AmanetError

MICROVOLTS_PER_UNIT = {"V": 1e6, "mV": 1e3, "uV": 1.0, "nV": 1e-3}
_SPELLINGS = {  # case-folded, which maps the micro sign to the Greek letter mu
    "V": ("v", "volt", "volts"),
    "mV": ("mv", "millivolt", "millivolts"),
    "uV": ("uv", "μv", "muv", "microvolt", "microvolts"),
    "nV": ("nv", "nanovolt", "nanovolts"),
}
# Accepted median amplitudes in µV, with and without a stated unit.
STATED_UNIT_RANGE = (0.01, 200_000.0)
ASSUMED_UNIT_RANGE = (0.2, 5_000.0)


def find_unit(text: str) -> str | None:
    """Return the key of MICROVOLTS_PER_UNIT that `text` spells, or None."""
    return next((unit for unit, names in _SPELLINGS.items() if text.strip().casefold() in names), None)


def parse_unit(text: str) -> str:
    if unit := find_unit(text):
        return unit
    raise AmanetError(f"`units` must be one of {', '.join(MICROVOLTS_PER_UNIT)}, got {text!r}.")


def find_dominant_unit(units: Iterable[str | None]) -> str | None:
    """Return the most frequent unit, which also applies to channels that state none."""
    return next((unit for unit, _ in Counter(filter(None, units)).most_common(1)), None)


def get_scale_factors(units: Iterable[str | None], default: str | None) -> np.ndarray:
    return np.array([MICROVOLTS_PER_UNIT[unit or default or "uV"] for unit in units])


def diagnose_unit(signal: np.ndarray, sfreq: float, stored_unit: str | None) -> str | None:
    """Return an error message if the amplitude of `signal`, in µV, is implausible for EEG."""
    blocks = split_into_blocks(signal, sfreq)
    subset = blocks[:: -(-len(blocks) // 5), :: -(-blocks.shape[1] // 8), :1024]
    with np.errstate(invalid="ignore"):
        deviations = np.sort(subset.std(axis=2, dtype=np.float64), axis=None)
    deviations = deviations[deviations > 0]
    low, high = STATED_UNIT_RANGE if stored_unit else ASSUMED_UNIT_RANGE
    if not len(deviations) or low <= (amplitude := deviations[len(deviations) // 2]) <= high:
        return None
    stored = amplitude / MICROVOLTS_PER_UNIT[stored_unit or "uV"]
    likely = min(MICROVOLTS_PER_UNIT, key=lambda unit: abs(np.log(stored * MICROVOLTS_PER_UNIT[unit] / 20)))
    return (
        f"In {stored_unit or 'uV'} ({'stated' if stored_unit else 'assumed'}), the median amplitude is "
        f"{stored:.3g}, which is implausible for EEG. Set the unit, probably `units={likely!r}`."
    )
