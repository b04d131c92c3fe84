"""Causal convolutions, as wide as the sensor set, that turn one class's vibration into white noise.

A linear structure under ambient forces is close to a vector autoregression. Each class gets that
model's prediction-error filter, which leaves least behind on the class's own records. Least
squares finds in a second what gradient descent would take very long to find: kernels sharp enough
to tell resonances one per cent apart, and sensitive to the phase between sensors.
"""

import torch
from torch import Tensor, nn

STEPS = 4
"""A window's evidence reaches the recurrent layers in this many stretches of time."""

_NOISE_FLOOR = 1e-4
"""Of the signal's power. Without it a filter would amplify empty bands without bound."""


def choose_order(channels: int, length: int, samples_per_class: int) -> int:
    """As many lags as the data can pin down and a node can afford.

    Many sensors see the whole state at once and need few lags; the cost grows as their square.
    """
    affordable = min(64, max(4, 1536 // channels**2), length // 8)
    return max(2, min(affordable, samples_per_class // (40 * channels)))


def lag_products(windows: Tensor, order: int) -> Tensor:
    """The sum over windows of the covariance of `order` + 1 successive samples, oldest first."""
    size = (order + 1) * windows.shape[2]
    total = torch.zeros(size, size, dtype=torch.float64)
    for window in windows:
        lagged = window.flatten().unfold(0, size, windows.shape[2]).contiguous()
        total += lagged.T @ lagged / len(lagged)
    return total


class Whitening(nn.Module):
    """Batch × time × channels to the log residual power, batch × STEPS × classes × channels."""

    def __init__(self, covariances: Tensor, channels: int) -> None:
        """`covariances` holds each class's mean of `lag_products`."""
        super().__init__()
        identity = torch.eye(covariances.shape[1], dtype=covariances.dtype)
        roots = torch.linalg.cholesky(covariances + _NOISE_FLOOR * identity)
        # The last rows of the inverse root give the newest sample's innovations, at unit variance.
        rows = torch.linalg.solve_triangular(roots, identity[-channels:], upper=False, left=False)
        kernels = rows.reshape(len(covariances) * channels, -1, channels).transpose(1, 2)
        self.kernels = nn.Buffer(kernels.float().contiguous())
        spreads = roots.diagonal(dim1=1, dim2=2)[:, -channels:].log().mean(dim=1)
        self.log_variances = nn.Buffer(2 * (spreads - spreads.mean()).float())

    def forward(self, windows: Tensor) -> Tensor:
        _, length, channels = windows.shape
        spare = (length - self.kernels.shape[2] + 1) % STEPS
        residuals = nn.functional.conv1d(windows[:, spare:].transpose(1, 2), self.kernels)
        power = torch.unflatten(residuals * residuals, 2, (STEPS, -1)).mean(dim=3)
        return torch.unflatten((power + 1e-4).log().transpose(1, 2), 2, (-1, channels))

    def log_likelihoods(self, residuals: Tensor) -> Tensor:
        """For one value of one channel, whatever the force level: batch × STEPS × classes."""
        return -0.5 * (residuals.exp().mean(dim=3).log() + self.log_variances)
