"""The public `evaluate` function."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from amanet.api.configuration import CONFIGURATION_NAME, format_configuration
from amanet.api.next_command import build_next_command, list_changed_settings
from amanet.data.selection import Selection
from amanet.data.selection_keywords import extract_selection
from amanet.data.subjects import Sources, list_sources, open_subjects
from amanet.decoding.decoder import resolve_decoder
from amanet.decoding.transfer import derive_recipe
from amanet.evaluation.cross_validation import Experiment
from amanet.evaluation.options import SeedCount, SplitName, SplitOptions, apply_recipe_split, check_seed_range
from amanet.evaluation.results import evaluate_subjects
from amanet.evaluation.score_table import DEFAULT_DATASET_NAME, generate_score_rows
from amanet.execution.runner import open_runner
from amanet.models.custom import get_custom_name
from amanet.models.hyperparameters import expand_grid, merge_hyperparameters
from amanet.models.recipes import RECIPES, Recipe
from amanet.report.evaluation_files import (
    SCORES_NAME,
    check_output_directory,
    encode_csv,
    encode_text,
    write_evaluation,
)
from amanet.utils.messages import forward_messages
from amanet.utils.progress import Progress, ignore_progress
from amanet.utils.validation import FilePath, Seed, validate_arguments


@validate_arguments
def evaluate(
    sources: Sources = (),
    out: FilePath | None = None,
    *,
    selection: Selection | None = None,
    recipe: str | Recipe = "default",
    model: Any = None,
    split: SplitName | None = None,
    folds: int | None = None,
    test: Sources = None,
    test_sessions: str | Sequence[str | int] | None = None,
    train_trials: int | None = None,
    transfer: bool = False,
    unordered: bool = False,
    base: Any = None,
    pretrained: bool | None = None,
    permutations: Annotated[int, Field(ge=0, le=10_000)] = 0,
    shuffle_labels: bool = False,
    hyperparameters: Mapping[str, Any] | None = None,
    tune: Mapping[str, Any] | None = None,
    seed: Seed = 1234,
    n_seeds: SeedCount = 1,
    jobs: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
    note: Callable[[str], Any] | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Train and test a decoder on each subject, and test its accuracy against chance and confounds.

    Parameters
    ----------
    sources, selection
        Files, directories, Recordings, Trials or MNE objects, and the events and channels to use.
    out
        The directory for the results, the report and the fold cache. With None, nothing is saved.
    recipe, model, **changes
        The training recipe, the model, and hyperparameters such as ``epochs=40``. Fields of `Selection`,
        such as ``events=`` and ``window=``, are accepted too.
    hyperparameters, tune
        Further hyperparameters by name, and lists of values to search inside each training set.
    split, folds, test, test_sessions, train_trials, transfer, unordered
        The training and test sets; see `amanet.evaluation.options.SplitOptions`.
    base
        A decoder or model file to fine-tune in each fold, or "pretrained".
    pretrained
        With False, the default recipe trains from scratch. The results state whether it did, and why.
    permutations
        The number of refits on permuted labels. From 19, they replace the default chance test.
    shuffle_labels
        Permute the labels first, as a negative control.
    seed, n_seeds
        The random seed of the splits and of training, and the number of consecutive seeds to run. The
        verdict and the report describe the first; "seeds" in the result and scores.csv cover all.
    jobs, device, scheduler
        The number of cores, "cpu" or a CUDA device, and the address of a Dask scheduler.
    progress, note
        Callbacks that receive each newly completed fraction of the work, and each log message.

    Returns
    -------
    dict
        The contents of results.json.
    """
    sources, test = list_sources(sources), None if test is None else list_sources(test)
    selection, changes = extract_selection(selection, changes)
    changes = merge_hyperparameters(changes, hyperparameters)
    arguments = dict(locals())
    check_seed_range(seed, n_seeds)
    with forward_messages(note):
        base = None if base is None else resolve_decoder(base, model)
        build_recipe = partial(derive_recipe, recipe, model, base, **{"pretrained": pretrained} | changes)
        recipe, candidates = build_recipe(), expand_grid(tune, build_recipe)
        options = SplitOptions(
            split=split,
            folds=folds,
            test=test,
            test_sessions=test_sessions,  # type: ignore[arg-type]
            train_trials=train_trials,
            transfer=transfer,
            unordered=unordered,
        )
        options = apply_recipe_split(options, recipe.name)
        subjects = open_subjects(
            sources,
            selection,
            test=options.test,
            text_labels=True,
            decoder=None if base and base.is_template else base,
        )
        experiment = Experiment(
            recipe,
            seed,
            options,
            seed if shuffle_labels else None,
            base,
            explain=bool(out),
            candidates=candidates,
        )
        if out:
            check_output_directory(Path(out))
        with open_runner(out, jobs=jobs, device=device, scheduler=scheduler) as runner:
            evaluation = evaluate_subjects(
                subjects, experiment, runner, permutations=permutations, n_seeds=n_seeds, progress=progress
            )
        preset_name = arguments["recipe"] if isinstance(arguments["recipe"], str) else recipe.name
        preset = derive_recipe(preset_name if preset_name in RECIPES else "paper", model, base)
        evaluation.results["settings"]["changed"] = list_changed_settings(selection, recipe, preset)
        evaluation.results["command"] = build_next_command(evaluation.results, arguments)
        if out:
            pipeline = get_custom_name(recipe.model) or (recipe.name if model is None else recipe.model)
            dataset = selection.dataset or DEFAULT_DATASET_NAME
            files = {
                SCORES_NAME: encode_csv(
                    generate_score_rows(dataset, pipeline, [*evaluation.scores, *evaluation.repeats])
                ),
                CONFIGURATION_NAME: encode_text(
                    format_configuration("evaluate", arguments, {pipeline: recipe})
                ),
            }
            write_evaluation(Path(out), evaluation, files)
    return json.loads(json.dumps(evaluation.results))
