"""Loading of pretraining data, one subject at a time."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from amanet.data.duplicates.detection import compute_signature
from amanet.data.duplicates.signature import Signature
from amanet.data.physionet import find_physionet_runs
from amanet.data.selection import Selection
from amanet.data.subject_data import SubjectData
from amanet.data.subjects import Subject
from amanet.decoding.amplitudes import screen_training_trials
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.montage import MontageError, check_montage
from amanet.decoding.pretraining.blocks import TrialBlock, label_physionet_run, split_blocks
from amanet.decoding.validation import check_band_sfreq
from amanet.exceptions import AmanetError
from amanet.models.recipes import Recipe
from amanet.signal.preprocessing import Preprocessing

logger = logging.getLogger(__name__)

# Subjects 1-23 are kept for testing. Subjects 88, 89, 92 and 100 have faulty annotations.
PHYSIONET_SUBJECTS = "24-87,90,91,93-99,101-109"
PHYSIONET_RUNS = range(1, 15)


class SubjectBlocks(NamedTuple):
    blocks: list[TrialBlock]
    signature: Signature
    amplitude: float  # the median channel RMS, in microvolts
    sfreq: float
    simulated: bool
    is_physionet: bool


def download_physionet(selection: Selection) -> list[Path]:
    """Return the files of all runs, downloaded if needed. MOABB's loader would omit the executed runs."""
    from mne.datasets import eegbci

    subjects = replace(selection, subjects=selection.subjects or PHYSIONET_SUBJECTS).parse_subjects()
    try:
        return eegbci.load_data(
            list(map(int, subjects)), list(PHYSIONET_RUNS), update_path=False, verbose="error"
        )
    except (OSError, ValueError) as error:
        raise AmanetError(
            f"Cannot get PhysioNet's files ({error}). Check `subjects` and the connection, or download them "
            "from https://physionet.org/content/eegmmidb and pass their directory."
        ) from error


def load_subject_blocks(subject: Subject, recipe: Recipe) -> SubjectBlocks:
    """Read, preprocess and split one subject's files."""
    files = {name: data for load_files in subject.train_loaders for name, data in load_files().items()}
    signature = Signature.concatenate([compute_signature(data) for data in files.values()])
    relabelled = (
        {}
        if subject.selection.events
        else {name: label_physionet_run(name, data) for name, data in files.items()}
    )
    is_physionet = any(data is not files[name] for name, data in relabelled.items())
    files = {name: data for name, data in (files | relabelled).items() if data is not None}
    data = SubjectData(files, subject.selection, name=subject.name, text_labels=True)
    check_band_sfreq(data.sfreq, recipe.band)
    try:
        check_montage(data.ch_names)
    except MontageError as error:
        raise MontageError(f"Subject {subject.name}: {error}") from error
    trials, amplitudes = screen_training_trials(data.cut(Preprocessing(recipe.sfreq, recipe.band)))
    length = recipe.window_length or 0
    if trials.X.shape[2] < length:
        raise AmanetError(
            f"The trials of subject {subject.name} last {trials.X.shape[2] / recipe.sfreq:g} s, but "
            f"pretraining requires {length / recipe.sfreq:g} s. Widen `window`."
        )
    for note in data.notes:
        logger.info(note)
    labels, y = np.unique(trials.y, return_inverse=True)
    names = np.array(standardize_classes(labels, trials.events, find_physionet_runs(files)))
    blocks = split_blocks(replace(trials, y=names[y]), amplitudes, length)
    return SubjectBlocks(
        blocks, signature, float(np.median(amplitudes)), data.sfreq, data.simulated, is_physionet
    )
