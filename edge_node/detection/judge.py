"""Scores readings of the resonances. The score is the highest of five tests, so that no one of
them, the learned one least of all, can excuse what another finds:

guard    against the curves of this node's own experience, on physics' prior
learned  the same, on the personalised autoencoder's prior
step     against the last half hour, which holds even in weather never seen before
drift    the guard's residuals over about a day, for damage too small to see in five minutes
loss     a resonance that has vanished
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_node.detection.alarm import CLEAR_BELOW, LARGE_PCT
from edge_node.detection.anchor import Anchor, RecentReadings
from edge_node.detection.assessment import ResonanceShift
from edge_node.detection.drift import Drift, drift_score, drifted
from edge_node.detection.expectation import Expectation
from edge_node.detection.finding import Finding
from edge_node.detection.scatter import Scatter, Spikes
from edge_node.detection.seasons import Seasons
from edge_node.detection.stretch import HORIZON_S
from models import weather
from models.arrays import Flags, Floats, Weights

_WOULD_SHOW = 0.8


@dataclass(frozen=True)
class Reading:
    """One value per resonance, from up to five minutes of data."""

    shifts_pct: Floats
    sigma_pct: Floats
    temperature_c: float
    """NaN with no thermometer."""
    vanished: Flags
    far_pct: Floats


@dataclass(frozen=True)
class Suspicion:
    """The change that was seen, kept until data that could show it again do not."""

    score: float
    falls_pct: Floats
    """Three accounts of it: what weather left unexplained, that as falls, and all that fell."""
    needed: Flags
    """The resonances that showed it most."""
    vanished: bool
    anchor: Anchor | None
    since_s: float
    confirmed: bool = False
    """Seen again in data that the first sighting had no part in."""


@dataclass(frozen=True)
class Memory:
    """What a judge must not forget over a restart, besides its experience."""

    drift: Drift
    scatter: Scatter
    suspicion: Suspicion | None = None


class Judge:
    def __init__(self, expectation: Expectation, memory: Memory | None = None) -> None:
        self.expectation = expectation
        count = len(expectation.frequency_hz)
        self.memory = memory or Memory(Drift(*np.zeros((4, count))), Scatter.as_in_baseline(count))
        self._spikes = Spikes()
        self._seasons = Seasons()
        self._recent = RecentReadings()

    def adopt(self, personal: Weights) -> None:
        self.expectation = self.expectation.with_weights(personal)

    def forget_recent(self) -> None:
        """After a gap of unknown length, weather may have done anything."""
        self._recent = RecentReadings()
        self._spikes = Spikes()
        if (suspicion := self.memory.suspicion) is not None:
            self.memory = replace(self.memory, suspicion=replace(suspicion, anchor=None))

    def consider(self, reading: Reading, now_s: float, step_s: float, *, full: bool) -> Finding:
        """Score a reading. Only a `full` one, not a provisional one, is remembered."""
        shifts, temperature_c = reading.shifts_pct, reading.temperature_c
        scatter = self.memory.scatter
        baseline_sigma = self.expectation.experience.sigma(reading.sigma_pct)
        sigma = baseline_sigma * scatter.widening
        suspicion = self.memory.suspicion
        anchor = suspicion.anchor if suspicion else self._recent.anchor(now_s)
        fits = self.expectation.fits(shifts, sigma, temperature_c)
        if anchor is not None:
            fits.append(anchor.fit(shifts, sigma, now_s))
        guard, worst = fits[0], max(fits, key=lambda fit: fit.score)
        if worst.score >= 2:  # the change is beyond doubt; what remains to be seen is its size
            reading = replace(reading, vanished=reading.vanished | np.isfinite(reading.far_pct))
        far_pct = np.where(np.isnan(reading.far_pct), self._gone_pct, reading.far_pct)
        far_pct *= reading.vanished
        loss = float(np.linalg.norm(far_pct)) / 2
        quick = math.hypot(worst.score, loss)
        change = self.expectation.unexplained(worst, guard, temperature_c)

        if full and quick >= 1 and (suspicion is None or quick > suspicion.score):
            before = self.expectation.usual_pct if anchor is None else anchor.shifts_pct
            falls = np.nan_to_num([change, -abs(change), np.minimum(shifts - before, 0)])
            telling = np.nan_to_num(change / sigma) ** 2
            needed = reading.vanished | ((telling > 0.3 * telling.sum()) & (telling > 9))
            since_s = now_s if suspicion is None else suspicion.since_s
            suspicion = Suspicion(quick, falls, needed, any(reading.vanished), anchor, since_s)
        if full and suspicion and quick >= 1:
            suspicion = replace(suspicion, confirmed=now_s >= suspicion.since_s + HORIZON_S)
        elif full and suspicion and quick < CLEAR_BELOW:
            gone = self._would_show(suspicion, reading, sigma, guard, now_s)
            suspicion = None if gone else suspicion
        drift = self.memory.drift
        if full and quick < 1:
            drift = drifted(drift, guard, sigma, step_s)
        if full:
            scatter = self._spikes.count(scatter, guard.residual_pct, baseline_sigma, now_s)
        self.memory = Memory(drift, scatter, suspicion)
        slow, slow_change = drift_score(drift)
        if slow > max(quick, CLEAR_BELOW):
            change = slow_change
        if full:
            self._remember(reading, sigma, guard, now_s, max(quick, slow))
        if anchor is not None:  # a queue can smear one peak away; time will tell, as it goes on
            far_pct = np.where(np.isnan(reading.far_pct), far_pct / 2, far_pct)
        size_pct = _size_pct(reading, change, far_pct)
        resonances = self._evidence(reading, change)
        return Finding(max(quick, slow), size_pct, suspicion is None, resonances)

    def _would_show(
        self,
        suspicion: Suspicion,
        reading: Reading,
        sigma: Floats,
        guard: weather.Fit,
        now_s: float,
    ) -> bool:
        """Whether this healthy reading would have looked otherwise, were the change still there."""
        seen = np.isfinite(reading.shifts_pct)
        if not seen[suspicion.needed].all():
            return False
        fall = suspicion.falls_pct[0, seen]
        pattern = (fall - np.average(fall, weights=sigma[seen] ** -2)) / sigma[seen]
        remains = pattern @ (guard.residual_pct / sigma)[seen]
        if pattern @ pattern > 9 and remains > 0.3 * (pattern @ pattern):
            return False  # weather too new to be sure of has lowered the score, not the change
        if suspicion.vanished or not suspicion.confirmed:
            return True
        anchor, fits = suspicion.anchor, []
        for fall in suspicion.falls_pct:
            changed = np.where(seen, guard.expected_pct + fall, np.nan)
            fits += self.expectation.fits(changed, sigma, reading.temperature_c)
            if anchor is not None:
                healthy = anchor.fit(reading.shifts_pct, sigma, now_s).expected_pct
                fits.append(anchor.fit(np.where(seen, healthy + fall, np.nan), sigma, now_s))
        return max(fit.score for fit in fits) >= _WOULD_SHOW

    def _remember(
        self, reading: Reading, sigma: Floats, guard: weather.Fit, now_s: float, score: float
    ) -> None:
        suspicion = self.memory.suspicion
        if suspicion is not None or score >= 1:
            if suspicion is None or suspicion.confirmed:
                self._seasons.distrust()
            return
        self._recent.add(now_s, reading.shifts_pct, sigma)
        if score < CLEAR_BELOW:
            known = self.expectation.experience
            row = replace(
                known,
                shifts_pct=reading.shifts_pct[None],
                sigma_pct=reading.sigma_pct[None],
                temperature_c=np.array([reading.temperature_c]),
                common_pct=np.array([guard.common_pct]),
            )
            if (wider := self._seasons.offer(row, now_s, self.expectation)) is not None:
                self.expectation = self.expectation.with_experience(wider)

    @cached_property
    def _gone_pct(self) -> Floats:
        """The least that a resonance must have moved to be nowhere. With a close neighbour, behind
        which it could hide, that is little."""
        places = 100 * np.log(self.expectation.frequency_hz)
        apart = abs(places[:, None] - places) + LARGE_PCT * np.eye(len(places))
        least: Floats = np.clip(2 * apart.min(axis=1), 3, LARGE_PCT)
        return least

    @cached_property
    def _reference_hz(self) -> list[float]:
        return [round(hz, 4) for hz in self.expectation.frequency_hz.tolist()]

    def _evidence(self, reading: Reading, change: Floats) -> tuple[ResonanceShift, ...]:
        moved = np.where(reading.vanished, reading.far_pct, [reading.shifts_pct, change])
        shifts, unexplained = np.round(100 * np.expm1(moved / 100), 3).tolist()
        smallest = np.round(self.expectation.detectable_pct * self.memory.scatter.widening, 2)
        columns = self._reference_hz, shifts, unexplained, smallest.tolist()
        return tuple(
            ResonanceShift(hz, _known(shift), _known(rest), least, vanished)
            for hz, shift, rest, least, vanished in zip(
                *columns, reading.vanished.tolist(), strict=True
            )
        )


def _size_pct(reading: Reading, change: Floats, far_pct: Floats) -> float:
    """The largest movement that can be believed.

    A moving queue smears some peaks away and brings others out. So where much has moved, a far
    fall counts only of the lowest resonance, which has none below to mistake, or of two together.
    """
    far_pct = abs(far_pct)
    if (abs(change) > 0.25).sum() > np.isfinite(change).sum() / 2 or (abs(change) > 1.5).sum() > 1:
        measured = np.where(np.isnan(reading.far_pct), 0, far_pct)
        believed = max(LARGE_PCT / 2, measured[0], *np.sort(measured)[-2:-1])
        far_pct = np.minimum(far_pct, believed)
    return float(np.nanmax(abs(np.append(change, far_pct))))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
