"""Custom estimators, networks and `Model` subclasses, given as objects or as `module:Class`.

Only an argument from the caller causes an import. A serialized recipe contains just the label.
"""

import inspect
import pkgutil
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

from amanet.exceptions import AmanetError
from amanet.models.base import Model, ModelCodeError
from amanet.models.recipes import NETWORK_FIELDS, WINDOW_FIELDS
from amanet.models.source_digest import compute_source_digest

LABEL_PREFIX = "own "  # part of the model file format


class CustomModel(str):
    """The label "own NAME DIGEST", with a reference to the object that it identifies."""

    source: Any

    @classmethod
    def from_source(cls, source: Any) -> Self:
        """Wrap an estimator, a network class or factory, a `Model` subclass, or a `module:Class` path."""
        if isinstance(source, str):
            source = _import_object(source)
        unwrapped = getattr(source, "func", source)  # functools.partial
        name = getattr(unwrapped, "__name__", type(unwrapped).__name__)
        if hasattr(source, "state_dict") and not inspect.isclass(source):
            raise AmanetError(
                f"`model` is an instance of {name}, but each fold requires a new network. "
                "Pass its class, or a function of (n_chans, n_outputs, n_times)."
            )
        if not (callable(source) or hasattr(source, "fit")):
            raise AmanetError(f"`model` is a {name}, neither an estimator nor a network. See docs/models.md.")
        label = cls(f"{LABEL_PREFIX}{name} {compute_source_digest(source)}")
        label.source = source
        return label

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    @property
    def kind(self) -> Literal["model", "network", "estimator"]:
        if inspect.isclass(self.source) and issubclass(self.source, Model):
            return "model"
        if not hasattr(self.source, "fit"):
            with suppress(ValueError):  # some built-in callables have no signature
                if (
                    hasattr(self.source, "state_dict")
                    or "n_chans" in inspect.signature(self.source).parameters
                ):
                    return "network"
        return "estimator"

    @property
    def recipe_fields(self) -> Collection[str]:
        """The recipe fields that affect this model, besides those of preprocessing."""
        if self.kind == "model":
            return self.source.recipe_fields
        return NETWORK_FIELDS if self.kind == "network" else WINDOW_FIELDS

    def reject_serialization(self) -> NoReturn:
        raise AmanetError(
            f"{get_custom_name(self)} can be evaluated but not saved, because a model file stores arrays and "
            "no pickles. To save it, implement a subclass of amanet.models.base.Model (see docs/models.md)."
        )


def is_custom_estimator(model: str) -> bool:
    return isinstance(model, CustomModel) and model.kind == "estimator"


def get_custom_name(label: str) -> str | None:
    """Return the NAME in a custom model's label, or None for a built-in model."""
    return label.removeprefix(LABEL_PREFIX).rpartition(" ")[0] if label.startswith(LABEL_PREFIX) else None


def _import_object(path: str) -> Any:
    # Unlike `python -m`, a console script does not search the working directory.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise ModelCodeError(
            f"Cannot import {path} ({type(error).__name__}: {error}). `model` must be module:Class, where "
            "the module is installed or in the working directory, and all of its imports succeed."
        ) from error
