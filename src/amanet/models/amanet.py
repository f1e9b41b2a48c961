"""AMANet as a model: Numba kernels on the CPU, and groups of networks in PyTorch on a GPU."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from amanet.models.base import Resources, Task
from amanet.models.network import NetworkModel
from amanet.models.recipes import Recipe
from amanet.models.trainers.fused import FusedTrainer, build_fused_network
from amanet.models.training import run_training
from amanet.network.architecture import Architecture, ConvSpec
from amanet.network.numba_backend.network import FusedAMANet
from amanet.network.numba_backend.threads import open_thread_mapper
from amanet.network.parameters import Parameters
from amanet.utils.optional import import_extra

MIN_SAMPLES_FOR_THREADS = 2000  # in smaller windows, the thread overhead cancels the speedup
PREDICTION_BATCH_SIZE = 8


class _PredictorCache(threading.local):
    """Per-thread buffers, stored outside the model so that it can be copied and used concurrently."""

    def __init__(self) -> None:
        self.networks: WeakKeyDictionary[Parameters, FusedAMANet] = WeakKeyDictionary()


_PREDICTORS = _PredictorCache()


def build_architecture(recipe: Recipe, n_chans: int, n_outputs: int, n_times: int) -> Architecture:
    """Return the architecture that `recipe` specifies for windows (n_chans, n_times)."""
    names = {field.name for field in fields(Architecture)} & {field.name for field in fields(recipe)}
    return Architecture(n_chans, n_outputs, n_times, **{name: getattr(recipe, name) for name in names})


class AMANetModel(NetworkModel):
    parameters: Parameters

    @property
    def architecture(self) -> Architecture:
        return build_architecture(self.recipe, len(self.spatial), self.n_classes, self.min_times)

    def initialize_network(self, seed: int) -> None:
        self.parameters = Parameters(self.architecture)
        self.parameters.initialize(seed)

    def get_state(self) -> dict[str, np.ndarray]:
        return self.parameters.state

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.parameters = Parameters(self.architecture)
        self.parameters.load_state(state)

    def map_outputs(self, matrix: np.ndarray) -> Self:
        """Return a copy whose logits are `matrix` (n_outputs, n_classes) times this network's."""
        arrays = self.arrays()
        for key in ("network.classifier.output.weight", "network.classifier.output.bias"):
            arrays[key] = matrix @ arrays[key]
        mapped = type(self)(self.recipe, self.n_chans, self.n_times, len(matrix))
        mapped.restore(arrays)
        return mapped

    def select_classes(self, indices: Sequence[int]) -> Self:
        return self.map_outputs(np.eye(self.n_classes, dtype=np.float32)[list(indices)])

    def get_module(self) -> Any:
        import_extra("torch", "torch")
        from amanet.network.torch_backend.amanet import AMANet

        return AMANet.from_parameters(self.parameters)

    def train_network(self, task: Task, resources: Resources) -> None:
        if resources.device != "cpu":
            return self.train_many([self], [task], resources)
        n_threads = resources.n_threads if task.X.shape[1] * self.min_times >= MIN_SAMPLES_FOR_THREADS else 1
        starts = self.get_window_starts(self.n_times)
        with open_thread_mapper(n_threads) as mapper, _limit_torch_threads([self]):
            trainer = FusedTrainer(self.parameters, task, self.recipe, mapper)
            (self.losses,) = run_training(trainer, [task], starts, self.recipe, resources.progress)

    @classmethod
    def fit_many(cls, models: Sequence[Self], tasks: Sequence[Task], resources: Resources) -> None:
        prepared_tasks = [model.prepare_task(task) for model, task in zip(models, tasks, strict=True)]
        cls.train_many(models, prepared_tasks, resources)

    @classmethod
    def train_many(cls, models: Sequence[Self], tasks: Sequence[Task], resources: Resources) -> None:
        """Train each model on its task from `prepare_task`."""
        if resources.device != "cpu":
            import_extra("torch", "torch")
            from amanet.models.trainers.grouped import train_in_groups

            return train_in_groups(models, tasks, resources)
        # The kernels release the GIL, so the models train concurrently in threads.
        n_workers = min(resources.n_threads, len(models))
        per_model = replace(resources, n_threads=max(1, resources.n_threads // len(models)))
        with _limit_torch_threads(models), open_thread_mapper(n_workers) as mapper:
            list(mapper(lambda i: models[i].train_network(tasks[i], per_model), range(len(models))))

    def _forward_batches(self, windows: np.ndarray) -> Iterator[tuple[np.ndarray, FusedAMANet]]:
        """Yield the logits of each batch, and the network whose buffers hold its activations."""
        if (fused := _PREDICTORS.networks.get(self.parameters)) is None:
            fused = build_fused_network(self.parameters, PREDICTION_BATCH_SIZE, requires_grad=False)
            fused.pack_parameters(training=False)
            _PREDICTORS.networks[self.parameters] = fused
        for start in range(0, len(windows), PREDICTION_BATCH_SIZE):
            yield fused.forward(windows[start : start + PREDICTION_BATCH_SIZE]), fused

    def compute_logits(self, windows: np.ndarray) -> np.ndarray:
        return np.concatenate([logits.copy() for logits, _ in self._forward_batches(windows)])

    def compute_diagnostics(self, X: np.ndarray) -> dict[str, np.ndarray]:
        starts = self.get_window_starts(X.shape[-1])
        windows = self.apply_spatial_filter(X[..., starts[len(starts) // 2] :][..., : self.min_times])
        batches = [fused.get_activations() for _, fused in self._forward_batches(windows)]
        diagnostics = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        architecture, state = self.parameters.architecture, self.parameters.state
        banks = [state[f"{conv.name}.weight"][:, 0, 0] for conv in architecture.multiscale.filters]
        n_taps = max(bank.shape[1] for bank in banks)
        padded_banks = [np.pad(bank, ((0, 0), (0, n_taps - bank.shape[1]))) for bank in banks]
        diagnostics["temporal_filters"] = np.concatenate(padded_banks)
        for spec in architecture.layers:
            if isinstance(spec, ConvSpec) and spec.kind == "spatial":
                diagnostics["spatial_filters"] = state[f"{spec.name}.weight"][:, 0, :, 0] @ self.spatial
        return diagnostics | super().compute_diagnostics(X)


def _limit_torch_threads(models: Sequence[AMANetModel]) -> AbstractContextManager[None]:
    """Limit PyTorch to one thread if a model uses it, and do not import it otherwise."""
    if not any(model.parameters.architecture.requires_torch for model in models):
        return nullcontext()
    import_extra("torch", "torch")
    from amanet.network.torch_backend.determinism import use_single_thread

    return use_single_thread()
