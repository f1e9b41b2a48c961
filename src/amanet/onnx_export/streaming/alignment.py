"""Online alignment and the imputation of lost channels. Eigendecompositions run only when they are due."""

from typing import Any

import numpy as np

from amanet.onnx_export.tracing.program import Program
from amanet.signal.alignment import EPSILON, RIDGE, Alignment, OnlineAligner, apply_to_eigenvalues
from amanet.signal.imputation import compute_mixture_weights


class TracedAligner(OnlineAligner):
    def __init__(self, program: Program, alignment: Alignment) -> None:
        super().__init__(alignment)
        self._program, n_chans = program, len(alignment.reference)
        self._is_update_due: Any = False
        self._regression = self._residual_root = np.zeros((n_chans, n_chans))
        self._mixture_weights = np.zeros(n_chans)
        self._imputation_key = np.zeros(n_chans + 1)  # the lost channels, and the trace of the covariance
        program.declare_state(
            self,
            *("whitener", "_session_mean", "_has_mean", "_class_proportions", "_is_update_due"),
            *("_mean_seconds", "_pending_seconds", "_last_seconds", "_outlier_seconds", "_pending_sum"),
            *("_regression", "_residual_root", "_mixture_weights", "_imputation_key"),
        )

    def trace_update(self, window: Any, seconds: float, one_class_probability: Any, is_enabled: Any) -> None:
        """Apply `update_covariance` if `is_enabled`."""

        def update_covariance(has_mean: bool) -> None:
            self._has_mean = has_mean  # a constant, so that only one branch has the initialization
            self.update_covariance(window, seconds, one_class_probability)

        has_mean: Any = self._has_mean
        self._is_update_due = self._program.convert(False)
        self._program.call_if(is_enabled & has_mean, update_covariance, True)
        if not self._alignment.has_reference:
            self._program.call_if(is_enabled & ~has_mean, update_covariance, False)
        self._program.call_if(self._is_update_due, super()._update_whitener, one_class_probability)

    def trace_imputation(self, window: Any, is_lost: Any, is_enabled: Any) -> Any:
        """Return the window that `Session.align_window` aligns, if `is_enabled`."""
        kept, n_times = window * ~is_lost[:, None], window.shape[1]
        covariance = self._session_mean.covariance
        if not self._alignment.has_reference:
            mean, mean_square = (values.sum() / (~is_lost).sum() / n_times for values in (kept, kept * kept))
            initial = kept @ kept.T / n_times + np.diag(is_lost * (mean_square - mean * mean))
            covariance = np.where(self._has_mean, covariance, initial)
        key = np.append(is_lost, covariance.trace())
        is_outdated = is_enabled & is_lost.any() & (key != self._imputation_key).any()
        self._program.call_if(is_outdated, self._fit_imputation, covariance, is_lost, key)
        ranks = np.tri(len(is_lost), k=-1) @ is_lost
        shifts = ranks * n_times // np.maximum(is_lost.sum(), 1)
        sources = (self._mixture_weights @ kept).take((shifts[:, None] - 1 - np.arange(n_times)) % n_times)
        return np.where(is_lost[:, None], self._regression @ kept + self._residual_root @ sources, window)

    def _update_whitener(self, one_class_probability: float) -> None:
        self._is_update_due = True

    def _fit_imputation(self, covariance: Any, is_lost: Any, key: Any) -> None:
        """Compute the matrices of `impute_channels`, with zeros in place of the excluded rows and columns."""
        is_kept = ~is_lost
        kept_covariance = covariance * (is_kept[:, None] & is_kept)
        powers = kept_covariance.diagonal()
        floor = RIDGE * np.median(powers[powers > EPSILON * powers.max()])
        whitener = apply_to_eigenvalues(
            lambda values: (values > 1e-3 * floor) / np.sqrt(np.maximum(values, floor)), kept_covariance
        )
        loadings = (covariance * is_lost[:, None]) @ whitener
        residual = covariance * (is_lost[:, None] & is_lost) - loadings @ loadings.T
        self._regression, self._imputation_key = loadings @ whitener, key
        self._residual_root = apply_to_eigenvalues(lambda values: np.sqrt(values.clip(0)), residual)
        self._mixture_weights = compute_mixture_weights(self._regression, is_kept) @ whitener
