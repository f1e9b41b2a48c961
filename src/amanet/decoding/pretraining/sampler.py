"""Augmented pretraining batches. Each shard of windows comes from one block, in one random montage."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from amanet.decoding.pretraining.blocks import TrialBlock
from amanet.decoding.pretraining.montages import MIRROR_SITES, draw_montage
from amanet.decoding.template import find_lateral_classes, has_mirror_images
from amanet.models.augmentation import N_SEGMENTS
from amanet.models.ensemble import MAX_AMPLITUDE
from amanet.models.recipes import Recipe
from amanet.models.template import build_filter_matrix
from amanet.network.numba_backend.mixed_montage import Shard
from amanet.network.numba_backend.multiscale import SHARD_SIZE
from amanet.signal.alignment import RIDGE, apply_to_eigenvalues
from amanet.signal.preprocessing import Preprocessing

# Relative sampling weights. The network learns the class priors, so those of common pairs are equal.
CLASS_WEIGHTS, OTHER_CLASS_WEIGHT = {"left_hand": 2.5, "right_hand": 2.5, "rest": 2.0}, 1.0
N_MONTAGES = 2048  # per list of recorded channels
# Independent sensor noise: its median power relative to the median eigenvalue, and its log deviation.
NOISE_PROBABILITY, NOISE_POWER, NOISE_LOG_STD = 0.3, 0.2, 1.5
N_NOISE_SIGNALS = 4096


class BatchSampler:
    """Draws batches from `blocks`. The same `seed` gives the same batches."""

    def __init__(
        self, blocks: Sequence[TrialBlock], classes: Sequence[str], recipe: Recipe, seed: int
    ) -> None:
        self._blocks, self._recipe, self._seed = blocks, recipe, seed
        self._rng, self._length = np.random.default_rng([seed, 3]), recipe.window_length or 0
        self._get_montage = cache(self._draw_montage)
        self._mirrored_labels = np.arange(len(classes))
        lateral = find_lateral_classes(classes)
        self._can_mirror = lateral is not None and has_mirror_images(classes)
        if lateral:
            self._mirrored_labels[list(lateral)] = lateral[::-1]
        class_weights = np.array([CLASS_WEIGHTS.get(name, OTHER_CLASS_WEIGHT) for name in classes])
        self._class_rows = [[np.flatnonzero(block.labels == name) for name in classes] for block in blocks]
        has_class = np.array([[len(rows) > 0 for rows in block_rows] for block_rows in self._class_rows])
        self._class_totals = (has_class * class_weights).cumsum(axis=1)
        self._block_totals = np.cumsum([len(block.labels) for block in blocks])
        noise = self._rng.standard_normal((N_NOISE_SIGNALS, 2 * self._length))
        noise = Preprocessing(recipe.sfreq, recipe.band).transform(noise, recipe.sfreq)[:, self._length :]
        self._noise = noise / noise.std()

    def draw_batch(self) -> tuple[list[Shard], np.ndarray]:
        """Return the shards of one batch, and the class index of each window."""
        pairs = [self._draw_shard() for _ in range(self._recipe.batch_size // SHARD_SIZE)]
        return [shard for shard, _ in pairs], np.concatenate([labels for _, labels in pairs])

    def _draw_shard(self) -> tuple[Shard, np.ndarray]:
        rng, index = self._rng, int(self._draw_indices(self._block_totals, 1)[0])
        block, labels = self._blocks[index], self._draw_indices(self._class_totals[index], SHARD_SIZE)
        derivation, is_used, matrices = self._get_montage(block.ch_names, int(rng.integers(N_MONTAGES)))
        covariance, noise_power = derivation @ block.covariance @ derivation.T, None
        if rng.random() < NOISE_PROBABILITY:
            typical_power = np.median(np.linalg.eigvalsh(covariance))
            noise_power = NOISE_POWER * typical_power * rng.lognormal(0, NOISE_LOG_STD, len(covariance))
            covariance += np.diag(noise_power)
        floor = RIDGE * covariance.diagonal().mean()
        whitener = apply_to_eigenvalues(lambda values: np.maximum(values, floor) ** -0.5, covariance)[is_used]
        windows = (whitener @ derivation).astype(np.float32) @ self._draw_windows(index, labels)
        if noise_power is not None:
            noise = self._noise[rng.integers(N_NOISE_SIGNALS, size=(SHARD_SIZE, len(covariance)))]
            windows += (whitener * np.sqrt(noise_power)).astype(np.float32) @ noise
        gains = 1 + self._recipe.amplitude_range * rng.uniform(-1, 1, (SHARD_SIZE, 1, 1))
        windows *= np.copysign(gains, rng.random(gains.shape) - 0.5, dtype=np.float32)
        windows.clip(-MAX_AMPLITUDE, MAX_AMPLITUDE, out=windows)
        if self._can_mirror and rng.random() < 0.5:
            return Shard(windows, matrices[1]), self._mirrored_labels[labels]
        return Shard(windows, matrices[0]), labels

    def _draw_windows(self, index: int, labels: np.ndarray) -> np.ndarray:
        """Return windows (SHARD_SIZE, n_recorded, length), some spliced from several trials of a class."""
        rng, signal = self._rng, self._blocks[index].signal
        quantiles = rng.random((SHARD_SIZE, N_SEGMENTS))
        quantiles = np.where(
            rng.random((SHARD_SIZE, 1)) < self._recipe.splice_share, quantiles, quantiles[:, :1]
        )
        candidates = (self._class_rows[index][label] for label in labels)
        trials = [
            rows[(each * len(rows)).astype(int)] for rows, each in zip(candidates, quantiles, strict=True)
        ]
        times = rng.integers(signal.shape[1] - self._length + 1, size=(SHARD_SIZE, 1)) + np.arange(
            self._length
        )
        return signal[np.repeat(trials, self._length // N_SEGMENTS, axis=1), times].astype(np.float32).mT

    def _draw_indices(self, cumulative_weights: np.ndarray, count: int) -> np.ndarray:
        return cumulative_weights.searchsorted(self._rng.random(count) * cumulative_weights[-1], "right")

    def _draw_montage(
        self, ch_names: tuple[str, ...], index: int
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return a derivation, the mask of its template channels, and a plain and a mirrored filter map."""
        derivation, site_weights = draw_montage(ch_names, np.random.default_rng([self._seed, 4, index]))
        site_weights = site_weights[is_used := site_weights.any(axis=1)]
        return (
            derivation,
            is_used,
            [build_filter_matrix(each) for each in (site_weights, site_weights[:, MIRROR_SITES])],
        )
