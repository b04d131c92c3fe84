"""The whole classifier, from raw samples to probabilities and novelty, and how it is fitted."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from models.hcg.descent import Schedule, descend
from models.hcg.front_end import EVIDENCE_SIZE, FrontEnd, Normalise, fit_front_end, in_chunks
from models.hcg.network import PAPER_WIDTHS, ConvGru, SharedConvGru

_FOLDS = 4


class Hcg(nn.Module):
    """A ConvGru reads the samples, as in the paper; a SharedConvGru reads the evidence."""

    def __init__(self, normalise: Normalise, front_end: FrontEnd, network: nn.Module) -> None:
        super().__init__()
        self.normalise, self.front_end, self.network = normalise, front_end, network

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        windows = self.normalise(samples)
        evidence, novelty = self.front_end(windows)
        logits = self.network(windows if isinstance(self.network, ConvGru) else evidence)
        return logits.softmax(dim=1), novelty


def deal_folds(labels: Tensor, records: Tensor, count: int) -> Tensor:
    """Each window's fold. A record lies in one fold; each class's records are dealt in turn."""
    folds = torch.empty_like(labels)
    for label in torch.unique(labels):
        own = labels == label
        names, places = torch.unique(records[own], return_inverse=True)
        folds[own] = torch.randperm(len(names))[places] % count
    return folds


def fit(
    samples: Tensor,
    labels: Tensor,
    records: Tensor,
    schedule: Schedule,
    *,
    paper: bool = False,
    seed: int = 0,
    on_epoch: Callable[[float], None] = lambda loss: None,
) -> Hcg:
    """Learn from windows × time × channels. Every class needs two records or more."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        folds = deal_folds(labels, records, _FOLDS)
        normalise = Normalise(samples)
        windows = in_chunks(normalise, samples)
        front_end, evidence = fit_front_end(windows, labels, folds)
        network: nn.Module = (
            ConvGru(samples.shape[2], len(labels.bincount()), PAPER_WIDTHS)
            if paper
            else SharedConvGru(EVIDENCE_SIZE)
        )
        descend(network, windows if paper else evidence, labels, folds == 0, schedule, on_epoch)
    return Hcg(normalise, front_end, network).eval()
