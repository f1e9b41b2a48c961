"""Summary statistics and quality checks of one recording or set of trials."""

from collections import Counter
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.events import infer_class_mapping, is_start_end_pair, suggest_class_mapping
from amanet.data.quality import find_bad_channels, find_dropouts, split_into_blocks
from amanet.data.readers.dispatch import find_signal_problems
from amanet.data.recording import Recording
from amanet.data.rhythms import ClassRhythms, compute_subject_rhythms
from amanet.data.selection import DEFAULT_WINDOW, Selection
from amanet.data.subject_data import Files, SubjectData, list_markers
from amanet.data.trials import Trials, convert_to_text, get_signal
from amanet.exceptions import AmanetError
from amanet.signal.spectra import compute_psd
from amanet.utils.formatting import format_count, format_list

MIN_CLASS_TRIALS = 5
MIN_EVALUATED_TRIALS = 3  # per class
MIN_WINDOW_SECONDS = 0.6  # the default decoder requires 32 samples at 62.5 Hz
CUE_GAP_SECONDS = 0.3  # evaluation counts closer trials of one class as a single cue
PACKET_PROBLEMS = ("Lost packets:", "Repeated packets:", "Surplus rows:")
MIN_SFREQ = 64
MAX_CHANNEL_RATIO = 8  # of a channel's amplitude to the median over channels
MAX_LINE_NOISE_FRACTION = 0.5
MAX_BLOCKS = 300


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result of `amanet.inspect`. The fields up to `command` are the keys of its JSON output."""

    file: str
    kind: str  # "recording" or "trials"
    sfreq: float
    channels: list[str]
    n_channels: int
    n_samples: int  # of the recording, or of each trial
    duration: float  # n_samples in seconds
    events: dict[str, int]
    event_spacing: dict[str, float]  # median seconds from each event type to the next event
    amplitudes: dict[str, float | None]  # median standard deviation of 1 s blocks, in µV
    largest_offset: float  # in µV
    eog_channels: list[str]
    bad_channels: dict[str, str]
    simulated: bool
    classes: dict[str, int]  # trial counts under the given options, or else under the suggested ones
    problems: list[str]
    notes: list[str]
    command: str | None
    data: Recording | Trials = field(repr=False)
    subject_data: SubjectData | None = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.repr}

    def compute_rhythms(self) -> ClassRhythms | None:
        return None if self.subject_data is None else compute_subject_rhythms(self.subject_data)


def inspect_data(files: Files, path: Path, selection: Selection) -> tuple[Inspection, Selection | None]:
    """Return the inspection, without a command, and a selection that can be evaluated, if there is one.

    The signal is that of the first of `files`. The events and trials are those of all.
    """
    data = next(iter(files.values()))
    n_samples = get_signal(data).shape[-1]
    bad_channels = find_bad_channels(data)
    amplitudes, offsets, line_noise = _measure_channels(data)
    read_problems = find_signal_problems(data, selection)
    problems = read_problems + _check_signal(data, bad_channels, amplitudes, line_noise)
    problems += [note for note in data.notes if note.startswith(PACKET_PROBLEMS)]
    notes, markers = [note for note in data.notes if note not in problems], list_markers(files)
    subject_data, classes = None, {}
    try:
        subject_data, selection = _extract_trials(files, markers, selection, problems, notes)
        classes = dict(sorted(Counter(convert_to_text(subject_data.y).tolist()).items()))
        problems += _check_class_counts(classes)
        can_evaluate = not read_problems and min(classes.values()) >= MIN_EVALUATED_TRIALS
    except AmanetError as error:
        if markers or not data.sfreq_error:  # mismatched clocks are the cause of missing events
            problems.append(str(error))
        can_evaluate = False
    inspection = Inspection(
        file=str(path),
        kind="recording" if isinstance(data, Recording) else "trials",
        sfreq=data.sfreq,
        channels=list(data.ch_names),
        n_channels=len(data.ch_names),
        n_samples=n_samples,
        duration=n_samples / data.sfreq,
        events=dict(sorted(Counter(markers).items())),
        event_spacing=_compute_event_spacing(data) if isinstance(data, Recording) else {},
        amplitudes={
            name: float(f"{value:.3g}") if np.isfinite(value) else None
            for name, value in zip(data.ch_names, amplitudes, strict=True)
        },
        largest_offset=float(f"{np.abs(offsets[np.isfinite(offsets)]).max(initial=0):.3g}"),
        eog_channels=list(data.eog_names),
        bad_channels=bad_channels,
        simulated=data.simulated,
        classes=classes,
        problems=problems,
        notes=notes,
        command=None,
        data=data,
        subject_data=subject_data,
    )
    return inspection, selection if can_evaluate else None


def _measure_channels(data: Recording | Trials) -> np.ndarray:
    """Return each channel's amplitude, offset and fraction of power at 50 or 60 Hz, shape (3, n_chans)."""
    blocks = split_into_blocks(get_signal(data), data.sfreq)
    blocks = blocks[:: -(-len(blocks) // MAX_BLOCKS)]
    statistics = np.full((3, blocks.shape[1]), np.nan)
    for channel in range(blocks.shape[1]):
        finite = blocks[np.isfinite(blocks[:, channel]).all(axis=1), channel].astype(np.float64)
        if finite.size:
            frequencies, density = compute_psd(finite, data.sfreq)
            is_line = (np.abs(frequencies - 50) <= 1.5) | (np.abs(frequencies - 60) <= 1.5)
            fraction = density[:, is_line].sum(axis=1) / (density.sum(axis=1) + 1e-30)
            statistics[:, channel] = np.median([finite.std(axis=1), finite.mean(axis=1), fraction], axis=1)
    return statistics


def _check_signal(
    data: Recording | Trials, bad_channels: dict[str, str], amplitudes: np.ndarray, line_noise: np.ndarray
) -> list[str]:
    problems = []
    names = np.array(data.ch_names)
    good = ~np.isin(names, list(bad_channels))
    if bad_channels:
        causes = format_list(f"{name} ({cause})" for name, cause in bad_channels.items())
        problems.append(f"{format_count(len(bad_channels), 'channel')} will be excluded: {causes}.")
    if (
        good.any()
        and (outliers := good & (amplitudes > MAX_CHANNEL_RATIO * np.median(amplitudes[good]))).any()
    ):
        problems.append(
            f"Amplitude over {MAX_CHANNEL_RATIO} times the median: {format_list(names[outliers])}. "
            "Check the electrode contact."
        )
    if (noisy := good & (line_noise > MAX_LINE_NOISE_FRACTION)).any():
        problems.append(
            f"Mostly line noise: {format_list(names[noisy])}. It is filtered out, but suggests poor contact."
        )
    if data.sfreq < MIN_SFREQ:
        problems.append(
            f"A sampling rate of {data.sfreq:g} Hz does not cover the mu and beta bands (8-30 Hz)."
        )
    if isinstance(data, Recording):
        if good.any() and len(dropouts := find_dropouts(data, np.flatnonzero(good).tolist())):
            spans = format_list((f"{a / data.sfreq:.5g}-{b / data.sfreq:.5g} s" for a, b in dropouts), 4)
            problems.append(
                f"Dropout (constant, NaN or outlier samples) at {spans}. Trials there are excluded."
            )
        if data.breaks:
            times = format_list((f"{sample / data.sfreq:.5g} s" for sample in data.breaks), 4)
            problems.append(f"The signal has a gap at {times}. Trials that cross a gap are excluded.")
    return problems


def _compute_event_spacing(recording: Recording) -> dict[str, float]:
    onsets, names = recording.event_onsets, recording.event_names
    unique_onsets = np.unique(onsets)
    intervals = np.append(unique_onsets, np.inf)[np.searchsorted(unique_onsets, onsets, "right")] - onsets
    groups: dict[str, list[float]] = {}
    for name, interval in zip(names.tolist(), intervals.tolist(), strict=True):
        if interval < np.inf:
            groups.setdefault(name, []).append(interval)
    return {name: round(float(np.median(group)), 3) for name, group in sorted(groups.items())}


def _extract_trials(
    files: Files,
    markers: list[str],
    selection: Selection,
    problems: list[str],
    notes: list[str],
) -> tuple[SubjectData, Selection]:
    """Return the trials, and `selection` completed with suggestions. Append to `problems` and `notes`."""
    files = {name: replace(data, notes=()) for name, data in files.items()}
    name, data = next(iter(files.items()))
    if isinstance(data, Recording):
        if not markers:
            raise AmanetError(
                "There are no events, so there are no trials. Set `event_file` or `marker_column`."
            )
        if not selection.events and data.classes is None and infer_class_mapping([markers]) is None:
            events = suggest_class_mapping(markers)
            if is_start_end_pair(events, data.event_names.tolist(), data.event_onsets.tolist()):
                raise AmanetError(
                    f"{' and '.join(events)} alternate like a trial's start and end. Set `events` if they "
                    "are classes, or else `event_file` to a table of the classes."
                )
            if len(events) < 2 or min(map(markers.count, events)) < MIN_EVALUATED_TRIALS:
                raise AmanetError("Too few events repeat to be the cues of two classes. Set `events`.")
            selection = replace(selection, events=events)
            notes.append(f"The file does not identify its cues. {format_list(events)} is a guess: check it.")
    subject_data = SubjectData(files, selection)
    if isinstance(data, Recording) and not selection.window and not data.window:
        cues = np.unique(data.event_onsets[np.isin(data.event_names, list(subject_data.events))])
        spacing = float(np.median(np.diff(cues))) if len(cues) > 1 else np.inf
        if spacing < DEFAULT_WINDOW[1] - 0.01:
            problems.append(
                f"Cues are {spacing:.3g} s apart, so default {DEFAULT_WINDOW[1]:g} s trials overlap."
            )
            labels = subject_data.y
            n_series = Counter(labels[np.append(True, labels[1:] != labels[:-1])].tolist())
            spacing -= CUE_GAP_SECONDS * (min(n_series.values()) < MIN_EVALUATED_TRIALS)
            selection = replace(
                selection, window=(0.0, max(MIN_WINDOW_SECONDS, int(spacing * 10 + 1e-6) / 10))
            )
            subject_data = SubjectData(files, selection)
    # Notes about channels would repeat the problems.
    notes += [note.removeprefix(f"{name}: ") for note in subject_data.notes if "channel" not in note]
    return subject_data, selection


def _check_class_counts(classes: dict[str, int]) -> list[str]:
    if len(classes) < 2:
        raise AmanetError(f"There is only one class, {format_list(classes)}. Decoding requires at least two.")
    rare = [name for name, count in classes.items() if count < MIN_CLASS_TRIALS]
    return [f"Fewer than {MIN_CLASS_TRIALS} trials of {format_list(rare)}. Add files to evaluate."] * bool(
        rare
    )
