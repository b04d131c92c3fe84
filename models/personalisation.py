"""A node's side of a round: pFedMe (Dinh et al. 2020), behind the paper's validation gate."""

from dataclasses import dataclass

import numpy as np

from models import autoencoder
from models.arrays import Floats, Ints, Weights
from models.autoencoder import Examples

LOCAL_ROUNDS = 3
INNER_STEPS = 8
STEP_SIZE = 0.03
PULL = 1.0  # λ; STEP_SIZE × λ must stay below 2
OUTER_STEP = 0.9  # η
MAX_GRADIENT = 5.0
_MAX_ROWS = 96
_WORSE_BY = 0.5
_GOOD_ENOUGH = 3.0


@dataclass(frozen=True)
class TrainingSet:
    train: Examples
    held_out: Examples

    @classmethod
    def split(cls, slots: Ints, values: Floats, sigma: Floats) -> "TrainingSet":
        """Hold out every fourth stretch of rows. Rows are in time order and do not overlap."""
        rows = np.unique(np.linspace(0, len(values) - 1, _MAX_ROWS).round().astype(int))
        held = np.arange(len(rows)) // max(1, len(rows) // 12) % 4 == 1
        parts = rows[~held], rows[held] if held.any() else rows
        return cls(*(Examples.of(slots, values[part], sigma[part]) for part in parts))


@dataclass(frozen=True)
class RoundResult:
    delta: Weights
    personal: Weights
    samples: int
    validation_loss: float
    shareable: bool
    global_accepted: bool


def descend(
    data: Examples, personal: Weights, anchor: Weights, pull: float = PULL
) -> tuple[Weights, Weights]:
    """θ and wᵢ after the local rounds. With no pull, θ is plain local training."""
    personal, local = personal.copy(), anchor.copy()
    for _ in range(LOCAL_ROUNDS):
        for _ in range(INNER_STEPS):
            slope = autoencoder.gradient(personal, data)
            slope *= MAX_GRADIENT / max(MAX_GRADIENT, float(np.sqrt(slope @ slope)))
            personal -= STEP_SIZE * (slope + pull * (personal - local))
        local -= OUTER_STEP * pull * (local - personal)
    return personal, local


def train_round(data: TrainingSet, personal: Weights, global_weights: Weights) -> RoundResult:
    """One round, on whole batches.

    Global weights that do worse on the held-out rows than both the personal model and an
    untrained one are not used: the personal model then trains alone. The delta still starts from
    the global weights, so that sound nodes can mend them.
    """
    held_out = data.held_out
    own = max(autoencoder.loss(w, held_out) for w in (personal, autoencoder.initial_weights()))
    accepted = autoencoder.loss(global_weights, held_out) <= own + _WORSE_BY
    trained, local = descend(data.train, global_weights, global_weights)
    if not accepted:
        trained, _ = descend(data.train, personal, personal)
    validation_loss = autoencoder.loss(trained, held_out)
    delta = local - global_weights
    shareable = validation_loss <= _GOOD_ENOUGH and bool(np.isfinite(delta).all())
    return RoundResult(delta, trained, len(data.train), validation_loss, shareable, accepted)


def train_alone(data: TrainingSet, rounds: int = 6) -> Weights:
    """The personal model of a node that has heard from no aggregator."""
    weights = autoencoder.initial_weights()
    for _ in range(rounds):
        weights, _ = descend(data.train, weights, weights)
    return weights
