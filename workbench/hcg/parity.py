"""Holds the exported file against the torch model that it came from."""

import click
import numpy as np
import torch
from torch import Tensor, nn

from edge_node.classifier.model import Model

TOLERANCE = 1e-4
BATCH_SIZES = (1, 7, 64)


class ParityError(click.ClickException):
    """The exporter's fault or ours, never the user's."""


def check_parity(network: nn.Module, model: Model, samples: Tensor) -> dict[int, float]:
    """The largest difference of any output at each batch size, on windows drawn from `samples`."""
    generator = torch.Generator().manual_seed(0)
    differences = {}
    for size in BATCH_SIZES:
        batch = samples[torch.randint(len(samples), (size,), generator=generator)]
        with torch.no_grad():
            expected = torch.column_stack(network(batch)).numpy()
        difference = float(np.abs(np.column_stack(model.run(batch.numpy())) - expected).max())
        if not difference <= TOLERANCE:
            raise ParityError(
                f"the ONNX model differs from torch by {difference:.2g} at batch size {size}, "
                f"more than {TOLERANCE:g}; it was not saved"
            )
        differences[size] = difference
    return differences
