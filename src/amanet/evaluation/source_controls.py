"""The controls that locate the class information: by scalp region, and by frequency band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amanet.evaluation.band_covariances import Band
from amanet.evaluation.control_context import MAX_CHANNELS, Control, ControlContext
from amanet.evaluation.regions import SENSORIMOTOR, group_channels, has_known_positions
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

ALL_CHANNELS = "all_channels"  # replaces the sensorimotor control if the positions are unknown
TANGENT_PENALTY = 0.5


@dataclass(frozen=True, eq=False)
class SiteEffects:
    """The correlation of each class with the log power at each site, in the controls' whitened signal."""

    correlations: np.ndarray  # (n_classes, n_bands, n_chans)
    classes: tuple[str, ...]
    bands: tuple[Band, ...]
    ch_names: tuple[str, ...]


def run_region_control(region: str, context: ControlContext) -> Control:
    if region == ALL_CHANNELS:
        channels = context.decoded_channels
    elif not has_known_positions(context.data.ch_names):
        raise AmanetError("The channels' positions are unknown. Give them 10-20 names with `rename`.")
    else:
        candidates = context.decoded_channels if region == SENSORIMOTOR else context.covariances.ch_names
        channels = group_channels(candidates)[region]
    if not channels:
        raise AmanetError("There is no channel at these sites.")
    outputs = _classify_covariances(context, list(context.covariances.unmixed.values()), channels)
    low, high = context.preprocessing.band
    return Control(f"{low:g}-{high:g} Hz on {format_list(channels, 4)}.", outputs)


def run_spectral_control(bands: Sequence[Band], context: ControlContext) -> Control:
    """Score the sensorimotor sites outside the mu and beta bands, where only artifacts are as informative."""
    span = f"{bands[0][0]:g}-{bands[-1][1]:g} Hz"
    low, high = context.preprocessing.band
    if high <= 8 or low >= 30:
        raise AmanetError("The decoder's band contains neither the mu nor the beta band.")
    if not (covariances := [value for band, value in context.covariances.outside.items() if band in bands]):
        raise AmanetError(f"The trials are too short, or were filtered, and contain no signal at {span}.")
    channels = context.decoded_channels
    if has_known_positions(channels):
        channels = group_channels(channels)[SENSORIMOTOR] or channels
    return Control(
        f"{span} on {format_list(channels, 4)}.", _classify_covariances(context, covariances, channels)
    )


def compute_site_effects(context: ControlContext) -> SiteEffects | None:
    """Return the data of the report's scalp maps, or None if they cannot be drawn."""
    if not has_known_positions(context.data.ch_names) or not (unmixed := context.covariances.unmixed):
        return None
    power = np.log(np.stack([np.diagonal(value, 0, 1, 2) for value in unmixed.values()], axis=1) + 1e-30)
    classes = np.unique(context.grouping.labels)
    targets = context.grouping.labels[:, None] == classes
    x, y = ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12) for values in (targets, power))
    correlations = np.tensordot(x, y, (0, 0)) / len(power)
    return SiteEffects(correlations, tuple(classes.tolist()), tuple(unmixed), context.covariances.ch_names)


def _classify_covariances(
    context: ControlContext, covariances: Sequence[np.ndarray], channels: Sequence[str]
) -> np.ndarray:
    if not covariances:
        raise AmanetError("The trials are too short to measure power in the decoder's band.")
    features = context.covariances.compute_features(
        covariances, channels[:: -(-len(channels) // MAX_CHANNELS)]
    )
    return context.predict_held_out(features, standardize=False, penalty=TANGENT_PENALTY)
