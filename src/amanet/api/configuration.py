"""The resolved configuration of a run: its arguments as the TOML file that `--config` reads."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from amanet.data.selection import Selection, split_items
from amanet.data.subjects import list_sources
from amanet.decoding.pretrained import is_pretrained_name
from amanet.models.custom import CustomModel
from amanet.models.hyperparameters import OPTIONAL_FIELDS
from amanet.models.recipes import Recipe
from amanet.utils.files import write_atomically
from amanet.utils.formatting import OPTION_NAMES
from amanet.utils.option_text import NONE_TEXT

CONFIGURATION_NAME = "resolved.toml"
OBJECT_PREFIX = "<Python object"
OMITTED_ARGUMENTS = ("progress", "note", "changes", "hyperparameters")


def format_configuration(command: str, arguments: Mapping[str, Any], recipes: Mapping[str, Recipe]) -> str:
    """Return the `arguments` of the function `command` as TOML, with the `recipes` that they resolve to.

    `arguments["changes"]` holds all hyperparameters.
    """
    options = {name: value for name, value in arguments.items() if name not in OMITTED_ARGUMENTS}
    document = _convert_options(options) | {"set": _convert_value(arguments["changes"])}
    text = tomli_w.dumps({key: value for key, value in document.items() if value not in ([], {})})
    lines = [f"Written by amanet {version('amanet')}. Repeat the run with: amanet {command} --config FILE"]
    if OBJECT_PREFIX in text:
        lines.append("First replace each Python object below with a file, or with module:Class.")
    recipe_lines = "".join(f"# {name!r}: {recipe!r}\n" for name, recipe in recipes.items())
    return "".join(f"# {line}\n" for line in lines) + f"{text}\n# The resolved recipes:\n{recipe_lines}"


def write_configuration(model_path: Path, text: str) -> None:
    """Write the configuration `text` beside the model file that it produced."""
    with write_atomically(model_path.with_suffix(f".{CONFIGURATION_NAME}")) as path:
        path.write_text(text, "utf-8", errors="backslashreplace")


def _convert_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return keyword arguments under their command-line names."""
    document: dict[str, Any] = {}
    for name, value in options.items():
        if value is None:
            continue
        if isinstance(value, Selection):
            document |= _convert_options({field.name: getattr(value, field.name) for field in fields(value)})
        elif name in ("sources", "test"):
            document["files" if name == "sources" else name] = list(map(_convert_path, list_sources(value)))
        elif name in ("out", "base"):
            document[name] = _convert_path(value)
        elif name == "labelled":
            document["unlabelled"] = not value
        elif name == "test_sessions":
            document["test-sessions"] = ",".join(split_items(value))
        elif name == "datasets":
            document[name] = {key: _convert_options(dataset) for key, dataset in value.items()}
        elif name == "models":  # the table, not the option --model
            document[name] = _convert_value(value)
        else:
            document[OPTION_NAMES.get(name, name).replace("_", "-")] = _convert_value(value)
    return document


def _convert_path(source: Any) -> Any:
    if isinstance(source, str | os.PathLike) and not is_pretrained_name(source):
        return str(Path(source).absolute())
    return _convert_value(source)


def _convert_value(value: Any) -> Any:
    """Return `value` as TOML types. A class becomes module:Class, and any other object a placeholder."""
    value = value.source if isinstance(value, CustomModel) else value
    value = value.tolist() if type(value).__module__ == "numpy" else value
    if value is None:
        return NONE_TEXT
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Recipe):
        disabled = {name: False for name in OPTIONAL_FIELDS if getattr(value, name) is None}
        return _convert_value(vars(value) | disabled)
    if isinstance(value, Mapping):
        return {str(key): _convert_value(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return list(map(_convert_value, value))
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
        return f"{module}:{name}"
    return f"{OBJECT_PREFIX} {name or type(value).__name__}>"
