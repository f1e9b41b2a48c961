"""A custom scikit-learn estimator as a model. It can be evaluated, but not saved or exported."""

import inspect
from typing import Any, NoReturn, cast

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from amanet.exceptions import AmanetError
from amanet.models.base import Resources, Task
from amanet.models.custom import CustomModel, get_custom_name
from amanet.models.windowed import WindowedModel


class CustomEstimator(WindowedModel):
    """Calls `fit(X, y)` with float64 windows (n_windows, n_chans, n_times) and class indices."""

    can_use_gpu = False
    estimator: Any

    def fit(self, task: Task, resources: Resources) -> None:
        name, source = get_custom_name(self.recipe.model), cast(CustomModel, self.recipe.model).source
        if task.base_model is not None:
            raise AmanetError(f"{name} cannot be fine-tuned. Train it without `base`.")
        try:
            is_factory = inspect.isclass(source) or not hasattr(source, "fit")
            # Clone a factory's result too, because it may return the same instance on every call.
            self.estimator = clone(source() if is_factory else source, safe=False)
            parameters = self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}
            for parameter, value in parameters.items():
                if parameter.split("__")[-1] == "random_state" and value is None:
                    self.estimator.set_params(**{parameter: task.seed % 2**32})
            windows = self.extract_windows(task.X).astype(float)
            self.estimator.fit(windows, self.get_window_labels(task))
            self._predict_windows(windows[:2])
        except Exception as error:
            raise AmanetError(
                f"{name} failed ({type(error).__name__}: {error}). Check its code and its libraries: "
                "it must fit and predict arrays of shape (n_trials, n_chans, n_times)."
            ) from error
        resources.progress(1.0)

    def compute_flat_logits(self, X: np.ndarray) -> np.ndarray:
        probabilities = self._predict_windows(self.extract_windows(X).astype(float))
        return np.log(np.maximum(probabilities, np.finfo(float).tiny))

    def _predict_windows(self, windows: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(windows))
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(windows)
            return softmax(np.stack([np.zeros_like(scores), scores], 1) if scores.ndim == 1 else scores, 1)
        return np.eye(self.n_classes)[self.estimator.predict(windows)]

    def _reject_serialization(self, *args: Any, **kwargs: Any) -> NoReturn:
        cast(CustomModel, self.recipe.model).reject_serialization()

    arrays = restore = as_module = _reject_serialization
