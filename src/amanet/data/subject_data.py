"""One subject's loaded files, joined by channel name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from amanet.data.channels import find_missing_channels, intersect_channels, match_channels
from amanet.data.duplicates.registry import check_distinct_files
from amanet.data.epoching import EpochExtractor, RecordingExtractor, TrialsExtractor
from amanet.data.events import GRAZ_UNKNOWN_CUE, build_events_error, infer_class_mapping, parse_events
from amanet.data.limits import MAX_CLASSES, MAX_TRIALS, check_size
from amanet.data.notes import merge_file_notes
from amanet.data.physionet import suggest_class_names
from amanet.data.quality import find_bad_channels
from amanet.data.recording import Recording
from amanet.data.selection import DEFAULT_WINDOW, Selection, Window, validate_window
from amanet.data.trials import PER_TRIAL_FIELDS, Trials, convert_to_text, is_missing_label
from amanet.exceptions import AmanetError
from amanet.signal.preprocessing import Preprocessing
from amanet.utils.formatting import format_count, format_list

Files = Mapping[str, Recording | Trials]


class SubjectData:
    """One subject's unfiltered signal and its trials: those of `files`, then those of `test_files`.

    Attributes
    ----------
    ch_names, eog_names, all_ch_names : tuple of str
        The selected EEG and the EOG channels that are usable in every file, and all shared EEG channels.
    sfreq : float
        The lowest sampling rate of the files.
    events, window
        Marker → class (empty if epoched data keeps its labels), and the trial in seconds after the cue.
    y, is_test, official_test : ndarray of shape (n_trials,)
        The labels, and masks of the test files and of the dataset's official test set (None without one).
    segments : ndarray of shape (n_trials,)
        The encoded signal that contains each trial, by which copies are detected.
    files : dict of str to Recording or Trials
        The training and test files, as read.
    notes : list of str
        Assumptions and exclusions.
    """

    def __init__(
        self,
        files: Files,
        selection: Selection,
        *,
        test_files: Files | None = None,
        name: str = "1",
        labelled: bool = True,
        text_labels: bool = False,
        default_events: Mapping[str, str] | None = None,
    ) -> None:
        partitions = [partition for partition in (files, test_files) if partition]
        self.files = all_files = {**files, **(test_files or {})}
        self.name, self._selection, self._requires_labels = name, selection, labelled
        self.notes = [f"{source}: {note}" for source, data in all_files.items() for note in data.notes]
        self.sfreq = min(data.sfreq for data in all_files.values())
        self.simulated = any(data.simulated for data in all_files.values())
        self.ordered = all(data.ordered for data in all_files.values())
        self.window = selection.window or _infer_window(partitions[0])
        if round((self.window[1] - self.window[0]) * self.sfreq) < 2:
            raise AmanetError(f"The trials of {format_list(all_files)} have under 2 samples. Widen `window`.")
        mappings = [self._resolve_events(partition, default_events or {}) for partition in partitions]
        self.events = mappings[0][0]
        self._bad_channels = {source: find_bad_channels(data) for source, data in all_files.items()}
        self.all_ch_names = intersect_channels([data.ch_names for data in partitions[0].values()])
        self.ch_names = self._select_channels(partitions[0])
        if files and test_files:
            self._drop_bad_test_channels(test_files)

        self._extractors: list[EpochExtractor] = []
        for partition, mapping in zip(partitions, mappings, strict=True):
            extractors = [self._create_extractor(*item, *mapping) for item in partition.items()]
            _check_trials(extractors, labelled)
            _number_runs(extractors, partition)
            self._extractors += extractors
        self.notes = merge_file_notes(self.notes)
        self.eog_names = intersect_channels([extractor.eog_names for extractor in self._extractors])
        tables = [extractor.columns for extractor in self._extractors if len(extractor)]
        if text_labels:
            tables = [table | {"y": convert_to_text(table["y"])} for table in tables]
        self._columns: dict[str, Any] = {
            field: np.concatenate([table[field] for table in tables]) for field in PER_TRIAL_FIELDS
        }
        self.y: np.ndarray = self._columns["y"]
        sizes = list(map(len, self._extractors))
        self.is_test = np.repeat([source not in files for source in all_files], sizes)
        official = [getattr(data, "official_test", None) for data in all_files.values()]
        self.official_test = None if None in official else np.repeat(np.array(official, bool), sizes)
        self.segments = np.array([segment for item in self._extractors for segment in item.encoded], object)
        if labelled:
            onsets, fingerprints = self._columns["onset"], self._columns["fingerprint"]
            check_distinct_files(self.segments, onsets, fingerprints, self.window, self.is_test)

    def __len__(self) -> int:
        return len(self.y)

    def cut(
        self,
        preprocessing: Preprocessing | None,
        *,
        window: Window | None = None,
        channels: Sequence[str] | None = None,
        zero_bad_channels: bool = False,
    ) -> Trials:
        """Return the trials. The same trials are returned for all arguments.

        Parameters
        ----------
        preprocessing : Preprocessing or None
            The resampling and filter to apply; None for unfiltered trials.
        window, channels : optional
            Overrides of `window` and `ch_names`. `channels` may include EOG channels.
        zero_bad_channels : bool
            Fill a channel with zeros in the files where it is unusable, instead of raising an error.
        """
        window = self.window if window is None else validate_window(window)
        channels = self.ch_names if channels is None else tuple(channels)
        if preprocessing is None and len(rates := self._get_rates()) > 1:
            raise AmanetError(
                f"The files have different rates ({format_list(rates)} Hz) and need resampling."
            )
        sfreq = preprocessing.sfreq if preprocessing else self.sfreq
        n_times = round((window[1] - window[0]) * sfreq)
        check_size(len(channels), len(self) * n_times, f"Subject {self.name}")
        X = np.empty((len(self), len(channels), n_times), np.float32)
        stops = np.cumsum(list(map(len, self._extractors)))
        for extractor, out in zip(self._extractors, np.split(X, stops[:-1]), strict=True):
            extractor.extract_epochs(preprocessing, window, channels, out, zero_bad_channels)
        return Trials(
            X,
            sfreq=sfreq,
            ch_names=channels,
            tmin=window[0],
            preprocessing=preprocessing,
            simulated=self.simulated,
            ordered=self.ordered,
            source_sfreq=self.sfreq,
            source_window=window,
            events={marker: name for marker, name in self.events.items() if marker} or None,
            segments=self.segments,
            **self._columns,
        )

    def cut_unfiltered(self, channels: Sequence[str], *, zero_bad_channels: bool = False) -> Trials:
        """Return the trials unfiltered, or minimally filtered if the files' rates differ."""
        is_mixed = len(self._get_rates()) > 1
        preprocessing = Preprocessing(self.sfreq, (1.0, self.sfreq)) if is_mixed else None
        return self.cut(preprocessing, channels=channels, zero_bad_channels=zero_bad_channels)

    def sample_channels(self, max_count: int) -> tuple[str, ...]:
        """Return at most `max_count` evenly spaced entries of `ch_names`."""
        return self.ch_names[:: -(-len(self.ch_names) // max_count)]

    def _get_rates(self) -> list[float]:
        return sorted({extractor.sfreq for extractor in self._extractors})

    def _resolve_events(self, files: Files, defaults: Mapping[str, str]) -> tuple[dict[str, str], bool]:
        """Return marker → class, and whether it is explicit and so also applies to epoched data."""
        recordings = {name: data for name, data in files.items() if isinstance(data, Recording)}
        markers, sources, example = list_markers(files), format_list(files, 3), suggest_class_names(files)
        # A base model of several subjects may have markers that these files lack.
        events = self._selection.events or {key: name for key, name in defaults.items() if key in markers}
        if events:
            classes = parse_events(events, list(dict.fromkeys(markers)))
            absent = sorted(classes.keys() - set(markers))
            if (markers or recordings) and absent and (self._requires_labels or len(absent) == len(classes)):
                cause = f"There is no event {format_list(absent)} in {sources}."
                raise build_events_error(cause, markers, example)
            return classes, True
        if all(data.classes is not None for data in recordings.values()):
            return {
                key: name for data in recordings.values() for key, name in (data.classes or {}).items()
            }, False
        markers = list_markers(recordings)
        inferred = infer_class_mapping([list_markers({name: data}) for name, data in recordings.items()])
        if inferred is None:
            raise build_events_error(f"The classes of {sources} are ambiguous.", markers, example)
        if not self._requires_labels:
            return inferred | ({GRAZ_UNKNOWN_CUE: ""} if GRAZ_UNKNOWN_CUE in markers else {}), False
        if GRAZ_UNKNOWN_CUE in markers:
            raise AmanetError(
                f"The cues in {sources} are coded {GRAZ_UNKNOWN_CUE}, with their classes in a .mat file. "
                "Put that file beside the recording, or set `labels` to it or its directory."
            )
        names = format_list(key if key == name else f"{key} ({name})" for key, name in inferred.items())
        self.notes.append(f"The classes are the markers {names}. Select others with `events`.")
        return inferred, False

    def _select_channels(self, files: Files) -> tuple[str, ...]:
        usable = {}
        for source, data in files.items():
            names: Sequence[str] = data.ch_names
            if requested := self._selection.parse_channels():
                indices = match_channels(requested, names, source=source, required_by="`channels`")
                names = [names[index] for index in dict.fromkeys(indices)]
            bad = {name: reason for name in names if (reason := self._bad_channels[source].get(name))}
            reasons = format_list(f"{name} ({reason})" for name, reason in bad.items())
            if len(bad) == len(names) or list(bad.values()).count("NaN") > max(1, len(names) / 2):
                raise AmanetError(
                    f"{source} has too little usable signal: {reasons}. Check the electrodes and the export."
                )
            if bad:
                self.notes.append(f"{source}: Dropped {format_count(len(bad), 'channel')}: {reasons}.")
            usable[source] = [name for name in names if name not in bad]
        if not (shared := intersect_channels(list(usable.values()))):
            listing = "; ".join(
                f"{source} has {format_list(usable[source], 4)}" for source in list(files)[:3]
            )
            raise AmanetError(f"The files share no usable channel: {listing}. Match the names with `rename`.")
        all_names = list(dict.fromkeys(name for names in usable.values() for name in names))
        if dropped := find_missing_channels(all_names, shared):
            count = format_count(len(dropped), "channel")
            self.notes.append(f"Dropped {count} unavailable in some files: {format_list(dropped)}.")
        return shared

    def _drop_bad_test_channels(self, test_files: Files) -> None:
        """Drop the channels that are bad in the test files. An absent channel is probably misspelled."""
        usable = self._select_channels(test_files)
        present = intersect_channels([data.ch_names for data in test_files.values()])
        match_channels(self.ch_names, present, source="The test data")
        if bad_names := format_list(find_missing_channels(self.ch_names, usable)):
            self.ch_names = intersect_channels([self.ch_names, usable])
            if not self.ch_names:
                raise AmanetError(f"The test data has no usable signal on {bad_names}. Check the electrodes.")
            self.notes.append(f"Dropped {bad_names} from the training data too: unusable in the test data.")

    def _create_extractor(
        self, source: str, data: Recording | Trials, classes: Mapping[str, str], is_explicit: bool
    ) -> EpochExtractor:
        arguments = (source, self._bad_channels[source], self.ch_names)
        extractor: EpochExtractor
        if isinstance(data, Recording):
            extractor = RecordingExtractor(
                data, *arguments, classes, self.window, self._selection.keep_rejected
            )
        else:
            extractor = TrialsExtractor(data, *arguments, classes if is_explicit else None, self.window)
        self.notes += [
            f"{source}: {note}" for note in extractor.notes or ([] if len(extractor) else ["No trials."])
        ]
        return extractor


def list_markers(files: Files) -> list[str]:
    """Return the event names of recordings in time order, and the labels of epoched data."""
    markers: list[str] = []
    for data in files.values():
        if isinstance(data, Recording):
            markers += data.event_names[np.argsort(data.event_onsets, kind="stable")].tolist()
        else:
            markers += filter(None, convert_to_text(data.y).tolist())
    return markers


def _check_trials(extractors: Sequence[EpochExtractor], require_labels: bool) -> None:
    sources, n_trials = (
        format_list((extractor.name for extractor in extractors), 3),
        sum(map(len, extractors)),
    )
    if not n_trials:
        reasons = " ".join(note for extractor in extractors[:2] for note in extractor.notes)
        raise AmanetError(f"No trial is left in {sources}. {reasons} Check `window` and `events`.")
    if n_trials > MAX_TRIALS:
        raise AmanetError(f"There are {n_trials:,} trials in {sources}. The limit is {MAX_TRIALS:,}.")
    if not require_labels:
        return
    for extractor in extractors:
        if any(map(is_missing_label, extractor.columns["y"].tolist())):
            raise AmanetError(f"{extractor.name} has trials without a label. Pass y, one label per trial.")
    n_classes = len(np.unique(np.concatenate([item.columns["y"] for item in extractors if len(item)])))
    if n_classes > MAX_CLASSES or n_classes > max(4, n_trials / 2):
        raise AmanetError(
            f"There are {n_classes:,} different labels in {n_trials:,} trials of {sources}, so the labels "
            f"are not classes. Group them into at most {MAX_CLASSES} with `events='LABEL=CLASS,LABEL=CLASS'`."
        )


def _infer_window(files: Files) -> Window:
    """Return the common span of the epoched files, or else the window that the recordings specify."""
    windows = {name: data.window for name, data in files.items() if isinstance(data, Trials)}
    windows = windows or {name: data.window or DEFAULT_WINDOW for name, data in files.items()}
    starts, stops = zip(*windows.values(), strict=True)
    start, stop = max(starts), min(stops)
    if max(start - min(starts), max(stops) - stop) > 1.01 / min(data.sfreq for data in files.values()):
        examples = {window: name for name, window in windows.items()}
        spans = format_list(
            f"{window[0]:g} to {window[1]:g} s in {name}" for window, name in examples.items()
        )
        raise AmanetError(f"The trials span different times: {spans}. Set `window=({start:g}, {stop:g})`.")
    return start, stop


def _number_runs(extractors: Sequence[EpochExtractor], files: Files) -> None:
    """Number the files as runs in the order given, unless their sessions and runs are already distinct."""
    tables = [extractor.columns for extractor in extractors]
    keys = [set(zip(table["session"].tolist(), table["run"].tolist(), strict=True)) for table in tables]
    if sum(map(len, keys)) > len(set().union(*keys)):
        for number, (table, data) in enumerate(zip(tables, files.values(), strict=True), 1):
            if isinstance(data, Recording) and data.run_starts:
                table["run"] = np.char.add(f"{number}.", table["run"])
            elif isinstance(data, Recording) or (table["run"] == "1").all():
                table["run"] = np.full(len(table["run"]), str(number))
