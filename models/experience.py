"""The readings that a node accepts as healthy, and the scatter it has measured in them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from models import weather
from models.arrays import Floats, Ints
from models.weather import COMMON_PCT, Curves, Points, Prior

FLOOR_PCT = 0.07
"""Traffic and thermal gradients move a sound resonance by about this much, however sharp it is."""
ROWS_PER_BIN = 12
_MAX_ROWS = 600
_FOLDS = 4
_FACTORS = np.geomspace(0.4, 16, 90)
_FREE = np.zeros(len(COMMON_PCT))


@dataclass(frozen=True)
class Experience:
    """Rows do not overlap in time, and stand in time order."""

    shifts_pct: Floats
    sigma_pct: Floats
    """As the tracker gives it; `sigma` turns it into the scatter to judge by."""
    temperature_c: Floats
    common_pct: Floats
    factor: Floats
    """Per resonance: measured scatter over the tracker's estimate."""

    def sigma(self, tracked_pct: Floats) -> Floats:
        result: Floats = np.hypot(self.factor * tracked_pct, FLOOR_PCT)
        return result

    @property
    def typical_sigma_pct(self) -> Floats:
        return self.sigma(np.nanmedian(self.sigma_pct, axis=0))

    def rows(self, which: Ints) -> "Experience":
        columns = self.shifts_pct, self.sigma_pct, self.temperature_c, self.common_pct
        a, b, c, d = (column[which] for column in columns)
        return Experience(a, b, c, d, self.factor)

    def points(self) -> Points:
        _, index = np.unique(bin_of(self.common_pct), return_inverse=True)
        member = (index == np.arange(index.max() + 1)[:, None]).astype(float)
        common = member @ self.common_pct / member.sum(axis=1)
        weight = np.nan_to_num(self.sigma(self.sigma_pct) ** -2)
        centred = np.nan_to_num(self.shifts_pct) - (self.common_pct - common[index])[:, None]
        total = member @ weight
        total[total == 0] = np.nan
        return Points(common, member @ (weight * centred) / total, 1 / total)

    def curves(self) -> Curves:
        return weather.fit_curves(self.points(), Prior.physical(len(self.factor)))

    def has_room(self, common_pct: float) -> bool:
        """A full bin is frozen: that is what keeps slow damage from being learned."""
        here = bin_of(self.common_pct) == bin_of(np.array(common_pct))
        return here.sum() < ROWS_PER_BIN and len(here) < 2 * _MAX_ROWS

    def extended(self, more: "Experience") -> "Experience":
        return Experience(
            np.vstack([self.shifts_pct, more.shifts_pct]),
            np.vstack([self.sigma_pct, more.sigma_pct]),
            np.append(self.temperature_c, more.temperature_c),
            np.append(self.common_pct, more.common_pct),
            self.factor,
        )


def bin_of(common_pct: Floats) -> Ints:
    """Bins of 0.1% near 0, wider in deep frost."""
    bins: Ints = np.round(np.arcsinh(common_pct) / 0.1).astype(np.int64)
    return bins


def from_baseline(shifts_pct: Floats, sigma_pct: Floats, temperature_c: Floats) -> Experience:
    """From readings × resonances. Every row and every column holds at least one shift."""
    known = Experience(
        shifts_pct, sigma_pct, temperature_c, np.zeros(0), np.full(shifts_pct.shape[1], 1.5)
    )
    weight = np.nan_to_num(known.sigma(sigma_pct) ** -2)
    known = replace(known, common_pct=np.nansum(weight * shifts_pct, axis=1) / weight.sum(axis=1))
    known = known.rows(np.unique(np.linspace(0, len(weight) - 1, _MAX_ROWS).round().astype(int)))
    for _ in range(2):
        known = replace(known, factor=_measured_factor(known))
        curves, sigma = known.curves(), known.sigma(known.sigma_pct)
        common = [
            curves.fit(row, s, (COMMON_PCT - u) / 0.3).common_pct
            for row, s, u in zip(known.shifts_pct, sigma, known.common_pct, strict=True)
        ]
        known = replace(known, common_pct=np.array(common))
    return known


def _measured_factor(known: Experience) -> Floats:
    """Each resonance's scatter, from stretches of time that the curves were not fitted on."""
    count = len(known.common_pct)
    residual, doubt = np.full((2, *known.shifts_pct.shape), np.nan)
    sigma = known.sigma(known.sigma_pct)
    fold = np.arange(count) // max(1, count // 12) % _FOLDS
    for held in range(min(_FOLDS, count) if count > 1 else 0):
        curves = known.rows(np.flatnonzero(fold != held)).curves()
        for row in np.flatnonzero(fold == held):
            fit = curves.fit(known.shifts_pct[row], sigma[row], _FREE)
            precision = 1 / (sigma[row] ** 2 + fit.doubt)
            # Choosing u took up part of each residual, most of all the sharpest resonance's.
            kept = 1 - precision / np.nansum(precision)
            residual[row] = fit.residual_pct / np.sqrt(np.where(kept > 0.1, kept, np.nan))
            doubt[row] = fit.doubt
    variance = (_FACTORS[:, None, None] * known.sigma_pct) ** 2 + FLOOR_PCT**2 + doubt
    cost = 0.5 * np.nansum(residual**2 / variance + np.log(variance), axis=1)
    # What the other resonances show is a guide where a resonance has few readings of its own.
    typical = np.mean(
        np.log(np.append(_FACTORS[cost.argmin(axis=0)], [1.2] * 2)) if count > 3 else 0.3
    )
    cost += 0.5 * ((np.log(_FACTORS)[:, None] - typical) / 0.55) ** 2
    belief = np.exp(cost.min(axis=0) - cost)
    # Not the best guess, but the factor that keeps three deviations rare given the doubt about it:
    # a short baseline must not make a jumpy alarm.
    tails = special.ndtr(-3 * _FACTORS[:, None] / _FACTORS) @ (belief / belief.sum(axis=0))
    factor: Floats = _FACTORS[np.minimum((tails > special.ndtr(-3)).sum(axis=0), len(_FACTORS) - 1)]
    return factor
