"""Conversion of an estimator's input to trials."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from amanet.data.readers.mne_objects import convert_epochs
from amanet.data.trials import Trials, assign_trial_ids, build_trials
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count


def convert_to_trials(
    X: Any, y: Any = None, sfreq: float | None = None, ch_names: Sequence[str] | None = None
) -> Trials:
    """Convert `mne.Epochs` or microvolts (n_trials, n_chans, n_times). Any NaN is an error."""
    if hasattr(X, "event_id"):
        epochs = convert_epochs(X, "The epochs")
        is_good = ~np.isin(epochs.ch_names, epochs.bads)
        y, names = epochs.y if y is None else y, np.array(epochs.ch_names)[is_good]
        trials = build_trials(epochs.X[:, is_good], y, epochs.sfreq, names, "The epochs")
        trials = replace(trials, tmin=epochs.tmin)
    else:
        trials = build_trials(X, y, sfreq, ch_names, "X")
    if n_invalid := sum(not np.isfinite(trial).all() for trial in trials.X):
        raise AmanetError(
            f"X has NaN or infinite values in {n_invalid:,} of {format_count(len(trials), 'trial')}. "
            "Remove or repair those trials."
        )
    return assign_trial_ids(trials)
