"""The channel layout and units of MNE objects."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from amanet.data.metadata import SignalMetadata

if TYPE_CHECKING:
    import mne

# Metadata without a FIF field is stored as JSON in the description, after this prefix.
DESCRIPTION_PREFIX = "amanet:"


def encode_description(
    *,
    simulated: bool,
    classes: Mapping[str, str] | None,
    window: tuple[float, float] | None,
    ch_names: Mapping[str, str] | None = None,
) -> str:
    """Return the description in MNE's Info from which the readers restore these fields.

    `ch_names` maps stored channel names, which FIF limits to ASCII, to the true names.
    """
    fields = {"simulated": simulated, "classes": None if classes is None else dict(classes), "window": window}
    return DESCRIPTION_PREFIX + json.dumps(fields | ({"ch_names": dict(ch_names)} if ch_names else {}))


def build_mne_arguments(
    eeg: np.ndarray, sfreq: float, ch_names: Sequence[str], metadata: SignalMetadata
) -> tuple[np.ndarray, mne.Info]:
    """Return the EEG and EOG in volts, and their Info. The last two axes are channels and samples."""
    import mne

    types = ["eeg"] * len(ch_names) + ["eog"] * len(metadata.eog_names)
    info = mne.create_info([*ch_names, *metadata.eog_names], sfreq, types)
    info["bads"] = [name for name in metadata.bads if name in info.ch_names]
    volts = np.concatenate([eeg] if metadata.eog is None else [eeg, metadata.eog], axis=-2, dtype=float)
    volts *= 1e-6
    return volts, info
