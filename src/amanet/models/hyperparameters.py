"""Hyperparameters by name: the fields of a recipe, and the arguments of a custom or foundation model."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

from amanet.exceptions import AmanetError
from amanet.models.baselines.foundation_catalog import FOUNDATION_MODELS
from amanet.models.custom import CustomModel, get_custom_name
from amanet.models.recipes import ALL_FIELDS, SIGNAL_FIELDS, ModelArgument, Recipe
from amanet.utils.suggestions import suggest_names
from amanet.utils.validation import validate_value

MODEL_PREFIX = "model__"  # scikit-learn's convention for the parameters of a component
MODEL_SFREQ = "model_sfreq"  # Recipe.sfreq; the bare name is the data's rate everywhere else
RECIPE_HYPERPARAMETERS = ALL_FIELDS - {"name", "model", "sfreq", "model_arguments"} | {MODEL_SFREQ}
OPTIONAL_FIELDS = ("window_length", "max_windows", "csp_filters")  # False disables these
# As a keyword, None selects the recipe's value, except where it can only mean "disabled".
DEFAULTED_NAMES = RECIPE_HYPERPARAMETERS - {"csp_filters", "max_windows"}
SHAPE_ARGUMENTS = ("n_chans", "n_outputs", "n_times")  # supplied to every custom network
MAX_CANDIDATES = 1000

type Grid = Mapping[str, Sequence[Any]]


class Candidate(NamedTuple):
    """One point of a search grid."""

    values: Mapping[str, Any]
    recipe: Recipe


def list_model_arguments(model: str) -> list[str]:
    """Return the names of the arguments that `model` takes, besides the fields of its recipe."""
    if model in FOUNDATION_MODELS:
        return ["weights"]
    if not isinstance(model, CustomModel) or model.kind == "model":
        return []
    if _is_estimator_instance(model.source):
        return list(model.source.get_params())
    if not callable(model.source):
        return []
    return [
        name
        for name, parameter in inspect.signature(model.source).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        and name not in SHAPE_ARGUMENTS
    ]


def is_model_argument(model: str, name: str) -> bool:
    """Return whether `name` is an argument of `model`. A recipe field that the model uses has precedence."""
    is_custom = isinstance(model, CustomModel)
    if name in {*SIGNAL_FIELDS, *(model.recipe_fields if is_custom else ALL_FIELDS)}:  # type: ignore[attr-defined]
        return False
    return name.removeprefix(MODEL_PREFIX) in list_model_arguments(model)


def check_hyperparameter_names(names: Iterable[str], models: Iterable[str]) -> None:
    """Reject a name that is neither a recipe field nor an argument of one of `models`."""
    if not (unknown := set(names) - ALL_FIELDS - RECIPE_HYPERPARAMETERS):
        return
    arguments = {name for model in models for name in list_model_arguments(model)}
    prefixed = {MODEL_PREFIX + name for name in arguments}
    if not (unknown := unknown - arguments - prefixed):
        return
    name = min(unknown)
    if not name.startswith(MODEL_PREFIX):
        remedy = suggest_names(name, RECIPE_HYPERPARAMETERS | arguments)
    elif arguments:
        remedy = suggest_names(name, prefixed)
    else:
        remedy = "Only a custom model takes arguments. Pass one, such as `model='braindecode.models:EEGNet'`."
    raise AmanetError(f"There is no hyperparameter {name!r}. {remedy}")


def convert_hyperparameters(recipe: Recipe, hyperparameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return `hyperparameters` as values for the fields of `recipe`."""
    check_hyperparameter_names(hyperparameters, [recipe.model])
    changes: dict[str, Any] = {}
    arguments = {}
    for name, value in hyperparameters.items():
        if value is None and name in DEFAULTED_NAMES:
            continue
        if is_model_argument(recipe.model, name):
            arguments[name.removeprefix(MODEL_PREFIX)] = value
        elif name in OPTIONAL_FIELDS and value is False:
            changes[name] = None
        elif name in ("kernel_sizes", "without") and isinstance(value, str | int):
            changes[name] = (value,)
        elif value is not None or name in OPTIONAL_FIELDS:
            changes["sfreq" if name == MODEL_SFREQ else name] = value
    return changes | (_bind_arguments(recipe, arguments) if arguments else {})


def merge_hyperparameters(keywords: Mapping[str, Any], named: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the `keywords` that are set, overridden by `named`, in which None disables an optional field."""
    merged = {
        name: value for name, value in keywords.items() if value is not None or name not in DEFAULTED_NAMES
    }
    for name, value in (named or {}).items():
        if name in ("recipe", "model", "base", "sfreq"):
            remedy = f"Set {MODEL_SFREQ}." if name == "sfreq" else f"Use `{name}`."
            raise AmanetError(f"There is no hyperparameter {name!r}. {remedy}")
        merged[name] = False if value is None and name in OPTIONAL_FIELDS else value
    return merged


def expand_grid(grid: Grid | None, build_recipe: Callable[..., Recipe]) -> tuple[Candidate, ...]:
    """Return a candidate for each combination of values, whose recipe is `build_recipe(**values)`."""
    if not grid:
        return ()
    columns = {}
    for name, values in grid.items():
        values = values.tolist() if hasattr(values, "tolist") else values
        if isinstance(values, str) or not isinstance(values, Sequence) or len(values) < 2:
            raise AmanetError(f"`tune` requires a list of two or more values for {name}, got {values!r}.")
        columns[name] = values
    if prod(map(len, columns.values())) > MAX_CANDIDATES:
        raise AmanetError(f"`tune` has more than {MAX_CANDIDATES:,} combinations. List fewer values.")
    points = [dict(zip(columns, values, strict=True)) for values in product(*columns.values())]
    return tuple(Candidate(values, build_recipe(**merge_hyperparameters({}, values))) for values in points)


def _bind_arguments(recipe: Recipe, arguments: dict[str, Any]) -> dict[str, Any]:
    model = recipe.model
    if isinstance(model, CustomModel) and model.kind == "estimator":
        from sklearn.base import clone

        if _is_estimator_instance(model.source):
            return {"model": CustomModel.from_source(clone(model.source).set_params(**arguments))}
        return {"model": CustomModel.from_source(partial(model.source, **arguments))}
    # A network's arguments are stored in its model file, so they must be JSON values.
    for name, value in arguments.items():
        try:
            arguments[name] = validate_value(name, value, ModelArgument)
        except AmanetError:
            raise AmanetError(
                f"The argument {name} of {get_custom_name(model) or model} must be a number, a string or a "
                f"list of those, got {value!r}. Bind other values with functools.partial."
            ) from None
    return {"model_arguments": tuple(sorted((dict(recipe.model_arguments) | arguments).items()))}


def _is_estimator_instance(source: Any) -> bool:
    return hasattr(source, "get_params") and not inspect.isclass(source)
