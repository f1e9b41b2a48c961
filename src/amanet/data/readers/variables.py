"""Named arrays of a .mat, .npz or .npy file: their lookup, their listing and the roles that they play."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from amanet.data.readers.annotations import normalize_marker
from amanet.data.selection import Selection, split_items
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

ROLES = ("signal", "labels", "onsets", "sfreq", "channels")
# Conventional names, in lower case and without underscores.
ROLE_PATTERNS = {
    "labels": r"y|(class|true|trial)?labels?|class|targets?|markers?|trig(gers?)?",
    "sfreq": r"fs|sfreq|srate|fsample|sampfreq|sampl(e|ing)(rate|freq(uency)?)",
    "channels": r"(ch|chan|channel)(names?|labels?)|clab|channels|chans?|electrodes",
}
MIN_SIGNAL_VALUES = 64
MAX_LISTED_CELLS = 3


@dataclass(frozen=True, eq=False)
class Variables:
    """A tree of structures (dicts), cell arrays (lists) and arrays, and the options that name its parts."""

    root: Mapping[str, Any]
    source: str
    selection: Selection

    @cached_property
    def requested(self) -> dict[str, str]:
        """Role → variable name, from `selection.variables`."""
        option = self.selection.variables
        items = [f"{role}={name}" for role, name in option.items()] if isinstance(option, Mapping) else option
        pairs = [[side.strip() for side in item.split("=")] for item in split_items(items)]
        for pair in pairs:
            if len(pair) != 2 or pair[0] not in ROLES:
                raise self.build_error(
                    f"cannot be read with `variables={'='.join(pair)!r}`. Write ROLE=NAME with the roles "
                    f"{format_list(ROLES)}."
                )
        return {pair[0]: pair[1] for pair in pairs}

    @cached_property
    def leaves(self) -> dict[str, Any]:
        return dict(_iterate_leaves(self.root, ""))

    def get(self, name: str) -> Any:
        """Return the variable at a path such as data.x. A number selects a cell or a column, from 1."""
        value: Any = self.root
        for key in [name] if name in self.root else re.findall(r"[^.{}()]+", name):
            items = value.T if isinstance(value, np.ndarray) and value.ndim == 2 else value
            if isinstance(value, Mapping) and key in value:
                value = value[key]
            elif isinstance(items, list | np.ndarray) and key in map(str, range(1, len(items) + 1)):
                value = items[int(key) - 1]
            else:
                raise self.build_error(f"has no variable {name}. Check `variables`.")
        return value

    def find(self, role: str) -> Any:
        """Return the variable that `variables` gives for `role`, or else the one with a conventional name."""
        if role in self.requested:
            return self.get(self.requested[role])
        pattern = ROLE_PATTERNS.get(role, "")
        names = [
            name
            for name in self.leaves
            if re.fullmatch(pattern, name.rpartition(".")[2].replace("_", "").lower())
        ]
        prefix = self.requested.get("signal", "").rpartition(".")[0]
        names = [name for name in names if name.rpartition(".")[0] == prefix] or names
        return self.leaves[names[0]] if len(names) == 1 else None

    def list_signals(self) -> list[str]:
        """Return the names of the arrays that are large enough to be the signal, largest first."""
        sizes = {name: _count_signal_values(value) for name, value in self.leaves.items()}
        threshold = max(MIN_SIGNAL_VALUES, max(sizes.values(), default=0) / 20)
        return sorted((name for name in sizes if sizes[name] >= threshold), key=lambda name: -sizes[name])

    def describe(self) -> str:
        leaves = sorted(self.leaves.items(), key=lambda item: item[0].count("."))
        return format_list((f"{name} ({_describe_value(value)})" for name, value in leaves), 24) or "none"

    def build_error(self, message: str) -> AmanetError:
        listing = "" if list(self.root) == [""] else f" Its variables are: {self.describe()}."
        return AmanetError(f"{self.source} {message}{listing}")


def is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiu"


def list_texts(value: Any) -> list[str]:
    """Return a cell array, a character matrix or a vector as strings. An empty cell or NaN gives ""."""
    items = value if isinstance(value, list) else [] if value is None else np.ravel(value).tolist()
    cells = (np.ravel(item) for item in items)
    texts = (
        normalize_marker(cell[0]).strip("\0") if cell.size and cell[0] is not None else "" for cell in cells
    )
    return ["" if text == "nan" else text for text in texts]


def list_structs(value: Any, key: str) -> list[dict[str, Any]]:
    """Return a structure, or a cell or structure array, as a list. `key` is a field that holds one array."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict) and key in item]
    if not isinstance(value, dict) or key not in value:
        return []
    if not isinstance(value[key], list):
        return [value]
    # pymatreader returns a structure array as one list per field.
    return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]


def _iterate_leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _iterate_leaves(item, f"{path}.{key}".removeprefix("."))
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        for number, item in enumerate(value[:MAX_LISTED_CELLS], 1):
            yield from _iterate_leaves(item, f"{path}.{number}")
    else:
        yield path, value


def _count_signal_values(value: Any) -> int:
    if isinstance(value, list):
        return sum(item.size for item in value if is_numeric(item) and item.ndim == 2)
    return value.size if is_numeric(value) and value.ndim in (2, 3) and value.size > max(value.shape) else 0


def _describe_value(value: Any) -> str:
    if isinstance(value, list):
        return f"{len(value)} cells"
    if isinstance(value, np.ndarray) and value.size != 1:
        return "×".join(map(str, value.shape))
    return "text" if isinstance(value, str) else format_list(list_texts(value))[:12] or "object"
