"""The options --config, --set and --tune.

Cyclopts parses a file's plain keys as it does options. Its tables become keywords of the library's function.
"""

import glob
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, ArgumentCollection, Group, Parameter, Token
from cyclopts.config import Dict

from amanet.data.selection import Selection
from amanet.decoding.options import RECIPE_OPTIONS
from amanet.evaluation.options import SplitOptions
from amanet.exceptions import AmanetError
from amanet.utils.formatting import OPTION_NAMES
from amanet.utils.option_text import NONE_TEXT, parse_values
from amanet.utils.suggestions import suggest_names

TABLE_OPTIONS = ("set", "tune", "recipe", "events", "rename", "variables")
STUDY_TABLES = ("models", "datasets")
DATASET_KEYWORDS = {"files": "sources"} | {
    OPTION_NAMES.get(field.name, field.name).replace("_", "-"): field.name
    for field in (*fields(Selection), *fields(SplitOptions))
}


@Parameter(name="*", group=Group("Experiment"))
@dataclass(frozen=True, kw_only=True)
class ExperimentOptions:
    """The configuration file and the hyperparameters.

    Parameters
    ----------
    config
        A TOML file of options, such as the resolved.toml of an earlier run. The command line overrides it.
    set
        A hyperparameter, such as learning_rate=0.003, or an argument of a custom model. Repeatable.
    tune
        Values to search inside each training set, such as learning_rate=0.001,0.01. Repeatable.
    """

    config: Annotated[Any, Parameter(metavar="PATH")] = None  # after parsing, the file's tables
    set: list[str] | None = None
    tune: list[str] | None = None

    def call_function[Result](self, function: Callable[..., Result], *args: Any, **keywords: Any) -> Result:
        """Call the library's `function` with these options added to `keywords`."""
        from amanet.models.hyperparameters import RECIPE_HYPERPARAMETERS

        tables = dict(self.config or {})
        tables["hyperparameters"] = tables.pop("set", {}) | _parse_table("set", self.set)
        tables["tune"] = tables.get("tune", {}) | _parse_table("tune", self.tune)
        try:
            return function(*args, **keywords | tables)
        except AmanetError as error:
            # Most hyperparameters have no option of their own, so they must not be shown as one.
            names = "|".join(RECIPE_HYPERPARAMETERS - {*RECIPE_OPTIONS})
            raise AmanetError(re.sub(rf"`((?:{names})(?:=[^`]*)?)`", r"\1", str(error))) from error


def apply_configuration(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Give the values in the --config file to the arguments that the command line did not set."""
    by_key = {
        name.removeprefix("--") if name.startswith("--") else argument.field_info.name: argument
        for argument in arguments
        if not argument.children
        for name in argument.names
    }
    if "config" not in by_key or not (tokens := by_key["config"].tokens):
        return
    path = tokens[0].value
    document = _read_document(path)
    valid_keys = by_key.keys() - {"config"} | {*(STUDY_TABLES if commands == ("study",) else ())}
    document = _check_keys(document, valid_keys, f"{path} for amanet {commands[0]}")
    overridden = _list_overridden_keys({key: argument.tokens for key, argument in by_key.items()})

    document = _expand_patterns(_drop_keys(document, overridden))
    if "model" in document and "models" in document:
        raise AmanetError(f"{path} has both model and [models] tables. Keep one of them.")
    tables = {key: document.pop(key) for key in TABLE_OPTIONS if isinstance(document.get(key), dict)}
    for key in ("set", "tune"):
        if key in document:  # as text, like the option
            texts = document.pop(key)
            tables[key] = _parse_table(key, list(map(str, texts if isinstance(texts, list) else [texts])))
    tables = _convert_hyperparameters(tables, overridden, top_level=True)
    for key, convert_entry in (("models", _convert_model), ("datasets", _convert_dataset)):
        if key in document:
            entries = _require_table(document.pop(key), key)
            tables[key] = {
                name: convert_entry(_require_table(entry, f"{key}.{name}"), overridden)
                for name, entry in entries.items()
            }
    for key, value in list(document.items()):
        if not by_key[key].name.startswith("--"):  # positional, which has no option for cyclopts to match
            del document[key]
            for item in value if isinstance(value, list) else [value]:
                by_key[key].append(Token(keyword=key, value=str(item), source=path))
    Dict(document, source=path, use_commands_as_keys=False)(app, commands, arguments)
    tokens[0] = Token(keyword="--config", implicit_value=tables, source="cli")


def _read_document(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise AmanetError(f"Cannot read {path}: {error.strerror}. Check `config`.") from error
    except ValueError as error:
        raise AmanetError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def _check_keys(table: Mapping[str, Any], valid_keys: Collection[str], location: str) -> dict[str, Any]:
    """Return `table` with its keys spelled as options, or reject an unknown key."""
    from amanet.models.hyperparameters import RECIPE_HYPERPARAMETERS

    for key in table:
        if key.replace("_", "-") in valid_keys:
            continue
        remedy = suggest_names(key, valid_keys)
        if key.replace("-", "_") in RECIPE_HYPERPARAMETERS:
            remedy = "Put this hyperparameter in the [set] table, or in a model's table."
        elif key in STUDY_TABLES:
            remedy = "Only amanet study takes it."
        raise AmanetError(f"The key {key!r} is not valid in {location}. {remedy}")
    return {key.replace("_", "-"): value for key, value in table.items()}


def _list_overridden_keys(tokens: Mapping[str, list[Token]]) -> set[str]:
    """Return the keys and hyperparameters that the command line sets, with underscores."""
    keys = {key.replace("-", "_") for key in tokens if tokens[key]} - {"set", "tune"}
    keys |= {
        name for key in ("set", "tune") for name in _parse_table(key, [token.value for token in tokens[key]])
    }
    if keys & {"files", "dataset"}:
        keys |= {"files", "dataset"}
    return keys | ({"models"} if "model" in keys else set())


def _drop_keys(table: Mapping[str, Any], overridden: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key.replace("-", "_") not in overridden}


def _require_table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise AmanetError(f"{name} in `config` must be a table, got {value!r}. See docs/experiments.md.")
    return value


def _expand_patterns(table: dict[str, Any]) -> dict[str, Any]:
    """Expand the wildcards in `files` and `test`, as a shell does on the command line."""
    for key in table.keys() & {"files", "test"}:
        patterns = table[key] if isinstance(table[key], list) else [table[key]]
        table[key] = []
        for pattern in (Path(str(pattern)).expanduser() for pattern in patterns):
            paths = [] if pattern.exists() else sorted(glob.glob(str(pattern), recursive=True))  # noqa: PTH207
            table[key] += paths or [str(pattern)]
    return table


def _convert_dataset(table: Mapping[str, Any], overridden: Collection[str]) -> dict[str, Any]:
    table = _expand_patterns(
        _drop_keys(_check_keys(table, DATASET_KEYWORDS, "a dataset's table"), overridden)
    )
    return {DATASET_KEYWORDS[key]: value for key, value in table.items()}


def _convert_model(table: dict[str, Any], overridden: Collection[str]) -> dict[str, Any]:
    return _convert_hyperparameters(_require_table(table.pop("set", {}), "set") | table, overridden)


def _convert_hyperparameters(
    table: Mapping[str, Any], overridden: Collection[str], *, top_level: bool = False
) -> dict[str, Any]:
    """Return `table` with Python's names and values, and without the hyperparameters in `overridden`."""
    converted = {}
    for key, value in _drop_keys(table, overridden).items():
        if key in ("set", "tune"):
            value = _convert_hyperparameters(_require_table(value, key), overridden)
        elif key == "recipe" and isinstance(value, dict):
            value = _convert_recipe(value)
        elif not top_level:
            value = (
                [_convert_none(item) for item in value] if isinstance(value, list) else _convert_none(value)
            )
        converted[key.replace("-", "_")] = value
    return converted


def _convert_none(value: Any) -> Any:
    return None if value == NONE_TEXT else value


def _convert_recipe(table: Mapping[str, Any]) -> Any:
    """Return the Recipe with the fields in `table`, which a run from Python wrote."""
    from amanet.models.custom import CustomModel
    from amanet.models.hyperparameters import OPTIONAL_FIELDS
    from amanet.models.recipes import PAPER_RECIPE
    from amanet.utils.validation import replace_options

    disabled = {name: None for name in OPTIONAL_FIELDS if table.get(name) is False}
    recipe = replace_options(PAPER_RECIPE, {**table, **disabled})
    return replace(recipe, model=CustomModel.from_source(recipe.model)) if ":" in recipe.model else recipe


def _parse_table(option: str, texts: list[str] | None) -> dict[str, Any]:
    """Return the NAME=VALUES texts of `option` by name. For "set", a single value is not in a list."""
    pairs = {}
    for text in texts or ():
        name, _, values = text.partition("=")
        if not name.strip() or not values.strip():
            raise AmanetError(f"`{option}` requires NAME=VALUE, such as learning_rate=0.003, got {text!r}.")
        items = parse_values(values)
        pairs[name.strip().replace("-", "_")] = items[0] if option == "set" and len(items) == 1 else items
    return pairs
