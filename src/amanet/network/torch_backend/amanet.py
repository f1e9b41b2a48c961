"""AMANet: Wang, Wang, Chang, Wu and Hu, Front. Neurorobot. 19 (2026), doi 10.3389/fnbot.2025.1704111."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Self

import torch
from torch import Tensor, nn

from amanet.network.architecture import Architecture, AttentionKind, RemovableBlock
from amanet.network.parameters import Parameters
from amanet.network.torch_backend.autograd import describe_structure, forward_fused
from amanet.network.torch_backend.blocks import build_block


class AMANet(nn.Module):
    """AMANet as a PyTorch module, from windows (batch, n_chans, n_times) to logits (batch, n_outputs).

    Float32 CPU tensors run on the fused Numba kernels. Hooks, replaced layers, an input gradient, tracing
    and autocast select the standard modules, which `forward_plain` always uses.

    Parameters
    ----------
    n_chans, n_outputs, n_times : int
        The numbers of input channels, classes and samples per window (at least 32).
    kernel_sizes : sequence of int
        The kernel size of each branch of the multi-scale block.
    n_filters, depth, n_separable_filters : int
        F1, D and F2 in the paper.
    temporal_taps, separable_taps : int
        K1/4 and K2 in the paper.
    attention : {"eca", "se", "cbam", "none"}
        The attention block.
    dropout : float
        The dropout probability.
    without : collection of str
        The blocks to ablate. "multiscale" becomes one 16-tap branch, "spatiotemporal" the mean over
        channels and its pooling, and "separable" its pooling.
    """

    def __init__(
        self,
        n_chans: int,
        n_outputs: int,
        n_times: int,
        *,
        kernel_sizes: Sequence[int] = Architecture.kernel_sizes,
        n_filters: int = Architecture.n_filters,
        depth: int = Architecture.depth,
        n_separable_filters: int = Architecture.n_separable_filters,
        temporal_taps: int = Architecture.temporal_taps,
        separable_taps: int = Architecture.separable_taps,
        attention: AttentionKind = Architecture.attention,
        dropout: float = Architecture.dropout,
        without: Collection[RemovableBlock] = Architecture.without,
    ) -> None:
        super().__init__()
        self.n_chans, self.n_outputs, self.n_times = n_chans, n_outputs, n_times
        self.architecture = Architecture(
            n_chans, n_outputs, n_times, tuple(kernel_sizes), n_filters, depth, n_separable_filters,
            temporal_taps, separable_taps, attention, dropout, tuple(without),
        )  # fmt: skip
        layers = self.architecture.layers
        self.multiscale = build_block("multiscale", layers)
        self.spatiotemporal = build_block("spatiotemporal", layers)
        self.attention = build_block("attention", layers)
        self.separable = build_block("separable", layers)
        self.classifier = build_block("classifier", layers)
        self.initial_structure = describe_structure(self)

    @classmethod
    def from_parameters(cls, parameters: Parameters) -> Self:
        """Return a module in evaluation mode that holds a copy of `parameters`."""
        with torch.device("meta"):  # skips initialization, which would advance the global generator
            module = cls(**asdict(parameters.architecture))
        state = {key: torch.tensor(array) for key, array in parameters.state.items()}
        module.load_state_dict(state, assign=True)
        return module.eval()

    def forward(self, windows: Tensor) -> Tensor:
        """Return the logits, from the fused kernels where they apply."""
        logits = forward_fused(self, self.architecture, self.initial_structure, windows)
        return self.forward_plain(windows) if logits is None else logits

    def forward_plain(self, windows: Tensor) -> Tensor:
        """Return the logits from the standard PyTorch modules."""
        maps = self.spatiotemporal(self.multiscale(windows.unsqueeze(1)))
        return self.classifier(self.separable(self.attention(maps)))
