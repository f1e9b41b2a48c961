"""Restriction of a decoder to the user's classes, and of a template model to the user's channels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from amanet.data.selection import Window
from amanet.data.trials import convert_to_text, is_missing_label
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.state import DecoderState
from amanet.decoding.template import (
    LATERAL_CLASSES,
    compute_default_threshold,
    specialize_model,
    specialize_template,
)
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

MIN_TRIAL_SECONDS = 1.0
LABEL_REMEDY = (
    "Map the labels to those names with `events='OLD=NEW'`, or train a new model for these classes."
)
# The classes that a session of only one class is decoded against.
ALTERNATIVES = {
    "left_hand": ["right_hand"],
    "right_hand": ["left_hand"],
    "both_hands": ["feet"],
    "feet": ["both_hands"],
    "rest": list(LATERAL_CLASSES),
}


def get_unique_labels(labels: Iterable) -> np.ndarray:
    """Return the sorted, distinct labels, without missing ones."""
    return np.unique([label for label in labels if not is_missing_label(label)])


def match_classes(
    state: DecoderState,
    labels: np.ndarray,
    events: Mapping[str, str] | None = None,
    physionet_runs: Iterable[int] = (),
    remedy: str = LABEL_REMEDY,
) -> list[int]:
    """Return the index in `state.classes` of each of the unique `labels`, which may have any spelling."""
    texts, class_texts = convert_to_text(labels).tolist(), convert_to_text(state.classes).tolist()
    if set(texts) <= set(class_texts):
        return list(map(class_texts.index, texts))
    class_names = standardize_classes(state.classes)
    names = standardize_classes(labels, events, physionet_runs)
    if unknown := [text for text, name in zip(texts, names, strict=True) if name not in class_names]:
        raise AmanetError(
            f"The {'pretrained ' * state.is_template}model's classes are {format_list(class_texts)}, "
            f"which do not include {format_list(unknown)}. {remedy}"
        )
    return list(map(class_names.index, names))


def select_classes[State: DecoderState](state: State, labels: Iterable, remedy: str = LABEL_REMEDY) -> State:
    """Return a decoder whose classes are `labels`: a subset of those of `state`, in any spelling."""
    labels = get_unique_labels(map(str.strip, labels.split(",")) if isinstance(labels, str) else labels)
    indices = match_classes(state, labels, remedy=remedy)
    if len(labels) < 2:
        raise AmanetError(f"`classes={labels.tolist()!r}` must name at least two classes.")
    if state.is_template:
        return replace(state, requested_classes=tuple(labels.tolist()))
    old_names = convert_to_text(state.classes[indices]).tolist()
    renames = dict(zip(old_names, convert_to_text(labels).tolist(), strict=True))
    events = {marker: renames[name] for marker, name in (state.events or {}).items() if name in renames}
    state = replace(state, events=events or None)
    if indices == list(range(len(state.classes))):
        return replace(state, classes=labels)
    is_subset = len(labels) < len(state.classes)
    return replace(
        state,
        model=state.model.select_classes(indices),
        classes=labels,
        alignment=state.alignment and state.alignment.select_classes(indices),
        threshold=compute_default_threshold(len(labels)) if is_subset else state.threshold,
        idle=None,
    )


def specialize_state[State: DecoderState](
    template: State,
    ch_names: Sequence[str],
    labels: Iterable = (),
    events: Mapping[str, str] | None = None,
    physionet_runs: Sequence[int] = (),
    span: Window | None = None,
) -> State:
    """Return a decoder of `template` for `ch_names`, `labels` and trials that cover `span` (seconds)."""
    classes = get_unique_labels(template.requested_classes or labels)
    # A class that `events` names is decoded even if no trial has it.
    named = get_unique_labels((events or {}).values())
    if not template.requested_classes and set(named) > set(convert_to_text(classes)):
        classes = named
    classes = classes if len(classes) else np.array(LATERAL_CLASSES)
    names = template.classes[match_classes(template, classes, events, physionet_runs)].tolist()
    if len(classes) == 1:
        alternatives = ALTERNATIVES.get(names[0], ["rest"])
        pairs = sorted([(convert_to_text(classes)[0], names[0]), *((name, name) for name in alternatives)])
        classes, names = np.array([label for label, _ in pairs]), [name for _, name in pairs]
    state = specialize_template(template, ch_names, names)
    events = {marker: name for marker, name in (events or {}).items() if name in convert_to_text(classes)}
    state = replace(
        state,
        classes=classes,
        events=events or None,
        physionet_runs=tuple(physionet_runs),
        requested_classes=(),
    )
    if span is None or (window := _fit_window(template.window, span)) == template.window:
        return state
    n_times = round((window[1] - window[0]) * template.recipe.sfreq)
    return replace(state, window=window, model=specialize_model(template, state.ch_names, names, n_times))


def _fit_window(window: Window, span: Window) -> Window:
    """Return the part of `span` that starts nearest to `window` and is at most as long."""
    start = max(window[0], span[0]) if span[1] - window[0] >= MIN_TRIAL_SECONDS else span[0]
    if span[1] - start < MIN_TRIAL_SECONDS:
        raise AmanetError(
            f"The trials last {span[1] - start:g} s, but the pretrained model requires at least "
            f"{MIN_TRIAL_SECONDS:g} s. Use longer trials or a longer `window`."
        )
    return start, min(span[1], start + window[1] - window[0])
