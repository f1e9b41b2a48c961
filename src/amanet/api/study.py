"""`amanet.study`: the paper's experiments, model comparisons and the calibration curve."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from amanet.api.configuration import CONFIGURATION_NAME, format_configuration
from amanet.data.selection import Selection
from amanet.data.selection_keywords import extract_selection
from amanet.data.subjects import Sources, Subject, list_sources, open_subjects
from amanet.evaluation.options import SeedCount, SplitName, SplitOptions, apply_recipe_split, check_seed_range
from amanet.exceptions import AmanetError
from amanet.execution.runner import open_runner
from amanet.models.hyperparameters import merge_hyperparameters
from amanet.models.recipes import PAPER_RECIPE, Recipe
from amanet.report.study_files import check_study_paths, write_study
from amanet.studies.base import Study
from amanet.studies.catalog import create_studies
from amanet.studies.context import StudyContext
from amanet.studies.datasets import Dataset, parse_datasets
from amanet.studies.models import ModelEntry, parse_models
from amanet.studies.published import get_published_accuracies
from amanet.studies.table import StudyTable
from amanet.utils.messages import forward_messages
from amanet.utils.progress import Progress, ignore_progress, scale_progress
from amanet.utils.validation import FilePath, Seed, validate_arguments


@validate_arguments
def study(
    name: str | Mapping[str, Any],
    sources: Sources = (),
    out: FilePath | None = None,
    *,
    selection: Selection | None = None,
    recipe: str | Recipe | None = None,
    models: Any = (),
    datasets: Mapping[str, Mapping[str, Any]] | None = None,
    split: SplitName | None = None,
    folds: int | None = None,
    test: Sources = None,
    test_sessions: Any = None,
    train_trials: int | None = None,
    transfer: bool = False,
    unordered: bool = False,
    hyperparameters: Mapping[str, Any] | None = None,
    tune: Mapping[str, Any] | None = None,
    seed: Seed = 1234,
    n_seeds: SeedCount = 1,
    jobs: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
    note: Callable[[str], None] | None = None,
    **changes: Any,
) -> dict[str, StudyTable]:
    """Score several recipes on the same folds and compare them.

    Parameters
    ----------
    name
        A study's name, "paper" for all of the paper's studies, or a mapping from names to Recipes
        whose first entry is the reference.
    out
        Directory for the tables, figures and cached folds. With None, nothing is saved.
    recipe
        The recipe that the study varies. Default: "paper", or "default" for compare and calibration.
    models
        The models of the compare, complexity or calibration study: a list, or a mapping from names. Each is
        a model, a recipe, or a mapping with `model`, `recipe`, `tune` and hyperparameters. In compare, the
        first is the reference.
    datasets
        A mapping from names to options (`sources`, data and split options), which override the others.
    seed, n_seeds
        The first seed, and the number of consecutive seeds to average over.
    sources, selection, split, folds, test, test_sessions, train_trials, transfer, unordered
        The data and its split, as in `evaluate`.
    hyperparameters, tune, jobs, device, scheduler, progress, note, **changes
        As in `evaluate`.

    Returns
    -------
    dict of StudyTable
        Each table, by the name "STUDY" or "STUDY-DATASET". Its `rows` hold one dict per variant.
    """
    sources, test = list_sources(sources), None if test is None else list_sources(test)
    selection, changes = extract_selection(selection, changes)
    changes = merge_hyperparameters(changes, hyperparameters)
    arguments = dict(locals())
    check_seed_range(seed, n_seeds)
    with forward_messages(note):
        entries = parse_models(models)
        changes = {key: value for key, value in changes.items() if (key, value) != ("pretrained", True)}
        studies = create_studies(name, recipe, entries, changes, tune or {})
        reference = next(iter(studies[0].variants.values()))
        # A benchmark uses the strictest split, even if its first model has the paper's recipe.
        protocol = "default" if name == "compare" and recipe != "paper" else reference.name
        options = SplitOptions(
            split=split, folds=folds, test=test, test_sessions=test_sessions,
            train_trials=train_trials, transfer=transfer, unordered=unordered,
        )  # fmt: skip
        parts = [
            replace(dataset, options=apply_recipe_split(dataset.options, protocol))
            for dataset in parse_datasets(Dataset(sources, selection, options), datasets)
        ]
        subjects = [_open_dataset(dataset, is_optional=name == "complexity") for dataset in parts]
        if out is not None:
            check_study_paths(
                Path(out), [_get_table_name(item, dataset) for dataset in parts for item in studies]
            )
            texts = _format_configuration_file(arguments, entries, studies, parts)

        tables: list[StudyTable] = []
        n_variants = len(parts) * sum(len(item.variants) for item in studies)
        with open_runner(out, jobs=jobs, device=device, scheduler=scheduler) as runner:
            for dataset, dataset_subjects in zip(parts, subjects, strict=True):
                published = (
                    get_published_accuracies(dataset.selection) if protocol == PAPER_RECIPE.name else {}
                )
                seeds = range(seed, seed + n_seeds)
                context = StudyContext(
                    dataset_subjects, dataset.options, seeds, runner, published, dataset.label
                )
                for item in studies:
                    table = item.build_table(
                        context, scale_progress(progress, len(item.variants) / n_variants)
                    )
                    if len(studies) == len(parts) == 1 and all("skipped" in row for row in table.rows):
                        raise AmanetError(f"No variant of this study can run. {table.rows[0]['skipped']}")
                    title = table.title + (f", {dataset.name}" if dataset.name else "")
                    title += " (simulated data)" * any(context.simulated.values())
                    tables.append(replace(table, name=_get_table_name(item, dataset), title=title))
                    if out is not None:
                        write_study(Path(out), tables, texts)
    return {table.name: table for table in tables}


def _open_dataset(dataset: Dataset, *, is_optional: bool) -> list[Subject]:
    if is_optional and not (dataset.sources or dataset.selection.dataset):
        return []
    return open_subjects(dataset.sources, dataset.selection, test=dataset.options.test, text_labels=True)


def _get_table_name(study: Study, dataset: Dataset) -> str:
    return f"{study.name}-{dataset.name}" if dataset.name else study.name


def _format_configuration_file(
    arguments: dict[str, Any],
    entries: Mapping[str, ModelEntry],
    studies: list[Study],
    datasets: list[Dataset],
) -> dict[str, str]:
    """Return the name and the text of the file that repeats the run."""
    name = arguments["name"]
    if isinstance(name, Mapping):  # on the command line, a custom study is a comparison of its recipes
        entries, name = parse_models(name), studies[0].name
        splits = {item.name: {"split": item.options.split, "folds": item.options.folds} for item in datasets}
        named = {key: dict(options) | splits[key] for key, options in (arguments["datasets"] or {}).items()}
        arguments = arguments | splits.get(None, {}) | {"name": "compare", "datasets": named}
    arguments = arguments | {"models": {label: entry.to_dict() for label, entry in entries.items()}}
    recipes = {label: recipe for item in studies for label, recipe in item.variants.items()}
    return {f"{name}.{CONFIGURATION_NAME}": format_configuration("study", arguments, recipes)}
