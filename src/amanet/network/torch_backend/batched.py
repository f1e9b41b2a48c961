"""AMANet's training pass as matrix products, which remain single calls when `vmap` stacks many networks.

Stacked convolutions would become grouped convolutions, which cuDNN runs one group at a time.
"""

from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional as F

from amanet.network.architecture import ConvSpec, compute_padding
from amanet.network.torch_backend.amanet import AMANet


class BatchedAMANet(nn.Module):
    """The modules of `network` in training mode, under the same state dict keys."""

    def __init__(self, network: AMANet) -> None:
        super().__init__()
        self.architecture = network.architecture
        for name, block in network.train().named_children():
            self.add_module(name, block)

    def forward(self, windows: Tensor) -> Tensor:
        _, channel_reduction, *layers = self.architecture.layers
        branches = self._compute_branches(windows)
        merge = self._get_weight(self.architecture.multiscale.merge).flatten(1)
        if isinstance(channel_reduction, ConvSpec):
            # The merge and the spatial convolution are adjacent and linear, so they form one matrix.
            spatial = self._get_weight(channel_reduction).view(len(merge), -1, windows.shape[1], 1)
            mixing = (spatial * merge[:, None, None]).flatten(0, 1).flatten(1)
            maps = _multiply_batch(mixing, branches.flatten(1, 2))[:, :, None]
        else:
            maps = _multiply_batch(merge, branches.mean(1))[:, :, None]
        for spec in layers:
            match spec:
                case ConvSpec(kind="temporal"):
                    maps = _convolve_spectrally(self._get_weight(spec)[:, :, 0], maps[:, :, 0])[:, :, None]
                case ConvSpec(kind="pointwise"):
                    maps = _multiply_batch(self._get_weight(spec).flatten(1), maps[:, :, 0])[:, :, None]
                case _:
                    maps = self.get_submodule(spec.name)(maps)
        return maps

    def _get_weight(self, spec: ConvSpec) -> Any:
        return self.get_submodule(spec.name).weight

    def _compute_branches(self, windows: Tensor) -> Tensor:
        """Return the multi-scale maps before the merge, shape (batch, n_chans, n_maps, n_times)."""
        spec = self.architecture.multiscale
        norms: list[Any] = [self.get_submodule(norm.name) for norm in spec.norms]
        n_taps = max(conv.size for conv in spec.filters)
        filters = torch.cat([_pad_filters(self._get_weight(conv), n_taps) for conv in spec.filters])
        lagged = F.pad(windows.flatten(0, 1), compute_padding(n_taps)).unfold(-1, windows.shape[-1], 1)
        # Each batch norm folds into its filters, as in numba_backend/multiscale.py.
        # A row of ones applies the bias, and adds the patch mean to the second moments.
        patches = F.pad(lagged, (0, 0, 0, 1), value=1.0)
        moments = torch.bmm(patches, patches.mT).sum(0) / windows.numel()
        patch_mean = moments[-1, :-1]
        covariance = moments[:-1, :-1] - patch_mean[:, None] * patch_mean
        mean, variance = (filters * patch_mean).sum(1), (filters @ covariance * filters).sum(1).clamp(min=0)
        _update_running_statistics(norms, mean.detach(), variance.detach(), windows.numel())
        scale = torch.cat([norm.weight for norm in norms]) * (variance + norms[0].eps).rsqrt()
        bias = torch.cat([norm.bias for norm in norms]) - mean * scale
        folded = torch.cat([filters * scale[:, None], bias[:, None]], dim=1)
        return F.elu(_multiply_batch(folded, patches)).unflatten(0, windows.shape[:2])


def _convolve_spectrally(weight: Tensor, maps: Tensor) -> Tensor:
    """Apply `weight` (n_out, n_in, n_taps) to `maps` (batch, n_in, n_times) as one product per frequency."""
    n_times, n_taps = maps.shape[-1], weight.shape[-1]
    size, start = next_fast_len(n_times + n_taps - 1, real=True), compute_padding(n_taps)[1]
    signal = torch.fft.rfft(maps, size).permute(2, 0, 1)
    response = torch.fft.rfft(weight.flip(-1), size).permute(2, 1, 0)
    return torch.fft.irfft(torch.bmm(signal, response).permute(1, 2, 0), size)[..., start : start + n_times]


def _multiply_batch(weights: Tensor, rows: Tensor) -> Tensor:
    """Multiply item by item, which splits the reduction for the gradient of `weights` into short sums."""
    return torch.bmm(weights.expand(len(rows), -1, -1), rows)


def _pad_filters(weight: Tensor, n_taps: int) -> Tensor:
    n_before = compute_padding(n_taps)[0] - compute_padding(weight.shape[-1])[0]
    return F.pad(weight.flatten(1), (n_before, n_taps - weight.shape[-1] - n_before))


def _update_running_statistics(norms: list[Any], mean: Tensor, variance: Tensor, count: int) -> None:
    statistics = {"running_mean": mean, "running_var": variance * (count / (count - 1))}
    for index, norm in enumerate(norms):
        norm.num_batches_tracked.add_(1)
        for name, values in statistics.items():
            running = norm.get_buffer(name)
            running.add_(values.chunk(len(norms))[index] - running, alpha=norm.momentum)
