"""The template of scalp sites, and the mapping of a recording's channels to it by position."""

import re
from collections.abc import Sequence

import numpy as np

from amanet.data.channels import get_grid_position
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

SENSORIMOTOR_SITES = tuple(row + column for row in ("FC", "C", "CP") for column in "531z246")
# Forehead and occipital sites are excluded: they carry gaze and visual attention, which give no control.
TEMPLATE_SITES = ("F3", "Fz", "F4", *SENSORIMOTOR_SITES, "P3", "Pz", "P4")
SITE_POSITIONS = np.array([get_grid_position(site) for site in TEMPLATE_SITES])
MAX_SITE_DISTANCE = 0.75  # in 10-10 grid steps: it includes the 10-5 sites between the template's
MAX_OUTER_SITE_DISTANCE = 1.0  # the F and P rows have only every second site
MAX_SENSORIMOTOR_POSITION = (3, 1)  # FC6
MIN_WHITENED_CHANNELS = 16


class MontageError(AmanetError):
    """The channels cannot be mapped to the template."""


def locate_channels(ch_names: Sequence[str]) -> np.ndarray:
    """Return the grid positions (n_chans, 2) that the channels measure, with NaN for unknown names."""
    electrodes = [_parse_electrodes(name) for name in ch_names]
    references = [pair[1] for pair in electrodes if len(pair) == 2]
    has_common_reference = len(references) > 1 and len(set(references)) == 1
    positions = np.full((len(ch_names), 2), np.nan)
    for position, pair in zip(positions, electrodes, strict=True):
        if pair:
            # A difference from a midline electrode varies with the lateral one.
            lateral = [electrode for electrode in pair if electrode[0]]
            position[:] = np.mean(pair[:1] if has_common_reference else lateral or pair, axis=0)
    return positions


def compute_site_weights(ch_names: Sequence[str]) -> np.ndarray:
    """Return the template sites that each channel stands for, shape (n_chans, n_sites).

    A row sums to 1, or is zero if the channel is far from the template or nearer channels cover its sites.
    """
    positions = locate_channels(ch_names)
    distances = np.nan_to_num(np.linalg.norm(positions[:, None] - SITE_POSITIONS, axis=2), nan=np.inf)
    is_sensorimotor = np.isin(TEMPLATE_SITES, SENSORIMOTOR_SITES)
    limits = np.where(is_sensorimotor, MAX_SITE_DISTANCE, MAX_OUTER_SITE_DISTANCE)
    distances[distances > limits] = np.inf
    is_nearest_site = np.isfinite(distances) & (distances == distances.min(axis=1, keepdims=True))
    weights = is_nearest_site & (distances == distances.min(axis=0))
    if (weights.any(axis=1).sum() < 2) or not weights[:, is_sensorimotor].any():
        raise _build_montage_error(ch_names, has_positions=bool(np.isfinite(positions).any()))
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)


def check_montage(ch_names: Sequence[str]) -> None:
    """Raise `MontageError` if a template model cannot decode these channels."""
    compute_site_weights(ch_names)


def select_decoded_channels(ch_names: Sequence[str]) -> list[str]:
    """Return the channels that map to the template, and in a sparse montage also the nearest others.

    The others take part in whitening, which subtracts the noise that they share with the template's sites.
    """
    is_mapped = compute_site_weights(ch_names).any(axis=1)
    distances = np.linalg.norm(locate_channels(ch_names), axis=1) * ~is_mapped
    nearest = np.argsort(distances, kind="stable")[: max(MIN_WHITENED_CHANNELS, is_mapped.sum())]
    return [ch_names[index] for index in sorted(nearest) if np.isfinite(distances[index])]


def compute_lateral_signs(ch_names: Sequence[str]) -> np.ndarray:
    """Return 1 for left and -1 for right sensorimotor channels that have a counterpart, and 0 for others."""
    positions = locate_channels(ch_names)
    has_counterpart = (positions[:, None] == positions * (-1, 1)).all(axis=2).any(axis=1)
    is_sensorimotor = (np.abs(positions) <= MAX_SENSORIMOTOR_POSITION).all(axis=1)
    return np.where(has_counterpart & is_sensorimotor, -np.sign(positions[:, 0]), 0)


def find_mirror_channels(ch_names: Sequence[str]) -> np.ndarray | None:
    """Return the index of each channel's counterpart in the other hemisphere; None if one has none."""
    electrodes = [_parse_electrodes(name) for name in ch_names]
    mirrored = [tuple((-right, forward) for right, forward in pair) for pair in electrodes]
    if not all(electrodes) or sorted(mirrored) != sorted(set(electrodes)):
        return None
    return None if mirrored == electrodes else np.array([electrodes.index(pair) for pair in mirrored])


def _parse_electrodes(name: str) -> tuple[tuple[float, float], ...]:
    """Return the position of a site, both positions of a bipolar pair such as FC3-CP3, or nothing."""
    if position := get_grid_position(name):
        return (position,)
    parts = re.split(r"\s*[-−–/]\s*", name)
    positions = tuple(filter(None, map(get_grid_position, parts)))
    return positions if len(positions) == len(parts) == 2 else ()


def _build_montage_error(ch_names: Sequence[str], *, has_positions: bool) -> MontageError:
    names = format_list(ch_names, 8)
    if has_positions:
        return MontageError(
            "The pretrained model requires two channels between the F and P rows, one of them over the "
            f"sensorimotor cortex (FC5 to CP6), but the channels are {names}. Place electrodes at C3 and "
            "C4, or set `rename` if they are already there."
        )
    rename = ",".join(f"{old}={new}" for old, new in zip(ch_names, ("C3", "C4"), strict=False))
    return MontageError(
        f"The pretrained model requires electrode positions, but the channels are named {names}. "
        f"Give each its 10-20 name, as in `rename={rename!r}`."
    )
