"""Validation of the trials that a decoder is trained on or decodes."""

import numpy as np

from amanet.data.limits import MAX_CLASSES
from amanet.data.trials import Trials, is_missing_label
from amanet.exceptions import AmanetError

MAX_MOTOR_RHYTHM_HZ = 30.0


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each trial's class index. Raise if `labels` cannot train a decoder."""
    if n_missing := sum(map(is_missing_label, labels.tolist())):
        raise AmanetError(
            f"{n_missing} of {len(labels)} training trials have no label. "
            "Pass y for arrays, or set `events` for recordings."
        )
    try:
        classes, class_indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    except TypeError as error:
        raise AmanetError(f"The labels cannot be sorted ({error}). Use labels of one type.") from error
    if len(classes) < 2:
        raise AmanetError(
            f"The trials contain only one class ({', '.join(map(str, classes))}), but a decoder requires at "
            "least two. Add trials of another class, or list more markers in `events`."
        )
    if len(classes) > MAX_CLASSES:
        raise AmanetError(
            f"The labels have {len(classes)} unique values, but the limit is {MAX_CLASSES} classes. "
            "Use class labels, not continuous values."
        )
    if counts.min() < 2:
        raise AmanetError(
            f"The class {classes[counts.argmin()]} has only one trial. Record more, or omit it from `events`."
        )
    return classes, class_indices


def check_trials(trials: Trials) -> None:
    """Raise unless `trials` is a Trials with one name per channel."""
    if not isinstance(trials, Trials):
        raise AmanetError(f"A Decoder takes Trials, not {type(trials).__name__}. Use AMANetClassifier.")
    if len(trials.ch_names) != trials.X.shape[1]:
        raise AmanetError(
            f"The trials have {trials.X.shape[1]} channels but {len(trials.ch_names)} channel names. "
            "Pass one name per channel, and X shaped (trials, channels, samples)."
        )


def is_unlabeled(trials: Trials) -> bool:
    """Return whether every label is missing."""
    return all(map(is_missing_label, trials.y.tolist()))


def check_band_sfreq(sfreq: float, band: tuple[float, float], trained_sfreq: float = np.inf) -> None:
    """Raise if the Nyquist frequency of `sfreq` is below the motor rhythms within `band`."""
    low, high = band
    min_sfreq = min(2 * high, 2 * max(MAX_MOTOR_RHYTHM_HZ, 1.25 * low), trained_sfreq)
    if sfreq < min_sfreq:
        raise AmanetError(
            f"A sampling rate of {sfreq:g} Hz is too low for the model's band of {low:g}-{high:g} Hz. "
            f"Record at {min_sfreq:g} Hz or more, or correct the rate with `sfreq`."
        )
