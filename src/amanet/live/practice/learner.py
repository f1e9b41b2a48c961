"""Online learning: a band-power correction of the frozen pretrained networks, refitted after each trial."""

from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from amanet.data.duplicates.signature import Signature
from amanet.data.trials import Trials
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.decoder import Decoder
from amanet.decoding.template import build_task
from amanet.models.ensemble import StackedEnsemble

# The limits on the newest trials that are kept, and on trials × channels. They bound the duration of a fit.
MAX_TRIALS, MAX_TRIAL_CHANNELS = 400, 3200
WINDOW_STEP = 2  # adjacent windows overlap by 80%, so a fit uses every second one


@dataclass(frozen=True, eq=False)
class TrainingSet:
    X: np.ndarray  # (n_trials, n_chans, n_times), preprocessed and aligned
    y: np.ndarray  # (n_trials,) class indices
    signature: Signature = field(default_factory=Signature)  # also of the trials that are no longer kept


class OnlineLearner:
    """Fits decoders on a growing training set, starting from the specialized decoder `pretrained`."""

    def __init__(self, pretrained: Decoder, training_set: TrainingSet | None = None) -> None:
        assert isinstance(pretrained.model, StackedEnsemble)
        self.pretrained, self._model = pretrained, pretrained.model
        self._capacity = min(MAX_TRIALS, MAX_TRIAL_CHANNELS // self._model.n_chans)
        empty = np.empty((0, self._model.n_chans, self._model.n_times), np.float32)
        self.training_set = training_set or TrainingSet(empty, np.empty(0, int))
        self._offsets = list(self._model.compute_window_logits(training_set.X)) if training_set else []

    def add_trial(self, aligned: np.ndarray, class_index: int, signature: Signature) -> None:
        """Append a trial (n_chans, n_times). This runs the networks, so call it in the decoding thread."""
        old, kept = self.training_set, slice(-self._capacity, None)
        self._offsets = [*self._offsets, self._model.compute_window_logits(aligned[None])[0]][kept]
        self.training_set = TrainingSet(
            np.concatenate([old.X, aligned[None]], dtype=np.float32)[kept],
            np.append(old.y, class_index)[kept],
            Signature.concatenate([old.signature, signature]),
        )

    def fit_decoder(self) -> Decoder:
        """Return the decoder of the training set. This may run in another thread while decoding continues."""
        base, data = self.pretrained, self.training_set
        if not len(data.y):
            return base
        trials = Trials(data.X, data.y, base.recipe.sfreq, base.ch_names)
        task = build_task(data.X, data.y, 0, base.recipe, trials, standardize_classes(base.classes), None)
        length, stride = base.recipe.resolve_window(self._model.n_times)
        model = copy(self._model)
        model.recipe = replace(base.recipe, window_length=length, window_stride=WINDOW_STEP * stride)
        model = model.fit_correction(task, np.stack(self._offsets)[:, ::WINDOW_STEP])
        assert model.band_power
        model.recipe = model.band_power.recipe = base.recipe
        return replace(base, model=model, signature=data.signature)
