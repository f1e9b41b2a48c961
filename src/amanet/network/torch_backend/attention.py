"""Attention over feature maps of shape (batch, n_maps, 1, n_times)."""

import torch
from torch import Tensor, nn

from amanet.network.architecture import AttentionSpec


class ChannelAttention(nn.Module):
    def compute_gates(self, maps: Tensor) -> Tensor:
        """Return the gate of each map, shape (batch, n_maps)."""
        raise NotImplementedError

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.compute_gates(maps)[..., None, None]


class ECA(ChannelAttention):
    """Efficient channel attention (Wang et al. 2020): each gate depends on the adjacent maps."""

    def __init__(self, n_maps: int) -> None:
        super().__init__()
        n_taps = AttentionSpec("", "eca", n_maps).n_taps
        self.mix = nn.Conv1d(1, 1, n_taps, padding=n_taps // 2, bias=False)

    def compute_gates(self, maps: Tensor) -> Tensor:
        return torch.sigmoid(self.mix(maps.mean((2, 3)).unsqueeze(1))).squeeze(1)


class SqueezeExcitation(ChannelAttention):
    """Squeeze and excitation (Hu et al. 2018): each gate depends on all maps, through a bottleneck."""

    def __init__(self, n_maps: int) -> None:
        super().__init__()
        n_hidden = AttentionSpec("", "se", n_maps).n_hidden
        self.excite = nn.Sequential(nn.Linear(n_maps, n_hidden), nn.ReLU(), nn.Linear(n_hidden, n_maps))

    def compute_gates(self, maps: Tensor) -> Tensor:
        return torch.sigmoid(self.excite(maps.mean((2, 3))))


class CBAM(SqueezeExcitation):
    """Convolutional block attention (Woo et al. 2018): a gate per map, then a gate per time step."""

    def __init__(self, n_maps: int) -> None:
        super().__init__(n_maps)
        n_taps = AttentionSpec("", "cbam", n_maps).n_taps
        self.locate = nn.Conv2d(2, 1, (1, n_taps), padding=(0, n_taps // 2), bias=False)

    def compute_gates(self, maps: Tensor) -> Tensor:
        return torch.sigmoid(self.excite(maps.mean((2, 3))) + self.excite(maps.amax((2, 3))))

    def forward(self, maps: Tensor) -> Tensor:
        maps = super().forward(maps)
        return maps * torch.sigmoid(self.locate(torch.stack([maps.mean(1), maps.amax(1)], dim=1)))


ATTENTION_MODULES = {"eca": ECA, "se": SqueezeExcitation, "cbam": CBAM, "none": nn.Identity}
