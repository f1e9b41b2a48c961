"""The interface between a model and its decoder."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from amanet.exceptions import AmanetError
from amanet.models.recipes import ALL_FIELDS, Recipe
from amanet.utils.progress import Progress, ignore_progress


class ModelCodeError(AmanetError):
    """A model's code, or a library that it calls, fails regardless of the data."""


@dataclass(frozen=True)
class Resources:
    """The hardware and progress callback for training. Only the device type can affect the result."""

    device: str = "cpu"
    n_threads: int = 1
    progress: Progress = ignore_progress


class Mirror(NamedTuple):
    """The left/right symmetry of a task."""

    lateral_classes: tuple[int, int]  # the indices of the left and the right hand
    channels: np.ndarray | None  # each channel's counterpart; None if trials cannot be mirrored

    def get_class_order(self, n_classes: int) -> np.ndarray:
        """Return the mirror image of each class index."""
        order = np.arange(n_classes)
        order[list(self.lateral_classes)] = self.lateral_classes[::-1]
        return order


class HeldOut(NamedTuple):
    """Predictions for the training trials, each by ensemble members that were trained without it."""

    y: np.ndarray  # (n_trials,) class indices
    probabilities: np.ndarray  # (n_trials, n_classes)
    window_probabilities: np.ndarray  # (n_trials, n_windows, n_classes)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.probabilities.argmax(1) == self.y))


class InputInfo(NamedTuple):
    """What weights from elsewhere require to know about a task's signal."""

    ch_names: Sequence[str] = ()
    unit_microvolts: float = 1.0  # the value 1, in microvolts, if the signal is not aligned
    is_physionet: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """A training set: preprocessed trials `X` (n_trials, n_chans, n_times) and class indices `y`."""

    X: np.ndarray
    y: np.ndarray
    seed: int
    base_model: Model | None = None  # a fitted model of the same type and shape, to fine-tune
    mirror: Mirror | None = None
    sample_weights: np.ndarray | None = None  # (n_trials,); only the "blend" model applies them
    input_info: InputInfo = InputInfo()  # noqa: RUF009 (immutable)

    def get_sample_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.sample_weights is None else self.sample_weights


class Model(ABC):
    """Base class of models, which learn class probabilities and store their state as NumPy arrays.

    Parameters
    ----------
    recipe : Recipe
        The hyperparameters. If a subclass lists those that it reads in `recipe_fields`, others are rejected.
    n_chans, n_times, n_classes : int
        The shape of a preprocessed training trial, and the number of classes.
    """

    can_use_gpu = True
    recipe_fields: ClassVar[Collection[str]] = ALL_FIELDS - {"pretrained"}
    held_out: HeldOut | None = None

    def __init__(self, recipe: Recipe, n_chans: int, n_times: int, n_classes: int) -> None:
        self.recipe, self.n_chans, self.n_times, self.n_classes = recipe, n_chans, n_times, n_classes

    @property
    def min_times(self) -> int:
        """The minimum number of samples that `predict_proba` accepts: the window length of live decoding."""
        return self.n_times

    @abstractmethod
    def fit(self, task: Task, resources: Resources) -> None:
        """Fit on `task.X` and `task.y`, starting from `task.base_model` if there is one."""

    @classmethod
    def fit_many(cls, models: Sequence[Self], tasks: Sequence[Task], resources: Resources) -> None:
        """Fit each model on its task, jointly where that is faster. Progress sums to 1 per model."""
        for model, task in zip(models, tasks, strict=True):
            model.fit(task, resources)

    @abstractmethod
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities (n_trials, n_classes). Each row depends only on its trial in `X`."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Return the fitted state."""

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Load the fitted state that `arrays()` returned."""

    @abstractmethod
    def as_module(self) -> Any:
        """Return a `torch.nn.Module` that computes `predict_proba` on whole trials with ONNX operators."""

    def compute_class_variances(self) -> tuple[float, float] | None:
        """Return the variance of the logits within one class for a window and for a trial, if it is known."""
        return None

    def select_classes(self, indices: Sequence[int]) -> Self:
        """Return a copy that predicts only the classes `indices`, in that order."""
        raise AmanetError(
            f"The model {self.recipe.name} cannot decode a subset of its classes. Train it on that subset."
        )

    def compute_diagnostics(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """Return those of the following arrays that this model can provide for a report.

        loss (n_epochs,), features (n_trials, n_features), spatial_filters (n_filters, n_chans),
        temporal_filters (n_filters, n_taps), attention (n_trials, n_maps).
        """
        return {}


def select_arrays(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the arrays whose names start with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
