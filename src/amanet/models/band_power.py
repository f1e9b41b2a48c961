"""Logistic regression on narrow-band log power, of each channel and of each band's CSP components.

It has few parameters, so it trains on few trials, and prediction requires only matrix products.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.fft import dct

from amanet.models.array_backend import NUMPY_BACKEND, ArrayBackend
from amanet.models.base import Task
from amanet.models.classical import LINEAR_KEYS, ClassicalModel, State, average_with_base, compute_power_floor
from amanet.models.logistic import fit_logistic_regression
from amanet.signal.csp import fit_csp_filters

N_BANDS = 8
FILTERS_PER_CLASS = 2
SHRINKAGE = 0.1  # of each class covariance toward the scaled identity
TRIAL_WEIGHT = 0.07  # the total sample weight of a trial's windows, relative to an L2 penalty of 1
CHUNK_SIZE = 2**19  # spectral coefficients per chunk, to fit in the CPU cache


class BandPower(ClassicalModel):
    def fit_state(self, windows: np.ndarray, y: np.ndarray, base: State | None) -> State:
        spectra, weights = (
            self._compute_spectra(windows, (base or self._filter_bank)["cosines"]),
            np.ones(len(y)),
        )
        state = base or self._fit_filters(
            self._sum_cross_power(spectra, y, weights), np.bincount(y), compute_power_floor(windows)
        )
        features, offsets = self._extract_log_power(spectra, state), np.zeros((len(y), self.n_classes))
        return state | average_with_base(self._fit_classifier(features, y, weights, offsets), base)

    def fit_out_of_fold(
        self, task: Task, folds: Sequence[np.ndarray], offsets: np.ndarray
    ) -> tuple[np.ndarray, list[State]]:
        """Fit the spatial filters, and one classifier for each set of logit offsets.

        Parameters
        ----------
        task : Task
            The trials, with optional sample weights.
        folds : sequence of ndarray
            Masks that partition the trials, or none. All fits share the spectra and cross-power sums.
        offsets : ndarray, shape (n_classifiers, n_trials, n_windows, n_classes)
            The logits that each classifier corrects; zeros for an independent classifier.

        Returns
        -------
        logits : ndarray, shape of `offsets`
            The out-of-fold logits, without the offsets.
        classifiers : list of dict
            The coefficients fitted on all trials. `state` has the first.
        """
        y, n_windows = self.get_window_labels(task), offsets.shape[2]
        weights = task.get_sample_weights().repeat(n_windows)
        folds, flat_offsets = (
            [fold.repeat(n_windows) for fold in folds],
            offsets.reshape(len(offsets), len(y), -1),
        )
        spectra = self._compute_spectra(task.X, self._filter_bank["cosines"])
        cross_powers = [self._sum_cross_power(spectra[fold], y[fold], weights[fold]) for fold in folds]
        total = np.sum(cross_powers or [self._sum_cross_power(spectra, y, weights)], axis=0)
        floor = compute_power_floor(task.X)

        def fit_subset(rows: Any, cross_power: np.ndarray) -> tuple[State, np.ndarray, list[State]]:
            filters = self._fit_filters(
                cross_power, np.bincount(y[rows], weights[rows], self.n_classes), floor
            )
            features = self._extract_log_power(spectra, filters)
            arguments = features[rows], y[rows], weights[rows]
            return filters, features, [self._fit_classifier(*arguments, each[rows]) for each in flat_offsets]

        logits = np.zeros(flat_offsets.shape)
        for fold, cross_power in zip(folds, cross_powers, strict=True):
            _, features, classifiers = fit_subset(~fold, total - cross_power)
            logits[:, fold] = [
                self.compute_logits(features[fold], each, NUMPY_BACKEND) for each in classifiers
            ]
        filters, _, classifiers = fit_subset(slice(None), total)
        self.state = filters | classifiers[0]
        return logits.reshape(offsets.shape), classifiers

    def compute_features(self, windows: Any, state: State, backend: ArrayBackend) -> Any:
        spectra = windows.reshape(-1, self.min_times) @ state["cosines"]
        return self._compute_log_power(spectra.reshape(-1, self.n_chans, spectra.shape[1]), state, backend)

    def _compute_log_power(self, spectra: Any, state: State, backend: ArrayBackend) -> Any:
        components = state["spatial"] @ spectra
        channel_power = ((spectra * spectra) @ state["bands"].mT).reshape(-1, self.n_chans * N_BANDS)
        csp_power = (components * components * state["spatial_bands"]).sum(-1)
        return backend.log(backend.concatenate([channel_power, csp_power]) + state["floor"])

    def _compute_spectra(self, X: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """Return float32 (n_trials * n_windows, n_chans, n_frequencies), without copying the windows."""
        starts = self.get_window_starts(X.shape[-1])
        rows, cosines = X.reshape(-1, X.shape[-1]), cosines.astype(np.float32)
        spectra = np.empty((len(X), len(starts), self.n_chans, cosines.shape[1]), np.float32)
        for index, start in enumerate(starts):
            spectrum = rows[:, start : start + self.min_times] @ cosines
            spectra[:, index] = spectrum.reshape(len(X), self.n_chans, -1)
        return spectra.reshape(-1, *spectra.shape[2:])

    def _extract_log_power(self, spectra: np.ndarray, state: State) -> np.ndarray:
        state = {name: array.astype(np.float32) for name, array in state.items()}
        chunks = np.array_split(spectra, min(len(spectra), 1 + spectra.size // CHUNK_SIZE))
        return np.concatenate([self._compute_log_power(X, state, NUMPY_BACKEND) for X in chunks], dtype=float)

    def _sum_cross_power(self, spectra: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the sums over each class's windows, shape (N_BANDS, n_classes, n_chans, n_chans)."""
        sums = []
        for label in range(self.n_classes):
            weighted = spectra[y == label] * np.sqrt(weights[y == label], dtype=np.float32)[:, None, None]
            members = np.ascontiguousarray(weighted.transpose(0, 2, 1)).swapaxes(0, 1)
            sums.append(np.tensordot(self._filter_bank["bands"], members.mT @ members, 1))
        return np.stack(sums, axis=1)

    def _fit_filters(self, cross_power: np.ndarray, class_weights: np.ndarray, floor: np.ndarray) -> State:
        covariances = cross_power / np.where(class_weights > 0, class_weights, 1)[:, None, None]
        power = np.trace(covariances, axis1=2, axis2=3)[..., None, None] / self.n_chans + floor
        covariances = (1 - SHRINKAGE) * covariances + SHRINKAGE * power * np.eye(self.n_chans)
        filters = [fit_csp_filters(band, FILTERS_PER_CLASS * self.n_classes) for band in covariances]
        spatial = np.concatenate(filters)
        return self._filter_bank | {
            "floor": floor,
            "spatial": spatial / np.linalg.norm(spatial, axis=1, keepdims=True),
            "spatial_bands": np.repeat(self._filter_bank["bands"], [len(band) for band in filters], axis=0),
        }

    def _fit_classifier(
        self, features: np.ndarray, y: np.ndarray, weights: np.ndarray, offsets: np.ndarray
    ) -> State:
        weights = weights * TRIAL_WEIGHT / len(self.get_window_starts(self.n_times))
        return dict(zip(LINEAR_KEYS, fit_logistic_regression(features, y, weights, offsets), strict=True))

    @cached_property
    def _filter_bank(self) -> State:
        """The DCT basis `cosines` (n_times, n_frequencies) and weights `bands` (N_BANDS, n_frequencies)."""
        length, nyquist = self.min_times, self.recipe.sfreq / 2
        frequencies = np.arange(1, length) * nyquist / length
        low, high = np.clip(self.recipe.band, frequencies[0], nyquist)
        edges = np.linspace(np.log(low), np.log(high), N_BANDS + 1)
        # Log-spaced Gaussians, no narrower than the window's frequency resolution.
        centers = np.exp((edges[:-1] + edges[1:]) / 2)[:, None]
        widths = np.maximum(centers * (edges[1] - edges[0]) / 2, frequencies[0])
        bands = np.exp(-0.5 * ((frequencies - centers) / widths) ** 2)
        used = bands.max(0) > 0.01
        cosines, bands = dct(np.eye(length), norm="ortho")[:, 1:], bands / bands.sum(1, keepdims=True)
        return {"cosines": cosines[:, used], "bands": bands[:, used]}
