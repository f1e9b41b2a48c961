"""The base class of classical models, whose prediction is written once for both NumPy and PyTorch."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from amanet.exceptions import AmanetError
from amanet.models.array_backend import NUMPY_BACKEND, ArrayBackend
from amanet.models.base import Resources, Task
from amanet.models.windowed import WindowedModel
from amanet.utils.optional import import_extra

State = dict[str, Any]  # fitted NumPy arrays, or tensors during export; the keys are stored in model files
LINEAR_KEYS = ("weights", "intercepts")


class ClassicalModel(WindowedModel):
    can_use_gpu = False
    state: State

    @abstractmethod
    def fit_state(self, windows: np.ndarray, y: np.ndarray, base: State | None) -> State:
        """Return the fitted arrays. `base` is the state of the model to fine-tune."""

    @abstractmethod
    def compute_features(self, windows: Any, state: State, backend: ArrayBackend) -> Any:
        """Return features (n_windows, n_features) of float64 windows."""

    def compute_logits(self, features: Any, state: State, backend: ArrayBackend) -> Any:
        """Return logits (n_windows, n_classes)."""
        return features @ state["weights"].mT + state["intercepts"]

    def fit(self, task: Task, resources: Resources) -> None:
        if not task.X.any():
            raise AmanetError("All channels are flat, so no model can be fitted. Check the recording.")
        base = None if task.base_model is None else task.base_model.arrays()
        self.state = self.fit_state(self.extract_windows(task.X), self.get_window_labels(task), base)
        resources.progress(1.0)

    def extract_features(self, windows: np.ndarray, state: State) -> np.ndarray:
        """Apply `compute_features` in batches, which limits the size of the float64 copies."""
        batches = np.array_split(windows, -(-len(windows) // 32))
        return np.concatenate([self.compute_features(X.astype(float), state, NUMPY_BACKEND) for X in batches])

    def compute_flat_logits(self, X: np.ndarray) -> np.ndarray:
        features = self.extract_features(self.extract_windows(X), self.state)
        return self.compute_logits(features, self.state, NUMPY_BACKEND)

    def arrays(self) -> State:
        return {name: np.ascontiguousarray(array) for name, array in self.state.items()}

    def restore(self, arrays: State) -> None:
        self.state = dict(arrays)

    def select_classes(self, indices: Sequence[int]) -> Self:
        if type(self).compute_logits is not ClassicalModel.compute_logits:  # not a linear classifier
            return super().select_classes(indices)
        selected = type(self)(self.recipe, self.n_chans, self.n_times, len(indices))
        selected.restore(self.state | {key: self.state[key][list(indices)] for key in LINEAR_KEYS})
        return selected

    def as_module(self) -> Any:
        import_extra("torch", "torch")
        from amanet.models.torch_modules import ClassicalModule

        return ClassicalModule(self, self._classify_windows).eval()

    def compute_diagnostics(self, X: np.ndarray) -> dict[str, np.ndarray]:
        features = self.extract_features(self.extract_windows(X), self.state)
        return {"features": features.reshape(len(X), -1, features.shape[1]).mean(1)}

    def _classify_windows(self, windows: Any, state: State, backend: ArrayBackend) -> Any:
        return self.compute_logits(self.compute_features(windows, state, backend), state, backend)


def compute_power_floor(windows: np.ndarray) -> np.ndarray:
    """Return a power (1,) far below that of `windows`, which keeps a flat window's log power finite."""
    return np.array([1e-8 * np.einsum("nct,nct->n", windows, windows).mean(dtype=float) / windows[0].size])


def extract_linear_state(classifier: Any, base: State | None) -> State:
    """Return a scikit-learn linear classifier's coefficients, one row per class, averaged with `base`."""
    state = {"weights": classifier.coef_, "intercepts": classifier.intercept_}
    if len(classifier.coef_) == 1:
        state = {name: np.concatenate([-array, array]) / 2 for name, array in state.items()}
    return average_with_base(state, base)


def average_with_base(state: State, base: State | None) -> State:
    """Return the mean of a linear classifier's coefficients and those of the model that it fine-tunes."""
    return state if base is None else {name: (array + base[name]) / 2 for name, array in state.items()}
