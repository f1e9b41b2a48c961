"""`amanet.train`: train a decoder on recordings or trials."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from amanet.api.configuration import format_configuration, write_configuration
from amanet.data.selection import Selection
from amanet.data.selection_keywords import extract_selection
from amanet.data.subjects import Sources, list_sources, open_subjects
from amanet.data.trials import Trials
from amanet.decoding.decoder import Decoder, get_preprocessing, resolve_decoder
from amanet.decoding.idle_calibration import fit_idle_model
from amanet.decoding.loading import load_cued_signals, load_training_trials
from amanet.decoding.output_paths import check_output_path
from amanet.decoding.transfer import derive_recipe
from amanet.evaluation.chance import run_chance_test
from amanet.exceptions import AmanetError
from amanet.models.base import Resources
from amanet.models.devices import resolve_n_jobs, select_device
from amanet.models.hyperparameters import expand_grid, merge_hyperparameters
from amanet.models.recipes import Recipe
from amanet.models.registry import check_serializable
from amanet.utils.formatting import format_count, format_list
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.progress import Progress, ignore_progress, scale_progress
from amanet.utils.validation import FilePath, Probability, Seed, validate_arguments

logger = logging.getLogger(__name__)


@validate_arguments
def train(
    sources: Sources = (),
    out: FilePath | None = None,
    *,
    selection: Selection | None = None,
    recipe: str | Recipe = "default",
    model: Any = None,
    base: Any = None,
    labelled: bool = True,
    threshold: Probability | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    tune: Mapping[str, Any] | None = None,
    seed: Seed = 1234,
    jobs: int | None = None,
    device: str | None = None,
    progress: Progress = ignore_progress,
    note: MessageCallback | None = None,
    **changes: Any,
) -> Decoder:
    """Train one decoder. Data from several subjects gives a base model.

    Parameters
    ----------
    sources : path-like, Recording, Trials, mne.io.Raw, mne.Epochs, or an iterable of these
    out : path-like, optional
        The model file to write. The resolved configuration is written beside it, as NAME.resolved.toml.
    selection : Selection, optional
        The data options, including `sfreq` for a file that does not state it.
    recipe, model, seed, jobs, device
        See `amanet.decoding.options.TrainingOptions`. A Recipe and a custom model are accepted too.
    base : path-like, Decoder or fitted AMANetClassifier, optional
        A model to fine-tune. "pretrained" requires the shipped model, where the default may fall back.
    labelled : bool
        If False, keep the weights of `base` and only align it to `sources`.
    threshold : float, optional
        The probability below which the decoder abstains.
    hyperparameters, tune : mapping, optional
        Further hyperparameters by name, and lists of values to select from by cross-validation.
    progress, note : callable, optional
        Called with each additional fraction of the work completed, and with each log message.
    **changes
        Overrides of Recipe fields other than sfreq, such as `epochs`, `band` and `pretrained=False`, and
        of Selection fields, such as `events` and `window`.
    """
    sources = list_sources(sources)
    selection, changes = extract_selection(selection, changes)
    changes = merge_hyperparameters(changes, hyperparameters)
    arguments = dict(locals())
    if base is None and not labelled:
        raise AmanetError("`labelled=False` requires a model to align. Set `base`.")
    base = None if base is None else resolve_decoder(base, model)
    with forward_messages(note):
        build_recipe = partial(derive_recipe, recipe, model, base, **changes)
        recipe, candidates = build_recipe(), expand_grid(tune, build_recipe)
        if not labelled and (candidates or recipe != derive_recipe(base=base)):
            raise AmanetError(
                "`labelled=False` trains no weights. Omit `recipe`, `epochs` and other overrides."
            )
        if out is not None:
            check_serializable(recipe)
            check_output_path(Path(out), sources)
        # A template is fine-tuned on the channels and window that training from scratch would use.
        is_constrained = base is not None and not (base.is_template and labelled)
        subjects = open_subjects(
            sources, selection, labelled=labelled, decoder=base if is_constrained else None
        )
        if candidates:
            from amanet.evaluation.recipe_selection import select_recipe  # imports scikit-learn

            progress, search_progress = scale_progress(progress, 0.1), scale_progress(progress, 0.9)
            recipe = select_recipe(
                subjects, candidates, seed, base, search_progress, jobs=jobs, device=device
            )
        trials, files = load_training_trials(subjects, get_preprocessing(recipe), base)
        if labelled:
            resources = Resources(select_device(device), resolve_n_jobs(jobs), progress)
            decoder = Decoder.fit(trials, recipe, seed=seed, resources=resources, base=base)
        else:
            decoder = base.align_to(trials)
        if not is_constrained:  # the requested window, not rounded to the model's sampling rate
            decoder = replace(decoder, window=trials.source_window or trials.window)
        events = dict(trials.events) if trials.events else None if labelled else decoder.events
        decoder = replace(decoder, sfreq=trials.source_sfreq or trials.sfreq, events=events)
        decoder = decoder.with_threshold(threshold)
        if labelled:
            decoder = replace(
                decoder, idle=fit_idle_model(decoder, load_cued_signals(decoder, trials, files))
            )
        if out is not None:
            decoder.save(out)
            write_configuration(
                Path(out), format_configuration("train", arguments, {"model": decoder.recipe})
            )
        logger.info(_format_summary(trials, labelled))
        if labelled:
            logger.info(_describe_origin(decoder, base))
            _log_held_out_accuracy(decoder, trials, base)
    return decoder


def _describe_origin(decoder: Decoder, base: Decoder | None) -> str:
    if base is not None and not base.is_template:
        return "The model is fine-tuned from the base model."
    if decoder.recipe.pretrained:
        return "The model is fine-tuned from the pretrained model."
    return "The model is trained from scratch."


def _log_held_out_accuracy(decoder: Decoder, trials: Trials, base: Decoder | None) -> None:
    if (held_out := decoder.model.held_out) is None:
        logger.info("This model holds out no training trials. Measure its accuracy with amanet evaluate.")
        return
    if base is not None and (copies := base.find_copies(trials)):
        logger.warning("There is no held-out accuracy, because `base` was trained on %s.", copies.describe())
        return
    y, n_trials = held_out.y, len(held_out.y)
    test = run_chance_test(
        y,
        held_out.probabilities.argmax(axis=1),
        np.arange(n_trials),
        np.zeros(n_trials, int),
        n_folds=decoder.recipe.n_networks,
        subject="",
    )
    chance = np.bincount(y).max() / n_trials
    threshold = max(chance, test.get_threshold())
    logger.info(
        f"Held-out accuracy: {test.accuracy:.0%} of {n_trials:,} trials. Chance is {chance:.0%}, and up to "
        f"{threshold:.0%} can occur by chance."
    )
    if test.accuracy <= threshold + 1e-9:
        logger.warning(
            "That is no evidence of decoding, so do not expect live control from this model. Check the "
            "electrodes and `events`, and record more trials."
        )


def _format_summary(trials: Trials, labelled: bool) -> str:
    class_counts = zip(*np.unique(trials.y, return_counts=True), strict=True)
    labels = format_list(f"{name} × {count}" for name, count in class_counts) if labelled else "no label used"
    return (
        f"{'Trained on' if labelled else 'Aligned to'} "
        f"{format_count(len(trials), 'simulated trial' if trials.simulated else 'trial')} ({labels}) of "
        f"{format_count(len(set(trials.subject)), 'subject')}, "
        f"{format_count(len(trials.ch_names), 'channel')}, "
        f"{trials.window[0]:g} to {trials.window[1]:g} s after the cue."
    )
