"""Whether a subject's decoders start from the pretrained model, and otherwise why they do not."""

from amanet.decoding.decoder import Decoder
from amanet.decoding.pretrained import load_pretrained_state
from amanet.decoding.template import check_template_recipe
from amanet.exceptions import AmanetError
from amanet.models.custom import get_custom_name
from amanet.models.recipes import DEFAULT_RECIPE, Recipe


def explain_no_pretraining(recipe: Recipe, base: Decoder | None) -> str | None:
    """Return why `recipe` and `base` exclude the pretrained model, or None if they use it."""
    if base is not None:
        return None if base.uses_pretrained else "The base model does not derive from it."
    if recipe.pretrained:
        return None
    if (recipe.name, recipe.model) != (DEFAULT_RECIPE.name, DEFAULT_RECIPE.model):
        model = get_custom_name(recipe.model) or recipe.model
        return f"The model {model} with the recipe {recipe.name} trains from scratch."
    try:
        check_template_recipe(load_pretrained_state(), recipe)
    except AmanetError as error:
        return str(error)
    return "It was excluded with `pretrained=False`."
