"""Causal, outlier-robust Euclidean alignment (He and Wu 2020).

The signal is multiplied by the inverse square root of its session's reference covariance. That matrix is
symmetric, so each output still corresponds to one channel. A covariance is expressed relative to a reference
as a shape (whitened, with mean eigenvalue 1) and a log power. A shift is a matrix logarithm of such a ratio.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

PRIOR_SECONDS = 100.0  # the weight of the training reference in a session that resembles it
INITIAL_SECONDS = 0.5  # its weight in the session mean, which keeps that mean at full rank
MEMORY_SECONDS = 600.0
CHANGE_POINT_SECONDS = 20.0
UPDATE_INTERVAL_SECONDS = 1.0
MAX_POWER_RATIO = 4.0  # a window's power is clipped to this multiple of the expected power
RIDGE = 1e-3  # the eigenvalue floor, relative to the median channel power
SHIFT_THRESHOLD = 2.0  # a squared shift is significant above this multiple of noise plus one class offset
HALF_CONFIDENCE_SHIFT = 20.0  # the squared shift, in squared class offsets, that halves predictions' weight
TYPICAL_SCATTER = np.array([0.2, 0.07])  # per channel in gain, and per covariance entry in shape
INITIAL_SHRINKAGE = 0.02  # of a session's first covariance toward its diagonal, without a reference
MAX_LATERAL_SHIFT = 0.4  # the log power that one class can add on one side and remove on the other
EPSILON = 1e-12
CHUNK_SIZE = 2**17  # covariance entries per chunk, to fit in the CPU cache


@dataclass(frozen=True, eq=False)
class Alignment:
    """The training statistics that initialize an `OnlineAligner`."""

    reference: np.ndarray  # (n_chans, n_chans): the reference covariance
    class_offsets: np.ndarray  # (n_classes, n_chans, n_chans): each class's shift from the reference
    scatter: np.ndarray  # (2,): the mean squared shift of one second of signal, in gain and in shape
    has_reference: bool = True  # if False, the statistics are placeholders, and a session provides its own
    # (n_chans,): 1 over the left and -1 over the right sensorimotor cortex. None in files of version 0.2.
    lateral_signs: np.ndarray | None = None

    @classmethod
    def without_reference(cls, n_chans: int, n_classes: int) -> Self:
        """Return the alignment of a model that has seen no signal of this montage."""
        return cls(np.eye(n_chans), np.zeros((n_classes, n_chans, n_chans)), np.ones(2), has_reference=False)

    def with_reference(self, covariance: np.ndarray) -> Self:
        """Return a copy whose sessions start from `covariance`."""
        scatter = self.scatter if self.has_reference else TYPICAL_SCATTER * len(covariance) ** np.arange(1, 3)
        return replace(self, reference=covariance, scatter=scatter, has_reference=True)

    def select_classes(self, indices: Sequence[int]) -> Self:
        """Return a copy for the classes `indices`, in that order."""
        return replace(self, class_offsets=self.class_offsets[list(indices)])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays for a model file."""
        return {name: np.asarray(value) for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_chans: int, n_classes: int) -> Self:
        """Return the alignment in a model file's `arrays`, or raise a ValueError that names one."""
        reference, offsets = arrays["reference"].astype(float), arrays["class_offsets"].astype(float)
        if reference.shape != (n_chans, n_chans) or not 1e-60 < reference.trace() < 1e60:
            raise ValueError("alignment.reference")
        if offsets.shape != (n_classes, n_chans, n_chans) or np.abs(offsets).max() > 100:
            raise ValueError("alignment.class_offsets")
        if arrays["scatter"].shape != (2,) or not (arrays["scatter"] > 0).all():
            raise ValueError("alignment.scatter")
        if (signs := arrays.get("lateral_signs")) is not None and (
            signs.shape != (n_chans,) or abs(signs).max() > 1
        ):
            raise ValueError("alignment.lateral_signs")
        return cls(
            reference,
            offsets,
            arrays["scatter"].astype(float),
            bool(arrays.get("has_reference", True)),
            signs,
        )


class ReferenceCovariance:
    """A covariance matrix and its whitening transform."""

    def __init__(self, covariance: np.ndarray, basis: np.ndarray | None = None) -> None:
        powers = covariance.diagonal()
        floor = RIDGE * np.median(powers[powers > EPSILON * powers.max()])
        if basis is None:
            # The null space of the first reference, as under an average reference, stays excluded.
            eigenvalues, eigenvectors = np.linalg.eigh(covariance)
            basis = eigenvectors[:, eigenvalues > 1e-3 * floor]
        eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ covariance @ basis)
        self.basis = basis @ eigenvectors
        amplitudes = np.sqrt(np.maximum(eigenvalues, floor))
        self._root = (self.basis * amplitudes) @ self.basis.T
        self.whitener = (self.basis / amplitudes) @ self.basis.T
        self.covariance = self._root @ self._root

    def decompose_covariances(self, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the shapes' eigenvalues and eigenvectors, and the log powers, with outliers clipped."""
        rank = self.basis.shape[1]
        values, vectors = np.linalg.eigh(self.whitener @ covariances @ self.whitener)
        values, vectors = values[..., -rank:], vectors[..., -rank:]
        # Clip a low-rank artifact relative to the median eigenvalue, and a full-rank one by its power.
        values = values.clip(EPSILON, MAX_POWER_RATIO * np.maximum(values[..., (rank - 1) // 2, None], 1))
        power = values.mean(axis=-1, keepdims=True)
        return values / power, vectors, np.log(power[..., 0].clip(1 / MAX_POWER_RATIO, MAX_POWER_RATIO))

    def apply_shift(self, shape: np.ndarray, log_power: float | np.ndarray) -> ReferenceCovariance:
        """Return the reference that has `shape` and `log_power` relative to this one."""
        return ReferenceCovariance(np.exp(log_power) * self._root @ shape @ self._root, self.basis)


class OnlineAligner:
    """Adapts the training reference to one session's unlabeled signal.

    It shrinks the session's mean covariance toward the training reference (empirical Bayes): strongly while
    noise or consecutive trials of one class could explain the shift, and hardly at all otherwise.
    """

    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment
        self._prior = self._session_mean = ReferenceCovariance(alignment.reference)
        self._has_mean = alignment.has_reference
        self._projector = self._prior.basis @ self._prior.basis.T
        self._class_offsets = _split_gain_and_shape(alignment.class_offsets, self._projector)
        self._max_squared_offset = _compute_squared_norm(self._class_offsets).max(axis=1)
        self._class_proportions = np.zeros(len(alignment.class_offsets))  # in the session mean
        self._mean_seconds = self._pending_seconds = self._last_seconds = 0.0
        self._pending_sum = np.zeros_like(alignment.reference)
        self._outlier_seconds = np.zeros(len(alignment.reference))
        self.whitener = self._prior.whitener.astype(np.float32)

    @property
    def session_mean(self) -> ReferenceCovariance | None:
        """The session's mean covariance; None while there is neither a reference nor any signal."""
        return self._session_mean if self._has_mean else None

    def update_covariance(self, window: np.ndarray, seconds: float, one_class_probability: float = 0) -> None:
        """Accumulate `window` (n_chans, n_times), weighted by the `seconds` of new signal in it.

        A change of the left/right power ratio, which one class could cause, is left in the signal in
        proportion to `one_class_probability`.
        """
        covariance = _compute_covariance(window)
        if not self._has_mean and 0 < covariance.trace() < np.inf:
            initial = (1 - INITIAL_SHRINKAGE) * covariance + INITIAL_SHRINKAGE * np.diag(
                covariance.diagonal()
            )
            self._session_mean, self._has_mean = ReferenceCovariance(initial, self._prior.basis), True
            self.whitener = self._session_mean.whitener.astype(np.float32)
        if not 1e-6 * self._session_mean.covariance.trace() < covariance.trace() < np.inf:
            seconds = covariance[:] = 0.0  # ignore flat and non-finite windows
        self._pending_sum += seconds * covariance
        self._pending_seconds += seconds
        self._last_seconds = seconds
        if self._pending_seconds >= UPDATE_INTERVAL_SECONDS:
            self._update_whitener(one_class_probability)

    def update_class_proportions(self, probabilities: np.ndarray) -> None:
        """Record the last window's class `probabilities`, so that class offsets are not treated as drift."""
        if self._last_seconds and np.isfinite(probabilities).all():
            total = INITIAL_SECONDS + max(self._mean_seconds + self._pending_seconds, self._last_seconds)
            self._class_proportions += self._last_seconds / total * (probabilities - self._class_proportions)

    def _update_whitener(self, one_class_probability: float) -> None:
        mean, observed = self._session_mean, self._pending_sum / self._pending_seconds
        seconds = self._mean_seconds + self._pending_seconds
        weight = self._pending_seconds / (INITIAL_SECONDS + seconds)
        # A persistent outlier is a change point, such as a new gain or a repaired electrode: reset the mean.
        powers = (mean.whitener @ observed @ mean.whitener).diagonal()
        is_outlier = (powers > MAX_POWER_RATIO) | (powers.max() < 1 / MAX_POWER_RATIO)
        self._outlier_seconds = (self._outlier_seconds + self._pending_seconds) * is_outlier
        is_change_point = self._outlier_seconds.max() >= min(seconds, CHANGE_POINT_SECONDS)
        self._mean_seconds = 0.0 if is_change_point else min(seconds, MEMORY_SECONDS)
        self._pending_sum[:] = self._pending_seconds = 0.0

        eigenvalues, eigenvectors, log_power = mean.decompose_covariances(observed)
        shape = weight * _compose_matrices(eigenvalues, eigenvectors) + (1 - weight) * self._projector
        self._session_mean = mean.apply_shift(shape, weight * log_power)
        if not self._alignment.has_reference:
            self.whitener = self._session_mean.whitener.astype(np.float32)
            return
        shift = self._estimate_shift(seconds)
        if (signs := self._alignment.lateral_signs) is not None and signs.any():
            lateral_shift = (shift.diagonal() @ signs / (signs @ signs)).clip(
                -MAX_LATERAL_SHIFT, MAX_LATERAL_SHIFT
            )
            shift = shift - one_class_probability * lateral_shift * np.diag(signs)
        shift = apply_to_eigenvalues(np.exp, shift)
        self.whitener = self._prior.apply_shift(shift, 0.0).whitener.astype(np.float32)

    def _estimate_shift(self, seconds: float) -> np.ndarray:
        whitened = self._prior.whitener @ self._session_mean.covariance @ self._prior.whitener
        observed = _split_gain_and_shape(_compute_subspace_log(whitened, self._projector), self._projector)
        noise = self._alignment.scatter / seconds
        threshold = SHIFT_THRESHOLD * (noise + self._max_squared_offset)
        excess = np.maximum(_compute_squared_norm(observed) - threshold, 0)
        prior_variance = excess + self._alignment.scatter / PRIOR_SECONDS
        weight = prior_variance / (prior_variance + noise)
        # Under a large shift the first predictions are wrong, and their offsets would sustain the error.
        confidence = 1 / (1 + excess / (HALF_CONFIDENCE_SHIFT * self._max_squared_offset + EPSILON))
        explained = np.tensordot(self._class_proportions, self._class_offsets, (0, 1))
        return np.tensordot(weight, observed, 1) - np.tensordot(weight * confidence, explained, 1)


def compute_covariances(trials: np.ndarray) -> np.ndarray:
    """Return covariances (n_trials, n_chans, n_chans) of zero-mean trials (n_trials, n_chans, n_times)."""
    return np.stack([_compute_covariance(trial) for trial in trials])


def estimate_reference(covariances: np.ndarray, y: np.ndarray | None = None) -> ReferenceCovariance:
    """Return the robust, class-balanced mean of `covariances`, to which an `OnlineAligner` converges."""
    power = np.trace(covariances, axis1=1, axis2=2)
    has_signal = power > 1e-6 * np.median(power[power > 0])
    covariances, power = covariances[has_signal], power[has_signal]
    groups = np.zeros(len(power), int) if y is None else y[has_signal]
    weights = 1 / (np.bincount(groups)[groups] * len(np.unique(groups)))
    reference = ReferenceCovariance(np.tensordot(weights / power, covariances, 1) * np.median(power))
    for _ in range(2):
        shape, _, log_powers = _average_shapes(reference, covariances, weights)
        reference = reference.apply_shift(shape, weights @ log_powers)
    return reference


def fit_alignment(
    reference: ReferenceCovariance, aligned: np.ndarray, y: np.ndarray, seconds: float
) -> Alignment:
    """Estimate class offsets and scatter from `aligned`, the covariances of whitened trials of `seconds`."""
    projector = reference.basis @ reference.basis.T
    identity = ReferenceCovariance(projector, reference.basis)
    offsets, squared_norms = [], []
    for label in range(y.max() + 1):
        members = aligned[y == label]
        shape, values, log_powers = _average_shapes(
            identity, members, np.full(len(members), 1 / len(members))
        )
        offsets.append(_compute_subspace_log(shape, projector) + log_powers.mean() * projector)
        # The squared norms of a shift's gain and shape depend only on its eigenvalues.
        shifts = np.log(np.maximum(values, 1 / MAX_POWER_RATIO)) + log_powers[:, None]
        squared_norms.append(shifts.shape[1] * np.stack([shifts.mean(axis=1) ** 2, shifts.var(axis=1)]))
    scatter = seconds * np.concatenate(squared_norms, axis=1).mean(axis=1) + EPSILON
    return Alignment(reference.covariance, offsets - np.mean(offsets, axis=0), scatter)


def apply_to_eigenvalues(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    """Return the matrix `function` of symmetric matrices (..., n, n)."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    return _compose_matrices(function(eigenvalues), eigenvectors)


def _average_shapes(
    reference: ReferenceCovariance, covariances: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weighted sum of the covariances' shapes, and the eigenvalues and log power of each."""
    total, eigenvalues, log_powers = np.zeros(covariances.shape[1:]), [], []
    step = max(1, CHUNK_SIZE // total.size)
    for start in range(0, len(covariances), step):
        values, vectors, log_power = reference.decompose_covariances(covariances[start : start + step])
        total += np.tensordot(weights[start : start + step], _compose_matrices(values, vectors), 1)
        eigenvalues.append(values)
        log_powers.append(log_power)
    return total, np.concatenate(eigenvalues), np.concatenate(log_powers)


def _split_gain_and_shape(shifts: np.ndarray, projector: np.ndarray) -> np.ndarray:
    """Split shifts (..., n, n) into their isotropic and traceless components, shape (2, ..., n, n)."""
    gain = np.trace(shifts, axis1=-2, axis2=-1)[..., None, None] / projector.trace() * projector
    return np.stack([gain, shifts - gain])


def _compute_squared_norm(shifts: np.ndarray) -> np.ndarray:
    return (shifts**2).sum(axis=(-2, -1))


def _compute_subspace_log(whitened: np.ndarray, projector: np.ndarray) -> np.ndarray:
    """Return the matrix logarithm within the range of `projector`, and zero in its null space."""
    full_rank = whitened + np.eye(len(projector)) - projector
    return apply_to_eigenvalues(lambda eigenvalues: np.log(np.maximum(eigenvalues, EPSILON)), full_rank)


def _compose_matrices(eigenvalues: np.ndarray, eigenvectors: np.ndarray) -> np.ndarray:
    return (eigenvectors * eigenvalues[..., None, :]) @ eigenvectors.mT


def _compute_covariance(window: np.ndarray) -> np.ndarray:
    window = window.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return window @ window.T / window.shape[1]
