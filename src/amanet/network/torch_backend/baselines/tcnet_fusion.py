"""TCNet-Fusion: Musallam et al., Biomed. Signal Process. Control 69 (2021).

doi 10.1016/j.bspc.2021.102826
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrize import register_parametrization

from amanet.network.torch_backend.blocks import TemporalConv

N_FILTERS, DEPTH, N_TCN_FILTERS, POOL_SIZE = 24, 2, 12, 8


class MaxNorm(nn.Module):
    """Scales each output's weights down to a norm of at most `limit`."""

    def __init__(self, limit: float) -> None:
        super().__init__()
        self.limit = limit

    def forward(self, weight: Tensor) -> Tensor:
        norms = (weight * weight).sum(tuple(range(1, weight.ndim)), keepdim=True).sqrt()
        return weight * self.limit / norms.clamp(min=self.limit)


def apply_max_norm(layer: nn.Module, limit: float) -> nn.Module:
    return register_parametrization(layer, "weight", MaxNorm(limit))


class ResidualBlock(nn.Module):
    """Two causal dilated convolutions of four taps, with a residual connection."""

    def __init__(self, n_in: int, n_out: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for n_maps in (n_in, n_out):
            self.convolutions += nn.Sequential(
                nn.ConstantPad1d((3 * dilation, 0), 0.0),
                nn.Conv1d(n_maps, n_out, 4, dilation=dilation),
                nn.BatchNorm1d(n_out),
                nn.ELU(),
                nn.Dropout(dropout),
            )
        self.shortcut = nn.Identity() if n_in == n_out else nn.Conv1d(n_in, n_out, 1)

    def forward(self, sequence: Tensor) -> Tensor:
        return F.elu(self.convolutions(sequence) + self.shortcut(sequence))


class TCNetFusion(nn.Module):
    """Logits (batch, n_outputs) from windows (batch, n_chans, n_times) at 250 Hz."""

    def __init__(self, n_chans: int, n_outputs: int, n_times: int, *, dropout: float = 0.3) -> None:
        super().__init__()
        n_maps = N_FILTERS * DEPTH
        self.front = nn.Sequential(
            TemporalConv(1, N_FILTERS, 32),
            nn.BatchNorm2d(N_FILTERS),
            apply_max_norm(nn.Conv2d(N_FILTERS, n_maps, (n_chans, 1), groups=N_FILTERS, bias=False), 1.0),
            nn.BatchNorm2d(n_maps),
            nn.ELU(),
            nn.AvgPool2d((1, POOL_SIZE)),
            nn.Dropout(dropout),
            TemporalConv(n_maps, n_maps, 16, groups=n_maps),
            nn.Conv2d(n_maps, n_maps, 1, bias=False),
            nn.BatchNorm2d(n_maps),
            nn.ELU(),
            nn.AvgPool2d((1, POOL_SIZE)),
            nn.Dropout(dropout),
        )
        self.tcn = nn.Sequential(
            ResidualBlock(n_maps, N_TCN_FILTERS, 1, dropout),
            ResidualBlock(N_TCN_FILTERS, N_TCN_FILTERS, 2, dropout),
        )
        n_features = (2 * n_maps + N_TCN_FILTERS) * (n_times // POOL_SIZE**2)
        self.classifier = apply_max_norm(nn.Linear(n_features, n_outputs), 0.25)

    def forward(self, windows: Tensor) -> Tensor:
        sequence = self.front(windows.unsqueeze(1)).squeeze(2)
        return self.classifier(torch.cat([sequence, self.tcn(sequence), sequence], dim=1).flatten(1))
