"""The digest of a custom model's parameters and source files, which invalidates its cached folds."""

import ast
import hashlib
import importlib.util
import inspect
import io
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import cloudpickle

from amanet.exceptions import AmanetError


class _RecordingPickler(cloudpickle.Pickler):
    """Records the modules that define the pickled classes and functions."""

    module_names: frozenset[str] = frozenset()

    def reducer_override(self, value: Any) -> Any:
        self.module_names |= _get_module_names([value])
        return super().reducer_override(value)


def compute_source_digest(source: Any) -> str:
    """Hash the pickled `source`, its defining modules, and the local modules that those import."""
    pickler = _RecordingPickler(stream := io.BytesIO())
    try:
        pickler.dump(source)
    except (pickle.PicklingError, TypeError) as error:
        raise AmanetError(f"`model` cannot be copied for each fold ({error}). Pass its class.") from error
    digest = hashlib.sha256(stream.getvalue())
    for path in sorted(_find_source_files(pickler.module_names)):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def _find_source_files(root_names: frozenset[str]) -> set[Path]:
    """Return the files of the modules `root_names` and, transitively, of the local modules they import."""
    files, visited, pending = set[Path](), {""}, set(root_names)
    while pending := pending - visited:
        visited.add(name := pending.pop())
        package, parent = name.partition(".")[0], name.rpartition(".")[0]
        if package == "amanet":  # the fold cache hashes amanet itself
            continue
        pending.add(parent)
        module = sys.modules.get(name)
        path = Path(getattr(module, "__file__", None) or getattr(_find_spec(name), "origin", None) or "")
        if {"site-packages", "dist-packages"} & set(path.parts):
            # Parsing a library takes seconds, so hash the whole package if it defines part of the model.
            if name == package and any(root.partition(".")[0] == package for root in root_names):
                files.update(path.parent.rglob("*.py") if path.stem == "__init__" else [path])
        elif path.is_file() and not path.is_relative_to(sysconfig.get_path("stdlib")):
            files.add(path)
            pending.update(_parse_imports(path, name if path.stem == "__init__" else parent))
            pending |= _get_module_names(getattr(module, "__dict__", {}).values())  # dynamic imports
    return files


def _get_module_names(values: Iterable[Any]) -> set[str]:
    definitions = [v for v in values if inspect.ismodule(v) or inspect.isclass(v) or inspect.isfunction(v)]
    return {value.__name__ if inspect.ismodule(value) else value.__module__ or "" for value in definitions}


def _parse_imports(path: Path, package: str) -> Iterator[str]:
    """Yield the names that any import statement in `path`, including those in functions, may refer to."""
    with suppress(SyntaxError):  # extension modules are hashed but not parsed
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # a relative import outside a package
                    module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{module}.{alias.name}" for alias in node.names)


def _find_spec(name: str) -> ModuleSpec | None:
    """Locate module `name` without importing its parent packages, as `importlib.util.find_spec` would."""
    parent, _, child = name.rpartition(".")
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not parent:
        return importlib.util.find_spec(name)
    locations = getattr(_find_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(child, list(locations)) if locations else None
