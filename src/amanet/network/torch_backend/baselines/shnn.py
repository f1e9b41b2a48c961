"""SHNN: Liu et al., IEEE Trans. Neural Syst. Rehabil. Eng. 30 (2022), doi 10.1109/TNSRE.2022.3156076.

The layer order follows the paper. The layer sizes are this project's: see docs/models.md.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from amanet.network.torch_backend.attention import SqueezeExcitation

N_BANDS, N_MAPS = 9, 32


class SincFilters(nn.Module):
    """Band-pass filters with learnable cutoffs (Ravanelli and Bengio 2018), initialized over 4-40 Hz."""

    lags: Tensor
    taper: Tensor

    def __init__(self, n_bands: int, sfreq: float) -> None:
        super().__init__()
        max_lag = round(sfreq / 4)
        self.sfreq = sfreq
        # In units of 10 Hz, so that typical learning rates move a cutoff appreciably.
        self.low = nn.Parameter(torch.linspace(0.4, 4.0, n_bands + 1)[:-1, None].clone())
        self.width = nn.Parameter(torch.full((n_bands, 1), 3.6 / n_bands))
        self.register_buffer("lags", torch.arange(1.0, max_lag + 1), persistent=False)
        self.register_buffer("taper", torch.hamming_window(2 * max_lag + 1, periodic=False), persistent=False)

    def compute_taps(self) -> Tensor:
        """Return the filters (n_bands, n_taps), each the difference of two windowed low-pass filters."""
        low = 10 * self.low.abs() / self.sfreq
        high = low + 10 * self.width.abs() / self.sfreq
        phases = 2 * torch.pi * self.lags
        side = (torch.sin(high * phases) - torch.sin(low * phases)) / (torch.pi * self.lags)
        return torch.cat([side.flip(1), 2 * (high - low), side], dim=1) * self.taper

    def forward(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps, self.compute_taps()[:, None, None], padding=(0, len(self.lags)))


class SHNN(nn.Module):
    """Logits (batch, n_outputs) from CSP components (batch, n_chans, n_times)."""

    def __init__(self, n_chans: int, n_outputs: int, sfreq: float, *, dropout: float = 0.5) -> None:
        super().__init__()
        self.bands = nn.Sequential(
            SincFilters(N_BANDS, sfreq), nn.BatchNorm2d(N_BANDS), SqueezeExcitation(N_BANDS)
        )
        self.spatial = nn.Sequential(
            nn.Conv2d(N_BANDS, N_MAPS, (n_chans, 1), bias=False), nn.Flatten(1, 2), nn.BatchNorm1d(N_MAPS)
        )
        self.time_windows = nn.AvgPool1d(round(sfreq / 2), round(sfreq / 4))
        self.mix = nn.Sequential(
            nn.BatchNorm1d(N_MAPS), nn.Dropout(dropout), nn.Conv1d(N_MAPS, N_MAPS, 1), nn.ELU()
        )
        self.recurrent = nn.GRU(N_MAPS, N_MAPS, batch_first=True)
        self.classifier = nn.Linear(N_MAPS, n_outputs)

    def forward(self, windows: Tensor) -> Tensor:
        sources = self.spatial(self.bands(windows.unsqueeze(1)))
        log_power = (self.time_windows(sources * sources) + 1e-6).log()
        states, _ = self.recurrent(self.mix(log_power).transpose(1, 2))
        return self.classifier(states.mean(1))
