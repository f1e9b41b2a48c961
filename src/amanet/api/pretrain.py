"""`amanet.pretrain`: train a template model, which decodes any montage without calibration."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from amanet.data.duplicates.signature import Signature
from amanet.data.selection import Selection
from amanet.data.selection_keywords import extract_selection
from amanet.data.subjects import Sources, list_sources, open_subjects
from amanet.decoding.decoder import Decoder
from amanet.decoding.montage import TEMPLATE_SITES
from amanet.decoding.output_paths import check_output_path
from amanet.decoding.pretraining.loading import download_physionet, load_subject_blocks
from amanet.decoding.pretraining.training import PRETRAINING_RECIPE, TRIAL_SECONDS, train_template_model
from amanet.decoding.template import compute_default_threshold
from amanet.exceptions import AmanetError
from amanet.models.base import Resources
from amanet.models.devices import resolve_n_jobs
from amanet.models.recipes import MAX_NETWORKS, Count
from amanet.signal.alignment import Alignment
from amanet.utils.formatting import format_count, format_list
from amanet.utils.progress import Progress, ignore_progress
from amanet.utils.validation import FilePath, Seed, validate_arguments

logger = logging.getLogger(__name__)

PHYSIONET_CREDIT = (
    "Contains information from the EEG Motor Movement/Imagery Dataset on PhysioNet (Schalk et al. 2004; "
    "Goldberger et al. 2000; https://doi.org/10.13026/C28G6P), which is made available under the Open Data "
    "Commons Attribution License v1.0 (https://opendatacommons.org/licenses/by/1-0/)."
)


@validate_arguments
def pretrain(
    sources: Sources = (),
    out: FilePath | None = None,
    *,
    selection: Selection | None = None,
    steps: Count = PRETRAINING_RECIPE.epochs,
    n_networks: Annotated[int, Field(ge=1, le=MAX_NETWORKS)] = PRETRAINING_RECIPE.n_networks,
    checkpoints: FilePath | None = None,
    seed: Seed = 1234,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
    **data_options: Any,
) -> Decoder:
    """Train a template model on many subjects, whose montages and classes may differ.

    Parameters
    ----------
    sources : path-like, Recording, Trials, mne.io.Raw, mne.Epochs, or an iterable of these
        The channels must have 10-20 names. PhysioNet's files are labelled by their run numbers.
    out : path-like, optional
        The model file to write.
    selection : Selection, optional
        The data options. `dataset="physionet"` selects the data of the shipped model.
    steps, n_networks : int
        The number of training steps of each network, and the number of networks.
    checkpoints : path-like, optional
        A directory that keeps each finished network, so that an interrupted run resumes.
    seed, jobs : int
        The random seed, and the number of networks to train concurrently (default: one per core).
    progress : callable, optional
        Called with each additional fraction of the training completed.
    **data_options
        Fields of `selection`, such as `events` and `window`.

    Returns
    -------
    Decoder
        A model that is accepted wherever "pretrained" is.
    """
    sources, (selection, unknown) = list_sources(sources), extract_selection(selection, data_options)
    if unknown:
        raise AmanetError(f"pretrain has no option {min(unknown)!r}. Omit it, or set it in `selection`.")
    recipe = replace(PRETRAINING_RECIPE, epochs=steps, n_networks=n_networks)
    resources = Resources(n_threads=resolve_n_jobs(jobs), progress=progress)
    if out is not None:
        check_output_path(Path(out), sources)
    checkpoint_directory = None if checkpoints is None else Path(checkpoints)
    if checkpoint_directory:
        checkpoint_directory.mkdir(parents=True, exist_ok=True)
    if selection.dataset == "physionet" and not sources:
        sources, selection = download_physionet(selection), replace(selection, dataset=None)
    subjects = [load_subject_blocks(subject, recipe) for subject in open_subjects(sources, selection)]
    blocks = [block for subject in subjects for block in subject.blocks]
    classes, counts = np.unique(np.concatenate([block.labels for block in blocks]), return_counts=True)
    if len(classes) < 2:
        raise AmanetError(f"Pretraining requires two classes, got {format_list(classes)}. Check `events`.")
    class_counts = format_list(f"{name} × {count}" for name, count in zip(classes, counts, strict=True))
    trial_count, subject_count = (
        format_count(int(counts.sum()), "trial"),
        format_count(len(subjects), "subject"),
    )
    summary = f"{trial_count} ({class_counts}) of {subject_count}"
    logger.info("Pretraining on %s.", summary)
    credit = f" {PHYSIONET_CREDIT}" if any(subject.is_physionet for subject in subjects) else ""
    decoder = Decoder(
        model=train_template_model(blocks, classes.tolist(), recipe, seed, resources, checkpoint_directory),
        classes=classes,
        ch_names=TEMPLATE_SITES,
        sfreq=min(subject.sfreq for subject in subjects),
        amplitudes=np.full(len(TEMPLATE_SITES), np.median([subject.amplitude for subject in subjects])),
        alignment=Alignment.without_reference(len(TEMPLATE_SITES), len(classes)),
        threshold=compute_default_threshold(len(classes)),
        signature=Signature.concatenate([subject.signature for subject in subjects]),
        window=(0.0, TRIAL_SECONDS),
        simulated=any(subject.simulated for subject in subjects),
        description=f"Pretrained with seed {seed} on {summary}.{credit}",
    )
    if out is not None:
        decoder.save(out)
    return decoder
