"""The default model, "blend": several AMANets and a band-power model, combined by stacking.

Each network is trained, or fine-tuned from a pretrained one, without one fold of the training trials. The
out-of-fold logits determine the members' weights, and thereby the calibration of the probabilities.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from amanet.models.amanet import AMANetModel
from amanet.models.augmentation import add_mirror_images
from amanet.models.band_power import BandPower
from amanet.models.base import HeldOut, Model, Resources, Task, select_arrays
from amanet.models.classical import LINEAR_KEYS, State
from amanet.models.ensemble_networks import plan_groups, prepare_networks
from amanet.models.recipes import MAX_NETWORKS
from amanet.models.stacking import DECAY_PRIOR_MEAN, compute_window_weights, fit_stacking_weights, split_folds
from amanet.models.windowed import WindowedModel
from amanet.signal.class_balance import compute_class_variance
from amanet.utils.optional import import_extra
from amanet.utils.progress import scale_progress

TYPICAL_CLASS_VARIANCE = 0.6  # of the logits of two classes, where no held-out predictions measure it
CORRECTED_TRIAL_WEIGHT = 1.2  # see `fit_correction`
INDEPENDENT_PRIOR_WEIGHT = 0.5  # with few channels, band power alone seldom beats the pretrained members
MAX_AMPLITUDE = 8.0  # of the aligned signal, in standard deviations; larger values are artifacts


class StackedEnsemble(Model):
    networks: list[AMANetModel]
    network_weights: np.ndarray  # (n_networks,): they sum to 1
    band_power: BandPower | None = None  # None in a pretrained model that has seen no labels
    trial_weights: np.ndarray  # of the networks' mean logits and, if present, of the band-power logits
    window_weights: np.ndarray  # the same for a single window, which is less informative than a trial
    # See `compute_window_weights`. None in files of version 0.2, which also do not clip their input.
    window_decay: float | None = None

    @property
    def min_times(self) -> int:
        return self.recipe.resolve_window(self.n_times)[0]

    @property
    def max_amplitude(self) -> float:
        return MAX_AMPLITUDE if self.recipe.align and self.window_decay is not None else np.inf

    def set_pretrained_networks(self, networks: list[AMANetModel], trial_weight: float) -> None:
        """Make this a model of `networks` alone, which predicts without being fitted."""
        self.networks, self.window_decay = networks, DECAY_PRIOR_MEAN
        self.network_weights = np.full(len(networks), 1 / len(networks))
        self.trial_weights, self.window_weights = np.array([trial_weight]), np.ones(1)

    def fit(self, task: Task, resources: Resources) -> None:
        self.fit_many([self], [task], resources)

    @classmethod
    def fit_many(cls, models: Sequence[Self], tasks: Sequence[Task], resources: Resources) -> None:
        jobs = [(model, model._clip_task(task)) for model, task in zip(models, tasks, strict=True)]
        network_tasks = [prepared for model, task in jobs for prepared in model._prepare_networks(task)]
        networks = [network for model in models for network in model.networks]
        progress = scale_progress(resources.progress, len(models) / len(networks))
        AMANetModel.train_many(networks, network_tasks, replace(resources, progress=progress))
        for model, task in jobs:
            model._fit_weights(task)

    def fit_correction(self, task: Task, offsets: np.ndarray) -> Self:
        """Return a copy of a pretrained model, plus a band-power model that corrects it on `task`.

        `offsets` is `compute_window_logits(task.X)`. The networks are not trained, so this is fast enough
        to follow every trial.
        """
        corrected = copy(self)
        corrected._fit_band_power(self._clip_task(task), [], offsets[None])
        corrected.trial_weights, corrected.window_weights = np.full(2, CORRECTED_TRIAL_WEIGHT), np.ones(2)
        return corrected

    def _clip_task(self, task: Task) -> Task:
        return replace(task, X=task.X.clip(-MAX_AMPLITUDE, MAX_AMPLITUDE)) if self.recipe.align else task

    def _prepare_networks(self, task: Task) -> list[Task]:
        base, folds = task.base_model, split_folds(task.y, self.recipe.n_networks)
        base_networks = base.networks if isinstance(base, StackedEnsemble) else []
        # A base's band-power model is kept: if it were refitted, all members would overfit the same noise.
        self.band_power = base.band_power if isinstance(base, StackedEnsemble) else None
        groups = plan_groups(self, task, base_networks, is_pretrained=self.band_power is None)
        pairs = list(prepare_networks(self, task, groups, folds))
        self.networks = [network for network, _ in pairs]
        return [network_task for _, network_task in pairs]

    def _fit_weights(self, task: Task) -> None:
        folds, n_windows = split_folds(task.y, self.recipe.n_networks), self._count_trial_windows()
        n_groups, sample_weights = len(self.networks) // len(folds), task.get_sample_weights()
        group_logits = np.empty((n_groups, len(task.y), n_windows, self.n_classes))
        for network, (group, fold) in zip(self.networks, product(group_logits, folds), strict=True):
            group[fold] = network.compute_window_logits(task.X[fold])
        classifiers: list[State] = []
        if self.band_power:
            linear_logits = self.band_power.compute_window_logits(task.X)[None]
        else:
            # One classifier is independent. With pretrained networks, another corrects their logits.
            offsets = np.stack([0 * group_logits[0], group_logits[0]][: 2 if task.base_model else 1])
            linear_logits, classifiers = self._fit_band_power(task, folds, offsets)

        # Row i of `members` gives stacked member i as a sum of the groups' and the classifiers' logits.
        terms, members = np.concatenate([group_logits, linear_logits]), np.eye(n_groups + len(linear_logits))
        members[n_groups + 1 :, 0] = 1
        member_logits = np.moveaxis(np.tensordot(members, terms, 1), 0, 2)
        prior = np.ones(len(members))
        if n_groups == 1 and len(classifiers) == 2:
            prior[1] = INDEPENDENT_PRIOR_WEIGHT
        weights, self.window_decay = fit_stacking_weights(
            member_logits, task.y, sample_weights, prior / prior.sum()
        )
        parts = np.split(weights @ members, [n_groups])
        self.trial_weights = np.array([part.sum() for part in parts])
        group_weights, classifier_weights = (part / part.sum() for part in parts)
        self.network_weights = group_weights.repeat(len(folds)) / len(folds)
        if self.band_power and classifiers:  # they are linear in the same features, so they merge into one
            for key in LINEAR_KEYS:
                self.band_power.state[key] = np.tensordot(
                    classifier_weights, [each[key] for each in classifiers], 1
                )

        merged = (
            np.tensordot(group_weights, group_logits, 1),
            np.tensordot(classifier_weights, linear_logits, 1),
        )
        self._calibrate_windows(np.stack(merged, axis=2), task)

    def _fit_band_power(
        self, task: Task, folds: list[np.ndarray], offsets: np.ndarray
    ) -> tuple[np.ndarray, list[State]]:
        """Set `band_power`, and return the result of its `fit_out_of_fold` with mirror augmentation."""
        augmented = add_mirror_images(task, self.n_classes)
        if task.mirror and len(augmented.y) > len(task.y):
            offsets = np.concatenate(
                [offsets, offsets[..., task.mirror.get_class_order(self.n_classes)]], axis=1
            )
        self.band_power = self._create_member(BandPower)
        folds = [np.resize(fold, len(augmented.y)) for fold in folds]
        logits, classifiers = self.band_power.fit_out_of_fold(augmented, folds, offsets)
        return logits[:, : len(task.y)], classifiers

    def _calibrate_windows(self, logits: np.ndarray, task: Task) -> None:
        n_windows = logits.shape[1]
        sample_weights = task.get_sample_weights().repeat(n_windows) / n_windows
        self.window_weights, _ = fit_stacking_weights(
            np.concatenate(logits)[:, None], task.y.repeat(n_windows), sample_weights, self.trial_weights
        )
        probabilities = self._combine_windows(logits), softmax(self.window_weights @ logits, axis=2)
        self.held_out = HeldOut(task.y.astype(np.int32), *(each.astype(np.float32) for each in probabilities))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._combine_windows(self._compute_member_logits(X))

    def compute_window_logits(self, X: np.ndarray) -> np.ndarray:
        """Return logits (n_trials, n_windows, n_classes) that are calibrated for single windows."""
        return self.window_weights @ self._compute_member_logits(X)

    def _compute_member_logits(self, X: np.ndarray) -> np.ndarray:
        """Return logits (n_trials, n_windows, len(trial_weights), n_classes)."""
        X = self._clip_amplitude(X)
        network_logits = [network.compute_window_logits(X) for network in self.networks]
        logits = [np.tensordot(self.network_weights, network_logits, 1)]
        return np.stack(
            logits + ([self.band_power.compute_window_logits(X)] if self.band_power else []), axis=2
        )

    def _combine_windows(self, logits: np.ndarray) -> np.ndarray:
        n_windows = logits.shape[1]
        is_trial = n_windows == self._count_trial_windows() or (
            n_windows > 1 and self.window_decay is not None
        )
        weights = self.trial_weights if is_trial else self.window_weights
        return softmax(compute_window_weights(n_windows, self.window_decay or 0) @ (weights @ logits), axis=1)

    def compute_class_variances(self) -> tuple[float, float] | None:
        if self.window_decay is None:
            return None
        if held_out := self.held_out:
            y, probabilities, window_probabilities = held_out
            return compute_class_variance(window_probabilities, y), compute_class_variance(probabilities, y)
        variance = TYPICAL_CLASS_VARIANCE * (self.n_classes - 1)
        return variance, variance

    def select_classes(self, indices: Sequence[int]) -> Self:
        selected = copy(self)
        selected.n_classes, selected.held_out = len(indices), None
        selected.networks = [network.select_classes(indices) for network in self.networks]
        selected.band_power = self.band_power and self.band_power.select_classes(indices)
        return selected

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"trial_weights": self.trial_weights, "window_weights": self.window_weights}
        arrays["network_weights"] = self.network_weights
        if self.window_decay is not None:
            arrays["window_decay"] = np.array([self.window_decay])
        if self.held_out:
            arrays |= {f"held_out.{name}": array for name, array in self.held_out._asdict().items()}
        for prefix, member in self._get_members().items():
            arrays |= {prefix + name: array for name, array in member.arrays().items()}
        return arrays

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.trial_weights, self.window_weights = arrays["trial_weights"], arrays["window_weights"]
        self.window_decay = arrays["window_decay"].item() if "window_decay" in arrays else None
        self.held_out = HeldOut(**held_out) if (held_out := select_arrays("held_out.", arrays)) else None
        if self.held_out and [(len(each), each.shape[-1]) for each in self.held_out[1:]] != 2 * [
            (*self.held_out.y.shape, self.n_classes)
        ]:
            raise ValueError("held_out")
        n_networks = sum(f"network{index}.spatial" in arrays for index in range(2 * MAX_NETWORKS))
        self.network_weights = arrays.get("network_weights", np.full(n_networks, 1 / n_networks))
        self.networks = [self._create_member(AMANetModel) for _ in range(n_networks)]
        self.band_power = self._create_member(BandPower) if len(self.trial_weights) > 1 else None
        for prefix, member in self._get_members().items():
            member.restore(select_arrays(prefix, arrays))

    def as_module(self) -> Any:
        import_extra("torch", "torch")
        from amanet.models.torch_modules import EnsembleModule

        network_weight, *other_weights = self.trial_weights.tolist()
        weights = (network_weight * self.network_weights).tolist() + other_weights
        members = [member.as_module() for member in self._get_members().values()]
        window_weights = compute_window_weights(self._count_trial_windows(), self.window_decay or 0)
        return EnsembleModule(members, weights, window_weights, self.max_amplitude).eval()

    def compute_diagnostics(self, X: np.ndarray) -> dict[str, np.ndarray]:
        diagnostics = self.networks[0].compute_diagnostics(self._clip_amplitude(X))
        return {name: array for name, array in diagnostics.items() if array.size}

    def _clip_amplitude(self, X: np.ndarray) -> np.ndarray:
        return X.clip(-self.max_amplitude, self.max_amplitude)

    def _count_trial_windows(self) -> int:
        return len(self.networks[0].get_window_starts(self.n_times))

    def _get_members(self) -> dict[str, WindowedModel]:
        networks = {f"network{index}.": network for index, network in enumerate(self.networks)}
        return {**networks, **({"band_power.": self.band_power} if self.band_power else {})}

    def _create_member[Member: Model](
        self,
        cls: type[Member],
    ) -> Member:
        return cls(self.recipe, self.n_chans, self.n_times, self.n_classes)
