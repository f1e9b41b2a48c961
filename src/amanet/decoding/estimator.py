"""The decoder as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from amanet.data.arrays import convert_to_trials
from amanet.data.duplicates.detection import attach_segments
from amanet.data.trials import Trials, assign_trial_ids, concatenate_trials, convert_to_text
from amanet.decoding.decoder import Decoder, resolve_decoder
from amanet.decoding.hyperparameter_mixin import HyperparameterMixin
from amanet.decoding.options import RECIPE_OPTIONS, TrainingOptions
from amanet.decoding.pretrained import PRETRAINED_NAME
from amanet.decoding.template import LATERAL_CLASSES
from amanet.decoding.transfer import derive_recipe
from amanet.decoding.validation import is_unlabeled
from amanet.exceptions import AmanetError
from amanet.models.base import Resources
from amanet.models.devices import resolve_n_jobs, select_device
from amanet.models.recipes import Recipe
from amanet.utils.formatting import format_list
from amanet.utils.validation import FilePath, Probability, Seed, validate_arguments, validate_value


class AMANetClassifier(ClassifierMixin, HyperparameterMixin):
    """Filter, align and classify motor-imagery trials.

    `X` is an array (n_trials, n_chans, n_times) in microvolts, `mne.Epochs` or `Trials`. The last two supply
    the sampling rate, the channel names and, if `y` is None, the labels.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate of arrays, in Hz.
    recipe : {"default", "paper", "matched"} or Recipe
    model : str, estimator or class, optional
        A model to use instead of AMANet: a name, a custom estimator or a custom network class.
    pretrained : bool
        If False, the default recipe trains from scratch. It also does, and logs why, if the pretrained model
        does not suit the channels or classes, or was trained on `X`.
    epochs, band, window_length, window_stride : optional
        Overrides of the recipe's fields. Windows are in samples at the recipe's sampling rate.
    ch_names : sequence of str, optional
        The channel names of arrays, by which a saved model finds its channels in a file.
    base : path-like, Decoder or fitted AMANetClassifier, optional
        A model to fine-tune, or "pretrained". In cross-validation pass a path or `Decoder`, because `clone`
        discards a fit.
    adapt : bool
        Treat the rows passed to `predict` as one session in time order, and update the alignment on them.
    threshold : float, optional
        The probability below which `decide` abstains.
    random_state, device, n_jobs : optional
        The seed, "cpu" or "cuda", and the number of cores (None for all).
    **hyperparameters
        Any other field of `Recipe`, such as `learning_rate`, or a custom model's argument as `model__NAME`.

    Attributes
    ----------
    decoder_, base_ : Decoder
        The fitted decoder, and that of `base` (or None). See also `decoder_.uses_pretrained`.
    classes_ : ndarray, shape (n_classes,)
        The sorted labels.
    """

    _training_fingerprints: Any = None

    def __init__(
        self,
        sfreq: float | None = None,
        *,
        recipe: str | Recipe = "default",
        model: Any = None,
        pretrained: bool = True,
        epochs: int | None = None,
        band: tuple[float, float] | None = None,
        window_length: int | None = None,
        window_stride: int | None = None,
        ch_names: Sequence[str] | None = None,
        base: Any = None,
        adapt: bool = False,
        threshold: float | None = None,
        random_state: int | np.random.RandomState | None = 1234,
        device: str | None = None,
        n_jobs: int | None = None,
        **hyperparameters: Any,
    ) -> None:
        self.sfreq = sfreq
        self.recipe = recipe
        self.model = model
        self.pretrained = pretrained
        self.epochs = epochs
        self.band = band
        self.window_length = window_length
        self.window_stride = window_stride
        self.ch_names = ch_names
        self.base = base
        self.adapt = adapt
        self.threshold = threshold
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.set_params(**hyperparameters)

    def fit(self, X: Any, y: Any = None, *, subject: Any = None, session: Any = None) -> Self:
        """Train the decoder. With `base` and no labels, keep the base's weights and align it to `X`.

        Parameters
        ----------
        X : array (n_trials, n_chans, n_times), mne.Epochs or Trials
        y, subject, session : array-like, shape (n_trials,), optional
            Each trial's label, subject and session. Every subject and session is aligned separately.
        """
        base = None if self.base is None else resolve_decoder(self.base, self.model)
        threshold = validate_value("threshold", self.threshold, Probability | None)
        groups = {"subject": subject, "session": session}
        columns: dict[str, Any] = {
            key: np.asarray(ids, str) for key, ids in groups.items() if ids is not None
        }
        trials = attach_segments(replace(self._convert_input(X, y, base), **columns))
        if base is not None and is_unlabeled(trials):
            decoder = base.align_to(trials)
        else:
            options = self._validate_options()
            changes = {name: getattr(options, name) for name in RECIPE_OPTIONS} | self._get_hyperparameters()
            recipe = derive_recipe(options.recipe, options.model, base, **changes)
            resources = Resources(select_device(options.device), resolve_n_jobs(options.jobs))
            decoder = Decoder.fit(trials, recipe, seed=options.seed, resources=resources, base=base)
        self.decoder_, self.base_ = decoder.with_threshold(threshold), base
        self._training_fingerprints = trials.fingerprint
        return self

    @property
    def classes_(self) -> np.ndarray:
        if self.decoder_.is_template:
            return np.array(self.decoder_.requested_classes or LATERAL_CLASSES)
        return self.decoder_.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities (n_trials, n_classes), in the order of `classes_`."""
        return self._decode_input(X)[1]

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each trial."""
        decoder, probabilities = self._decode_input(X)
        return decoder.classes[probabilities.argmax(axis=1)]

    def decide(self, X: Any) -> np.ma.MaskedArray:
        """Return `predict(X)`, masked where the probability is below the threshold."""
        decoder, probabilities = self._decode_input(X)
        abstains = probabilities.max(axis=1) < decoder.with_threshold(self.threshold).threshold
        return np.ma.masked_array(decoder.classes[probabilities.argmax(axis=1)], abstains)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy. Raise `AmanetError` if the model or a base was trained on any of the trials.

        The only exception is the training score: `X` is exactly what `fit` received.
        """
        check_is_fitted(self)
        trials = self._convert_input(X, y, self.decoder_)
        if is_unlabeled(trials):
            raise AmanetError("Scoring requires labels. Pass y with one label per trial.")
        # scikit-learn scores the training set itself in learning_curve and for return_train_score.
        if not np.array_equal(trials.fingerprint, self._training_fingerprints):
            self.decoder_.check_unseen(trials)
        elif self.base_ is not None:
            self.base_.check_unseen(trials)
        decoder = self.decoder_.specialize_for(trials)
        labels, classes = trials.y, decoder.classes
        if labels.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
            labels, classes = labels + 0, classes + 0  # 1, 1.0 and True are the same class
        labels, classes = convert_to_text(labels), convert_to_text(classes)
        if not np.isin(labels, classes).any():
            raise AmanetError(
                f"The labels are {format_list(np.unique(trials.y))}, but the model's classes are "
                f"{format_list(self.classes_)}. Use the model's class names in y."
            )
        predicted = classes[decoder.predict_proba(trials, adapt=self.adapt).argmax(axis=1)]
        return accuracy_score(labels, predicted, sample_weight=sample_weight)

    def save(self, path: FilePath) -> None:
        """Write a model file, which `load` and the commands read."""
        check_is_fitted(self)
        self.decoder_.with_threshold(self.threshold).save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _decode_input(self, X: Any) -> tuple[Decoder, np.ndarray]:
        """Return the decoder that is specialized to `X`, and its probabilities."""
        check_is_fitted(self)
        trials = self._convert_input(X, None, self.decoder_)
        decoder = self.decoder_.specialize_for(trials)
        probabilities = decoder.predict_proba(trials, adapt=self.adapt)
        base = self.base_ or (Decoder.load(PRETRAINED_NAME) if decoder.uses_pretrained else None)
        if base is not None and (copies := base.find_copies(trials)):
            name = "pretrained model" if base.is_template else "base"
            message = f"The {name} was trained on {copies.describe()}, so they do not measure accuracy."
            warnings.warn(message, stacklevel=3)
        return decoder, probabilities

    def _validate_options(self) -> TrainingOptions:
        """Validate the parameters, which scikit-learn requires the constructor to store unchanged."""
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState):
            state = check_random_state(state).randint(2**31)
        return TrainingOptions(
            seed=validate_value("random_state", state, Seed),
            jobs=validate_value("n_jobs", self.n_jobs, int | None),
            **{name: getattr(self, name) for name in ("recipe", "model", "device", *RECIPE_OPTIONS)},
        )

    def _convert_input(self, X: Any, y: Any, decoder: Decoder | None) -> Trials:
        """Return `X` as Trials. An array's sfreq and ch_names default to those of `decoder`."""
        decoder = None if decoder is None or decoder.is_template else decoder
        if isinstance(X, list | tuple) and len(X) and hasattr(X[0], "event_id"):
            X = concatenate_trials(
                [convert_to_trials(epochs) for epochs in X]
            )  # scikit-learn split an Epochs
        if isinstance(X, Trials) or hasattr(X, "event_id"):
            trials = assign_trial_ids(X) if isinstance(X, Trials) else convert_to_trials(X)
            trials = trials if y is None else _replace_labels(trials, y)
        else:
            sfreq = decoder.sfreq if decoder and self.sfreq is None else self.sfreq
            default_names = decoder.ch_names if decoder and self.ch_names is None else ()
            has_model_shape = default_names and getattr(X, "shape", ())[1:2] == (len(default_names),)
            trials = convert_to_trials(X, y, sfreq, default_names if has_model_shape else self.ch_names)
            if default_names and len(trials.ch_names) != len(default_names):
                raise AmanetError(
                    f"X has {len(trials.ch_names)} channels, but the model has {len(default_names)}. "
                    "Pass the model's channels in order, or set ch_names to the channels of X."
                )
            trials = replace(trials, ch_names=default_names or trials.ch_names)
        is_bytes = y is not None and isinstance(np.ravel(y)[0], bytes)
        return replace(trials, y=np.char.encode(trials.y)) if is_bytes else trials


def _replace_labels(trials: Trials, y: Any) -> Trials:
    """Return `trials` with the labels `y`. If `y` only encodes the old labels, they become its markers."""
    y = convert_to_trials(trials.X, y, trials.sfreq, trials.ch_names).y
    pairs = set(zip(convert_to_text(trials.y).tolist(), convert_to_text(y).tolist(), strict=True))
    return replace(trials, y=y, events=dict(pairs) if len(dict(pairs)) == len(pairs) else None)


@validate_arguments
def load(
    path: FilePath,
    model: Any = None,
    *,
    classes: str | Sequence[Any] | None = None,
    sfreq: float | None = None,
    ch_names: Sequence[str] | None = None,
) -> AMANetClassifier:
    """Read a model file, or the shipped model "pretrained", as a fitted classifier.

    The pretrained model is specialized to the channels of each input, and adapts its alignment to the rows.

    Parameters
    ----------
    path : path-like
    model : class or str, optional
        The class or "module:Class" of a custom network, which a model file never imports.
    classes : str or sequence, optional
        A subset of the model's classes, in any usual spelling. The pretrained model's default is the sorted
        set of labels of each input, or left_hand and right_hand if the input has none.
    sfreq, ch_names : optional
        The sampling rate and channel names of arrays. Default: the model's; the pretrained model has none.
    """
    decoder = Decoder.load(path, model)
    decoder = decoder if classes is None else decoder.select_classes(classes)
    if decoder.is_template:
        classifier = AMANetClassifier(sfreq, ch_names=ch_names, base=decoder)
    else:
        classifier = AMANetClassifier(sfreq or decoder.sfreq, recipe=decoder.recipe, ch_names=ch_names)
    classifier.adapt = decoder.alignment is not None and not decoder.alignment.has_reference
    classifier.decoder_, classifier.base_ = decoder, decoder if decoder.is_template else None
    return classifier
