"""Conversion of trials to a decoder's channels, preprocessing and length."""

from dataclasses import replace

import numpy as np

from amanet.data.channels import match_channels
from amanet.data.trials import Trials
from amanet.decoding.state import DecoderState
from amanet.decoding.validation import check_trials
from amanet.exceptions import AmanetError
from amanet.signal.preprocessing import Preprocessing

MAX_PADDING_SECONDS = 0.02  # tools differ on whether a trial includes its last sample


def select_model_channels(state: DecoderState, trials: Trials) -> Trials:
    """Return `trials` with the channels of `state`, in its order."""
    check_trials(trials)
    if not len(trials):
        raise AmanetError("The input contains no trials. Pass at least one.")
    if trials.ch_names == state.ch_names:
        return trials
    source = str(trials.source[0]) or "The input"
    indices = match_channels(state.resolve_ch_names(trials.ch_names), trials.ch_names, source=source)
    return replace(trials, X=trials.X[:, indices], ch_names=state.ch_names)


def conform_trials(state: DecoderState, trials: Trials, min_times: int) -> Trials:
    """Return `trials` with the channels and preprocessing of `state`, and at most its length."""
    trials, n_times = select_model_channels(state, trials), state.model.n_times
    if trials.preprocessing is None:
        state.check_sfreq(trials.sfreq)
    trials = preprocess_trials(trials, state.preprocessing)
    n_excess = max(0, trials.X.shape[2] - n_times)
    start = min(max(0, round((state.window[0] - trials.tmin) * trials.sfreq)), n_excess)
    X = trials.X[..., start : start + n_times]
    n_missing = min_times - X.shape[2]
    if n_missing > MAX_PADDING_SECONDS * trials.sfreq:
        raise AmanetError(
            f"The trials last {X.shape[2] / trials.sfreq:g} s, but the model requires at least "
            f"{min_times / trials.sfreq:g} s. Use longer trials, or train with a shorter `window`."
        )
    if n_missing > 0:
        X = np.pad(X, ((0, 0), (0, 0), (0, n_missing)), "reflect")
    return replace(trials, X=X, tmin=trials.tmin + start / trials.sfreq)


def preprocess_trials(trials: Trials, preprocessing: Preprocessing) -> Trials:
    """Apply `preprocessing`, unless `trials` already have it."""
    if trials.preprocessing == preprocessing:
        return trials
    if trials.preprocessing is not None:
        raise AmanetError(
            f"The trials have {trials.preprocessing}, but the model requires {preprocessing}. "
            "Pass unfiltered trials."
        )
    X = preprocessing.transform(trials.X, trials.sfreq)
    return replace(trials, X=X, sfreq=preprocessing.sfreq, preprocessing=preprocessing)
