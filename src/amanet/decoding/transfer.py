"""The recipe for fine-tuning a base model, and checks of compatibility with the base."""

import logging
from dataclasses import fields, replace
from typing import Any

from amanet.decoding.pretrained import SCRATCH_PREFIX
from amanet.decoding.state import DecoderState
from amanet.decoding.template import check_template_recipe, get_fine_tuning_recipe
from amanet.exceptions import AmanetError
from amanet.models.recipes import DEFAULT_RECIPE, TEMPLATE_FIELDS, Recipe
from amanet.models.registry import build_recipe, check_options_used, resolve_recipe

logger = logging.getLogger(__name__)

# These fields affect only training. Changing any other would invalidate the base's weights.
TRAINING_FIELDS = (
    "name", "epochs", "batch_size", "learning_rate", "schedule", "weight_decay", "label_smoothing", "dropout",
    "splice_share", "random_windows", "flip_polarity", "amplitude_range", "amplitude_law", "pretrained",
)  # fmt: skip


def derive_recipe(
    recipe: str | Recipe = "default",
    model: Any = None,
    base: DecoderState | None = None,
    *,
    pretrained: bool | None = None,
    **changes: Any,
) -> Recipe:
    """Return `resolve_recipe`'s result, except that with a `base`, "default" means the base's recipe.

    `pretrained=False` excludes the pretrained model. Otherwise the recipe decides.
    """
    is_excluded = pretrained is not None and not pretrained
    if base is None:
        derived = resolve_recipe(recipe, model, **changes)
        if recipe == "default" and derived.model == DEFAULT_RECIPE.model and not is_excluded:
            _log_excluding_options(derived, changes)
        return replace(derived, pretrained=False) if is_excluded else derived
    if is_excluded and (base.is_template or base.recipe.pretrained):
        raise AmanetError(
            "`base` is or derives from a pretrained model. Omit it, or omit `pretrained=False`."
        )
    base_recipe = get_fine_tuning_recipe(base) if base.is_template else base.recipe
    if recipe != "default" or model not in (None, base_recipe.model):
        return resolve_recipe(recipe, model, **changes)
    derived = build_recipe(base_recipe, **changes)
    check_options_used([derived], changes)
    return derived


def check_recipe_matches(base: DecoderState, recipe: Recipe) -> None:
    """Raise if `recipe` differs from the base's in a field that its weights depend on."""
    if base.is_template:
        try:
            return check_template_recipe(base, recipe)
        except AmanetError as error:
            raise AmanetError(f"{error} Omit the option that changes it, or omit `base`.") from error
    for name in (field.name for field in fields(Recipe) if field.name not in TRAINING_FIELDS):
        expected, actual = getattr(base.recipe, name), getattr(recipe, name)
        if expected != actual:
            raise AmanetError(
                f"The base model was trained with {name} {expected}, and fine-tuning cannot change it to "
                f"{actual}. Omit the option that changes it, or train `base` with that value."
            )


def _log_excluding_options(recipe: Recipe, changes: dict[str, Any]) -> None:
    names = [name for name in (*TEMPLATE_FIELDS, "window_stride") if changes.get(name) is not None]
    if names and not recipe.pretrained:
        options = ", ".join(f"`{name}={changes[name]!r}`" for name in names)
        logger.warning("%s The pretrained model cannot be fine-tuned with %s.", SCRATCH_PREFIX, options)
