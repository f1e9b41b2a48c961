"""Incep-EEGNet: Riyad, Khalil and Adib, ICISP 2020, doi 10.1007/978-3-030-51935-3_11.

The layer order follows the paper. The layer sizes could not be confirmed: see docs/models.md.
"""

import torch
from torch import Tensor, nn

from amanet.network.torch_backend.blocks import TemporalConv


class Inception(nn.Module):
    """Four parallel branches, from (batch, n_maps, n_times) to (batch, n_maps, n_times // 2)."""

    def __init__(self, n_maps: int) -> None:
        super().__init__()
        width = n_maps // 4

        def build_branch(n_taps: int) -> nn.Module:
            return nn.Sequential(
                nn.Conv1d(n_maps, width, 1, bias=False),
                nn.Conv1d(width, width, n_taps, padding=n_taps // 2, bias=False),
                nn.AvgPool1d(2),
            )

        pooling = nn.Sequential(nn.AvgPool1d(2), nn.Conv1d(n_maps, width, 1, bias=False))
        strided = nn.Conv1d(n_maps, width, 1, stride=2, bias=False)
        self.branches = nn.ModuleList([build_branch(7), build_branch(9), pooling, strided])

    def forward(self, maps: Tensor) -> Tensor:
        # An odd last sample would give the strided branch one more output than the others.
        maps = maps[..., : maps.shape[-1] // 2 * 2]
        return torch.cat([branch(maps) for branch in self.branches], dim=1)


class IncepEEGNet(nn.Module):
    """Logits (batch, n_outputs) from windows (batch, n_chans, n_times) at 128 Hz."""

    def __init__(
        self,
        n_chans: int,
        n_outputs: int,
        n_times: int | None = None,  # any length works; accepted as for every custom network
        *,
        n_filters: int = 16,
        depth: int = 4,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        n_maps = n_filters * depth
        self.front = nn.Sequential(
            TemporalConv(1, n_filters, 16),
            nn.BatchNorm2d(n_filters),
            nn.Conv2d(n_filters, n_maps, (n_chans, 1), groups=n_filters, bias=False),
            nn.Flatten(1, 2),
            nn.BatchNorm1d(n_maps),
            nn.ELU(),
            nn.AvgPool1d(2),
            nn.Dropout(dropout),
        )
        self.inception = nn.Sequential(Inception(n_maps), nn.BatchNorm1d(n_maps), nn.ELU())
        self.last = nn.Sequential(
            nn.Conv1d(n_maps, n_maps, 5, padding=2, bias=False),
            nn.BatchNorm1d(n_maps),
            nn.ELU(),
            nn.Dropout(dropout),
        )
        self.classifier = nn.Linear(n_maps, n_outputs)

    def forward(self, windows: Tensor) -> Tensor:
        return self.classifier(self.last(self.inception(self.front(windows.unsqueeze(1)))).mean(-1))
