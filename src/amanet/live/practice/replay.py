"""Replay of recorded trials through a profile's test-then-train loop."""

import logging

import numpy as np

from amanet.data.duplicates.detection import compute_signature
from amanet.data.physionet import find_physionet_runs
from amanet.data.subject_data import SubjectData
from amanet.decoding.alignment import group_indices
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.decoder import Decoder
from amanet.decoding.loading import cut_for_decoder
from amanet.exceptions import AmanetError
from amanet.live.practice.trainer import ProfileTrainer
from amanet.live.web.outcome import count_significant_hits
from amanet.utils.formatting import format_count, format_list

logger = logging.getLogger(__name__)

ORDER_SIGNIFICANCE_LEVEL = 0.001


def standardize_labels(data: SubjectData) -> np.ndarray:
    """Return each trial's class in the pretrained model's spelling."""
    labels, indices = np.unique(data.y, return_inverse=True)
    return np.array(standardize_classes(labels, data.events, find_physionet_runs(data.files)))[indices]


def replay_trials(trainer: ProfileTrainer, pretrained: Decoder, data: SubjectData) -> None:
    """Score and then learn from each trial in order. Each session of `data` is one of the profile."""
    labels, y = np.unique(standardize_labels(data), return_inverse=True)
    class_names = standardize_classes(pretrained.classes)
    if unknown := sorted(set(labels) - set(class_names)):
        raise AmanetError(
            f"The profile's classes are {format_list(trainer.classes)}, but the recordings also have "
            f"{format_list(unknown)}. Select and name the markers with `events`."
        )
    y = np.array(list(map(class_names.index, labels)))[y]
    trials = cut_for_decoder(data, pretrained, window=pretrained.window)
    trainer.decoder.check_unseen(trials)
    _check_interleaved(y)
    aligned, _, is_bad = pretrained.align_trials(trials, adapt=True)
    for note in data.notes:
        logger.info(note)
    if is_bad.any():
        logger.info(f"Skipped {format_count(int(is_bad.sum()), 'trial')} with unusable signal.")
    for indices in group_indices(trials.session):
        trainer.start_session()
        for index in indices[~is_bad[indices]]:
            signature = compute_signature(trials[index : index + 1])
            trainer.score_trial(aligned[index], trainer.classes[y[index]], signature)
            trainer.fit_decoder()
        if trainer.scores[-1].n_trials:
            trainer.save_profile()


def _check_interleaved(y: np.ndarray) -> None:
    """Raise if a trial's class is predictable from the previous one's: an online learner would exploit it."""
    n_repeats, chance = int(np.sum(y[1:] == y[:-1])), float(np.sum((np.bincount(y) / len(y)) ** 2))
    if chance == 1 or n_repeats >= count_significant_hits(len(y) - 1, chance, ORDER_SIGNIFICANCE_LEVEL):
        raise AmanetError(
            f"{n_repeats} of the {len(y)} trials repeat the previous trial's class, so online learning would "
            "inflate the score. Give `replay` recordings with a random class order, or use amanet train."
        )
