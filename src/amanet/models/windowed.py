"""Models that classify windows, and average the windows' probabilities over a trial."""

from abc import abstractmethod

import numpy as np
from scipy.special import softmax

from amanet.models.base import Model, Task
from amanet.models.recipes import WINDOW_FIELDS
from amanet.signal.windows import compute_window_starts, extract_windows

BATCH_TRIALS = 16  # limits memory: overlapping windows are several times larger than their trials


class WindowedModel(Model):
    recipe_fields = WINDOW_FIELDS

    @property
    def min_times(self) -> int:
        return self.recipe.resolve_window(self.n_times)[0]

    def get_window_starts(self, n_times: int) -> np.ndarray:
        """Return the start indices of the windows in a trial of `n_times` samples."""
        length, stride = self.recipe.resolve_window(self.n_times)
        return compute_window_starts(n_times, length, stride, self.recipe.max_windows)

    def extract_windows(self, X: np.ndarray) -> np.ndarray:
        """Return all windows (n_trials * n_windows, n_chans, min_times), ordered by trial."""
        if X.shape[-1] == self.min_times:
            return X
        windows = extract_windows(X, self.get_window_starts(X.shape[-1]), self.min_times)
        return windows.reshape(-1, *windows.shape[2:])

    def get_window_labels(self, task: Task) -> np.ndarray:
        return np.repeat(task.y, len(self.get_window_starts(task.X.shape[-1])))

    @abstractmethod
    def compute_flat_logits(self, X: np.ndarray) -> np.ndarray:
        """Return logits (n_trials * n_windows, n_classes) for one batch of trials."""

    def compute_window_logits(self, X: np.ndarray) -> np.ndarray:
        """Return logits (n_trials, n_windows, n_classes)."""
        batches = np.split(X, range(BATCH_TRIALS, len(X), BATCH_TRIALS))
        logits = np.concatenate([self.compute_flat_logits(batch) for batch in batches], dtype=float)
        return logits.reshape(len(X), -1, self.n_classes)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.compute_window_logits(X), axis=2).mean(1)
