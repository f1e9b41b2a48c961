"""Construction of an ONNX graph and its subgraphs, with common subexpression elimination."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class GraphBuilder:
    """Collects nodes and constants, which are identified by name.

    Attributes
    ----------
    nodes : list of onnx.NodeProto
        The nodes of the innermost open graph.
    assumptions : dict
        The value of each condition on the control-flow path that is being traced.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.assumptions: dict[str, bool] = {}
        self.cache: ChainMap[Any, Any] = ChainMap()  # one level per open graph
        self._counter = count()

    def create_name(self) -> str:
        return f"v{next(self._counter)}"

    def add_constant(self, array: np.ndarray) -> str:
        key, cache = (array.dtype, array.shape, array.tobytes()), self.cache.maps[-1]
        if key not in cache:
            cache[key] = self.create_name()
            self.initializers.append(numpy_helper.from_array(array, cache[key]))
        return cache[key]

    def add_node(
        self, operator: str, inputs: Sequence[str], n_outputs: int = 1, **attributes: Any
    ) -> list[str]:
        """Return the output names of a new node, or of an identical one."""
        key = operator, *inputs, repr(attributes)
        if key not in self.cache:
            self.cache[key] = [self.create_name() for _ in range(n_outputs)]
            self.nodes.append(helper.make_node(operator, inputs, self.cache[key], **attributes))
        return self.cache[key]

    @contextmanager
    def open_subgraph(self) -> Iterator[list[onnx.NodeProto]]:
        """Yield the list that receives the nodes added in this context."""
        outer = self.nodes, self.cache
        self.nodes, self.cache = [], self.cache.new_child()
        try:
            yield self.nodes
        finally:
            self.nodes, self.cache = outer
