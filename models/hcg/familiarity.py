"""How far a window lies from the nearest trained class.

A softmax is confident about anything, so this is judged apart from it, on two sets of traits.
The filters' residuals are the sharp test, but traffic and weather blunt it. Whether each sensor
still shows the class's resonances is the coarse test, which they hardly touch.
"""

import math

import torch
from torch import Tensor, nn

from models.hcg.card import STEADY_WINDOWS
from models.hcg.discriminant import SMALLEST_SPREAD

_QUANTILE = 0.95
_MARGIN = 1.5
_STEADY_MARGIN = 1.3
_STEADY_RECORDS = 12
_SMOOTHED_BANDS = 15


def describe(residuals: Tensor, spectral: Tensor) -> Tensor:
    """Batch × classes × traits.

    Seen from one class: what its own filter leaves on each channel, how the other filters fare
    against it, and the spectral coordinates.
    """
    own = residuals.mean(dim=1)
    overall = own.mean(dim=2)
    others = overall.unsqueeze(1) - overall.unsqueeze(2)
    return torch.cat([own, others, spectral.unsqueeze(1).expand_as(others)], dim=2)


class Resonances(nn.Module):
    """Batch × spectra × bands to traits: 1 where a spectrum has a class's peaks, 0 where none."""

    def __init__(self, bands: Tensor, labels: Tensor) -> None:
        super().__init__()
        means = torch.stack([bands[labels == k].mean(dim=0) for k in torch.unique(labels)])
        peaks = means - nn.functional.avg_pool1d(
            means, _SMOOTHED_BANDS, 1, _SMOOTHED_BANDS // 2, count_include_pad=False
        )
        peaks -= peaks.mean(dim=2, keepdim=True)
        # Take out the ways in which whole spectra swell and tilt with the excitation.
        scatter = (bands - means[labels]).transpose(0, 1)
        covariance = scatter.mT @ scatter / len(bands) + torch.eye(bands.shape[2])
        weights = torch.linalg.solve(covariance, peaks.permute(1, 2, 0))
        self.weights = nn.Buffer(weights / ((weights * peaks.permute(1, 2, 0)).sum(1, True) + 1))

    def forward(self, bands: Tensor) -> Tensor:
        centred = bands - bands.mean(dim=2, keepdim=True)
        return (centred.transpose(0, 1) @ self.weights).permute(1, 2, 0)


class Distances(nn.Module):
    """The traits' Mahalanobis distance from each class: batch × classes."""

    def __init__(self, traits: Tensor, labels: Tensor) -> None:
        super().__init__()
        _, classes, size = traits.shape
        own = [traits[labels == k, k].double() for k in range(classes)]
        means = torch.stack([rows.mean(dim=0) for rows in own])
        scatters = [rows - mean for rows, mean in zip(own, means, strict=True)]
        pooled = torch.cat(scatters).square().mean(dim=0)
        roots = []
        for scatter in scatters:
            # A class with few windows borrows the variances of all, and forgets its correlations.
            trust = len(scatter) ** 2 / (len(scatter) ** 2 + size**2)
            borrowed = (1 - trust) * pooled + SMALLEST_SPREAD**2
            covariance = trust * scatter.T @ scatter / len(scatter) + borrowed.diag()
            roots.append(torch.linalg.inv(torch.linalg.cholesky(covariance)).T)
        self.means = nn.Buffer(means.float())
        self.roots = nn.Buffer(torch.stack(roots).float())

    def forward(self, traits: Tensor) -> Tensor:
        whitened = (traits - self.means).transpose(0, 1) @ self.roots
        return (whitened * whitened).mean(dim=2).sqrt().transpose(0, 1)


class Familiarity(nn.Module):
    """Traits to novelty, which passes 1 somewhat beyond what held-out records reached."""

    def __init__(self, traits: Tensor, labels: Tensor, folds: Tensor) -> None:
        super().__init__()
        self.distances = Distances(traits, labels)
        reached = torch.empty(len(traits))
        for fold in torch.unique(folds):
            held = folds == fold
            distances = Distances(traits[~held], labels[~held])(traits[held])
            reached[held] = distances.amin(dim=1)
        self.limit = _MARGIN * max(1.0, float(reached.quantile(_QUANTILE)))

    def forward(self, traits: Tensor) -> Tensor:
        return torch.log2(1 + self.distances(traits).amin(dim=1) / self.limit)


def steady_limit(novelty: Tensor, records: Tensor) -> float:
    """A tighter limit for long recordings, if enough held-out records show how far they stray."""
    runs = [novelty[records == record] for record in torch.unique(records)]
    reached = [
        float(run.unfold(0, STEADY_WINDOWS, STEADY_WINDOWS).quantile(0.5, dim=1).max())
        for run in runs
        if len(run) >= STEADY_WINDOWS
    ]
    if len(reached) < _STEADY_RECORDS:
        return 1.0
    return min(1.0, math.log2(1 + _STEADY_MARGIN * (2 ** max(reached) - 1)))
