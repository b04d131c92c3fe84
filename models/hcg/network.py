"""Causal convolutions, stacked GRUs and a linear read-out (Yang et al., arXiv 2006.01045)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

PAPER_WIDTHS = (32, 32, 64, 64)
"""The smaller of the two best shapes in the paper's table for the IASC-ASCE frame."""


def causal_convolutions(inputs: int, widths: Sequence[int], kernel: int) -> nn.Sequential:
    """Kernels that span all inputs, padded on the past side only. Batch × inputs × time."""
    layers: list[nn.Module] = []
    for before, after in pairwise((inputs, *widths)):
        layers += [nn.ZeroPad1d((kernel - 1, 0)), nn.Conv1d(before, after, kernel), nn.ReLU()]
    return nn.Sequential(*layers)


def _onnx_gru(gru: nn.Module, series: Tensor) -> Tensor:
    """ONNX's own operator. Left alone, the exporter traces each time step, which takes minutes."""

    def reorder(name: str) -> Tensor:
        reset, update, new = torch.chunk(gru.get_parameter(f"{name}_l0"), 3)
        return torch.cat([update, reset, new]).unsqueeze(0)

    size = gru.get_parameter("weight_hh_l0").shape[1]
    biases = torch.cat([reorder("bias_ih"), reorder("bias_hh")], dim=1)
    states = torch.onnx.ops.symbolic(
        "GRU",
        (series, reorder("weight_ih"), reorder("weight_hh"), biases),
        {"hidden_size": size, "linear_before_reset": 1},
        dtype=series.dtype,
        shape=(series.shape[0], 1, series.shape[1], size),
    )
    return states.squeeze(1)


class ConvGru(nn.Module):
    """Batch × time × inputs to logits. The first half of `widths` are convolutions."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], kernel: int = 5) -> None:
        super().__init__()
        half = len(widths) // 2
        self.convolutions = causal_convolutions(inputs, widths[:half], kernel)
        self.grus = nn.ModuleList(
            nn.GRU(before, after) for before, after in pairwise(widths[half - 1 :])
        )
        self.read_out = nn.Linear(widths[-1], outputs)

    def forward(self, series: Tensor) -> Tensor:
        series = self.convolutions(series.transpose(1, 2)).permute(2, 0, 1)
        for gru in self.grus:
            series = _onnx_gru(gru, series) if torch.onnx.is_in_onnx_export() else gru(series)[0]
        logits: Tensor = self.read_out(series[-1])
        return logits


class SharedConvGru(nn.Module):
    """One ConvGru reads each class's evidence in turn: batch × classes × time × inputs to logits.

    With shared weights a rare class learns from the records of all the others.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.network = ConvGru(inputs, 1, (16, 16, 16, 16), kernel=3)

    def forward(self, evidence: Tensor) -> Tensor:
        logits: Tensor = self.network(evidence.flatten(0, 1))
        return logits.reshape(-1, evidence.shape[1])
