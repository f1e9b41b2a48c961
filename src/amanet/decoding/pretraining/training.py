"""Training of a template model's networks, with a checkpoint after each network."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import safetensors.numpy

from amanet.decoding.montage import TEMPLATE_SITES
from amanet.decoding.pretraining.blocks import TrialBlock
from amanet.decoding.pretraining.sampler import BatchSampler
from amanet.models.base import Resources
from amanet.models.recipes import DEFAULT_RECIPE, TEMPLATE_MODEL, Recipe
from amanet.models.template import N_FILTER_SETS, SPATIAL_KEY, TemplateModel
from amanet.models.trainers.fused import FusedOptimizer
from amanet.models.training import compute_learning_rates
from amanet.network.numba_backend.mixed_montage import MixedMontageAMANet
from amanet.network.numba_backend.threads import open_thread_mapper
from amanet.network.parameters import Parameters
from amanet.utils.files import write_atomically
from amanet.utils.progress import Progress, scale_progress

logger = logging.getLogger(__name__)

# `epochs` counts steps here: a batch is sampled, so there are no passes over the data.
PRETRAINING_RECIPE = replace(
    DEFAULT_RECIPE,
    name="pretrained",
    model=TEMPLATE_MODEL,
    epochs=20_000,
    dropout=0.1,
    learning_rate=0.008,
    weight_decay=0.02,
    label_smoothing=0.0,
)
TRIAL_SECONDS = 4.0  # the longest part of a trial that a template model decodes
REPORT_INTERVAL_STEPS = 100


def train_template_model(
    blocks: Sequence[TrialBlock],
    classes: Sequence[str],
    recipe: Recipe,
    seed: int,
    resources: Resources,
    checkpoint_directory: Path | None = None,
) -> TemplateModel:
    """Return a model of `recipe.n_networks` networks. Those in `checkpoint_directory` are not retrained."""
    model = TemplateModel(recipe, len(TEMPLATE_SITES), round(TRIAL_SECONDS * recipe.sfreq), len(classes))
    model.networks = [Parameters(model.architecture) for _ in range(recipe.n_networks)]
    seeds = np.random.SeedSequence(seed).generate_state(recipe.n_networks).tolist()
    progress, digest = scale_progress(resources.progress, 1 / recipe.n_networks), _hash_inputs(blocks, recipe)

    def build_network(index: int) -> None:
        parameters, seed = model.networks[index], seeds[index]
        path = checkpoint_directory and checkpoint_directory / f"{digest}-{seed}.safetensors"
        if path and path.is_file():
            parameters.load_state(safetensors.numpy.load_file(path))
            progress(1.0)
            return
        loss = _train_network(parameters, BatchSampler(blocks, classes, recipe, seed), recipe, seed, progress)
        logger.info("Trained network %d of %d. Final loss: %.3f.", index + 1, recipe.n_networks, loss)
        if path:
            with write_atomically(path) as temporary_path:
                safetensors.numpy.save_file(parameters.state, temporary_path)

    with open_thread_mapper(min(resources.n_threads, recipe.n_networks)) as mapper:
        list(mapper(build_network, range(recipe.n_networks)))
    return model


def _train_network(
    parameters: Parameters, sampler: BatchSampler, recipe: Recipe, seed: int, progress: Progress
) -> float:
    """Train `parameters` in place, and return the mean loss of the last steps."""
    parameters.initialize(seed)
    architecture, spatial = parameters.architecture, parameters.state[SPATIAL_KEY]
    # Equal filter sets start as one filter per site, and diverge only where montage sizes require it.
    spatial[:] = np.tile(spatial[:, :, : len(TEMPLATE_SITES)], (N_FILTER_SETS, 1))
    shape = (recipe.batch_size, architecture.n_chans, architecture.n_times)
    network = MixedMontageAMANet(architecture.layers, parameters.state, shape, requires_grad=True)
    optimizer = FusedOptimizer(network, parameters, recipe, seed)
    for rates in batched(compute_learning_rates(recipe, recipe.epochs).tolist(), REPORT_INTERVAL_STEPS):  # noqa: B911
        for rate in rates:
            optimizer.update_parameters(*sampler.draw_batch(), rate)
        loss = optimizer.pop_losses().item() / (len(rates) * recipe.batch_size)
        progress(len(rates) / recipe.epochs)
    return loss


def _hash_inputs(blocks: Sequence[TrialBlock], recipe: Recipe) -> str:
    digest = hashlib.sha256(repr(replace(recipe, n_networks=1)).encode())
    for block in blocks:
        digest.update(repr((block.signal.shape, block.ch_names, block.labels.tolist())).encode())
        digest.update(block.covariance.astype(np.float32).tobytes())
    return digest.hexdigest()[:16]
