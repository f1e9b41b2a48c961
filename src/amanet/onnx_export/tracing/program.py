"""Tracing of code with control flow and with state that persists between runs of the graph."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from amanet.onnx_export.tracing import functions  # noqa: F401 (registers the NumPy functions)
from amanet.onnx_export.tracing.builder import GraphBuilder
from amanet.onnx_export.tracing.tensor import (
    Tensor,
    UndecidedConditionError,
    convert_to_tensor,
    finish_subgraph,
)


class Program:
    """A graph whose input `state` holds the declared attributes of Python objects, as one vector.

    A vector of zeros selects their initial values.
    """

    def __init__(self) -> None:
        self.builder = GraphBuilder()
        self.state_size = 0
        self._attributes: list[tuple[object, str]] = []
        self.is_started = self._read_state(True)

    def convert(self, value: Any) -> Any:
        """Return the constant `value` as a tensor."""
        return convert_to_tensor(self.builder, value)

    def declare_state(self, owner: object, *names: str) -> None:
        """Replace the attributes `names` of `owner`, which hold their initial values, by tensors."""

        def read_value(initial: Any) -> Any:
            stored = self._read_state(initial)
            return np.where(self.is_started, stored, initial) if np.any(initial) else stored

        for name in names:
            setattr(owner, name, _map_leaves(read_value, getattr(owner, name)))
            self._attributes.append((owner, name))

    def write_state(self) -> Any:
        """Return the state vector for the next run."""
        leaves = [self.convert(leaf) for leaf in _list_leaves(self._get_values())]
        return np.concatenate([np.ones(1), *(leaf.reshape(-1) for leaf in leaves)])

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Trace each path through the conditions in `function`, and select its result and state by them.

        The graph computes all paths, so expensive code belongs in `call_if`.
        """
        initial, outer_assumptions = self._get_values(), self.builder.assumptions

        def trace_path(assumptions: dict[str, bool]) -> Any:
            self._set_values(initial)
            self.builder.assumptions = assumptions
            try:
                return function(*_map_leaves(copy, arguments)), self._get_values()
            except UndecidedConditionError as error:
                condition = error.args[0]
            paths = (trace_path(assumptions | {condition.name: value}) for value in (True, False))
            return _map_leaves(partial(_select_leaf, condition), *paths)

        result, values = trace_path(outer_assumptions)
        self.builder.assumptions = outer_assumptions
        self._set_values(values)
        return result

    def call_if(self, condition: Any, function: Callable[..., Any], *arguments: Any) -> None:
        """Trace `function`, which changes only state, into a branch that runs if `condition` is true."""
        builder, initial = self.builder, self._get_values()
        with builder.open_subgraph():
            self.call(function, *arguments)
            pairs = zip(_list_leaves(initial), _list_leaves(final := self._get_values()), strict=True)
            changes = [(old, new) for old, new in pairs if not _is_same_leaf(old, new)]
            then_branch = finish_subgraph(builder, [], [new for _, new in changes])
        if not changes:
            return
        with builder.open_subgraph():
            else_branch = finish_subgraph(builder, [], [old for old, _ in changes])
        names = iter(
            builder.add_node(
                "If", [condition.name], len(changes), then_branch=then_branch, else_branch=else_branch
            )
        )

        def merge_leaf(old: Any, new: Any) -> Any:
            if _is_same_leaf(old, new):
                return old
            return Tensor(builder, next(names), self.convert(old).example)

        self._set_values(_map_leaves(merge_leaf, initial, final))

    def _read_state(self, example: Any) -> Tensor:
        example = np.asarray(example)
        start, self.state_size = self.state_size, self.state_size + example.size
        values = Tensor(self.builder, "state", 0.0).apply(
            "Slice", np.ones(example.size), [start], [self.state_size]
        )
        return values.reshape(example.shape).astype(example.dtype)

    def _get_values(self) -> list[Any]:
        return _map_leaves(copy, [getattr(owner, name) for owner, name in self._attributes])

    def _set_values(self, values: list[Any]) -> None:
        for (owner, name), value in zip(self._attributes, _map_leaves(copy, values), strict=True):
            setattr(owner, name, value)


def convert_object[Subclass](instance: object, subclass: type[Subclass]) -> Subclass:
    """Return an instance of `subclass` with the attributes of `instance`."""
    converted = object.__new__(subclass)
    vars(converted).update(vars(instance))
    return converted


def _map_leaves(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` to the corresponding arrays, tensors and numbers in nested sequences and objects."""
    first = trees[0]
    if isinstance(first, list | tuple):
        return type(first)(_map_leaves(function, *items) for items in zip(*trees, strict=True))
    if isinstance(first, Tensor) or not hasattr(first, "__dict__"):
        return None if first is None else function(*trees)
    result = copy(first)
    for name in vars(first):
        setattr(result, name, _map_leaves(function, *(getattr(tree, name) for tree in trees)))
    return result


def _list_leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    _map_leaves(leaves.append, tree)
    return leaves


def _is_same_leaf(first: Any, second: Any) -> bool:
    if isinstance(first, Tensor) or isinstance(second, Tensor):
        return getattr(first, "name", None) == getattr(second, "name", None)
    return np.array_equal(first, second)


def _select_leaf(condition: Any, first: Any, second: Any) -> Any:
    return first if _is_same_leaf(first, second) else np.where(condition, first, second)
