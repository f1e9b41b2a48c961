"""Resolution of model names to classes, and of recipe names and options to recipes."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from amanet.exceptions import AmanetError
from amanet.models.base import Model
from amanet.models.baselines.catalog import BASELINES, PLAIN_RECIPE, load_braindecode_models
from amanet.models.baselines.foundation_catalog import FOUNDATION_FIELDS, FOUNDATION_MODELS
from amanet.models.custom import CustomModel, get_custom_name
from amanet.models.hyperparameters import MODEL_SFREQ, convert_hyperparameters, is_model_argument
from amanet.models.recipes import (
    ALL_FIELDS,
    CUSTOMIZED_RECIPE,
    DEFAULT_RECIPE,
    NETWORK_FIELDS,
    RECIPES,
    SIGNAL_FIELDS,
    TEMPLATE_FIELDS,
    TEMPLATE_MODEL,
    WINDOW_FIELDS,
    Recipe,
)
from amanet.network.architecture import TORCH_ATTENTION_KINDS
from amanet.utils.optional import import_extra

MODEL_CLASSES = {
    "amanet": "amanet.models.amanet:AMANetModel",
    "band-power": "amanet.models.band_power:BandPower",
    "blend": "amanet.models.ensemble:StackedEnsemble",
    **{name: f"amanet.models.baselines.{spec.class_path}" for name, spec in BASELINES.items()},
}
MODEL_FIELDS = {
    "amanet": ALL_FIELDS - {"n_networks", "pretrained"},
    "band-power": WINDOW_FIELDS,
    "blend": ALL_FIELDS,
    **{name: spec.recipe_fields for name, spec in BASELINES.items()},
    **dict.fromkeys(FOUNDATION_MODELS, FOUNDATION_FIELDS),
}
NATIVE_RECIPES = {
    name: spec.recipe for specs in (BASELINES, FOUNDATION_MODELS) for name, spec in specs.items()
}


def resolve_recipe(recipe: str | Recipe | None = "default", model: Any = None, **changes: Any) -> Recipe:
    """Return `build_recipe(...)`, but reject any option or modified field that the model does not use."""
    resolved = build_recipe(recipe, model, **changes)
    if isinstance(recipe, Recipe):
        if recipe.model == "amanet" and recipe.name in BASELINES:
            raise AmanetError(f"A recipe's name does not select a model. Set `model={recipe.name!r}`.")
        # A value that comes from a built-in recipe is not the caller's choice.
        presets = [
            *RECIPES.values(),
            CUSTOMIZED_RECIPE,
            *(_apply_model(name, resolved.model) for name in RECIPES),
        ]
        presets += [native for name, native in NATIVE_RECIPES.items() if name == recipe.name]
        for field, value in vars(recipe).items():
            if all(value != getattr(preset, field) for preset in presets):
                check_options_used([resolved], {field: value})
    check_options_used([resolved], changes)
    return resolved


def build_recipe(recipe: str | Recipe | None = "default", model: Any = None, **changes: Any) -> Recipe:
    """Return `recipe` for `model` (a name, a braindecode class name, `module:Class` or an object)."""
    recipe = recipe or "default"
    if not isinstance(recipe, Recipe) and recipe not in RECIPES:
        raise AmanetError(f"There is no recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    if (sfreq := changes.get("sfreq")) is not None:
        raise AmanetError(
            f"sfreq={sfreq} is ambiguous. For the files' sampling rate, pass selection=amanet.Selection("
            f"sfreq={sfreq}). For the model's, set the hyperparameter model_sfreq={sfreq}."
        )
    if model is not None:
        recipe = _apply_model(recipe, _resolve_model_name(model))
    changes = convert_hyperparameters(recipe if isinstance(recipe, Recipe) else RECIPES[recipe], changes)
    if (recipe == "default" or recipe is DEFAULT_RECIPE) and _excludes_pretraining(changes):
        recipe = CUSTOMIZED_RECIPE
    return replace(recipe if isinstance(recipe, Recipe) else RECIPES[recipe], **changes)


def check_options_used(recipes: Iterable[Recipe], changes: Mapping[str, Any]) -> None:
    """Reject each option in `changes` that affects none of the recipes in `recipes`."""
    recipes = list(recipes)
    for field, value in changes.items():
        reasons = [_explain_unused_field(recipe, field) for recipe in recipes]
        if value is not None and (field, value) != ("pretrained", False) and reasons and all(reasons):
            raise AmanetError(f"`{field}={value!r}` has no effect {reasons[0]}.")


def is_option_used(recipe: Recipe, name: str) -> bool:
    """Return whether the hyperparameter `name` affects the model of `recipe`."""
    return _explain_unused_field(recipe, name) is None


def get_model_class(recipe: Recipe) -> type[Model]:
    """Return the class that implements `recipe.model`. A recipe's text never causes an arbitrary import."""
    model = recipe.model
    if isinstance(model, CustomModel):
        if model.kind == "model":
            return model.source
        class_path = (
            "networks:CustomNetwork" if model.kind == "network" else "custom_estimator:CustomEstimator"
        )
        class_path = f"amanet.models.baselines.{class_path}"
    elif name := get_custom_name(model):
        raise AmanetError(
            f"This model requires the custom class {name}, and a model file never imports code. If you trust "
            "that code, pass it as `model='module:Class'` (`model_class` in record and replay)."
        )
    elif model == TEMPLATE_MODEL:
        class_path = "amanet.models.template:TemplateModel"
    elif model in FOUNDATION_MODELS:
        load_braindecode_models()
        class_path = f"amanet.models.baselines.foundation:{FOUNDATION_MODELS[model].class_name}"
    elif model in MODEL_CLASSES:
        class_path = MODEL_CLASSES[model]
        if model in BASELINES and BASELINES[model].braindecode_class:
            load_braindecode_models()
    else:
        _check_braindecode_name(model)
        class_path = "amanet.models.baselines.networks:BraindecodeNetwork"
    is_torch_variant = model in ("amanet", "blend") and recipe.attention in TORCH_ATTENTION_KINDS
    if is_torch_variant or ".baselines.networks:" in class_path:
        import_extra("torch", "torch")
    return pkgutil.resolve_name(class_path)


def check_serializable(recipe: Recipe) -> None:
    """Reject a model that cannot be stored in a model file."""
    if isinstance(recipe.model, CustomModel) and recipe.model.kind == "estimator":
        recipe.model.reject_serialization()


def attach_custom_model(recipe: Recipe, model: Any) -> Recipe:
    """Return a model file's `recipe` with the custom class or `module:Class` that the caller passed."""
    if model is None:
        return recipe
    if not (expected := get_custom_name(recipe.model)):
        raise AmanetError(f"This file contains the built-in model {recipe.model}. Omit `model`.")
    custom = CustomModel.from_source(model)
    if (actual := get_custom_name(custom)) != expected:
        raise AmanetError(f"This file contains {expected}, not {actual}. Pass that class as `model`.")
    return replace(recipe, model=custom)


def _excludes_pretraining(changes: Mapping[str, Any]) -> bool:
    # The window options count samples at the rate of CUSTOMIZED_RECIPE, so any value selects that recipe.
    changed = replace(DEFAULT_RECIPE, **changes)
    return bool({"window_length", "window_stride"} & changes.keys()) or any(
        getattr(changed, name) != getattr(DEFAULT_RECIPE, name) for name in TEMPLATE_FIELDS
    )


def _explain_unused_field(recipe: Recipe, field: str) -> str | None:
    """Return why `field` has no effect in `recipe` and the remedy, or None if it has an effect."""
    model, remedy = recipe.model, "Omit it"
    if field in (MODEL_SFREQ, "model_arguments") or is_model_argument(model, field):
        return None
    used: Iterable[str] = MODEL_FIELDS.get(model, NETWORK_FIELDS)
    if isinstance(model, CustomModel):
        used = model.recipe_fields
        remedy += ", or " + (
            "add it to recipe_fields" if model.kind == "model" else "set it in the model's code"
        )
    if field not in {*SIGNAL_FIELDS, *used}:
        return f"on the model {get_custom_name(model) or model}. {remedy}"
    if field in ("window_stride", "max_windows", "random_windows") and recipe.window_length is None:
        return "on whole trials. Omit it, or set `window_length`"
    if field == "amplitude_law" and not recipe.amplitude_range:
        return "with amplitude_range=0. Omit it, or set amplitude_range"
    if (block := {"kernel_sizes": "multiscale", "depth": "spatiotemporal"}.get(field)) in recipe.without:
        return f"without the {block} block. Omit it"
    return None


def _resolve_model_name(model: Any) -> str:
    if isinstance(model, CustomModel):
        return model
    if not isinstance(model, str) or ":" in model:
        return CustomModel.from_source(model)
    if model.lower() in MODEL_CLASSES or model in FOUNDATION_MODELS:  # the class CBraMod has no weights
        return model.lower()
    _check_braindecode_name(model)
    return model


def _check_braindecode_name(name: str) -> None:
    # Importing braindecode takes seconds, so skip it for lowercase names, which cannot be classes.
    if not (name[:1].isupper() and find_spec("braindecode") and name in load_braindecode_models()):
        raise AmanetError(
            f"There is no model {name!r}. Choose from: {', '.join([*MODEL_CLASSES, *FOUNDATION_MODELS])}; "
            "a class of braindecode.models, such as EEGConformer (with the 'baselines' extra); or a custom "
            "module:Class."
        )


def _apply_model(recipe: str | Recipe, model: str) -> Recipe:
    """Substitute `model` in `recipe`. For a baseline or custom model, "default" selects its native recipe."""
    preset = recipe if isinstance(recipe, Recipe) else RECIPES[recipe]
    if model == preset.model and not isinstance(model, CustomModel):
        return preset
    if recipe == "default":
        preset = CUSTOMIZED_RECIPE
    if isinstance(recipe, Recipe) or (model in MODEL_CLASSES and model not in BASELINES):
        return replace(preset, model=model, pretrained=False)
    native = replace(PLAIN_RECIPE, name=get_custom_name(model) or model, model=model)
    native = NATIVE_RECIPES.get(model, native)
    if recipe == "default":
        return native
    # Kernel sizes assume the native sampling rate, so keep that rate and preserve the window durations.
    scale = native.sfreq / preset.sfreq
    length = preset.window_length and round(preset.window_length * scale)
    scaled = replace(preset, window_length=length, window_stride=round(preset.window_stride * scale))
    return replace(scaled, model=model, sfreq=native.sfreq, dropout=native.dropout)
