"""The description of a model file."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amanet.utils.formatting import format_command

MODEL_SUFFIX = ".amanet"
PRETRAINED_NAME = "pretrained"


@dataclass(frozen=True)
class ModelInspection:
    """The result of `amanet.inspect` for a model file. The fields are the keys of its JSON output."""

    file: str
    kind: str  # "model"
    model: str  # the recipe's model
    classes: list[str]
    events: dict[str, str]  # marker → class in training
    channels: list[str]
    n_channels: int
    any_montage: bool  # whether other 10-10 electrodes may replace `channels`
    sfreq: float  # of the training data
    model_sfreq: float
    band: list[float]
    window: list[float]
    aligned: bool
    threshold: float
    simulated: bool
    uses_pretrained: bool
    training_files: list[str]
    training_seconds: float
    description: str
    command: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def is_model_path(path: str | os.PathLike) -> bool:
    """Return whether `path` denotes a model, without importing the decoder."""
    if os.fspath(path) == PRETRAINED_NAME or Path(path).suffix == MODEL_SUFFIX:
        return not Path(path).is_dir()
    try:
        with Path(path).open("rb") as file:  # a safetensors file has its JSON header at byte 8
            return file.read(10)[4:] == b'\0\0\0\0{"'
    except OSError:
        return False


def inspect_model(path: str | os.PathLike) -> ModelInspection:
    """Describe a model from its header, which a custom network's file allows without that network's class."""
    from amanet.data.duplicates.signature import Signature
    from amanet.data.readers.errors import convert_read_errors
    from amanet.decoding import pretrained, serialization
    from amanet.decoding.model_header import ModelHeader
    from amanet.models.base import select_arrays
    from amanet.models.recipes import TEMPLATE_MODEL

    is_shipped = pretrained.is_pretrained_name(path)
    model_path = pretrained.PRETRAINED_PATH if is_shipped else Path(path)
    with convert_read_errors(model_path, "utf-8"):
        text, arrays = serialization.read_model_file(model_path)
        header = ModelHeader.model_validate_json(text)
        signature = Signature.from_arrays(select_arrays("signature.", arrays))
    return ModelInspection(
        file=os.fspath(path),
        kind="model",
        model=header.recipe.model,
        classes=list(map(str, header.decode_classes().tolist())),
        events=dict(header.events or {}),
        channels=list(header.ch_names),
        n_channels=len(header.ch_names),
        any_montage=header.recipe.model == TEMPLATE_MODEL,
        sfreq=header.sfreq,
        model_sfreq=header.recipe.sfreq,
        band=list(header.recipe.band),
        window=list(header.window),
        aligned=bool(header.recipe.align),
        threshold=header.threshold,
        simulated=header.simulated,
        uses_pretrained=is_shipped or header.uses_pretrained,
        training_files=list(filter(None, signature.names)),
        training_seconds=signature.duration,
        description=header.description,
        command=format_command(["amanet", "predict", os.fspath(path), "RECORDING"]),
    )
