"""Window-by-window decoding of one recording session."""

import numpy as np

from amanet.exceptions import AmanetError
from amanet.models.base import Model
from amanet.signal.alignment import Alignment, OnlineAligner
from amanet.signal.class_balance import ClassBalance
from amanet.signal.imputation import impute_channels


class Session:
    """Aligns and decodes windows in time order. If `alignment` is None, it scales them by `gain`."""

    def __init__(self, model: Model, alignment: Alignment | None, gain: float, adapt: bool) -> None:
        self.model = model
        self._adapt = adapt
        self._aligner = None if alignment is None else OnlineAligner(alignment)
        self._has_reference = alignment is not None and alignment.has_reference
        self._class_variances = model.compute_class_variances()
        self._balance = ClassBalance(model.n_classes) if self._class_variances else None
        self._last_seconds, self._is_trial = 0.0, False
        self._gain_matrix = np.eye(model.n_chans, dtype=np.float32) * gain

    @property
    def whitener(self) -> np.ndarray:
        """The current matrix (n_chans, n_chans) that maps the preprocessed signal to the model's input."""
        return self._gain_matrix if self._aligner is None else self._aligner.whitener

    def predict_proba(
        self, window: np.ndarray, seconds: float | None = None, lost: np.ndarray | None = None
    ) -> np.ndarray:
        """Update the alignment with `window`, and return its probabilities (n_classes,).

        Parameters
        ----------
        window : ndarray, shape (n_chans, n_times)
            Preprocessed signal in the decoder's channel order, of `model.min_times` to `model.n_times`.
        seconds : float, optional
            The duration that does not overlap the previous window. Default: the whole window.
        lost : ndarray of bool, shape (n_chans,), optional
            The channels to ignore and impute from the others. This requires a decoder with alignment.
        """
        aligned = self.align_window(window, seconds, lost)
        return self.record_probabilities(self.model.predict_proba(aligned[None])[0])

    def align_window(
        self, window: np.ndarray, seconds: float | None = None, lost: np.ndarray | None = None
    ) -> np.ndarray:
        """Update the alignment as `predict_proba` does, and return the model's input."""
        model = self.model
        has_shape = (
            window.shape[:-1] == (model.n_chans,) and model.min_times <= window.shape[1] <= model.n_times
        )
        if has_shape and lost is not None and lost.any():
            window = self._impute_channels(window, lost)
        if not (has_shape and np.isfinite(window).all()):
            raise AmanetError(
                f"window must have {model.n_chans} channels and {model.min_times} to {model.n_times} samples "
                f"without NaN, got shape {window.shape}."
            )
        if self._aligner and self._adapt:
            seconds = window.shape[1] / model.recipe.sfreq if seconds is None else seconds
            self._last_seconds, self._is_trial = (
                seconds * bool(window.any()),
                window.shape[1] > model.min_times,
            )
            self._aligner.update_covariance(window, seconds, self._get_one_class_probability())
        return self.whitener @ window

    def record_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Record the model's `probabilities` for the last aligned window, and return the session's.

        They differ for a whole trial, from which the model's bias in this session is removed. Single
        windows are unchanged, because the classes of self-paced control need not be balanced.
        """
        if not (self._aligner and self._adapt):
            return probabilities
        self._aligner.update_class_proportions(probabilities)
        if not (self._balance and self._class_variances and self._last_seconds):
            return probabilities
        corrected = self._balance.remove_bias(probabilities, 1 - self._get_one_class_probability())
        self._balance.update_statistics(
            probabilities, self._last_seconds, self._class_variances[self._is_trial]
        )
        return corrected if self._is_trial else probabilities

    def _get_one_class_probability(self) -> float:
        # Without a reference, one class cannot be told from an asymmetric montage.
        return self._balance.one_class_probability if self._balance and self._has_reference else 0.0

    def _impute_channels(self, window: np.ndarray, lost: np.ndarray) -> np.ndarray:
        if self._aligner is None or lost.all():
            raise AmanetError("lost requires a decoder with alignment, and at least one remaining channel.")
        if mean := self._aligner.session_mean:
            return impute_channels(window, lost, mean.covariance)
        # Before any signal, the lost channels are assumed to be independent of the others.
        kept = np.where(lost[:, None], 0, window)
        return impute_channels(
            window, lost, kept @ kept.T / kept.shape[1] + np.diag(lost * window[~lost].var())
        )
