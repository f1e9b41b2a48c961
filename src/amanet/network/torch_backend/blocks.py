"""PyTorch modules for the layer specifications. Feature maps have shape (batch, n_maps, n_chans, n_times)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from amanet.network import architecture as specs
from amanet.network.torch_backend.attention import ATTENTION_MODULES


class TemporalConv(nn.Conv2d):
    """A convolution along time with "same" padding and no bias."""

    def __init__(self, n_in: int, n_out: int, n_taps: int, *, groups: int = 1) -> None:
        super().__init__(n_in, n_out, (1, n_taps), groups=groups, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(F.pad(maps, specs.compute_padding(self.kernel_size[1])))


class MultiScale(nn.Module):
    """Temporal filters of several lengths on every channel, merged by a pointwise convolution."""

    def __init__(self, spec: specs.MultiScaleSpec) -> None:
        super().__init__()
        self.filters = nn.ModuleList(map(build_module, spec.filters))
        self.norms = nn.ModuleList(map(build_module, spec.norms))
        self.merge = build_module(spec.merge)

    def forward(self, maps: Tensor) -> Tensor:
        scales = [F.elu(norm(conv(maps))) for conv, norm in zip(self.filters, self.norms, strict=True)]
        return self.merge(torch.cat(scales, dim=1))


class ChannelMean(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(2, keepdim=True)


def build_module(spec: specs.LayerSpec) -> nn.Module:
    """Return a newly initialized module for `spec`."""
    match spec:
        case specs.MultiScaleSpec():
            return MultiScale(spec)
        case specs.ConvSpec(kind="temporal" | "depthwise"):
            return TemporalConv(spec.n_in, spec.n_out, spec.size, groups=spec.groups)
        case specs.ConvSpec():
            return nn.Conv2d(spec.n_in, spec.n_out, spec.kernel_shape, groups=spec.groups, bias=False)
        case specs.ChannelMeanSpec():
            return ChannelMean()
        case specs.BatchNormSpec():
            return nn.BatchNorm2d(spec.n_maps, spec.eps, spec.momentum)
        case specs.EluSpec():
            return nn.ELU()
        case specs.AveragePoolSpec():
            return nn.AvgPool2d((1, spec.size))
        case specs.DropoutSpec():
            return nn.Dropout(spec.probability)
        case specs.AttentionSpec():
            return ATTENTION_MODULES[spec.kind](spec.n_maps)
        case specs.FlattenSpec():
            return nn.Flatten()
        case specs.LinearSpec():
            return nn.Linear(spec.n_in, spec.n_out)
    raise TypeError(f"No PyTorch module implements {spec}.")


def build_block(name: str, layers: Iterable[specs.LayerSpec]) -> nn.Module:
    """Return the layer called `name`, or else the sequence of the layers under that prefix."""
    block = nn.Sequential()
    for spec in layers:
        if spec.name == name:
            return build_module(spec)
        if spec.name.startswith(f"{name}."):
            block.add_module(spec.name.removeprefix(f"{name}."), build_module(spec))
    return block
