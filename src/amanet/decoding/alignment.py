"""Euclidean alignment of training trials by subject and session."""

from dataclasses import replace

import numpy as np

from amanet.data.trials import Trials
from amanet.decoding.montage import compute_lateral_signs
from amanet.signal.alignment import (
    Alignment,
    ReferenceCovariance,
    compute_covariances,
    estimate_reference,
    fit_alignment,
)

MIN_SESSION_TRIALS = 10


def group_indices(*keys: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each distinct combination of `keys`, in order of first occurrence."""
    groups: dict[tuple, list[int]] = {}
    for index, key in enumerate(zip(*(column.tolist() for column in keys), strict=True)):
        groups.setdefault(key, []).append(index)
    return [np.array(indices) for indices in groups.values()]


def align_sessions(trials: Trials, y: np.ndarray) -> tuple[np.ndarray, Alignment]:
    """Return preprocessed trials whitened per session, and the initial alignment of a new session."""
    covariances = compute_covariances(trials.X)
    pooled = estimate_reference(covariances, y)

    def get_reference(indices: np.ndarray, n_parent: int, parent: ReferenceCovariance) -> ReferenceCovariance:
        # Whitening a small group, or one that lacks a class, would remove the class difference.
        if len(np.unique(y[indices])) == y.max() + 1 and MIN_SESSION_TRIALS <= len(indices) < n_parent:
            return estimate_reference(covariances[indices], y[indices])
        return parent

    aligned, aligned_covariances = np.empty_like(trials.X), np.empty_like(covariances)
    for subject in group_indices(trials.subject):
        subject_reference = get_reference(subject, len(trials), pooled)
        for session in group_indices(trials.session[subject]):
            indices = subject[session]
            whitener = get_reference(indices, len(subject), subject_reference).whitener
            aligned[indices] = whitener.astype(np.float32) @ trials.X[indices]
            aligned_covariances[indices] = whitener @ covariances[indices] @ whitener
    alignment = fit_alignment(pooled, aligned_covariances, y, trials.X.shape[2] / trials.sfreq)
    return aligned, replace(alignment, lateral_signs=compute_lateral_signs(trials.ch_names))
