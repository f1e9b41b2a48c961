"""Construction of studies from their names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from amanet.exceptions import AmanetError
from amanet.models.baselines.catalog import BASELINES
from amanet.models.hyperparameters import Grid, check_hyperparameter_names
from amanet.models.recipes import Recipe
from amanet.models.registry import build_recipe, check_options_used
from amanet.studies.base import Study
from amanet.studies.calibration import CalibrationStudy
from amanet.studies.complexity import REFERENCE_MODEL, ComplexityStudy, WidthStudy
from amanet.studies.headline import HeadlineStudy
from amanet.studies.leakage import LeakageStudy
from amanet.studies.models import ModelEntry, parse_models
from amanet.studies.variants import SWEEPS

# The fastest study runs first, and the slowest last.
PAPER_STUDIES = ("complexity", "headline", *SWEEPS, "leakage", "compare")
STUDY_NAMES = (*PAPER_STUDIES, "paper", "calibration")
MULTI_MODEL_STUDIES = ("compare", "complexity", "calibration", "paper")
UNTUNED_STUDIES = ("complexity", "leakage", "paper")


def create_studies(
    name: str | Mapping[str, Recipe],
    recipe: str | Recipe | None,
    models: Mapping[str, ModelEntry],
    changes: Mapping[str, Any],
    grid: Grid,
) -> list[Study]:
    """Return the studies that `name` selects. A mapping defines one custom study."""
    if isinstance(name, Mapping):
        if not name or not all(isinstance(variant, Recipe) for variant in name.values()):
            raise AmanetError("A custom study must map one or more names to Recipes, the reference first.")
        if recipe or models:
            raise AmanetError("A custom study defines its recipes. Omit `recipe` and `models`.")
        studies = [_build_study(Study, "variants", "Variants", parse_models(name), None, changes, grid)]
    elif name not in STUDY_NAMES:
        raise AmanetError(f"There is no study {name!r}. Choose from: {', '.join(STUDY_NAMES)}.")
    elif models and name not in MULTI_MODEL_STUDIES:
        raise AmanetError(f"The {name} study runs only AMANet. Omit `models`, or use the compare study.")
    elif name in UNTUNED_STUDIES and (grid or any(entry.grid for entry in models.values())):
        raise AmanetError(f"The {name} study has fixed hyperparameters. Omit `tune`.")
    elif name == "compare" and recipe != "paper":
        entries = models or {"AMANet": ModelEntry()} | parse_models(list(BASELINES))
        studies = [_build_study(Study, name, "Model comparison", entries, recipe, changes, grid)]
    else:
        names = PAPER_STUDIES if name == "paper" else [name]
        studies = [_create_study(key, recipe, models, changes, grid) for key in names]
    _check_options(studies, changes, grid)
    return studies


def _create_study(
    name: str,
    recipe: str | Recipe | None,
    models: Mapping[str, ModelEntry],
    changes: Mapping[str, Any],
    grid: Grid,
) -> Study:
    if name == "calibration":
        title, entries = "Accuracy by number of training trials", models or {"AMANet": ModelEntry()}
        return _build_study(CalibrationStudy, name, title, entries, recipe, changes, grid)
    amanet = ModelEntry(recipe=recipe or "paper")
    entries, shared = {"AMANet": amanet}, (recipe, changes, grid)
    if name == "headline":
        return _build_study(HeadlineStudy, name, "Accuracy by subject", entries, *shared)
    if name == "leakage":
        return _build_study(LeakageStudy, name, "Folds by trial and folds by window", entries, *shared)
    reference = (
        build_recipe(amanet.recipe, **changes) if name in SWEEPS else amanet.build_recipe(recipe, changes)
    )
    if name in SWEEPS:
        title, create_variants = SWEEPS[name]
        entries = {label: ModelEntry(recipe=variant) for label, variant in create_variants(reference).items()}
        return _build_study(WidthStudy if name == "width" else Study, name, title, entries, None, {}, grid)
    baselines = dict(models or parse_models(list(BASELINES)))
    if name == "compare":
        entries |= {
            label: entry
            for label, entry in baselines.items()
            if entry.grid or entry.build_recipe(recipe, changes) != reference
        }
        return _build_study(Study, name, "Model comparison", entries, *shared)
    entries["AMANet, whole trial"] = replace(amanet, changes={"window_length": False})
    entries |= parse_models(REFERENCE_MODEL) | baselines
    return _build_study(ComplexityStudy, name, "Computational cost", entries, *shared)


def _build_study(
    study_class: type[Study],
    name: str,
    title: str,
    entries: Mapping[str, ModelEntry],
    recipe: str | Recipe | None,
    changes: Mapping[str, Any],
    grid: Grid,
) -> Study:
    variants = {label: entry.build_recipe(recipe, changes) for label, entry in entries.items()}
    candidates = {label: entry.build_candidates(recipe, changes, grid) for label, entry in entries.items()}
    return study_class(name, title, variants, candidates)


def _check_options(studies: list[Study], changes: Mapping[str, Any], grid: Grid) -> None:
    """Reject a hyperparameter that none of the variants uses."""
    recipes = [variant for study in studies for variant in study.variants.values()]
    check_hyperparameter_names([*changes, *grid], {variant.model for variant in recipes})
    # In a comparison, `epochs` is the budget of whichever networks are among the models.
    budget = {"epochs"} if studies[0].name == "compare" else set()
    check_options_used(recipes, {**grid, **{name: changes[name] for name in changes.keys() - budget}})
    if changes.get("window_length") and not any(variant.window_length for variant in recipes):
        raise AmanetError("These models use whole trials. Omit `window_length`, or set `recipe='matched'`.")
