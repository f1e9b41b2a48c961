"""Specialization of a template model to a montage and a set of classes, and the tasks that fine-tune it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amanet.data.trials import Trials
from amanet.decoding.alignment import group_indices
from amanet.decoding.montage import (
    compute_lateral_signs,
    compute_site_weights,
    find_mirror_channels,
    select_decoded_channels,
)
from amanet.decoding.state import DecoderState
from amanet.exceptions import AmanetError
from amanet.models.base import Mirror, Model, Task
from amanet.models.recipes import DEFAULT_RECIPE, TEMPLATE_FIELDS, Recipe
from amanet.signal.alignment import Alignment
from amanet.utils.formatting import format_list

LATERAL_CLASSES = ("left_hand", "right_hand")
SYMMETRIC_CLASSES = ("both_hands", "feet", "tongue", "rest")
# A trial's weight halves with each such number of later trials, because subjects learn and signals drift.
MIN_HALF_LIFE_TRIALS, MIN_HALF_LIFE_FRACTION = 150, 1 / 3


def get_fine_tuning_recipe(template: DecoderState) -> Recipe:
    """Return the default recipe with the template's preprocessing and architecture."""
    return replace(DEFAULT_RECIPE, **{name: getattr(template.recipe, name) for name in TEMPLATE_FIELDS})


def check_template_recipe(template: DecoderState, recipe: Recipe) -> None:
    """Raise if `recipe` cannot fine-tune `template`."""
    expected_recipe = get_fine_tuning_recipe(template)
    for name in ("model", *TEMPLATE_FIELDS):
        if (expected := getattr(expected_recipe, name)) != (actual := getattr(recipe, name)):
            raise AmanetError(
                f"The pretrained model requires {name} {expected}, but the recipe has {actual}."
            )


def specialize_model(
    template: DecoderState,
    ch_names: Sequence[str],
    class_names: Sequence[str],
    n_times: int,
    recipe: Recipe | None = None,
) -> Model:
    """Return the template's networks for aligned trials of `ch_names`. An unknown class has zero logits."""
    indices = {name: index for index, name in enumerate(template.classes.tolist())}
    return template.model.specialize(  # type: ignore[attr-defined]
        compute_site_weights(ch_names),
        [indices.get(name) for name in class_names],
        n_times,
        recipe or get_fine_tuning_recipe(template),
    )


def specialize_template[State: DecoderState](
    template: State, ch_names: Sequence[str], classes: Sequence[str] | None = None
) -> State:
    """Return a decoder of `classes` (default: all) for the useful channels among `ch_names`.

    It requires no labels. Its alignment starts from the first window of each session.
    """
    classes = template.classes.tolist() if classes is None else list(classes)
    if len(set(classes) & set(template.classes.tolist())) < max(2, len(classes)):
        raise AmanetError(
            f"The pretrained model decodes two or more of {format_list(template.classes)}, not "
            f"{format_list(classes)}. Train a model for these classes."
        )
    ch_names = tuple(select_decoded_channels(ch_names))
    alignment = Alignment.without_reference(len(ch_names), len(classes))
    return replace(
        template,
        model=specialize_model(template, ch_names, classes, template.model.n_times),
        classes=np.array(classes),
        ch_names=ch_names,
        amplitudes=np.full(len(ch_names), np.median(template.amplitudes)),
        alignment=replace(alignment, lateral_signs=compute_lateral_signs(ch_names)),
        threshold=compute_default_threshold(len(classes)),
    )


def compute_default_threshold(n_classes: int) -> float:
    """Return the probability at 20% of the interval from chance to 1."""
    return round(0.2 + 0.8 / n_classes, 2)


def build_task(
    X: np.ndarray,
    y: np.ndarray,
    seed: int,
    recipe: Recipe,
    trials: Trials,
    class_names: Sequence[str],
    base: DecoderState | None,
) -> Task:
    """Return the task for `X`, the aligned signal of `trials`. `class_names` use the template's spelling."""
    base_model = None if base is None else base.model
    if base is not None and base.is_template:
        base_model = specialize_model(base, trials.ch_names, class_names, X.shape[2], recipe)
    mirror = None
    if lateral := find_lateral_classes(list(class_names)):
        mirror = Mirror(
            lateral, find_mirror_channels(trials.ch_names) if has_mirror_images(class_names) else None
        )
    return Task(X, y, seed, base_model, mirror, _compute_recency_weights(trials))


def find_lateral_classes(class_names: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the left and the right hand, or None unless each occurs exactly once."""
    if any(class_names.count(name) != 1 for name in LATERAL_CLASSES):
        return None
    left, right = map(class_names.index, LATERAL_CLASSES)
    return left, right


def has_mirror_images(class_names: Sequence[str]) -> bool:
    """Return whether each class's mirror image is known. That of left_foot, for example, is not."""
    return set(class_names) <= {*LATERAL_CLASSES, *SYMMETRIC_CLASSES}


def _compute_recency_weights(trials: Trials) -> np.ndarray:
    weights = np.ones(len(trials))
    for indices in group_indices(trials.subject) if trials.ordered else ():
        half_life = max(MIN_HALF_LIFE_TRIALS, MIN_HALF_LIFE_FRACTION * len(indices))
        weights[indices] = 2 ** (np.arange(len(indices)) / half_life)
        weights[indices] /= weights[indices].mean()
    return weights
