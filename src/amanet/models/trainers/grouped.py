"""Simultaneous training of many AMANets, since one small network does not saturate a GPU."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, stack_module_state, vmap
from torch.nn import functional as F

from amanet.models.augmentation import Batch, assemble_windows
from amanet.models.base import Resources, Task
from amanet.models.recipes import Recipe
from amanet.models.training import run_training
from amanet.network.parameters import Parameters
from amanet.network.torch_backend.amanet import AMANet
from amanet.network.torch_backend.batched import BatchedAMANet
from amanet.network.torch_backend.determinism import train_deterministically
from amanet.utils.progress import scale_progress

WARM_UP_STEPS = 3  # eager steps before a graph capture, which create the optimizer and cuDNN state
ACTIVATION_COPIES = 16  # approximately how many copies of the multi-scale activations autograd retains


def train_in_groups(models: Sequence[Any], tasks: Sequence[Task], resources: Resources) -> None:
    """Train prepared AMANet models, grouping those with equal data shapes and recipes."""
    pairs_by_shape = defaultdict(list)
    for model, task in zip(models, tasks, strict=True):
        pairs_by_shape[task.X.shape, model.n_classes, model.recipe].append((model, task))
    for pairs in pairs_by_shape.values():
        for group in batched(pairs, _compute_group_size(pairs[0][0], resources.device)):  # noqa: B911
            train_group([model for model, _ in group], [task for _, task in group], resources)


def train_group(models: Sequence[Any], tasks: Sequence[Task], resources: Resources) -> None:
    """Train prepared AMANet models of equal shape as one stacked network."""
    recipe, starts = models[0].recipe, models[0].get_window_starts(models[0].n_times)
    with train_deterministically(tasks[0].seed, resources.device):
        trainer = GroupedTrainer([model.parameters for model in models], tasks, recipe, resources.device)
        losses = run_training(trainer, tasks, starts, recipe, scale_progress(resources.progress, len(models)))
    for index, model in enumerate(models):
        model.load_state(trainer.get_state(index))
        model.losses = losses[index]


def _compute_group_size(model: Any, device: str) -> int:
    n_values = model.recipe.batch_size * len(model.spatial) * model.min_times
    n_bytes = 4 * ACTIVATION_COPIES * n_values * model.architecture.multiscale.merge.n_in
    # Use the total memory, not the free memory, so that the groups and dropout masks are reproducible.
    return max(1, torch.cuda.get_device_properties(device).total_memory // 2 // n_bytes)


@cache
def _get_side_stream(device: int) -> torch.cuda.Stream:
    """Return one stream per device, since cuBLAS retains a workspace for every stream that it has used."""
    return torch.cuda.Stream(device)


class GroupedTrainer:
    """Trains networks of equal shape on tasks of equal size, with `vmap` over their matrix products.

    The trials remain on the device. On CUDA, each batch size is captured as one graph, so a step consists
    of a few small copies and one launch.
    """

    min_batch_size = 1

    def __init__(
        self, group: Sequence[Parameters], tasks: Sequence[Task], recipe: Recipe, device: str
    ) -> None:
        self.device = torch.device(device)
        networks = [BatchedAMANet(AMANet.from_parameters(parameters)).to(device) for parameters in group]
        self.weights, self.buffers = stack_module_state(networks)
        self.template = networks[0].to("meta")
        trials = torch.cat([torch.from_numpy(task.X).to(device) for task in tasks])
        self.all_windows = trials.unfold(-1, group[0].architecture.n_times, 1)
        self.n_trials, self.label_smoothing = len(tasks[0].y), recipe.label_smoothing
        self.learning_rate = torch.zeros((), device=device)
        self.losses = torch.zeros(len(networks), device=device)
        self.optimizer = torch.optim.AdamW(
            self.weights.values(),
            lr=self.learning_rate,
            weight_decay=recipe.weight_decay,
            fused=True,
            capturable=self.device.type == "cuda",
        )
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Batch]] = {}
        self.n_steps: Counter[int] = Counter()

    def run_step(self, batches: Sequence[Batch], learning_rate: float) -> None:
        shifted = [batch._replace(trials=batch.trials + i * self.n_trials) for i, batch in enumerate(batches)]
        joined = Batch(*(torch.from_numpy(np.concatenate(field)) for field in zip(*shifted, strict=True)))
        self.learning_rate.fill_(learning_rate)
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                self._run_graph_step(joined)
        else:
            self._update_parameters(joined)

    def _run_graph_step(self, batch: Batch) -> None:
        size = len(batch.labels)
        self.n_steps[size] += 1
        if size not in self.graphs:
            inputs = Batch(*(field.to(self.device) for field in batch))
            stream = _get_side_stream(torch.cuda.current_device())
            if self.n_steps[size] <= WARM_UP_STEPS:
                stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(stream):
                    self._update_parameters(inputs)
                stream.synchronize()
                return
            self.graphs[size] = torch.cuda.CUDAGraph(), inputs
            with torch.cuda.graph(self.graphs[size][0], stream=stream):
                self._update_parameters(inputs)  # captured, not executed
        graph, inputs = self.graphs[size]
        for target, field in zip(inputs, batch, strict=True):
            target.copy_(field, non_blocking=True)
        graph.replay()

    def _update_parameters(self, batch: Batch) -> None:
        windows = assemble_windows(self.all_windows, batch).unflatten(0, (len(self.losses), -1))
        logits = vmap(self._compute_logits, randomness="different")((self.weights, self.buffers), windows)
        losses = F.cross_entropy(
            logits.flatten(0, 1), batch.labels, label_smoothing=self.label_smoothing, reduction="none"
        ).view(len(self.losses), -1)
        losses.mean(1).sum().backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses += losses.detach().sum(1)

    def _compute_logits(self, state: tuple[dict[str, Tensor], ...], windows: Tensor) -> Tensor:
        return functional_call(self.template, state, windows)

    def pop_losses(self) -> np.ndarray:
        losses = self.losses.cpu().numpy().copy()
        self.losses.zero_()
        return losses

    def get_state(self, index: int) -> dict[str, np.ndarray]:
        """Return the state dict of network `index`."""
        return {key: stack[index].numpy(force=True) for key, stack in (self.weights | self.buffers).items()}
