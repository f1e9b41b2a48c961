"""Public datasets, which MOABB downloads and caches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from amanet.data.events import parse_events
from amanet.data.moabb_access import configure_moabb, describe_failure, fetch_paths
from amanet.data.readers.dispatch import read
from amanet.data.readers.mne_objects import convert_raw
from amanet.data.readers.standardization import standardize_data
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list
from amanet.utils.optional import import_extra

PHYSIONET_HANDS = ("left_hand", "right_hand")
# Name prefixes of the datasets whose runs MOABB 1.7 concatenates from epochs. The loaders of Cho2017,
# Nguyen2017 and Wairagkar2018 sort the epochs by class; the others keep the order of the published file.
EPOCHED_DATASETS = (
    *("BCIComp2020UpperLimb", "Beetl2021", "Cho2017", "HefmiIch2025", "Kaneshiro2015"),
    *("Nguyen2017", "Pressel2016", "Stieger2021", "Wairagkar2018", "Wang2026", "Weibo2014"),
)


@dataclass(frozen=True)
class DatasetSpec:
    """A dataset with a short name. `url_template` and `parts` give the URLs of a subject's files."""

    moabb_name: str
    window: tuple[float, float]
    url_template: str
    parts: tuple[str, ...] = ()


_GRAZ_URL = "https://lampx.tugraz.at/~bci/database/%s{subject:02d}{part}.mat"
HIGH_GAMMA = DatasetSpec(
    "Schirrmeister2017",
    (0.5, 4.5),
    "https://web.gin.g-node.org/robintibor/high-gamma-dataset/raw/master/data/{part}/{subject}.edf",
    ("train", "test"),
)
PHYSIONET = DatasetSpec(
    "PhysionetMI",
    (0.0, 4.0),
    "https://physionet.org/files/eegmmidb/1.0.0/S{subject:03d}/S{subject:03d}R{part:02d}.edf",
)
DATASETS = {
    "bci-iv-2a": DatasetSpec("BNCI2014_001", (0.0, 4.0), _GRAZ_URL % "001-2014/A", ("T", "E")),
    "bci-iv-2b": DatasetSpec("BNCI2014_004", (0.0, 4.0), _GRAZ_URL % "004-2014/B", ("T", "E")),
    "high-gamma": HIGH_GAMMA,
    "physionet": PHYSIONET,
}


def create_dataset_loaders(selection: Selection) -> dict[str, Callable[[], dict[str, Recording]]]:
    """Return, for each selected subject of `selection.dataset`, a function that loads the subject's runs."""
    with configure_moabb():
        subjects = {str(subject): subject for subject in _create_dataset(selection)[0].subject_list}
    requested = [name.lstrip("0") or name for name in selection.parse_subjects()] or list(subjects)
    if unknown := [name for name in requested if name not in subjects]:
        names = list(subjects)
        raise AmanetError(
            f"{selection.dataset} has no subject {format_list(unknown)}. "
            f"Choose `subjects` from {names[0]} to {names[-1]}."
        )
    return {name: partial(_load_subject, selection, subjects[name]) for name in requested}


def _create_dataset(selection: Selection) -> tuple[Any, DatasetSpec | None]:
    name = selection.dataset or ""
    specs = DATASETS | {spec.moabb_name.lower(): spec for spec in DATASETS.values()}
    spec = specs.get(name.lower())
    datasets = import_extra("moabb.datasets", "datasets")
    cls = getattr(datasets, spec.moabb_name if spec else name, None)
    try:
        dataset = cls() if isinstance(cls, type) and issubclass(cls, datasets.base.BaseDataset) else None
    except TypeError:  # an abstract class, or one with required arguments
        dataset = None
    if dataset is None or dataset.paradigm != "imagery":
        raise AmanetError(
            f"{name} is not a motor-imagery dataset. Set `dataset` to one of {format_list(DATASETS)}, "
            "or to a class name from moabb.datasets, such as Cho2017."
        )
    if hasattr(dataset, "accept"):
        dataset.accept = selection.accept_terms
    if spec is PHYSIONET:
        # A run cues either single hands, or both hands and feet. Download only the runs that are needed.
        classes = set(parse_events(selection.events or PHYSIONET_HANDS, list(dataset.event_id)))
        if not classes & {"hands", "feet"}:
            dataset.feet_runs = []
        elif not classes & set(PHYSIONET_HANDS):
            dataset.hand_runs = []
    return dataset, spec


def _load_subject(selection: Selection, subject: int) -> dict[str, Recording]:
    with configure_moabb():
        dataset, spec = _create_dataset(selection)
        runs = {(session, run): data for session, run, data in _read_runs(dataset, spec, subject, selection)}
    classes = PHYSIONET_HANDS if spec is PHYSIONET else dataset.event_id
    sessions = list(dict.fromkeys(session for session, _ in runs))
    has_split = all(any(side in session + run for session, run in runs) for side in ("train", "test"))
    recordings = {}
    for (session, run), recording in runs.items():
        name = f"{selection.dataset}/{subject}/{session}/{run}"
        recordings[name] = replace(
            _correct_epoch_order(recording, type(dataset).__name__),
            name=name,
            classes={label: label for label in classes},
            # MOABB shifts its annotations to the start of the dataset's interval, which is the cue.
            window=spec.window if spec else (0.0, float(dataset.interval[1] - dataset.interval[0])),
            subject=str(subject),
            session=str(sessions.index(session) + 1),
            run=str([other for parent, other in runs if parent == session].index(run) + 1),
            official_test="test" in session + run if has_split else None,
        )
    return recordings


def _read_runs(
    dataset: Any, spec: DatasetSpec | None, subject: int, selection: Selection
) -> Iterator[tuple[str, str, Recording]]:
    """Yield the session name, run name and recording of each run."""
    try:
        # get_data would hold two float64 copies of High-Gamma's files: over 7 GB per subject.
        source = fetch_paths(dataset, subject) if spec is HIGH_GAMMA else dataset.get_data([subject])[subject]
    except Exception as error:  # MOABB propagates any error of its downloaders and readers
        parts = (spec.parts or dataset.hand_runs + dataset.feet_runs) if spec else ()
        urls = [spec.url_template.format(subject=subject, part=part) for part in parts] if spec else []
        cause = describe_failure(error, dataset, urls)
        raise AmanetError(f"Cannot load subject {subject} of {type(dataset).__name__}: {cause}") from error
    if isinstance(source, list):
        for run, path in zip(("0train", "1test"), source, strict=True):
            recording = read(path, selection)
            assert isinstance(recording, Recording)
            yield "0", run, recording
        return
    name = f"{selection.dataset} subject {subject}"
    for session, runs in source.items():
        for run in list(runs):
            raw = runs.pop(run)
            # The stimulus channel marks the start of the trial, whereas the annotations mark the cue.
            types = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
            raw.drop_channels([channel for channel in types if types[channel] == "stim"])
            yield session, run, standardize_data(convert_raw(raw, name, selection), selection, name)


def _correct_epoch_order(recording: Recording, moabb_name: str) -> Recording:
    """Mark a run of concatenated epochs as unordered if the epochs are sorted by class."""
    names, onsets, notes = recording.event_names, recording.event_onsets, recording.notes
    if not moabb_name.startswith(EPOCHED_DATASETS) or np.sum(names[1:] != names[:-1]) >= len(set(names)):
        return recording
    notes += ("The trials are sorted by class, not by time, so temporal drift cannot be checked.",)
    if moabb_name.startswith("Nguyen2017"):
        # Each epoch is demeaned separately, so the overlap cannot be detected from the samples.
        names, onsets = names[::3], onsets[::3]
        notes += ("MOABB cuts 3 overlapping epochs from each trial. Only the first is used.",)
    return replace(recording, event_names=names, event_onsets=onsets, notes=notes, ordered=False)
