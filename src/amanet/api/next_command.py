"""The settings that an evaluation changed, and the command that follows from its verdict."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from amanet.data.selection import Selection
from amanet.decoding.options import RECIPE_OPTIONS
from amanet.evaluation.regions import SENSORIMOTOR, group_channels
from amanet.evaluation.verdict import PARTIAL, SUSPECT, WORKS
from amanet.models.recipes import Recipe
from amanet.utils.formatting import OPTION_NAMES, format_command, format_option

MODEL_FILE_NAME = "decoder.amanet"


def list_changed_settings(selection: Selection, recipe: Recipe, preset: Recipe) -> dict[str, Any]:
    """Return the data options that differ from their defaults, and the hyperparameters from `preset`'s."""
    data = {name: _format_value(value) for name, value in _find_changes(selection, Selection()).items()}
    return {"data": data, "recipe": _find_changes(recipe, preset)}


def build_next_command(results: Mapping[str, Any], arguments: Mapping[str, Any]) -> str | None:
    """Return the shell command that follows `evaluate(**arguments)`, or None if they hold Python objects."""
    sources, data_options = arguments["sources"], _find_changes(arguments["selection"], Selection())
    options = {name: arguments[name] for name in ("recipe", "model", "base")}
    if not all(isinstance(value, str | os.PathLike | None) for value in (*sources, *options.values())):
        return None
    options |= {"pretrained": arguments["pretrained"]} | arguments["changes"]
    options = {name: value for name, value in options.items() if value is not None and value != "default"}
    subjects = results["subjects"]
    best = max(subjects, key=lambda subject: (subject["verdict"] == results["verdict"], subject["accuracy"]))

    if results["verdict"] in (WORKS, PARTIAL):
        if len(subjects) > 1:  # a decoder serves one subject
            data_options["subjects"] = best["subject"]
        if (pairs := [pair for pair in best["pairs"] if pair["verdict"] == WORKS]) and len(pairs) < len(
            best["pairs"]
        ):
            classes = max(pairs, key=lambda pair: pair["accuracy"])["classes"]
            events = best["data"]["events"] or dict(zip(classes, classes, strict=True))
            data_options["events"] = {marker: name for marker, name in events.items() if name in classes}
        return _format_words("train", sources, data_options | options | {"out": MODEL_FILE_NAME})
    if results["verdict"] == SUSPECT and "base" not in options:
        channels = best["data"]["channels"]
        if results["controls"]["eyes"]["explains"]:
            return _format_words("evaluate", sources, data_options | options | {"band": (8, 30)})
        if 2 <= len(motor_channels := group_channels(channels)[SENSORIMOTOR]) < len(channels):
            return _format_words("evaluate", sources, data_options | options | {"channels": motor_channels})
    data_options.pop("channels", None)
    return _format_words("inspect", sources[:1], data_options | {"plot": "signal.png"}) if sources else None


def _find_changes[Options: (Selection, Recipe)](options: Options, defaults: Options) -> dict[str, Any]:
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value != getattr(defaults, name)}


def _format_words(command: str, sources: list[Any], options: Mapping[str, Any]) -> str:
    option_names = {"recipe", "model", "base", "out", "plot", *RECIPE_OPTIONS, *vars(Selection())}
    words = ["amanet", command, *map(os.fspath, sources)]
    for name, value in options.items():
        option = OPTION_NAMES.get(name, name).replace("_", "-")
        if name not in option_names:
            words += ["--set", f"{name}={value!r}"]
        elif isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif name in ("window", "band"):
            words += [f"--{option}", *(f"{edge:g}" for edge in value)]
        else:
            for item in value if name == "streams" and not isinstance(value, str) else [value]:
                words += format_option(f"--{option}", _format_value(item))
    return format_command(words)


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
