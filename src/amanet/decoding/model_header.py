"""The JSON header of a model file, validated before a model is built from it."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from amanet.data.limits import MAX_CHANNELS, MAX_CLASSES, check_sfreq
from amanet.data.selection import validate_window
from amanet.decoding.limits import check_model_size
from amanet.models.recipes import Recipe
from amanet.utils.validation import Probability


class ModelHeader(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    recipe: Recipe
    n_times: int
    classes: Annotated[list[bool] | list[int] | list[float] | list[str], Field(max_length=MAX_CLASSES)]
    class_type: Literal[
        "str", "bytes", "bool", "float16", "float32", "float64",
        "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    ]  # fmt: skip
    ch_names: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CHANNELS)]
    sfreq: float
    threshold: Probability
    simulated: bool
    events: dict[str, str] | None
    window: tuple[float, float]
    physionet_runs: tuple[int, ...] = Field((), exclude_if=lambda runs: not runs)
    uses_pretrained: bool = False
    description: Annotated[str, Field(max_length=10_000)] = ""

    def decode_classes(self) -> np.ndarray:
        if self.class_type == "bytes":
            return np.char.encode(np.array(self.classes, str))
        try:
            with np.errstate(over="ignore"):
                return np.array(self.classes, self.class_type)
        except OverflowError as error:
            raise ValueError(f"classes overflow {self.class_type}") from error

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        classes = self.decode_classes()
        if len(classes) < 2 or encode_classes(np.unique(classes))[0] != self.classes:
            raise ValueError("classes must be 2 or more unique, sorted values")
        if len(set(self.ch_names)) < len(self.ch_names):
            raise ValueError("ch_names must be unique")
        check_sfreq(self.sfreq, "The header")
        check_model_size(self.recipe, len(self.ch_names), self.n_times)
        start, stop = validate_window(self.window)
        if abs(stop - start - self.n_times / self.recipe.sfreq) > 0.1:
            raise ValueError("window must span n_times samples")
        return self


def encode_classes(classes: np.ndarray) -> tuple[list, str]:
    """Return `classes` as JSON values, and the name of their type."""
    if classes.dtype.kind == "S":
        return np.char.decode(classes).tolist(), "bytes"
    return classes.tolist(), "str" if classes.dtype.kind == "U" else classes.dtype.name
