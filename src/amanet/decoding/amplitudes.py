"""Screening of preprocessed trials for unit mismatches, lost channels and outliers."""

import logging
import warnings
from statistics import mode

import numpy as np

from amanet.data.quality import MAX_BAD_FRACTION, compute_power, detect_artifacts, is_unit_mismatch
from amanet.data.trials import Trials
from amanet.decoding.alignment import group_indices
from amanet.decoding.lost_channels import can_decode_without, describe_lost_channels, find_lost_channels
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list

logger = logging.getLogger(__name__)

MAX_RMS_RATIO = 100.0  # of one trial to the median trial


def compute_gain(amplitudes: np.ndarray) -> float:
    """Return the factor that scales the median amplitude to 1, so that training is unit-independent."""
    return 1 / float(np.median(amplitudes[amplitudes > 0]))


def screen_training_trials(trials: Trials) -> tuple[Trials, np.ndarray]:
    """Return the usable trials and each channel's median RMS. Reject mixed units."""
    power, levels = _measure_trials(trials)
    if is_unit_mismatch(ratio := levels.max() / levels.min()):
        raise AmanetError(
            f"The signal in {_get_source(trials, levels.argmax())} is {ratio:.2g} times larger than in "
            f"{_get_source(trials, levels.argmin())}, so their units differ. Pass all of it in microvolts."
        )
    amplitudes = np.sqrt([np.median(column[column > 0]) if column.any() else 0.0 for column in power.T])
    max_count = max(1, int(MAX_BAD_FRACTION * len(trials)))
    is_flat, is_outlier = _find_artifacts(power, levels, amplitudes)
    is_bad = _flag_trials(trials, np.where(is_flat, "flat", ""), is_outlier, max_count, "They are dropped.")
    return trials[~is_bad] if is_bad.any() else trials, amplitudes


def screen_decoding_trials(
    trials: Trials, amplitudes: np.ndarray, hum_rms: np.ndarray | None, can_impute: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the unusable trials, and of the channels (n_trials, n_chans) to impute in the others.

    Reject a unit other than that of the training signal's `amplitudes`.
    """
    (power, levels), gain = _measure_trials(trials), compute_gain(amplitudes)
    index = np.abs(np.log(levels * gain)).argmax()
    if is_unit_mismatch(levels[index] * gain):
        raise AmanetError(
            f"The signal in {_get_source(trials, index)} has an amplitude of {levels[index]:.2g}, and the "
            f"model was trained on {1 / gain:.2g}, so the units differ. Pass both in microvolts (volts times "
            "1e6); mne.Epochs are converted automatically, and `units` sets a file's unit."
        )
    is_flat, is_outlier = _find_artifacts(power, levels, amplitudes)
    faults = find_lost_channels(trials.X, amplitudes, hum_rms)
    # Those faults are relative to the median channel, which must itself be valid.
    faults[is_outlier.any(axis=1) | (is_flat.mean(axis=1) > 0.5)] = ""
    faults[is_flat] = "flat"
    is_lost = faults != ""
    is_sound = can_decode_without(is_lost, trials.ch_names) & ~is_outlier.any(axis=1)
    # A model without alignment cannot impute, so it decodes all but flat signal as it is.
    is_fatal = is_lost & ~is_sound[:, None] if can_impute else is_flat
    action = "They get uniform probabilities."
    is_bad = _flag_trials(trials, np.where(is_fatal, faults, ""), is_outlier, len(trials) - 1, action)
    faults[is_bad] = ""
    if (is_lost := faults != "").any():
        logger.warning(
            "%s. %s",
            _describe_faults(trials, faults),
            "Those channels are imputed from the others, which lowers the accuracy."
            if can_impute
            else "This model cannot decode without those channels, so its predictions are unreliable.",
        )
    return is_bad, is_lost & can_impute


def _find_artifacts(
    power: np.ndarray, levels: np.ndarray, amplitudes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks (n_trials, n_chans) of flat signal and of outliers."""
    expected_rms = levels[:, None] * np.maximum(amplitudes * compute_gain(amplitudes), 1)
    artifacts = detect_artifacts(power, upper=(MAX_RMS_RATIO * expected_rms) ** 2)
    return artifacts.flat & (amplitudes > 0), artifacts.outlier


def _flag_trials(
    trials: Trials, faults: np.ndarray, is_outlier: np.ndarray, max_count: int, action: str
) -> np.ndarray:
    faults = np.where(is_outlier, "outlier", faults)
    if (is_bad := (faults != "").any(axis=1)).any():
        message = _describe_faults(trials, faults)
        if is_bad.sum() > max_count:
            raise AmanetError(f"{message}. Check the electrodes, or train a model without those channels.")
        warnings.warn(f"{message}. {action}", stacklevel=2)
    return is_bad


def _describe_faults(trials: Trials, faults: np.ndarray) -> str:
    """Name each affected channel with its most frequent fault in `faults` (n_trials, n_chans)."""
    most_frequent = [mode(column[column != ""].tolist() or [""]) for column in faults.T]
    numbers = np.flatnonzero((faults != "").any(axis=1)) + 1
    return (
        f"The signal on {describe_lost_channels(trials.ch_names, most_frequent)} is unusable in "
        f"{len(numbers):,} of {format_count(len(trials), 'trial')} ({format_list(numbers, 6)})"
    )


def _measure_trials(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Return the power (n_trials, n_chans), and for each trial the median RMS of its file and session."""
    power, levels = compute_power(trials.X), np.empty(len(trials))
    artifacts = detect_artifacts(power)
    if artifacts.missing.any():
        number = artifacts.missing.any(axis=1).argmax() + 1
        raise AmanetError(f"Trial {number} contains NaN or infinity. Remove or repair it.")
    for indices in group_indices(trials.subject, trials.session, trials.source):
        if artifacts.flat[indices].all():
            source = _get_source(trials, indices[0])
            raise AmanetError(f"The signal in {source} is flat. Check the electrodes and the channels.")
        levels[indices] = np.sqrt(np.median(power[indices][~artifacts.flat[indices]]))
    return power, levels


def _get_source(trials: Trials, index: int | np.integer) -> str:
    return str(trials.source[index]) or "the trials"
