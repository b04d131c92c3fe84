"""What a node expects of its sound structure, given its experience and its personal weights."""

import copy
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from models import autoencoder, weather
from models.arrays import Floats, Ints, Weights
from models.experience import Experience
from models.personalisation import TrainingSet
from models.weather import COMMON_PCT, Curves, Fit

_WARMEST_PCT = -6.0
"""However slowly it comes, a common fall past this is not put down to weather."""


def slots_of(frequency_hz: Floats, sigma_pct: Floats) -> Ints:
    """Each resonance's slot. Of two in one slot the sharper takes it, and the other gets -1."""
    slots = autoencoder.slot_of(frequency_hz)
    order = np.argsort(sigma_pct)
    taken = np.full(len(slots), -1)
    winners = order[np.unique(slots[order], return_index=True)[1]]
    taken[winners] = slots[winners]
    return taken


def training_set(frequency_hz: Floats, known: Experience) -> TrainingSet:
    slots = slots_of(frequency_hz, known.typical_sigma_pct)
    has = slots >= 0
    rows = np.isfinite(known.shifts_pct[:, has]).any(axis=1)
    values, sigma = (a[rows][:, has] for a in (known.shifts_pct, known.sigma(known.sigma_pct)))
    return TrainingSet.split(slots[has], values, sigma)


class Expectation:
    def __init__(self, frequency_hz: Floats, experience: Experience, personal: Weights) -> None:
        self.frequency_hz = frequency_hz
        self.experience = experience
        self.personal = personal
        self._points = experience.points()
        self._guard = weather.fit_curves(self._points, weather.Prior.physical(len(frequency_hz)))
        self.usual_pct = self._guard.at(0.0)
        self.warmest_pct = max(_WARMEST_PCT, float(experience.common_pct.min()))
        self.coldest_pct = float(experience.common_pct.max())
        self._by_range = weather.level_by_range(self.warmest_pct, self.coldest_pct)
        measured = np.isfinite(experience.temperature_c)
        self.thermal = (
            weather.Thermal.fit(experience.temperature_c[measured], experience.common_pct[measured])
            if measured.any()
            else None
        )

    def with_weights(self, personal: Weights) -> "Expectation":
        changed = copy.copy(self)
        changed.personal = personal
        vars(changed).pop("_learned", None)
        return changed

    def with_experience(self, experience: Experience) -> "Expectation":
        return Expectation(self.frequency_hz, experience, self.personal)

    @cached_property
    def training_set(self) -> TrainingSet:
        return training_set(self.frequency_hz, self.experience)

    @cached_property
    def _learned(self) -> Curves:
        sigma = self.experience.typical_sigma_pct
        prior = weather.Prior.learned(self.personal, slots_of(self.frequency_hz, sigma), sigma)
        return weather.fit_curves(self._points, prior)

    def level(self, temperature_c: float) -> Floats:
        """How unlikely each common movement is."""
        if self.thermal is None or math.isnan(temperature_c):
            return self._by_range
        return self.thermal.level(temperature_c)

    def fits(self, shifts_pct: Floats, sigma_pct: Floats, temperature_c: float) -> list[Fit]:
        """The guard's fit, then the learned one."""
        level = self.level(temperature_c)
        fits = [curves.fit(shifts_pct, sigma_pct, level) for curves in (self._guard, self._learned)]
        if self.thermal is not None and temperature_c >= weather.FROST_BELOW_C:
            return fits
        if max(fit.score for fit in fits) < 0.5:
            return fits
        edge = self._guard.at(self.coldest_pct)
        frost = weather.frost_score(shifts_pct, sigma_pct, edge)
        # Frost can excuse a reading, but it stays an unusual one, and its score still says so.
        return [replace(f, score=min(f.score, max(frost, _unusual(f.score)))) for f in fits]

    def unexplained(self, worst: Fit, guard: Fit, temperature_c: float) -> Floats:
        """Each resonance's movement beyond what weather may have done."""
        residual = worst.residual_pct
        seen = np.sort(residual[np.isfinite(residual)])
        # Damage only lowers resonances, so those that stand highest show the weather best.
        offset = seen[(2 * len(seen)) // 3] if worst.score >= 1 and len(seen) > 2 else 0.0
        level = abs(self.level(temperature_c))
        plausible = COMMON_PCT[level <= max(2.0, level.min())]
        common = guard.common_pct + offset
        beyond: Floats = residual - offset + common - np.clip(common, plausible[0], plausible[-1])
        return beyond

    @cached_property
    def detectable_pct(self) -> list[float]:
        """By how much each resonance alone must fall for the guard to score 1, in usual weather."""
        sigma, usual = self.experience.typical_sigma_pct, self.usual_pct
        smallest = []
        for fall in np.eye(len(sigma)):
            low, high = 0.1, 50.0
            for _ in range(8):
                middle = math.sqrt(low * high)
                seen = self._guard.fit(usual - middle * fall, sigma, self._by_range).score >= 1
                low, high = (low, middle) if seen else (middle, high)
            smallest.append(round(high, 2))
        return smallest


def _unusual(score: float) -> float:
    return 0.65 * math.tanh(score / 0.65)
