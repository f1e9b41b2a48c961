"""The 1-D multi-scale CNN of Tang et al., Expert Syst. Appl. 149 (2020), doi 10.1016/j.eswa.2020.113285.

The components follow the paper. The sizes and thresholds are this project's: see docs/models.md.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ENVELOPE_WIDTHS = (7, 15, 31)  # samples at 125 Hz: about one period of each mode's lowest frequency
N_SIFTS = 3
MIN_CORRELATION, MIN_ENERGY_FRACTION = 0.3, 0.1


def compute_mean_envelope(signals: Tensor, width: int) -> Tensor:
    """Return the mean of the upper and lower envelopes of signals (batch, n_chans, n_times).

    The envelopes are smoothed moving extrema, as in fast empirical mode decomposition (Bhuiyan et al. 2008).
    Spline envelopes are discontinuous when rounding adds or removes a peak, and ONNX has no splines.
    """
    upper, negated_lower = (F.max_pool1d(side, width, 1, width // 2) for side in (signals, -signals))
    return F.avg_pool1d((upper - negated_lower) / 2, width, 1, width // 2, count_include_pad=False)


def decompose_modes(signals: Tensor) -> Tensor:
    """Return empirical modes (n_modes, batch, n_chans, n_times), highest frequency first."""
    modes = []
    for width in ENVELOPE_WIDTHS:
        mode = signals
        for _ in range(N_SIFTS):
            mode = mode - compute_mean_envelope(mode, width)
        modes.append(mode)
        signals = signals - mode
    return torch.stack(modes)


class ModeDenoising(nn.Module):
    """Keeps the modes of each channel that reach MIN_CORRELATION with it and MIN_ENERGY_FRACTION."""

    def forward(self, signals: Tensor) -> Tensor:
        modes = decompose_modes(signals)
        energy = (modes * modes).sum(-1) + 1e-12
        correlation = (modes * signals).sum(-1) / (energy * ((signals * signals).sum(-1) + 1e-12)).sqrt()
        energy_gate = _compute_gate(energy / energy.sum(0), MIN_ENERGY_FRACTION)
        return (modes * (_compute_gate(correlation, MIN_CORRELATION) * energy_gate)[..., None]).sum(0)


def _compute_gate(values: Tensor, threshold: float) -> Tensor:
    """Ramp from 0 at `threshold / 2` to 1 at `threshold`; a step would be sensitive to rounding."""
    return (2 * values / threshold - 1).clamp(0, 1)


class MultiScaleCNN(nn.Module):
    """Logits (batch, n_outputs) from denoised windows (batch, n_chans, n_times) at 125 Hz."""

    def __init__(self, n_chans: int, n_outputs: int, n_times: int, *, dropout: float = 0.5) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.Conv1d(n_chans, 16, n_taps, padding=n_taps // 2, bias=False) for n_taps in (7, 15, 31)
        )
        self.merge = nn.Sequential(
            nn.BatchNorm1d(48),
            nn.ReLU(),
            nn.MaxPool1d(8),
            nn.Conv1d(48, 32, 3, padding=1, bias=False),
            nn.BatchNorm1d(32),
            nn.ReLU(),
            nn.AvgPool1d(8),
            nn.Flatten(),
            nn.Dropout(dropout),
        )
        self.classifier = nn.Linear(32 * (n_times // 64), n_outputs)

    def forward(self, windows: Tensor) -> Tensor:
        return self.classifier(self.merge(torch.cat([scale(windows) for scale in self.scales], dim=1)))
