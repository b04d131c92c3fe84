"""From samples to each class's evidence over time, fitted in closed form.

Every stage fits its own training windows too well. So each is also fitted once without each fold
of records, and the next stage learns from what it makes of the fold that it has not seen.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from models.hcg.discriminant import Discriminant
from models.hcg.familiarity import Familiarity, Resonances, describe
from models.hcg.spectra import BandSpectra
from models.hcg.whitening import STEPS, Whitening, choose_order, lag_products

EVIDENCE_SIZE = 3

_SPECTRAL_RIDGE = 1.0
_JOINT_RIDGES = (1.0, 0.1, 1e-2, 1e-3, 1e-4)


class Normalise(nn.Module):
    """Removes each channel's offset and usual gain, and the window's force level."""

    def __init__(self, windows: Tensor) -> None:
        super().__init__()
        self.gains = nn.Buffer(torch.ones(windows.shape[2]))
        usual = in_chunks(lambda chunk: self(chunk).std(dim=1), windows).mean(dim=0)
        self.gains = nn.Buffer(1 / usual.clamp(min=1e-4))

    def forward(self, windows: Tensor) -> Tensor:
        # The first sample and the peak go first: float32 could lose a faint signal under gravity.
        windows = windows - windows[:, :1]
        windows = windows / (windows.abs().amax(dim=(1, 2), keepdim=True) + 1e-30)
        windows = (windows - windows.mean(dim=1, keepdim=True)) * self.gains
        return windows / ((windows * windows).mean(dim=(1, 2), keepdim=True) + 1e-12).sqrt()


class FrontEnd(nn.Module):
    """Normalised windows to evidence (batch × classes × STEPS × EVIDENCE_SIZE) and novelty."""

    def __init__(
        self,
        whitening: Whitening,
        spectra: BandSpectra,
        spectral: Discriminant,
        joint: Discriminant,
        resonances: Resonances,
        sharp: Familiarity,
        coarse: Familiarity,
    ) -> None:
        super().__init__()
        self.whitening, self.spectra = whitening, spectra
        self.spectral, self.joint = spectral, joint
        self.resonances, self.sharp, self.coarse = resonances, sharp, coarse

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        residuals = self.whitening(windows)
        bands = self.spectra(windows)
        spectral = self.spectral(bands.flatten(1))
        evidence = _evidence(
            self.joint.log_likelihoods(self.joint(_join(residuals, spectral))),
            self.whitening.log_likelihoods(residuals),
            self.spectral.log_likelihoods(spectral),
        )
        sharp = self.sharp(describe(residuals, spectral))
        return evidence, sharp.maximum(self.coarse(self.resonances(bands)))


def fit_front_end(windows: Tensor, labels: Tensor, folds: Tensor) -> tuple[FrontEnd, Tensor]:
    """The front end, and each window's evidence from a front end that never saw its fold.

    Every class must lie in two folds or more.
    """
    whitening, residuals, by_filters = _fit_whitening(windows, labels, folds)
    spectra = BandSpectra(windows)
    bands = in_chunks(spectra, windows)
    coordinates, by_spectra = _cross_fit(bands.flatten(1)[:, None], labels, folds, _SPECTRAL_RIDGE)
    joined = _join(residuals, coordinates[:, 0])
    trials = {ridge: _cross_fit(joined, labels, folds, ridge)[1] for ridge in _JOINT_RIDGES}
    ridge = min(trials, key=lambda ridge: _error(trials[ridge].mean(dim=1), labels))
    peaks = torch.empty(len(bands), len(labels.bincount()), bands.shape[1])
    for held in (folds == fold for fold in torch.unique(folds)):
        peaks[held] = Resonances(bands[~held], labels[~held])(bands[held])
    front_end = FrontEnd(
        whitening,
        spectra,
        Discriminant(bands.flatten(1), labels, _SPECTRAL_RIDGE),
        Discriminant(joined.mean(dim=1), labels, ridge),
        Resonances(bands, labels),
        Familiarity(describe(residuals, coordinates[:, 0]), labels, folds),
        Familiarity(peaks, labels, folds),
    )
    return front_end, _evidence(trials[ridge], by_filters, by_spectra[:, 0])


def in_chunks(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    with torch.no_grad():
        return torch.cat([function(chunk) for chunk in torch.split(rows, 32)])


def _fit_whitening(
    windows: Tensor, labels: Tensor, folds: Tensor
) -> tuple[Whitening, Tensor, Tensor]:
    """The filters, with cross-fitted residuals and log-likelihoods."""
    count, length, channels = windows.shape
    sizes = labels.bincount()
    order = choose_order(channels, length, int(sizes.min()) * length // 2)
    products = partial(lag_products, order=order)
    masks = [folds == fold for fold in torch.unique(folds)]
    sums = [
        torch.stack([products(windows[held & (labels == k)]) for k in range(len(sizes))])
        for held in masks
    ]
    total = torch.stack(sums).sum(dim=0)
    residuals = torch.empty(count, STEPS, len(sizes), channels)
    likelihoods = torch.empty(count, STEPS, len(sizes))
    for held, part in zip(masks, sums, strict=True):
        others = Whitening((total - part) / labels[~held].bincount()[:, None, None], channels)
        residuals[held] = in_chunks(others, windows[held])
        likelihoods[held] = others.log_likelihoods(residuals[held])
    return Whitening(total / sizes[:, None, None], channels), residuals, likelihoods


def _cross_fit(
    features: Tensor, labels: Tensor, folds: Tensor, ridge: float
) -> tuple[Tensor, Tensor]:
    """Coordinates and log-likelihoods of windows × steps × features."""
    coordinates = torch.empty(*features.shape[:2], len(labels.bincount()))
    likelihoods = torch.empty_like(coordinates)
    for fold in torch.unique(folds):
        held = folds == fold
        others = Discriminant(features[~held].mean(dim=1), labels[~held], ridge)
        coordinates[held] = others(features[held])
        likelihoods[held] = others.log_likelihoods(coordinates[held])
    return coordinates, likelihoods


def _error(likelihoods: Tensor, labels: Tensor) -> float:
    """The share of errors that the probabilities lead one to expect, every class weighing alike."""
    right = likelihoods.softmax(dim=1)[torch.arange(len(labels)), labels]
    return float(((1 - right) / labels.bincount()[labels]).sum())


def _join(residuals: Tensor, spectral: Tensor) -> Tensor:
    return torch.cat([residuals.flatten(2), spectral.unsqueeze(1).expand(-1, STEPS, -1)], dim=2)


def _evidence(joint: Tensor, by_filters: Tensor, by_spectra: Tensor) -> Tensor:
    """How far each class lies behind the best, compressed so that one jolt cannot decide."""
    scores = torch.stack(
        [joint / 8, by_filters * 50, by_spectra.unsqueeze(1).expand_as(joint) / 8], dim=3
    )
    return (1 + (scores.amax(dim=2, keepdim=True) - scores)).log().transpose(1, 2)
