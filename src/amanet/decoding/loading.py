"""Trials of loaded subjects, in the form that a decoder requires."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amanet.data.channels import find_missing_channels, match_channels
from amanet.data.notes import merge_file_notes
from amanet.data.physionet import find_physionet_runs
from amanet.data.recording import Recording
from amanet.data.selection import Window
from amanet.data.subject_data import Files, SubjectData
from amanet.data.subjects import Subject
from amanet.data.trials import Trials, concatenate_on_shared_channels
from amanet.decoding.decoder import Decoder
from amanet.decoding.idle_calibration import CuedSignal
from amanet.decoding.lost_channels import measure_hum
from amanet.decoding.validation import check_band_sfreq
from amanet.signal.preprocessing import Preprocessing
from amanet.utils.formatting import format_count, format_list

logger = logging.getLogger(__name__)

MAX_CUED_SECONDS = 600.0


def load_training_trials(
    subjects: Sequence[Subject], preprocessing: Preprocessing, base: Decoder | None
) -> tuple[Trials, Files]:
    """Return all subjects' trials on the channels of `base`, or else on their shared channels.

    The files as read are returned too if there is only one subject.
    """
    parts, notes = [], []
    for subject in subjects:
        data = subject.load(tile=not subject.labelled)
        if base is None or base.is_template:
            check_band_sfreq(data.sfreq, preprocessing.band)
            parts.append(data.cut(preprocessing))
        else:
            parts.append(cut_for_decoder(data, base))
        notes += data.notes
    trials = concatenate_on_shared_channels(parts)
    if n_dropped := max(len(part.ch_names) for part in parts) - len(trials.ch_names):
        count = format_count(n_dropped, "channel")
        notes.append(f"Dropped {count} that some subjects lack. Kept: {format_list(trials.ch_names)}.")
    for note in merge_file_notes(notes):
        logger.info(note)
    return trials, data.files if len(subjects) == 1 else {}


def load_cued_signals(decoder: Decoder, trials: Trials, files: Files) -> list[CuedSignal]:
    """Return the last MAX_CUED_SECONDS of the continuous `files`, preprocessed, with their cues."""
    signals, seconds = [], MAX_CUED_SECONDS
    for recording in reversed(list(files.values())):
        if not isinstance(recording, Recording) or seconds <= 0:
            continue
        names = recording.ch_names
        if find_missing_channels(channels := decoder.resolve_ch_names(names), names):
            continue  # a base with unnamed channels took a selection of them by position
        indices = match_channels(channels, names, source=recording.name)
        start = max(0, recording.signal.shape[1] - round(seconds * recording.sfreq))
        signal = np.nan_to_num(recording.signal[indices, start:], copy=False, posinf=0, neginf=0)
        events = trials.events or {}
        is_cue = np.isin(recording.event_names, list(events))
        signals.append(
            CuedSignal(
                decoder.preprocessing.transform(signal, recording.sfreq),
                recording.event_onsets[is_cue] - start / recording.sfreq,
                [events[marker] for marker in recording.event_names[is_cue]],
            )
        )
        seconds -= recording.duration
    return signals[::-1]


def cut_for_decoder(
    data: SubjectData,
    decoder: Decoder,
    *,
    window: Window | None = None,
    preprocess: bool = True,
    zero_bad_channels: bool = False,
) -> Trials:
    """Return the trials on the decoder's channels, and add any assumption to `data.notes`."""
    decoder.check_sfreq(data.sfreq)
    # A bad channel is not in data.ch_names, but unnamed channels are identified by their number.
    available = data.all_ch_names if len(data.ch_names) < len(decoder.ch_names) else data.ch_names
    channels, notes = tuple(decoder.resolve_ch_names(available)), []
    if channels != decoder.ch_names:
        notes.append(f"The model's channels are unnamed, so they are used in order: {format_list(channels)}.")
    sfreq, n_times = decoder.recipe.sfreq, decoder.model.n_times
    if round((data.window[1] - data.window[0]) * sfreq) > n_times + 1:
        notes.append(f"The trials are longer than the model's, so it uses {n_times / sfreq:g} s of each.")
    data.notes += [note for note in notes if note not in data.notes]
    preprocessing = decoder.preprocessing if preprocess else None
    trials = data.cut(preprocessing, window=window, channels=channels, zero_bad_channels=zero_bad_channels)
    return replace(trials, ch_names=decoder.ch_names)


def predict_subject(decoder: Decoder, data: SubjectData, *, adapt: bool) -> tuple[Trials, np.ndarray]:
    """Return the trials of `data` and their probabilities. A channel that is bad in a file is imputed."""
    can_impute = decoder.alignment is not None
    trials, hum_rms = cut_for_decoder(data, decoder, zero_bad_channels=can_impute), None
    if all(file.sfreq == data.sfreq for file in data.files.values()):
        window = max(data.window[0], data.window[1] - 1), data.window[1]
        raw = cut_for_decoder(data, decoder, window=window, preprocess=False, zero_bad_channels=can_impute)
        hum_rms = measure_hum(raw.X, raw.sfreq)
    return trials, decoder.predict_proba(trials, adapt=adapt, hum_rms=hum_rms)


def specialize_for_subject(decoder: Decoder, data: SubjectData) -> Decoder:
    """Return `decoder.specialize(...)` for the channels, classes and window of `data`."""
    if not decoder.is_template:
        return decoder
    specialized = decoder.specialize(
        data.ch_names,
        data.y,
        events=data.events,
        physionet_runs=find_physionet_runs(data.files),
        span=data.window,
    )
    data.notes.append(
        f"The pretrained model decodes {format_list(specialized.classes)} from "
        f"{format_count(len(specialized.ch_names), 'channel')}: {format_list(specialized.ch_names)}."
    )
    return replace(specialized, sfreq=data.sfreq)
