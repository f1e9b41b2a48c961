"""Correlations of held-out outputs with the class. Unlike accuracies, they can be compared near 100%."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

import numpy as np

from amanet.evaluation.chance import ALPHA, CV_VARIANCE_FACTOR

CRITICAL_Z_SCORE = NormalDist().inv_cdf(1 - ALPHA)
MAX_CORRELATION = 0.999


@dataclass(frozen=True)
class Correlation:
    """A Pearson correlation, and its variance under the null hypothesis."""

    value: float
    null_variance: float

    @property
    def fisher_z(self) -> float:
        return float(np.arctanh(self.value))

    @property
    def is_significant(self) -> bool:
        return self.value > CRITICAL_Z_SCORE * self.null_variance**0.5


def compute_correlation(
    x: np.ndarray, y: np.ndarray, n_units: int, *, given: np.ndarray | None = None
) -> Correlation:
    """Return the correlation of cross-validated values from `n_units` independent units.

    With `given`, it is the partial correlation.
    """
    design = np.column_stack([np.ones(len(x)), *([] if given is None else [given])])
    values = np.column_stack([x, y]).astype(float)
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    value = residuals[:, 0] @ residuals[:, 1] / (np.linalg.norm(residuals, axis=0).prod() + 1e-9)
    return Correlation(float(np.clip(value, -MAX_CORRELATION, MAX_CORRELATION)), CV_VARIANCE_FACTOR / n_units)


def pool_correlations(correlations: Sequence[Correlation | None]) -> Correlation | None:
    """Return the mean of the subjects' correlations, or None if there is none."""
    if not (present := [item for item in correlations if item is not None]):
        return None
    variance = fmean(item.null_variance for item in present) / len(present)
    return Correlation(fmean(item.value for item in present), variance)
