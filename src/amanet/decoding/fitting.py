"""Preparation of a decoder's fit: everything but the training of its model."""

from dataclasses import replace

from amanet.data.duplicates.detection import compute_signature
from amanet.data.duplicates.signature import Signature
from amanet.data.physionet import find_physionet_runs
from amanet.data.trials import Trials
from amanet.decoding.alignment import align_sessions
from amanet.decoding.amplitudes import compute_gain, screen_training_trials
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.conforming import conform_trials, preprocess_trials
from amanet.decoding.limits import check_model_size
from amanet.decoding.pretrained import find_incompatibility, load_pretrained_state
from amanet.decoding.specialization import select_classes
from amanet.decoding.state import DecoderState, get_preprocessing
from amanet.decoding.template import build_task, compute_default_threshold
from amanet.decoding.transfer import check_recipe_matches
from amanet.decoding.validation import check_band_sfreq, check_trials, encode_labels
from amanet.models.base import InputInfo, Task
from amanet.models.recipes import Recipe
from amanet.models.registry import get_model_class
from amanet.utils.validation import Seed, validate_value


def check_training_trials(trials: Trials, recipe: Recipe) -> None:
    """Raise if the shape or the labels of `trials` cannot train a model of `recipe`."""
    check_trials(trials)
    check_model_size(recipe, trials.X.shape[1], round(trials.X.shape[2] * recipe.sfreq / trials.sfreq))
    encode_labels(trials.y)


def prepare_fit(
    trials: Trials, recipe: Recipe, seed: int, base: DecoderState | None
) -> tuple[DecoderState, Task]:
    """Return a decoder's state with an untrained model, and the task that trains that model."""
    seed = validate_value("seed", seed, Seed)
    check_training_trials(trials, recipe)
    if base is None and recipe.pretrained and not find_incompatibility(recipe, trials):
        base = load_pretrained_state()
    if base is not None:
        check_recipe_matches(base, recipe)
    recipe = replace(recipe, pretrained=base is not None and (base.is_template or base.recipe.pretrained))
    sfreq, window, signature = trials.sfreq, trials.window, compute_signature(trials)
    if base is None or base.is_template:
        check_band_sfreq(sfreq, recipe.band)
        trials = preprocess_trials(trials, get_preprocessing(recipe))
    else:
        trials = conform_trials(base, trials, base.model.n_times)
        window = trials.window
    trials, amplitudes = screen_training_trials(trials)
    classes, y = encode_labels(trials.y)
    if base is not None and not base.is_template:
        base = select_classes(base, classes)
    X, alignment = align_sessions(trials, y) if recipe.align else (trials.X * compute_gain(amplitudes), None)
    state = DecoderState(
        model=get_model_class(recipe)(recipe, X.shape[1], X.shape[2], len(classes)),
        classes=classes,
        ch_names=trials.ch_names,
        sfreq=sfreq,
        amplitudes=amplitudes,
        alignment=alignment,
        threshold=compute_default_threshold(len(classes)),
        window=window,
        signature=signature,
        simulated=trials.simulated,
        physionet_runs=find_physionet_runs(trials.source),
    )
    class_names = standardize_classes(classes, trials.events, state.physionet_runs)
    task = build_task(X, y, seed, recipe, trials, class_names, base)
    input_info = InputInfo(trials.ch_names, 1 / compute_gain(amplitudes), bool(state.physionet_runs))
    task = replace(task, input_info=input_info)
    return state if base is None else _inherit_provenance(state, base), task


def _inherit_provenance(state: DecoderState, base: DecoderState) -> DecoderState:
    return replace(
        state,
        signature=Signature.concatenate([base.signature, state.signature]),
        fingerprints=base.fingerprints,
        simulated=state.simulated or base.simulated,
        physionet_runs=state.physionet_runs or (() if base.is_template else base.physionet_runs),
        uses_pretrained=base.uses_pretrained,
        description=base.description,
    )
