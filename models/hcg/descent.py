"""Gradient descent on balanced batches, stopped early by held-out records."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from models.hcg.front_end import in_chunks


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits, labels, reduction="none")


def _squared_error(logits: Tensor, labels: Tensor) -> Tensor:
    """Equation 8 of the paper."""
    truth = nn.functional.one_hot(labels, logits.shape[1])
    return (logits.softmax(dim=1) - truth).square().sum(dim=1)


LOSSES = {"cross-entropy": _cross_entropy, "squared-error": _squared_error}


@dataclass(frozen=True)
class Schedule:
    loss: str = "cross-entropy"
    epochs: int = 30
    """At most. An epoch is a fixed number of batches, whatever the amount of data."""
    batches: int = 20
    batch_size: int = 64
    learning_rate: float = 5e-3
    patience: int = 5


def descend(
    network: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    held: Tensor,
    schedule: Schedule,
    on_epoch: Callable[[float], None] = lambda loss: None,
) -> list[float]:
    """Leave `network` at its best on the `held` rows, and give their loss after each epoch."""
    loss_of = LOSSES[schedule.loss]
    optimiser = torch.optim.Adam(network.parameters(), schedule.learning_rate)
    chances, weights = _balance(labels, ~held), _balance(labels, held)[held]
    best, losses = copy.deepcopy(network.state_dict()), list[float]()
    best_loss, best_epoch = math.inf, 0
    for epoch in range(schedule.epochs):
        for _ in range(schedule.batches):
            rows = torch.multinomial(chances, schedule.batch_size, replacement=True)
            optimiser.zero_grad()
            torch.autograd.backward(loss_of(network(inputs[rows]), labels[rows]).mean())
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        losses.append(float(loss_of(in_chunks(network, inputs[held]), labels[held]) @ weights))
        on_epoch(losses[-1])
        if losses[-1] < best_loss - 1e-4:
            best, best_loss, best_epoch = copy.deepcopy(network.state_dict()), losses[-1], epoch
        elif epoch - best_epoch >= schedule.patience:
            break
    network.load_state_dict(best)
    return losses


def _balance(labels: Tensor, chosen: Tensor) -> Tensor:
    """Weights that sum to 1 over the chosen rows, with the same sum for each class."""
    weights = torch.zeros(len(labels))
    weights[chosen] = 1 / labels[chosen].bincount()[labels[chosen]]
    return weights / weights.sum()
