"""The loader: it groups sources by subject, so that one subject is in memory at a time."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from amanet.data.channels import find_missing_channels
from amanet.data.duplicates.registry import SubjectRegistry
from amanet.data.events import infer_class_mapping
from amanet.data.grouping import InputFile, group_files
from amanet.data.physionet import check_physionet_runs
from amanet.data.readers.labelled_files import combine_labelled_files
from amanet.data.recording import Recording
from amanet.data.selection import Selection, Window
from amanet.data.subject_data import Files, SubjectData, list_markers
from amanet.data.trials import Trials, convert_to_text
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list

logger = logging.getLogger(__name__)

Sources = Any  # a file, a directory, a Recording, Trials, MNE's Raw or Epochs, or several of those
Loader = Callable[[], Files]
MAX_LISTED_SUBJECTS = 12


@dataclass(frozen=True)
class Subject:
    """One subject's training and test files, not yet read. `open_subjects` describes the options."""

    name: str
    train_loaders: Sequence[Loader]
    test_loaders: Sequence[Loader]
    scored: bool  # False if the subject only trains other subjects' decoders
    selection: Selection
    labelled: bool
    text_labels: bool
    decoder: Any
    all_file_names: Sequence[str]  # of all subjects, since one `events` mapping applies to them
    registry: SubjectRegistry  # shared by all subjects

    @property
    def has_train(self) -> bool:
        return bool(self.train_loaders)

    def load(self, *, tile: bool = False) -> SubjectData:
        """Read each file once, and select the trials.

        Parameters
        ----------
        tile : bool
            Cut recordings without cues into consecutive trials. This requires a decoder.
        """
        files, test_files = (
            combine_labelled_files(
                {name: data for load_files in loaders for name, data in load_files().items()}, self.selection
            )
            for loaders in (self.train_loaders, self.test_loaders)
        )
        selection, events = self.selection, None
        if self.decoder is not None:
            all_files, events = files | test_files, self.decoder.events
            markers = set(list_markers(all_files))
            if self.labelled and not markers:
                raise AmanetError(
                    f"There are no labels in {format_list(all_files, 3)}. "
                    "Add them, or train with `labelled=False`."
                )
            # Epoched data keeps its full span, which the decoder crops.
            if any(isinstance(data, Recording) for data in all_files.values()):
                selection = replace(selection, window=selection.window or self.decoder.window)
            has_events = selection.events or markers & set(events or ())
            if tile and selection.window and not has_events and not any(map(_has_cues, files.values())):
                files = {name: _tile_recording(data, selection.window) for name, data in files.items()}
        data = SubjectData(
            files,
            selection,
            test_files=test_files,
            name=self.name,
            labelled=self.labelled,
            text_labels=self.text_labels,
            default_events=events,
        )
        events = data.events or {label: label for label in convert_to_text(data.y).tolist()}
        check_physionet_runs(self.all_file_names, events, self.decoder, is_explicit=bool(selection.events))
        if self.labelled:
            self.registry.add_subject(self.name, data.segments)
        return data


def open_subjects(
    sources: Sources = (),
    selection: Selection | None = None,
    *,
    test: Sources = None,
    labelled: bool = True,
    text_labels: bool = False,
    decoder: Any = None,
) -> list[Subject]:
    """Group sources by subject without loading their signal, and log the grouping.

    Parameters
    ----------
    sources, test : path, Recording, Trials, mne.io.Raw, mne.Epochs, or a collection of those
        The training data, and optional test data. Omit `sources` to use `selection.dataset`.
    selection : Selection, optional
        The data options.
    labelled, text_labels : bool
        Whether every trial requires a label, and whether labels are converted to strings.
    decoder : Decoder, optional
        A model that the data must suit. Its events and window are the defaults.

    Returns
    -------
    list of Subject
        `subject.load().cut(None)` returns a subject's unfiltered trials.
    """
    selection = selection or Selection()
    sources, test = list_sources(sources), list_sources(test)
    if bool(sources) == bool(selection.dataset):
        raise AmanetError("Pass the files to read, or a public `dataset`, but not both.")
    if decoder is not None:
        check_model_channels(selection, decoder)
    train_loaders: dict[str, list[Loader]] = {}
    test_loaders: dict[str, list[Loader]] = {}
    if selection.dataset:
        from amanet.data.datasets import create_dataset_loaders

        train_loaders = {name: [loader] for name, loader in create_dataset_loaders(selection).items()}
        logger.info("Using %s of %s.", format_count(len(train_loaders), "subject"), selection.dataset)
    files = group_files(sources, test, selection) if sources or test else []
    files_by_subject = _select_subjects(files, selection.parse_subjects())
    for name, subject_files in files_by_subject.items():
        for file in subject_files:
            loaders = test_loaders if file.is_test else train_loaders
            loaders.setdefault(name, []).append(partial(file.read_subject, name, selection))
    if test and not (train_loaders and test_loaders):
        raise AmanetError("`subjects` selects no training files or no `test` files. Select some of each.")
    if files:
        logger.info(_describe_grouping(files_by_subject))
    file_names = [path.name for group in files_by_subject.values() for file in group for path in file.paths]
    options = (selection, labelled, text_labels, decoder, file_names, SubjectRegistry())
    scored = test_loaders or train_loaders
    return [
        Subject(name, train_loaders.get(name, ()), test_loaders.get(name, ()), name in scored, *options)
        for name in train_loaders | test_loaders
    ]


def list_sources(sources: Sources) -> list[Any]:
    """Return one source, or any collection of sources, as a list."""
    is_epochs = hasattr(sources, "event_id")  # mne.Epochs is also an iterator
    if isinstance(sources, list | tuple | Set | ValuesView | Iterator) and not is_epochs:
        return list(sources)
    if getattr(sources, "ndim", None) == 1:  # an array or a column of paths
        return sources.tolist()
    return [] if sources is None else [sources]


def check_model_channels(selection: Selection, decoder: Any) -> None:
    """Reject `channels` that differ from a trained decoder's, since its weights are specific to those."""
    if (requested := selection.parse_channels()) and not decoder.is_template:
        used = decoder.resolve_ch_names(requested)
        if find_missing_channels(requested, used) or find_missing_channels(used, requested):
            raise AmanetError(
                f"`channels` selects {format_list(requested)}, but the model was trained on "
                f"{format_list(used)}. Omit `channels`, or train a new model on those channels."
            )


def _select_subjects(files: Sequence[InputFile], requested: Sequence[str]) -> dict[str, list[InputFile]]:
    groups: dict[str, list[InputFile]] = {}
    for file in files:
        for name in file.subjects:
            groups.setdefault(name, []).append(file)
    selected: dict[str, list[InputFile]] = {}
    for query in requested if files else ():
        names = (
            [query] if query in groups else [n for n in groups if _strip_prefix(n) == _strip_prefix(query)]
        )
        if not names:
            raise AmanetError(
                f"The files have no subject {query}. They have: {format_list(groups)}. Check `subjects`."
            )
        selected |= {name: groups[name] for name in names}
    return selected or groups


def _strip_prefix(name: str) -> str:
    """Return 7 for 7, 07, S007 and sub-07."""
    return re.sub(r"^\D*0*(?=\d+$)", "", name)


def _describe_grouping(groups: Mapping[str, Sequence[InputFile]]) -> str:
    files = dict.fromkeys(file for group in groups.values() for file in group)
    criteria = " and ".join(dict.fromkeys(file.criterion for file in files if file.criterion))
    entries = [
        f"{format_list([name])} ({format_list((f.name for f in group), 3)})" for name, group in groups.items()
    ]
    return (
        f"Grouped {format_count(len(files), 'file')} into {format_count(len(groups), 'subject')} "
        f"by {criteria or 'default'}: {', '.join(entries[:MAX_LISTED_SUBJECTS])}"
        + (", ..." if len(entries) > MAX_LISTED_SUBJECTS else ".")
        + (" Set `name_pattern` for several subjects." if len(files) > 1 and not criteria else "")
    )


def _has_cues(data: Recording | Trials) -> bool:
    if isinstance(data, Trials) or (data.classes and len(data.event_names)):
        return True
    return bool(infer_class_mapping([data.event_names.tolist()]))


def _tile_recording(recording: Any, window: Window) -> Recording:
    seconds = window[1] - window[0]
    onsets = np.arange(int(recording.duration / seconds)) * seconds - window[0]
    notes = (*recording.notes, f"It has no cues, so it is cut into consecutive trials of {seconds:g} s.")
    return replace(
        recording, event_onsets=onsets, event_names=[""] * len(onsets), classes={"": ""}, notes=notes
    )
