"""Montage augmentation: random channel subsets, references and bipolar pairs, derived from a recording."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from amanet.decoding.montage import (
    TEMPLATE_SITES,
    MontageError,
    compute_site_weights,
    find_mirror_channels,
    select_decoded_channels,
)

BIPOLAR_PROBABILITY, TEN_TWENTY_PROBABILITY = 0.25, 0.3
CHANNEL_LOSS_PROBABILITY, LOST_FRACTION = 0.25, 0.15
OFF_TEMPLATE_PROBABILITY = 0.4
MAX_ATTEMPTS = 4  # a recording with few channels cannot provide most montages, and then keeps its own

MIRROR_SITES = np.asarray(find_mirror_channels(TEMPLATE_SITES))
BIPOLAR_ROWS = [("FC", "CP")] * 3 + [("FC", "C"), ("C", "CP"), ("F", "P"), ("FC", "P"), ("F", "CP")]
TEN_TWENTY_SITES, EXTENDED_SITES = ("F3", "Fz", "C3", "Cz", "P3", "Pz"), ("FC5", "FC1", "CP5", "CP1")
MIN_SITE_PROBABILITIES = {"C3": 0.9, "Cz": 0.6}
OFF_TEMPLATE_SITES = ("Fp1", "Fp2", "F7", "F8", "T7", "T8", "P7", "P8", "O1", "O2", "Oz", "PO7", "PO8")
MIDLINE_REFERENCES = ("Cz", "FCz", "CPz", "Fz", "AFz", "Fpz", "Pz", "Iz")
EAR_REFERENCES = ("T9", "T10")

Derivation = dict[str, float]  # the coefficient of each recorded channel


class Montage(NamedTuple):
    derivation: np.ndarray  # (n_derived, n_recorded)
    site_weights: np.ndarray  # (n_derived, n_sites), as from `compute_site_weights`


def draw_montage(ch_names: Sequence[str], rng: np.random.Generator) -> Montage:
    """Return a random montage that can be derived from the channels `ch_names`."""
    for _ in range(MAX_ATTEMPTS):
        is_bipolar = rng.random() < BIPOLAR_PROBABILITY
        channels = _draw_bipolar_channels(rng) if is_bipolar else _draw_referenced_channels(ch_names, rng)
        if channels and all(derivation.keys() <= set(ch_names) for derivation in channels.values()):
            try:
                return _build_montage(channels, ch_names)
            except MontageError:
                continue
    return _build_montage({name: {name: 1.0} for name in select_decoded_channels(ch_names)}, ch_names)


def _build_montage(channels: dict[str, Derivation], ch_names: Sequence[str]) -> Montage:
    derivation = [[row.get(name, 0.0) for name in ch_names] for row in channels.values()]
    return Montage(np.array(derivation), compute_site_weights(list(channels)))


def _draw_bipolar_channels(rng: np.random.Generator) -> dict[str, Derivation]:
    """Return front-minus-back pairs around C3, C4 and usually Cz, which labs name after those sites."""
    lateral_rows, midline_rows = rng.choice(BIPOLAR_ROWS, 2)
    midline_rows = lateral_rows if rng.random() < 0.6 else midline_rows
    columns = ("34", "56", "12")[rng.choice(3, p=[0.8, 0.1, 0.1])]
    pairs = {"C3": (lateral_rows, columns[0]), "C4": (lateral_rows, columns[1])}
    if rng.random() < 0.9:
        pairs["Cz"] = midline_rows, "z"
    return {name: {front + column: 1, back + column: -1} for name, ((front, back), column) in pairs.items()}


def _draw_referenced_channels(ch_names: Sequence[str], rng: np.random.Generator) -> dict[str, Derivation]:
    names = _draw_symmetric_sites(rng)
    if rng.random() < CHANNEL_LOSS_PROBABILITY:
        names = [name for name in names if rng.random() > LOST_FRACTION]
    if rng.random() < OFF_TEMPLATE_PROBABILITY:  # these take part only in whitening
        is_dense = len(names) > 20
        others = [name for name in ch_names if name not in (*TEMPLATE_SITES, *EAR_REFERENCES)]
        fraction = rng.random()
        names += [name for name in (others if is_dense else OFF_TEMPLATE_SITES) if rng.random() < fraction]
    names = [name for name in names if name in ch_names]
    reference = _draw_reference(names, ch_names, rng)
    return {
        name: {key: (key == name) - (key in reference) / max(1, len(reference)) for key in (name, *reference)}
        for name in names
    }


def _draw_symmetric_sites(rng: np.random.Generator) -> list[str]:
    if rng.random() < TEN_TWENTY_PROBABILITY:
        probability = rng.choice([0.5, 0.8, 1.0])
        candidates = [*TEN_TWENTY_SITES, *(EXTENDED_SITES if rng.random() < 0.3 else ())]
    else:
        probability = rng.choice([0.1, 0.25, 0.5, 1.0], p=[0.2, 0.35, 0.3, 0.15])
        candidates = [site for site in TEMPLATE_SITES if site[-1] in "135z"]
    indices = [
        TEMPLATE_SITES.index(site)
        for site in candidates
        if rng.random() < max(float(probability), MIN_SITE_PROBABILITIES.get(site, 0))
    ]
    return [TEMPLATE_SITES[index] for index in sorted({*indices, *MIRROR_SITES[indices]})]


def _draw_reference(names: list[str], ch_names: Sequence[str], rng: np.random.Generator) -> list[str]:
    """Return the channels whose mean becomes the reference; none keeps the recording's."""
    midline = [site for site in MIDLINE_REFERENCES if site in ch_names and site not in names]
    ears = [site for site in EAR_REFERENCES if site in ch_names]
    average = names if len(names) > 3 else []
    options = [average, rng.permutation(midline)[:1].tolist(), rng.permutation(ears)[:1].tolist(), ears, []]
    return options[rng.choice(len(options), p=[0.2, 0.2, 0.15, 0.1, 0.35])]
