"""Groups of scalp sites whose class information is measured separately."""

from collections.abc import Sequence

import numpy as np

from amanet.decoding.montage import locate_channels

SENSORIMOTOR = "sensorimotor"
PERIPHERAL_REGIONS = ("frontal", "temporal", "occipital")


def has_known_positions(ch_names: Sequence[str]) -> bool:
    """Return whether at least half of the channels are named after scalp sites."""
    return bool(np.isfinite(locate_channels(ch_names)[:, 0]).mean() >= 0.5)


def group_channels(ch_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the channels of each region. The sensorimotor region spans FC5 to CP6."""
    right, forward = locate_channels(ch_names).T

    def select_outermost(distance: np.ndarray) -> np.ndarray:
        # The F and P rows also record the motor cortex, so they are used only if no site lies beyond them.
        return distance >= (3 if (distance >= 3).any() else 2)

    masks = {
        SENSORIMOTOR: (np.abs(forward) < 2) & (np.abs(right) < 3.5),
        "frontal": select_outermost(forward),
        "temporal": (np.abs(forward) <= 2) & (np.abs(right) >= 3.5),
        "occipital": select_outermost(-forward),
    }
    return {
        region: [ch_names[index] for index in np.flatnonzero(mask).tolist()] for region, mask in masks.items()
    }


def find_kept_channels(ch_names: Sequence[str]) -> tuple[int, ...]:
    """Return the indices of the sensorimotor channels, or nothing if there are no others to ablate."""
    kept = group_channels(ch_names)[SENSORIMOTOR] if has_known_positions(ch_names) else []
    return tuple(map(list(ch_names).index, kept)) if len(kept) < len(ch_names) else ()
