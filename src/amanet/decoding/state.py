"""The fields of a fitted decoder, which a model file stores."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from amanet.data.channels import generate_channel_names
from amanet.data.duplicates.signature import Signature
from amanet.decoding.idle_state import IdleModel
from amanet.decoding.validation import check_band_sfreq
from amanet.models.base import Model
from amanet.models.recipes import TEMPLATE_MODEL, Recipe
from amanet.signal.alignment import Alignment
from amanet.signal.preprocessing import Preprocessing


def get_preprocessing(recipe: Recipe) -> Preprocessing:
    """Return the resampling and filtering that `recipe` specifies."""
    return Preprocessing(recipe.sfreq, recipe.band)


@dataclass(frozen=True, eq=False)
class DecoderState:
    model: Model
    classes: np.ndarray
    ch_names: tuple[str, ...]
    sfreq: float
    amplitudes: np.ndarray  # (n_chans,) median RMS of the preprocessed training signal
    alignment: Alignment | None  # None unless recipe.align
    threshold: float
    window: tuple[float, float]
    # Of the training signal, including a base's but not the shipped model's.
    signature: Signature = field(default_factory=Signature, repr=False)
    # Exact hashes of the training trials, which files of format 1 have instead of a signature.
    fingerprints: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64), repr=False)
    simulated: bool = False
    events: dict[str, str] | None = None
    physionet_runs: tuple[int, ...] = ()  # the meaning of PhysioNet's markers depends on the run
    uses_pretrained: bool = False
    description: str = ""
    idle: IdleModel | None = field(default=None, repr=False)  # learned from the signal between cues
    requested_classes: tuple = ()  # the labels that a template will be specialized to; not stored

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe

    @property
    def is_template(self) -> bool:
        """Whether this is a pretrained model that is not yet specialized to a montage."""
        return self.recipe.model == TEMPLATE_MODEL

    @property
    def preprocessing(self) -> Preprocessing:
        return get_preprocessing(self.recipe)

    @property
    def n_samples(self) -> int:
        """The length of a training trial at `sfreq`."""
        return round((self.window[1] - self.window[0]) * self.sfreq)

    def resolve_ch_names(self, available: Sequence[str]) -> Sequence[str]:
        """Return the channels to select. A decoder trained without names uses all of `available` in order."""
        is_unnamed = list(self.ch_names) == generate_channel_names(len(available))
        return available if is_unnamed and self.ch_names[0] not in available else self.ch_names

    def check_sfreq(self, sfreq: float) -> None:
        """Raise if `sfreq` is too low for the model's frequency band."""
        check_band_sfreq(sfreq, self.recipe.band, self.sfreq)
