"""Widens each resonance's scatter when operation shows more of it than the baseline did.

Two hours of baseline see one kind of traffic. Only spikes count here: readings that stand off from
both the one before and the one after. Damage is a step or a slope, so it widens nothing.
"""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats

_APART_S, _STALE_S = 300.0, 3600.0
_GAUSSIAN = 3.0  # the mean fourth power of a spike in unit Gaussian noise
_PRIOR_READINGS, _KEPT_READINGS = 30, 2000
_WIDEST = 2.5


@dataclass(frozen=True)
class Scatter:
    fourth: Floats
    """Mean fourth power of the spikes, over the Gaussian's: it is the tails that raise alarms."""
    count: Floats

    @classmethod
    def as_in_baseline(cls, resonances: int) -> "Scatter":
        return cls(np.ones(resonances), np.full(resonances, float(_PRIOR_READINGS)))

    @property
    def widening(self) -> Floats:
        result: Floats = np.clip(self.fourth**0.3, 1, _WIDEST)
        return result


class Spikes:
    def __init__(self) -> None:
        self._rows: list[tuple[float, Floats, Floats]] = []

    def count(self, scatter: Scatter, residual: Floats, sigma: Floats, now_s: float) -> Scatter:
        """Take a reading's residuals, if it shares no data with the last one taken."""
        if self._rows and now_s < self._rows[-1][0] + _APART_S:
            return scatter
        self._rows = [row for row in self._rows[-2:] if now_s - row[0] <= _STALE_S]
        self._rows.append((now_s, residual, sigma))
        if len(self._rows) < 3:
            return scatter
        residuals, sigmas = (np.array([row[i] for row in self._rows]) for i in (1, 2))
        seen = np.isfinite(residuals).all(axis=0)
        spike = (residuals[1] - np.sort(residuals, axis=0)[1]) / np.sqrt((sigmas**2).mean(axis=0))
        count = np.minimum(scatter.count + seen, _KEPT_READINGS)
        news = np.minimum(abs(spike), 7) ** 4 / _GAUSSIAN - scatter.fourth
        return Scatter(scatter.fourth + np.where(seen, news, 0) / count, count)
