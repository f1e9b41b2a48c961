"""The models that a study compares, each with its own hyperparameters and search grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from amanet.data.subjects import list_sources
from amanet.models.custom import CustomModel, get_custom_name
from amanet.models.hyperparameters import (
    RECIPE_HYPERPARAMETERS,
    Candidate,
    Grid,
    expand_grid,
    is_model_argument,
    merge_hyperparameters,
)
from amanet.models.recipes import ALL_FIELDS, RECIPES, Recipe
from amanet.models.registry import build_recipe, check_options_used, is_option_used, resolve_recipe
from amanet.utils.validation import validate_value


@dataclass(frozen=True)
class ModelEntry:
    """A model as the caller gave it. Its `recipe`, `changes` and `grid` override those of the study."""

    model: Any = None
    recipe: str | Recipe | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    grid: Grid = field(default_factory=dict)
    import_path: str | None = field(default=None, compare=False)  # the module:object that named `model`

    def to_dict(self) -> dict[str, Any]:
        """Return the mapping from which `parse_models` would create this entry."""
        options = {"model": self.import_path or self.model, "recipe": self.recipe, "tune": self.grid or None}
        return {key: value for key, value in options.items() if value is not None} | dict(self.changes)

    def build_recipe(self, recipe: str | Recipe | None, changes: Mapping[str, Any], **values: Any) -> Recipe:
        """Return this model's recipe, given the study's `recipe` and `changes` and a candidate's `values`."""
        recipe = self.recipe or recipe
        native = build_recipe(recipe, self.model)
        shared = {}
        for name, value in changes.items():
            if name.startswith("window_") and name in ALL_FIELDS:
                # These count samples at the rate of `recipe`, and apply only to models that use windows.
                if native.window_length is not None:
                    scale = 1 if recipe in (None, "default") else native.sfreq / build_recipe(recipe).sfreq
                    shared[name] = value if scale == 1 or value is False else round(value * scale)
            elif name in ALL_FIELDS | RECIPE_HYPERPARAMETERS or is_model_argument(native.model, name):
                shared[name] = value
        return build_recipe(recipe, self.model, **shared | dict(self.changes) | values)

    def build_candidates(
        self, recipe: str | Recipe | None, changes: Mapping[str, Any], grid: Grid
    ) -> tuple[Candidate, ...]:
        """Return the candidates of this model's grid, and of the part of the study's `grid` that it uses."""
        variant = self.build_recipe(recipe, changes)
        shared = {
            name: grid[name] for name in grid if name not in self.changes and is_option_used(variant, name)
        }
        candidates = expand_grid(
            shared | dict(self.grid), lambda **values: self.build_recipe(recipe, changes, **values)
        )
        check_options_used([variant], self.changes)
        for candidate in candidates:
            check_options_used([candidate.recipe], candidate.values)
        return candidates


def parse_models(models: Mapping[str, Any] | Sequence[Any] | Any) -> dict[str, ModelEntry]:
    """Return an entry for each distinct model, under its given name or a unique label."""
    if isinstance(models, Mapping):
        return {str(name): _parse_model(model, str(name)) for name, model in models.items()}
    entries: dict[str, ModelEntry] = {}
    for model in list_sources(models):
        entry = _parse_model(model, None)
        if entry not in entries.values():
            resolved = build_recipe(entry.recipe, entry.model)
            label = (
                resolved.name if entry.model is None else get_custom_name(resolved.model) or resolved.model
            )
            entries[f"{label} ({len(entries) + 1})" if label in entries else label] = entry
    return entries


def _parse_model(value: Any, name: str | None) -> ModelEntry:
    options = dict(value) if isinstance(value, Mapping) else {"model": value}
    model, recipe = options.pop("model", None), options.pop("recipe", None)
    model = name if model is None and recipe is None else model
    if isinstance(model, Recipe) or (isinstance(model, str) and model in RECIPES):
        model, recipe = None, model
    resolved = resolve_recipe(recipe, model).model
    grid = validate_value("tune", options.pop("tune", {}), dict[str, Any])
    import_path = model if isinstance(model, str) and ":" in model else None
    # A custom model is identified once, since that hashes its source files.
    model = resolved if model is not None and isinstance(resolved, CustomModel) else model
    return ModelEntry(model, recipe, merge_hyperparameters({}, options), grid, import_path)
