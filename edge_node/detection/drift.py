"""The drift test: a day's mean residual shows damage too small to see in five minutes."""

import math
from dataclasses import dataclass

import numpy as np

from edge_node.detection.stretch import HORIZON_S
from models import weather
from models.arrays import Floats

_DRIFT_S = 86400.0
_DRIFT_FLOOR_PCT = 0.025


@dataclass(frozen=True)
class Drift:
    """Running sums, per resonance, that fade only as new sightings of that resonance come in."""

    weight: Floats
    residual: Floats
    doubt: Floats
    seen_s: Floats


def drifted(drift: Drift, guard: weather.Fit, sigma: Floats, step_s: float) -> Drift:
    seen = np.isfinite(guard.residual_pct)
    fade = np.where(seen, math.exp(-step_s / _DRIFT_S), 1)
    variance = np.where(seen, sigma**2 + guard.doubt, np.inf)
    weight = step_s / HORIZON_S / variance
    limit = 3 * np.sqrt(variance)
    return Drift(
        fade * drift.weight + weight,
        fade * drift.residual + weight * np.clip(np.nan_to_num(guard.residual_pct), -limit, limit),
        fade * drift.doubt + weight * guard.doubt,
        drift.seen_s + seen * step_s,
    )


def drift_score(drift: Drift) -> tuple[float, Floats]:
    """Counts once a whole day has been seen: half of one would be all night, or all traffic."""
    weight = np.where(drift.seen_s >= _DRIFT_S, drift.weight, np.nan)
    mean = drift.residual / weight
    variance = _DRIFT_FLOOR_PCT**2 + (drift.doubt + 4) / weight
    return weather.score_of(mean**2 / variance), mean
