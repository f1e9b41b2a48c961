"""An on-disk cache of fold results, keyed by a hash of every input that affects them."""

import hashlib
import zipfile
from dataclasses import replace
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from weakref import WeakKeyDictionary

import cloudpickle
import joblib
import numpy as np

from amanet.data.physionet import find_physionet_runs
from amanet.data.trials import PER_TRIAL_FIELDS, Trials
from amanet.decoding.decoder import Decoder
from amanet.decoding.pretrained import get_pretrained_digest
from amanet.exceptions import AmanetError
from amanet.execution.jobs import FoldResult, Job
from amanet.models.baselines.foundation_catalog import stat_local_weights
from amanet.models.custom import CustomModel, is_custom_estimator
from amanet.models.recipes import Recipe
from amanet.utils.files import write_atomically

LIBRARIES = ("amanet", "mne", "numba", "numpy", "scikit-learn", "scipy", "torch")
PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The code between preprocessed trials and probabilities. The hash of the trials covers the earlier steps.
TRAINING_SOURCES = (
    "signal/**",
    "network/**",
    "models/**",
    "decoding/**",
    "data/quality.py",
    "execution/jobs.py",
)


class FoldCache:
    """A cache directory that concurrent runs can share. An unreadable entry is a cache miss."""

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        self._trial_hashes: WeakKeyDictionary[Trials, str] = WeakKeyDictionary()

    def compute_key(self, job: Job, device: str) -> str:
        if job.trials not in self._trial_hashes:
            self._trial_hashes[job.trials] = hash_trials(job.trials)
        data = (self._trial_hashes[job.trials], job.train.tolist(), job.test.tolist())
        # The markers and file names identify classes for the pretrained model, and the order weights trials.
        context = (job.trials.events, find_physionet_runs(job.trials.source), job.trials.ordered)
        settings = (replace(job.recipe, name=""), job.seed, job.n_explained, job.kept_channels)
        inputs = (
            hash_code(),
            data,
            context,
            settings,
            stat_local_weights(job.recipe),
            device.partition(":")[0],
            job.base and (hash_decoder(job.base), job.base.classes.tolist()),
        )
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]

    def load_result(self, key: str, recipe: Recipe | None = None) -> FoldResult | None:
        """Return the cached result. That of a custom base model requires the job's `recipe`."""
        model = recipe.model.source if recipe and isinstance(recipe.model, CustomModel) else None
        try:
            with np.load(self.directory / f"{key}.npz") as archive:
                arrays = dict(archive)
            classes, probabilities = arrays.pop("classes"), arrays.pop("probabilities")
            threshold, cpu_seconds = arrays.pop("scalars").tolist()
            ablated, messages = arrays.pop("ablated", None), tuple(arrays.pop("messages").tolist())
            decoder = None if len(probabilities) else Decoder.load(self.directory / f"{key}.amanet", model)
        except OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, AmanetError:
            return None
        return FoldResult(classes, probabilities, threshold, cpu_seconds, arrays, decoder, ablated, messages)

    def save_result(self, key: str, result: FoldResult) -> None:
        if result.decoder is not None:
            if is_custom_estimator(result.decoder.recipe.model):  # no model file can store it
                return
            result.decoder.save(self.directory / f"{key}.amanet")
        arrays = {"classes": result.classes, "probabilities": result.probabilities, **result.explanation}
        arrays["messages"] = np.array(result.messages, str)
        if result.ablated_probabilities is not None:
            arrays["ablated"] = result.ablated_probabilities
        with write_atomically(self.directory / f"{key}.npz") as path:
            np.savez(path, allow_pickle=False, scalars=[result.threshold, result.cpu_seconds], **arrays)


def hash_trials(trials: Trials) -> str:
    """Return a hash of the signal and its metadata, excluding file names."""
    digest = hashlib.sha256(np.ascontiguousarray(trials.X).data)
    columns = [getattr(trials, name).tolist() for name in PER_TRIAL_FIELDS if name != "source"]
    layout = (trials.X.shape, trials.sfreq, trials.ch_names, trials.tmin, trials.preprocessing)
    digest.update(repr((layout, columns)).encode())
    return digest.hexdigest()


def hash_decoder(decoder: Decoder) -> str:
    """Return a hash of a decoder's fitted arrays that serialization preserves."""
    if is_custom_estimator(decoder.recipe.model):
        return hashlib.sha256(cloudpickle.dumps(decoder.model)).hexdigest()
    return str(joblib.hash(decoder.model.arrays()))


def get_library_versions() -> dict[str, str | None]:
    """Return each library's version, or None if it is not installed, without importing it."""
    return {name: next((package.version for package in distributions(name=name)), None) for name in LIBRARIES}


@cache
def hash_code(directory: Path = PACKAGE_DIRECTORY) -> str:
    """Return a hash of the library versions, the pretrained model and the training source."""
    digest = hashlib.sha256(repr((get_library_versions(), get_pretrained_digest())).encode())
    for pattern in TRAINING_SOURCES:
        for path in sorted(path for path in directory.glob(pattern) if path.suffix == ".py"):
            digest.update(path.read_text(encoding="utf-8").encode())  # text mode normalizes line endings
    return digest.hexdigest()
