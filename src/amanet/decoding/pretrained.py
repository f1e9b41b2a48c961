"""The pretrained model that is shipped in the package, and the decision whether training starts from it."""

import hashlib
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from amanet.data.duplicates.detection import Copies, find_copies
from amanet.data.duplicates.signature import Signature
from amanet.data.physionet import find_physionet_runs
from amanet.data.recording import Recording
from amanet.data.trials import Trials
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.montage import check_montage
from amanet.decoding.serialization import load_state
from amanet.decoding.state import DecoderState
from amanet.decoding.template import check_template_recipe
from amanet.exceptions import AmanetError
from amanet.models.recipes import Recipe
from amanet.utils.formatting import format_list

PRETRAINED_NAME = "pretrained"
PRETRAINED_PATH = Path(__file__).with_name("pretrained.amanet")
SCRATCH_PREFIX = "Training from scratch."


def is_pretrained_name(path: object) -> bool:
    """Return whether `path` denotes the shipped model."""
    return isinstance(path, str | os.PathLike) and os.fspath(path) == PRETRAINED_NAME


def load_pretrained_state() -> DecoderState:
    """Return the shipped model. Its large signature is omitted, so that derived models do not copy it."""
    return replace(_read_shipped_file(), signature=Signature(), uses_pretrained=True)


@cache
def get_pretrained_digest() -> str:
    """Return a hash that changes with the shipped model."""
    return hashlib.sha256(PRETRAINED_PATH.read_bytes()).hexdigest()


def get_training_signature(state: DecoderState) -> Signature:
    """Return the signature of all signal that trained `state`, including its bases'."""
    if not state.uses_pretrained:
        return state.signature
    shipped = _read_shipped_file().signature
    return Signature.concatenate([state.signature, shipped]) if state.signature else shipped


def find_pretraining_copies(data: Recording | Trials) -> Copies:
    """Return the part of `data` on which the shipped model was trained."""
    return find_copies(data, _read_shipped_file().signature)


def resolve_pretraining(recipe: Recipe, trials: Trials) -> tuple[Recipe, str | None]:
    """Return the recipe for `trials`, and the reason if it is changed to train from scratch.

    In an evaluation, pass the test trials too, since the pretrained model must not have seen any of them.
    """
    if not recipe.pretrained:
        return recipe, None
    reason = find_incompatibility(recipe, trials)
    if reason is None and (copies := find_pretraining_copies(trials)):
        reason = f"The pretrained model was trained on {copies.describe()}, which would inflate a score."
    if reason is None:
        return recipe, None
    return replace(recipe, pretrained=False), f"{SCRATCH_PREFIX} {reason}"


def find_incompatibility(recipe: Recipe, trials: Trials) -> str | None:
    """Return why the pretrained model does not suit `recipe`, or the channels or classes of `trials`."""
    template = _read_shipped_file()
    try:
        check_template_recipe(template, recipe)
        check_montage(trials.ch_names)
    except AmanetError as error:
        return str(error)
    labels = np.unique(trials.y)
    names = standardize_classes(labels, trials.events, find_physionet_runs(trials.source))
    if np.isin(names, template.classes).sum() < 2:
        return (
            f"The pretrained model knows {format_list(template.classes)}, but the classes are "
            f"{format_list(labels)}. If they are those movements, name them so, in y or with `events`."
        )
    return None


@cache
def _read_shipped_file() -> DecoderState:
    return load_state(PRETRAINED_PATH)
