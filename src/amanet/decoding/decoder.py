"""The fitted pipeline: channel selection, preprocessing, alignment, model and decision threshold."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from amanet.data.duplicates.detection import Copies, attach_segments, compute_signature, find_copies
from amanet.data.duplicates.signature import Signature
from amanet.data.physionet import find_physionet_runs
from amanet.data.recording import Recording
from amanet.data.trials import Trials
from amanet.decoding.alignment import group_indices
from amanet.decoding.amplitudes import compute_gain, screen_decoding_trials, screen_training_trials
from amanet.decoding.conforming import conform_trials, select_model_channels
from amanet.decoding.fitting import check_training_trials, prepare_fit
from amanet.decoding.lost_channels import measure_hum
from amanet.decoding.pretrained import (
    find_pretraining_copies,
    get_training_signature,
    is_pretrained_name,
    load_pretrained_state,
    resolve_pretraining,
)
from amanet.decoding.serialization import load_state, save_state
from amanet.decoding.session import Session
from amanet.decoding.specialization import select_classes, specialize_state
from amanet.decoding.state import DecoderState
from amanet.decoding.state import get_preprocessing as get_preprocessing
from amanet.decoding.validation import check_trials
from amanet.exceptions import AmanetError
from amanet.models.base import Resources
from amanet.models.recipes import Recipe
from amanet.models.registry import get_model_class
from amanet.signal.alignment import compute_covariances, estimate_reference
from amanet.utils.validation import FilePath, Probability, validate_value

logger = logging.getLogger(__name__)

SINGLE_CORE = Resources()


@dataclass(frozen=True, eq=False)
class Decoder(DecoderState):
    """A trained model with its preprocessing, alignment and threshold. Create one with `fit` or `load`.

    Attributes
    ----------
    model, recipe : Model, Recipe
        The trained model and its hyperparameters.
    classes : ndarray, shape (n_classes,)
        The sorted labels.
    ch_names : tuple of str
        The channels, in the model's order.
    sfreq : float
        The sampling rate of the training data in Hz. The model runs at `recipe.sfreq`.
    window, events : tuple of float, dict or None
        A trial's start and end in seconds after the cue, and the marker-to-class mapping used in training.
    threshold : float
        The probability below which the decoder abstains.
    simulated, uses_pretrained : bool
        Whether the training data was simulated, and whether the weights derive from the shipped model.
    description : str
        The data and credit of the pretrained model that the weights derive from, if any.
    """

    @classmethod
    def fit(
        cls,
        trials: Trials,
        recipe: Recipe,
        *,
        seed: int,
        resources: Resources = SINGLE_CORE,
        base: Decoder | None = None,
    ) -> Self:
        """Train on `trials`, which are unfiltered or have the recipe's preprocessing, or fine-tune `base`.

        If the recipe's pretrained model does not suit the trials, this logs why and trains from scratch.
        """
        check_training_trials(trials, recipe)
        trials = attach_segments(trials)
        if base is None:
            recipe, reason = resolve_pretraining(recipe, trials)
            if reason:
                logger.warning(reason)
        return cls.fit_many([trials], recipe, seeds=[seed], resources=resources, bases=[base])[0]

    @classmethod
    def fit_many(
        cls,
        trial_sets: Sequence[Trials],
        recipe: Recipe,
        *,
        seeds: Sequence[int],
        resources: Resources = SINGLE_CORE,
        bases: Sequence[Decoder | None] | None = None,
    ) -> list[Self]:
        """Train one decoder per item of `trial_sets`, in one batch if the model and device support it.

        Unlike `fit`, this requires the caller to apply `resolve_pretraining` to `recipe`.
        """
        jobs = zip(trial_sets, seeds, bases or [None] * len(seeds), strict=True)
        pairs = [prepare_fit(trials, recipe, seed, base) for trials, seed, base in jobs]
        models, tasks = [state.model for state, _ in pairs], [task for _, task in pairs]
        get_model_class(recipe).fit_many(models, tasks, resources)
        return [cls(**vars(state)) for state, _ in pairs]

    def specialize(
        self,
        ch_names: Sequence[str],
        labels: Iterable = (),
        *,
        events: Mapping[str, str] | None = None,
        physionet_runs: Sequence[int] = (),
        span: tuple[float, float] | None = None,
    ) -> Self:
        """Return the pretrained model's decoder for a montage. Any other decoder is returned unchanged.

        Parameters
        ----------
        ch_names : sequence of str
            The available channels, of which the result lists those that it uses.
        labels : iterable
            The classes in any usual spelling, which the result keeps. Default: left_hand and right_hand.
        events, physionet_runs : optional
            Marker → label, and the PhysioNet runs. They identify a label by its Graz code or cue.
        span : tuple of float, optional
            The start and end of the trials in seconds after the cue, if they may be shorter than `window`.
        """
        if not self.is_template:
            return self
        return specialize_state(self, ch_names, labels, events, physionet_runs, span)

    def specialize_for(self, trials: Trials) -> Self:
        """Return `specialize(...)` for the channels, set of labels and length of `trials`."""
        if not self.is_template:
            return self
        check_trials(trials)
        return self.specialize(
            trials.ch_names,
            trials.y,
            events=trials.events,
            physionet_runs=find_physionet_runs(trials.source),
            span=trials.source_window or trials.window,
        )

    def select_classes(self, labels: Iterable) -> Self:
        """Return a decoder of only the classes `labels`, which may have any usual spelling."""
        return select_classes(self, labels, "Choose the classes among those.")

    def align_to(self, trials: Trials) -> Self:
        """Return a copy with the scale and alignment of `trials`, without using any trial's label."""
        decoder = self.specialize_for(trials)
        conformed, amplitudes = screen_training_trials(
            conform_trials(decoder, trials, decoder.model.min_times)
        )
        if (alignment := decoder.alignment) is not None:
            alignment = alignment.with_reference(
                estimate_reference(compute_covariances(conformed.X)).covariance
            )
        return replace(
            decoder,
            sfreq=trials.sfreq,
            amplitudes=amplitudes,
            alignment=alignment,
            signature=Signature.concatenate([self.signature, compute_signature(trials)]),
            idle=None,
        )

    def with_threshold(self, threshold: float | None) -> Self:
        """Return a copy with `threshold`, or this decoder if it is None."""
        if threshold is None:
            return self
        return replace(self, threshold=validate_value("threshold", threshold, Probability))

    def predict_proba(
        self, trials: Trials, *, adapt: bool = False, hum_rms: np.ndarray | None = None
    ) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        trials : Trials
            Trials that are longer than the training window are cropped to it.
        adapt : bool
            Update the alignment within each subject and session, so that a row depends on earlier rows.
        hum_rms : ndarray, shape (n_trials, n_chans), optional
            The mains hum on this decoder's channels, if `trials` are already filtered.

        Returns
        -------
        ndarray, shape (n_trials, n_classes)
            A lost channel is imputed if possible. Otherwise its trial has uniform probabilities.
        """
        X, probabilities, is_bad = self.align_trials(trials, adapt, hum_rms)
        probabilities = self.model.predict_proba(X) if probabilities is None else probabilities
        probabilities[is_bad] = 1 / len(self.classes)
        return probabilities

    def explain(self, trials: Trials, *, adapt: bool = False) -> dict[str, np.ndarray]:
        """Return `Model.compute_diagnostics` for `trials`, with the spatial filters mapped to `ch_names`."""
        diagnostics = self.model.compute_diagnostics(self.align_trials(trials, adapt)[0])
        if "spatial_filters" in diagnostics:
            diagnostics["spatial_filters"] = diagnostics["spatial_filters"] @ self.session().whitener
        return diagnostics

    def align_trials(
        self, trials: Trials, adapt: bool, hum_rms: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Return the model's input, the probabilities if adaptation computed them, and the bad-trial mask."""
        session, trials = self.session(adapt=adapt), select_model_channels(self, trials)
        if trials.preprocessing is None:
            hum_rms = measure_hum(trials.X, trials.sfreq)
        trials = conform_trials(self, trials, self.model.min_times)
        is_bad, is_lost = screen_decoding_trials(trials, self.amplitudes, hum_rms, self.alignment is not None)
        X = trials.X * ~is_bad[:, None, None] if is_bad.any() else trials.X
        if not adapt or self.alignment is None:
            aligned = session.whitener @ X
            for index in np.flatnonzero(is_lost.any(axis=1)):
                aligned[index] = session.align_window(X[index], lost=is_lost[index])
            return aligned, None, is_bad
        aligned, probabilities = np.empty_like(X), np.empty((len(X), len(self.classes)))
        for indices in group_indices(trials.subject, trials.session):
            session = self.session()
            for index in indices:
                aligned[index] = session.align_window(X[index], lost=is_lost[index])
                uncorrected = self.model.predict_proba(aligned[index, None])[0]
                probabilities[index] = session.record_probabilities(uncorrected)
        return aligned, probabilities, is_bad

    def session(self, *, adapt: bool = True) -> Session:
        """Start decoding a recording session window by window. `adapt` enables online alignment."""
        self._check_specialized()
        if not adapt and self.alignment is not None and not self.alignment.has_reference:
            raise AmanetError(
                "The pretrained model has no fixed alignment, so `adapt=False` is not possible. Omit it, or "
                "first align the model to other signal by training with `base='pretrained'` and "
                "`labelled=False`."
            )
        return Session(self.model, self.alignment, compute_gain(self.amplitudes), adapt)

    def find_copies(self, data: Recording | Trials) -> Copies:
        """Return the part of `data`, or of a modified copy, that trained this decoder or its bases."""
        return find_copies(data, get_training_signature(self), self.fingerprints)

    def check_unseen(self, data: Recording | Trials) -> None:
        """Raise if this decoder or one of its bases was trained on any of `data`."""
        if not (copies := self.find_copies(data)):
            return
        name, remedy = "model", "Score it on other recordings, or train it without these."
        if self.uses_pretrained and (pretraining_copies := find_pretraining_copies(data)):
            name, copies = "pretrained model", pretraining_copies
            remedy = "Score it on other recordings, or train with `pretrained=False` and no `base`."
        raise AmanetError(
            f"The {name} was trained on {copies.describe()}, which would inflate the score. {remedy}"
        )

    def save(self, path: FilePath) -> None:
        """Write the model file atomically: after a failure, an existing file at `path` is unchanged."""
        save_state(self, Path(path))

    @classmethod
    def load(cls, path: FilePath, model: Any = None) -> Self:
        """Read the model file `path`, or the shipped model if `path` is "pretrained".

        A file contains no code, so a custom network requires its class `model`.
        """
        state = load_pretrained_state() if is_pretrained_name(path) else load_state(Path(path), model)
        return cls(**vars(state))

    def _check_specialized(self) -> None:
        if self.is_template:
            raise AmanetError(
                "The pretrained model has no channels or classes yet. Call decoder.specialize(ch_names, "
                "labels) or decoder.specialize_for(trials) first."
            )


def resolve_decoder(source: Any, model: Any = None) -> Decoder:
    """Return the decoder of a model file or fitted classifier. `model` is used only if it is custom."""
    if isinstance(source, str | os.PathLike):
        return Decoder.load(source, None if isinstance(model, str) and ":" not in model else model)
    decoder = getattr(source, "decoder_", source)
    if not isinstance(decoder, Decoder):
        raise AmanetError(
            f"This {type(source).__name__} contains no trained model. Pass a model file, a Decoder, or a "
            "fitted AMANetClassifier (cloning discards the fit)."
        )
    return decoder
