"""Log-variance of common spatial patterns, then shrinkage linear discriminant analysis.

Blankertz, Tomioka, Lemm, Kawanabe and Müller, "Optimizing spatial filters for robust EEG single-trial
analysis", IEEE Signal Process. Mag. 25 (2008).
"""

from typing import Any

import numpy as np

from amanet.exceptions import AmanetError
from amanet.models.array_backend import ArrayBackend
from amanet.models.classical import ClassicalModel, State, compute_power_floor, extract_linear_state
from amanet.signal.csp import compute_class_covariances, fit_csp_filters


class CspLda(ClassicalModel):
    def fit_state(self, windows: np.ndarray, y: np.ndarray, base: State | None) -> State:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        if np.bincount(y).min() < 2:
            raise AmanetError("csp-lda requires two training trials of each class. Record more trials.")
        n_filters = self.recipe.csp_filters or 3 * self.n_classes  # the conventional 3 pairs for 2 classes
        state = base or {
            "floor": compute_power_floor(windows),
            "spatial": fit_csp_filters(compute_class_covariances([windows], y), n_filters),
        }
        classifier = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        return state | extract_linear_state(classifier.fit(self.extract_features(windows, state), y), base)

    def compute_features(self, windows: Any, state: State, backend: ArrayBackend) -> Any:
        components = state["spatial"] @ windows
        return backend.log((components * components).mean(-1) + state["floor"])

    def compute_diagnostics(self, X: np.ndarray) -> dict[str, np.ndarray]:
        return super().compute_diagnostics(X) | {"spatial_filters": self.state["spatial"]}
