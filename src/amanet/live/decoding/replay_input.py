"""The recordings that `replay` decodes, and their cues."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from amanet.data.channels import match_channels
from amanet.data.events import build_events_error, parse_events
from amanet.data.physionet import check_physionet_runs, find_physionet_runs
from amanet.data.quality import find_bad_channels
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.subject_data import SubjectData
from amanet.data.trials import Trials, convert_to_text
from amanet.decoding.class_names import standardize_classes
from amanet.exceptions import AmanetError
from amanet.live.options import REST
from amanet.utils.formatting import format_list

if TYPE_CHECKING:
    from amanet.decoding.decoder import Decoder

logger = logging.getLogger(__name__)

PHYSIONET_REST_MARKER = "T0"


def prepare_recording(data: Recording | Trials, selection: Selection) -> Recording:
    """Return the selected channels as continuous signal, and log the data's notes."""
    for note in data.notes:
        logger.info(note)
    if isinstance(data, Trials):
        logger.info(
            "The trials are concatenated, so there is no rest period and windows cross trial boundaries."
        )
        data = _concatenate_trials(data)
    data = _pick_channels(data, selection)
    if sum(fault in ("flat", "NaN") for fault in find_bad_channels(data).values()) == len(data.ch_names):
        raise AmanetError(
            f"{data.name} is flat or NaN on every channel. Check the electrodes and the export."
        )
    return data


def specialize_for_recordings(decoder: Decoder, recordings: list[Recording], selection: Selection) -> Decoder:
    """Return the pretrained model's decoder for the first recording's channels and for the cued classes."""
    if not decoder.is_template:
        return decoder
    runs = find_physionet_runs(recording.name for recording in recordings)
    markers = list(dict.fromkeys(name for recording in recordings for name in recording.event_names.tolist()))
    events = {
        marker: name for recording in recordings for marker, name in dict(recording.classes or {}).items()
    }
    if selection.events:
        events = parse_events(selection.events, markers)
    elif not events and markers:
        names = standardize_classes(markers, physionet_runs=runs)
        events = {
            marker: name for marker, name in zip(markers, names, strict=True) if name in decoder.classes
        }
    # The idle state covers rest, unless there is only one other class.
    movements = set(events.values()) - {REST}
    labels = movements | {REST} if len(movements) == 1 else movements
    specialized = decoder.specialize(
        recordings[0].ch_names, sorted(labels), events=events, physionet_runs=runs
    )
    return replace(specialized, events=events)


def find_cues(recording: Recording, selection: Selection, decoder: Decoder) -> tuple[np.ndarray, list[str]]:
    """Return the cues' onsets and classes, in time order. Time outside the cues counts as rest."""
    classes = _map_markers_to_classes(recording, selection, decoder)
    check_physionet_runs([recording.name], classes, decoder, is_explicit=bool(selection.events))
    if unmapped := sorted(set(recording.event_names.tolist()) - classes.keys()):
        logger.info(f"These events are not cues, so their time counts as rest: {format_list(unmapped)}.")
    events = zip(recording.event_onsets.tolist(), recording.event_names.tolist(), strict=True)
    cues = sorted(
        {(at, classes[marker]) for at, marker in events if marker in classes and 0 <= at < recording.duration}
    )
    return np.array([onset for onset, _ in cues]), [name for _, name in cues]


def check_unseen_input(data: Recording | Trials, selection: Selection, decoder: Decoder) -> None:
    """Raise if `decoder` was trained on `data`, whose score would be too high."""
    from amanet.decoding.loading import cut_for_decoder

    decoder.check_unseen(data)
    if not (isinstance(data, Recording) and decoder.fingerprints.size):
        return
    # A model file of format 1 identifies only whole trials.
    events = _map_markers_to_classes(data, selection, decoder)
    if events := {marker: name for marker, name in events.items() if marker in data.event_names}:
        selection = Selection(events=events, window=decoder.window, keep_rejected=True)
        try:
            trials = cut_for_decoder(SubjectData({data.name: data}, selection, labelled=False), decoder)
        except AmanetError:  # signal that yields no trials cannot have trained the model
            return
        decoder.check_unseen(trials)


def _map_markers_to_classes(recording: Recording, selection: Selection, decoder: Decoder) -> dict[str, str]:
    markers, model_classes = recording.event_names.tolist(), {*map(str, decoder.classes), REST}
    # A recording of pure rest lacks the cues. In any other, a missing cue is a mistake in `events`.
    is_rest = all(
        marker == PHYSIONET_REST_MARKER or standardize_classes([marker]) == [REST] for marker in set(markers)
    )
    if selection.events:
        classes = parse_events(selection.events, list(dict.fromkeys(markers)))
        if (missing := sorted(classes.keys() - set(markers))) and not is_rest:
            raise build_events_error(
                f"There is no event {format_list(missing)} in {recording.name}.", markers
            )
    else:
        classes = (
            {name: name for name in model_classes}
            | dict(decoder.events or {})
            | dict(recording.classes or {})
        )
        classes = {marker: name for marker, name in classes.items() if marker in markers}
        if not (classes or is_rest):
            raise build_events_error(
                f"{recording.name} has none of the model's classes: {format_list(sorted(model_classes))}.",
                markers,
            )
    if unknown := sorted(set(classes.values()) - model_classes):
        raise AmanetError(
            f"The model has no class {format_list(unknown)}. "
            f"Map the cues with `events` to: {format_list(sorted(model_classes))}."
        )
    return classes


def _concatenate_trials(trials: Trials) -> Recording:
    labels = convert_to_text(trials.y)
    onsets = np.arange(len(trials)) * trials.X.shape[2] / trials.sfreq - trials.tmin
    return Recording(
        np.concatenate(trials.X, axis=1),
        trials.sfreq,
        trials.ch_names,
        event_onsets=onsets[labels != ""],
        event_names=labels[labels != ""],
        name=str(trials.source[0]) or "The input",
        simulated=trials.simulated,
        window=trials.window,
    )


def _pick_channels(recording: Recording, selection: Selection) -> Recording:
    if not (requested := selection.parse_channels()):
        return recording
    picks = match_channels(requested, recording.ch_names, source=recording.name, required_by="`channels`")
    names = tuple(recording.ch_names[pick] for pick in picks)
    return replace(recording, signal=recording.signal[picks], ch_names=names)
