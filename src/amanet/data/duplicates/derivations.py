"""The channel combinations that are encoded. Differences do not depend on the reference."""

import re
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np

from amanet.data.channels import get_grid_position, normalize_channel_name

# In order of priority. Stored signatures depend on these pairs: append, but do not remove.
SITE_PAIRS = (
    "C3-C4", "C3-Cz", "C4-Cz", "FC3-FC4", "CP3-CP4", "C1-C2", "C5-C6", "FC1-FC2", "CP1-CP2", "FC5-FC6",
    "CP5-CP6", "F3-F4", "P3-P4", "O1-O2", "FC3-CP3", "FC4-CP4", "Fz-Cz", "Cz-Pz", "C3-P3", "C4-P4",
    "FC3-C3", "FC4-C4", "C3-C1", "C5-C3",
)  # fmt: skip
MIN_DERIVATIONS = 8
MAX_EXHAUSTIVE_CHANNELS = 4  # up to this count, every channel and every pair is encoded


@lru_cache(maxsize=64)
def select_derivations(ch_names: tuple[str, ...]) -> np.ndarray:
    """Return the weights (n_derivations, n_chans) of the derivations, in order of priority."""
    n_chans = len(ch_names)
    channels = np.eye(n_chans, dtype=np.float32)
    keys = list(map(normalize_channel_name, ch_names))
    order = sorted(range(n_chans), key=lambda index: (len(keys[index]), keys[index]))  # 2 before 10
    rows = _solve_site_pairs(ch_names)
    if n_chans <= MAX_EXHAUSTIVE_CHANNELS:
        rows += [channels[first] - channels[second] for first, second in combinations(order, 2)]
        rows += list(channels[order])
    else:
        # The first two channels link a named recording to its copy without names. Single channels match
        # a bipolar recording whose channels are named after one site.
        rows += [channels[0] - channels[1], channels[0]]
        rows += [channels[keys.index(site)] for site in ("c3", "c4") if site in keys]
        neighbors = [channels[first] - channels[second] for first, second in pairwise(order)]
        rows += neighbors[: max(0, MIN_DERIVATIONS - len(rows))]
    # The code does not depend on polarity.
    unique = {(row * np.sign(row[np.flatnonzero(row)[0]]) + 0).tobytes(): row for row in rows}
    return np.array(list(unique.values()))


def _solve_site_pairs(ch_names: tuple[str, ...]) -> list[np.ndarray]:
    """Return the weights of each of SITE_PAIRS that is a sum of channels, such as C3-Cz minus C4-Cz."""
    edges = list(map(_parse_electrodes, ch_names))
    targets = list(map(_parse_electrodes, SITE_PAIRS))
    electrodes = np.unique(edges + targets)
    incidence, expected = (
        np.subtract(*(np.array(pairs).T[:, :, None] == electrodes).astype(float))
        for pairs in (edges, targets)
    )
    weights = np.linalg.lstsq(incidence.T, expected.T)[0].T.round(6)
    is_solved = np.abs(weights @ incidence - expected).max(axis=1) < 1e-3
    return list(weights[is_solved].astype(np.float32))


def _parse_electrodes(name: str) -> tuple[str, str]:
    """Return a channel's active and reference electrodes. "" is the recording's common reference."""
    parts = re.split(r"\s*[-:_/]\s*(?=\w+\W*$)", name)
    if len(parts) == 2 and all(map(get_grid_position, parts)):
        return normalize_channel_name(parts[0]), normalize_channel_name(parts[1])
    return normalize_channel_name(name), ""
