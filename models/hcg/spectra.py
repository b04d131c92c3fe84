"""Log power in bands, of each sensor and of the sensors' principal combinations.

The whitening filters weigh all frequencies alike. Spectra let a discriminant ignore the bands
that follow traffic and weather, and they resolve the lowest modes of a bridge.
"""

import math

import torch
from scipy.signal.windows import tukey
from torch import Tensor, nn

_BAND_WIDTH = 0.03
_COMBINATIONS = 4


class BandSpectra(nn.Module):
    """Batch × time × channels to batch × spectra × bands, the sensors' own spectra first.

    The Fourier transform is two matrix products (Cooley and Tukey, with one split), because
    ONNX Runtime's DFT operator is several times slower.
    """

    def __init__(self, windows: Tensor) -> None:
        """`windows` are training data, from which the combinations come."""
        super().__init__()
        _, length, channels = windows.shape
        mixing = torch.eye(channels)
        if channels > 1:
            samples = windows.flatten(0, 1)
            axes = torch.linalg.eigh(samples.T @ samples).eigenvectors
            mixing = torch.cat([mixing, axes.T[-_COMBINATIONS:]])
        self.mixing = nn.Buffer(mixing)
        self.taper = nn.Buffer(torch.tensor(tukey(length, 0.3) / math.sqrt(length)).float())
        self.side = side = 2 * math.ceil(math.sqrt(length) / 2)
        self.first = nn.Buffer(torch.cat(_turns(side, side, side)))
        self.twiddle = nn.Buffer(torch.stack(_turns(side, side, side * side)))
        cos, sin = _turns(side, side // 2, side)
        self.second = nn.Buffer(torch.cat([torch.cat([cos, sin], 1), torch.cat([-sin, cos], 1)]))
        # The two products leave bin `low + side * high` at row `low`, column `high`.
        bins = (torch.arange(side)[:, None] + side * torch.arange(side // 2)).flatten()
        edges = [1]
        while edges[-1] < len(bins):
            edges.append(edges[-1] + max(1, int(edges[-1] * _BAND_WIDTH)))
        lower, upper = torch.tensor(edges[:-1]), torch.tensor(edges[1:])
        members = ((bins[:, None] >= lower) & (bins[:, None] < upper)).float()
        self.bands = nn.Buffer(members / members.sum(dim=0))

    def forward(self, windows: Tensor) -> Tensor:
        side = self.side
        series = (self.mixing @ windows.transpose(1, 2)) * self.taper
        square = nn.functional.pad(series, (0, side * side - windows.shape[1]))
        partial = self.first @ torch.unflatten(square, 2, (side, side))
        real, imaginary = partial[:, :, :side], partial[:, :, side:]
        cos, sin = self.twiddle[0], self.twiddle[1]
        turned = torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=3)
        parts = turned @ self.second
        parts = parts * parts
        power = (parts[..., : side // 2] + parts[..., side // 2 :]).flatten(2)
        return (power @ self.bands + 1e-4).log()


def _turns(rows: int, columns: int, period: int) -> tuple[Tensor, Tensor]:
    products = torch.outer(torch.arange(rows), torch.arange(columns)).double()
    angles = 2 * math.pi * products / period
    return angles.cos().float(), angles.sin().float()
