"""Filter-bank CSP with mutual-information feature selection and a naive Bayes Parzen-window classifier.

Ang, Chin, Wang, Guan and Zhang, Front. Neurosci. 6 (2012), doi 10.3389/fnins.2012.00039. Each class has
separate one-versus-rest filters and features.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import signal

from amanet.exceptions import AmanetError
from amanet.models.array_backend import NUMPY_BACKEND, ArrayBackend
from amanet.models.classical import ClassicalModel, State, compute_power_floor
from amanet.signal.csp import compute_class_covariances, fit_csp_filters

BANDS = tuple(pairwise(range(4, 41, 4)))
N_FILTERS = 4  # two pairs per band; three channels allow only one pair
N_SELECTED = 4  # before each selected feature's paired feature is added
LOG_ZERO = -1e30  # a model file cannot store infinity


class FilterBankCsp(ClassicalModel):
    def fit_state(self, windows: np.ndarray, y: np.ndarray, base: State | None) -> State:
        state = base or self._fit_filters(windows, y)
        features = self.extract_features(windows, state)
        if base is None:
            state |= self._select_features(features, y, state["spatial"].shape[2])
        samples = state["selection"] @ features.T
        if base is not None:
            samples, y = np.hstack([base["samples"], samples]), np.concatenate([base["labels"], y])
        return state | _fit_parzen_windows(samples, y, state["owner"])

    def _design_filter_bank(self) -> np.ndarray:
        """Return the Chebyshev type II impulse responses (n_bands, n_taps) that overlap the recipe's band."""
        sfreq, (lowest, highest) = self.recipe.sfreq, self.recipe.band
        designs = [
            signal.iirdesign((low, high), (low - 2, high + 2), 3, 30, ftype="cheby2", output="sos", fs=sfreq)
            for low, high in BANDS
            if high > lowest and low < highest and high + 2 < sfreq / 2
        ]
        if not designs:
            raise AmanetError(f"fbcsp uses 4-40 Hz, which `band={self.recipe.band}` excludes. Change `band`.")
        impulse = signal.unit_impulse(min(self.min_times, round(2 * sfreq)))
        return np.stack([signal.sosfilt(sos, impulse) for sos in designs])

    def _fit_filters(self, windows: np.ndarray, y: np.ndarray) -> State:
        responses, priors, filters = self._design_filter_bank(), np.bincount(y) / len(y), []
        for response in responses[:, None].astype(np.float32):
            by_class = (
                NUMPY_BACKEND.convolve(windows[y == label], response) for label in range(self.n_classes)
            )
            covariances = np.concatenate([compute_class_covariances([X], np.zeros(len(X))) for X in by_class])
            total = np.tensordot(priors, covariances, 1)
            for covariance, prior in zip(covariances, priors, strict=True):
                rest = (total - prior * covariance) / (1 - prior)
                filters.append(fit_csp_filters(np.stack([covariance, rest]), N_FILTERS))
        n_filters = min(map(len, filters))
        spatial = np.stack([bank[:n_filters] for bank in filters])
        spatial = spatial.reshape(len(responses), self.n_classes, n_filters, -1).swapaxes(0, 1)
        n_taps = responses.shape[1]
        responses = np.broadcast_to(responses[:, None], (*spatial.shape[:3], n_taps)).reshape(-1, n_taps)
        return {"floor": compute_power_floor(windows), "spatial": spatial, "responses": responses}

    def _select_features(self, features: np.ndarray, y: np.ndarray, n_filters: int) -> State:
        """Return one-hot `selection` (n_selected, n_features) and `owner` (n_selected, n_classes)."""
        from sklearn.feature_selection import mutual_info_classif

        selected: list[int] = []
        for label, class_features in enumerate(np.split(features, self.n_classes, axis=1)):
            information = mutual_info_classif(class_features, y == label, n_neighbors=10, random_state=0)
            best = np.argsort(-information, kind="stable")[:N_SELECTED]
            # Paired filters, from opposite ends of the eigenvalue spectrum, have adjacent indices.
            selected.extend(label * class_features.shape[1] + np.union1d(best, best ^ (n_filters > 1)))
        labels = np.array(selected) // (features.shape[1] // self.n_classes)
        return {"selection": np.eye(features.shape[1])[selected], "owner": np.eye(self.n_classes)[labels]}

    def compute_features(self, windows: Any, state: State, backend: ArrayBackend) -> Any:
        n_classes, n_bands, n_filters, n_chans = state["spatial"].shape
        components = backend.convolve(state["spatial"].reshape(-1, n_chans) @ windows, state["responses"])
        power = (components * components).mean(-1) + state["floor"]
        power = power.reshape(-1, n_classes, n_bands, n_filters)
        if n_filters > 1:
            power = power / power.sum(-1)[..., None]
        return backend.log(power).reshape(-1, n_classes * n_bands * n_filters)

    def compute_logits(self, features: Any, state: State, backend: ArrayBackend) -> Any:
        selected = (features @ state["selection"].mT)[:, None, :, None]
        distances = (selected - state["samples"]) / state["widths"]
        log_densities = backend.logsumexp(state["log_weights"] - distances * distances / 2)
        joint = (log_densities @ state["owner"] + state["log_priors"]).mT  # (n_windows, n_classes, 2)
        return joint[..., 1] - backend.logsumexp(joint)


def _fit_parzen_windows(samples: np.ndarray, y: np.ndarray, feature_classes: np.ndarray) -> State:
    """Return each feature's out-of-class and in-class densities from `samples` (n_selected, n_windows)."""
    in_class = feature_classes.argmax(1)[:, None] == y
    members = np.stack([~in_class, in_class])
    counts = members.sum(-1, keepdims=True)
    std = np.broadcast_to(samples, members.shape).std(-1, where=members, keepdims=True)
    widths = np.maximum((4 / (3 * counts)) ** 0.2 * std, 1e-3)
    priors = np.bincount(y) / len(y)
    return {
        "samples": samples,
        "labels": y,
        "widths": widths,
        "log_weights": np.where(members, -np.log(counts * widths), LOG_ZERO),
        "log_priors": np.log([1 - priors, priors]),
    }
