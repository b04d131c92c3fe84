"""The step test: weather is slow, so the last half hour says what to expect now."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge_node.detection.stretch import HORIZON_S
from models import weather
from models.arrays import Floats
from models.weather import COMMON_PCT

_RECENT_S = 1800.0


@dataclass(frozen=True)
class Anchor:
    """The mean reading of a while ago."""

    shifts_pct: Floats
    sigma_pct: Floats
    time_s: float

    def fit(self, shifts_pct: Floats, sigma_pct: Floats, now_s: float) -> weather.Fit:
        """Only a fall counts: a rise is frost setting in, or a load leaving."""
        hours = (now_s - self.time_s) / 3600
        # A thaw takes back what frost gave, in the proportions in which it gave it.
        frost = np.maximum(np.nan_to_num(self.shifts_pct), 0)
        gains = (1 + frost) / (1 + frost.mean())
        share = min(0.3, 0.12 + 0.12 * hours)
        slack = np.broadcast_to(share * COMMON_PCT[:, None], (len(COMMON_PCT), len(gains)))
        curves = weather.Curves(self.shifts_pct + COMMON_PCT[:, None] * gains, slack**2)
        fallen = np.minimum(shifts_pct, self.shifts_pct)
        sigma = np.hypot(sigma_pct, self.sigma_pct)
        return curves.fit(fallen, sigma, COMMON_PCT / (0.2 + (0.4 + 0.4 * frost.mean()) * hours))


class RecentReadings:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, Floats, Floats]] = deque()

    def add(self, now_s: float, shifts_pct: Floats, sigma_pct: Floats) -> None:
        self._recent.append((now_s, shifts_pct, sigma_pct))

    def anchor(self, now_s: float) -> Anchor | None:
        while self._recent and self._recent[0][0] < now_s - _RECENT_S:
            self._recent.popleft()
        rows = [row for row in self._recent if row[0] <= now_s - HORIZON_S]
        if not rows:
            return None
        times, shifts, sigma = (np.array(column) for column in zip(*rows, strict=True))
        weight = np.where(np.isfinite(shifts), sigma, np.inf) ** -2
        total = weight.sum(axis=0)
        total[total == 0] = np.nan
        independent = 1 + (times[-1] - times[0]) / HORIZON_S
        return Anchor(
            (weight * np.nan_to_num(shifts)).sum(axis=0) / total,
            np.sqrt(len(rows) / total / independent),
            float(times.mean()),
        )
