"""The model file: safetensors arrays, a JSON header, and a checksum of both."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from amanet.data.duplicates.signature import Signature
from amanet.decoding.idle_state import IdleModel
from amanet.decoding.model_header import ModelHeader, encode_classes
from amanet.decoding.state import DecoderState
from amanet.exceptions import AmanetError
from amanet.models.base import Model, ModelCodeError, select_arrays
from amanet.models.registry import attach_custom_model, check_serializable, get_model_class
from amanet.signal.alignment import Alignment
from amanet.utils.files import write_atomically

FORMAT_VERSION = 2
MAX_FILE_BYTES = 2**29
_HEADER_FIELDS = (
    "ch_names",
    "sfreq",
    "threshold",
    "simulated",
    "events",
    "window",
    "physionet_runs",
    "uses_pretrained",
    "description",
)
_ARRAY_FIELDS = ("amplitudes", "fingerprints")
_COMPOSITE_FIELDS = ("alignment", "signature", "idle")  # each stores its arrays under its own prefix


def save_state(state: DecoderState, path: Path) -> None:
    """Write `state` to a model file atomically."""
    check_serializable(state.recipe)
    if not state.is_template:  # a file's name can identify its subject
        state = replace(state, signature=state.signature.remove_names())
    classes, class_type = encode_classes(state.classes)
    fields = {name: getattr(state, name) for name in ("recipe", *_HEADER_FIELDS)}
    draft = ModelHeader.model_construct(
        n_times=state.model.n_times, classes=classes, class_type=class_type, **fields
    )
    try:
        header = ModelHeader.model_validate_json(
            draft.model_dump_json(warnings=False, fallback=np.generic.item)
        )
    except ValidationError as error:
        raise AmanetError(f"A model file cannot store this decoder: {_format_first_error(error)}.") from error
    arrays = {f"model.{name}": array for name, array in state.model.arrays().items()}
    arrays |= {name: getattr(state, name) for name in _ARRAY_FIELDS}
    for name in _COMPOSITE_FIELDS:
        if part := getattr(state, name):
            arrays |= {f"{name}.{key}": array for key, array in part.to_arrays().items()}
    if key := _find_non_finite(arrays):
        raise AmanetError(
            f"Training diverged: {key} is not finite. Check the signal, or lower learning_rate."
        )
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_model_file(header.model_dump_json(), arrays))


def encode_model_file(header: str, arrays: dict[str, np.ndarray]) -> bytes:
    """Return the contents of a model file."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"amanet_format": str(FORMAT_VERSION), "header": header, "sha256": _hash_file(header, arrays)}
    return safetensors.numpy.save(arrays, metadata)


def load_state(path: Path, custom_model: Any = None) -> DecoderState:
    """Read and validate a model file."""
    header_json, arrays = read_model_file(path)
    try:
        header = ModelHeader.model_validate_json(header_json)
    except ValidationError as error:
        raise _build_format_error(path, _format_first_error(error)) from error
    recipe = attach_custom_model(header.recipe, custom_model)
    model_class = get_model_class(recipe)
    shape = len(header.ch_names), len(header.classes)
    try:
        _check_arrays(header, arrays)
        fields: dict[str, Any] = {name: arrays[name] for name in _ARRAY_FIELDS}
        fields["idle"] = IdleModel.from_arrays(select_arrays("idle.", arrays), *shape)
        fields["signature"] = Signature.from_arrays(select_arrays("signature.", arrays))
        alignment = (
            Alignment.from_arrays(select_arrays("alignment.", arrays), *shape) if recipe.align else None
        )
        model = model_class(recipe, len(header.ch_names), header.n_times, len(header.classes))
        _restore_model(model, select_arrays("model.", arrays))
    except ModelCodeError:
        raise
    except Exception as error:  # each model and library raises a different type for mismatched arrays
        raise _build_format_error(
            path, f"its arrays do not match its header: {str(error)[:100]!r}"
        ) from error
    fields |= {name: getattr(header, name) for name in _HEADER_FIELDS}
    return DecoderState(model=model, classes=header.decode_classes(), alignment=alignment, **fields)


def read_model_file(path: Path) -> tuple[str, dict[str, np.ndarray]]:
    """Return a model file's JSON header and arrays, after checking its size, version and checksum."""
    try:
        if not path.is_file():
            raise AmanetError(
                f"There is no model file {path}. Check the path, or create one with amanet train."
            )
        if path.stat().st_size > MAX_FILE_BYTES:
            raise AmanetError(
                f"{path} exceeds the {MAX_FILE_BYTES >> 20} MiB model file limit. Check the path."
            )
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(metadata.get("amanet_format", ""), path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except OSError as error:
        raise AmanetError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: dtypes that NumPy lacks
        raise _build_format_error(path, "it is truncated or has another format") from error
    header = metadata.get("header", "")
    if metadata.get("sha256") != _hash_file(header, arrays):
        raise _build_format_error(path, "its checksum does not match")
    # The one migration from format 1: its per-trial sketches are dropped. Later additions are optional.
    arrays.pop("sketches", None)
    return header, arrays


def _check_version(version: str, path: Path) -> None:
    if version.isdecimal() and len(version) < 9 and int(version) > FORMAT_VERSION:
        raise AmanetError(
            f"{path} has model format {version}, newer than the supported {FORMAT_VERSION}. Upgrade amanet."
        )
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise _build_format_error(path, "it has no valid amanet_format")


def _check_arrays(header: ModelHeader, arrays: dict[str, np.ndarray]) -> None:
    if name := _find_non_finite(arrays):
        raise ValueError(f"{name} is not finite")
    if arrays["amplitudes"].shape != (len(header.ch_names),) or not 1e-30 < arrays["amplitudes"].max() < 1e30:
        raise ValueError("amplitudes")
    if arrays["fingerprints"].ndim != 1 or arrays["fingerprints"].dtype != np.uint64:
        raise ValueError("fingerprints")


def _find_non_finite(arrays: dict[str, np.ndarray]) -> str | None:
    return next((name for name, array in arrays.items() if not np.isfinite(array).all()), None)


def _restore_model(model: Model, arrays: dict[str, np.ndarray]) -> None:
    """Restore `model` and run it once, so that every file that loads also predicts."""
    model.restore(arrays)
    if model.min_times > model.n_times:
        raise ValueError("the window is longer than n_times")
    noise = np.random.default_rng(0).standard_normal((1, model.n_chans, model.min_times), np.float32)
    probabilities = model.predict_proba(noise)
    if probabilities.shape != (1, model.n_classes) or not np.isfinite(probabilities).all():
        raise ValueError("the model returns invalid probabilities")


def _hash_file(header: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"\n{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _format_first_error(error: ValidationError) -> str:
    details = error.errors()[0]
    location = ".".join(map(str, details["loc"]))
    return " ".join(f"{location} {details['msg'].removeprefix('Value error, ')}".split())[:200]


def _build_format_error(path: Path, reason: str) -> AmanetError:
    return AmanetError(
        f"{path} is corrupted or not a model file ({reason}). Copy it again, or run amanet train."
    )
