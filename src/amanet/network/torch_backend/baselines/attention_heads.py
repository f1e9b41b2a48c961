"""braindecode's ATCNet attention, in a form that can be exported to ONNX."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F


class ExportableAttention(nn.Module):
    """Computes the same output as `original` with the same layers, but with a separate axis for the heads.

    The original splits by the batch size, which PyTorch's exporter fails on when that size is dynamic.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.projections = nn.ModuleList([original.fc_q, original.fc_k, original.fc_v])
        self.output = nn.Sequential(original.fc_o, original.dropout)
        self.head_dim = original.head_dim

    def forward(self, *inputs: Tensor) -> Tensor:
        """Compute attention from queries, keys and values, each (batch, n_steps, n_features)."""
        queries, keys, values = (
            projection(sequence).unflatten(-1, (-1, self.head_dim)).transpose(1, 2)
            for projection, sequence in zip(self.projections, inputs, strict=True)
        )
        return self.output(F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2))
