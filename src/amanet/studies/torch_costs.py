"""Operation and memory counts of a PyTorch network."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

LAYER_FUNCTIONS = {
    *("conv1d", "conv2d", "linear", "gru", "lstm", "batch_norm", "layer_norm"),
    *("elu", "relu", "gelu", "avg_pool1d", "avg_pool2d", "max_pool1d", "max_pool2d"),
}


def count_network_costs(network: torch.nn.Module, n_chans: int, n_times: int) -> dict[str, Any]:
    """Return the parameter count, and the multiply-accumulates and output bytes of one forward pass."""
    # AMANet's fused kernels bypass PyTorch's counters.
    forward = getattr(network, "forward_plain", network)
    with FlopCounterMode(display=False) as operations, _OutputByteCounter() as outputs:
        forward(torch.zeros(1, n_chans, n_times))
    return {
        "parameters": sum(weights.numel() for weights in network.parameters() if weights.requires_grad),
        "macs": operations.get_total_flops() // 2,
        "memory_bytes": outputs.n_bytes,
    }


class _OutputByteCounter(TorchFunctionMode):
    """Intercepts functions, so that module-based and functional layers count equally."""

    n_bytes = 0

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if function.__name__ in LAYER_FUNCTIONS:
            self.n_bytes += (result[0] if isinstance(result, tuple) else result).nbytes
        return result
