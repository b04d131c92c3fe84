"""Scores readings of the resonances. The score is the highest of five tests, so that no one of
them, the learned one least of all, can excuse what another finds:

guard    against the curves of this node's own experience, on physics' prior
learned  the same, on the personalised autoencoder's prior
step     against the last half hour, which holds even in weather never seen before
drift    the guard's residuals over about a day, for damage too small to see in five minutes
loss     a resonance that has vanished
"""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_node.detection.alarm import CLEAR_BELOW, LARGE_PCT
from edge_node.detection.assessment import ResonanceShift
from edge_node.detection.expectation import Expectation
from edge_node.detection.finding import Finding
from edge_node.detection.seasons import Seasons
from models import weather
from models.arrays import Flags, Floats, Weights
from models.weather import COMMON_PCT

_DRIFT_S = 86400.0
_DRIFT_FLOOR_PCT = 0.025
_RECENT_FROM_S, _RECENT_TO_S = 300.0, 1800.0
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


@dataclass(frozen=True)
class Suspicion:
    """The change that was seen, kept until data that could show it again do not."""

    score: float
    falls_pct: Floats
    """Two readings of it: what weather left unexplained, and all that fell."""
    needed: Flags
    """The resonances that showed it most."""
    vanished: bool
    anchor: Anchor | None


@dataclass(frozen=True)
class Drift:
    """Running sums, per resonance, that fade only as new sightings of that resonance come in."""

    weight: Floats
    residual: Floats
    doubt: Floats
    seen_s: Floats


@dataclass(frozen=True)
class Memory:
    """What a judge must not forget over a restart, besides its experience."""

    drift: Drift
    suspicion: Suspicion | None = None


class Judge:
    def __init__(self, expectation: Expectation, memory: Memory | None = None) -> None:
        self.expectation = expectation
        self.memory = memory or Memory(Drift(*np.zeros((4, len(expectation.frequency_hz)))))
        self._seasons = Seasons()
        self._recent: deque[tuple[float, Floats, Floats]] = deque()

    def adopt(self, personal: Weights) -> None:
        self.expectation = self.expectation.with_weights(personal)

    def forget_recent(self) -> None:
        """After a gap of unknown length, weather may have done anything."""
        self._recent.clear()
        if (suspicion := self.memory.suspicion) is not None:
            self.memory = replace(self.memory, suspicion=replace(suspicion, anchor=None))

    def consider(self, reading: Reading, now_s: float, step_s: float, *, full: bool) -> Finding:
        """Score a reading. Only a `full` one, not a provisional one, is remembered."""
        shifts, temperature_c = reading.shifts_pct, reading.temperature_c
        sigma = self.expectation.experience.sigma(reading.sigma_pct)
        suspicion = self.memory.suspicion
        anchor = suspicion.anchor if suspicion else self._anchor(now_s)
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
            falls = np.nan_to_num([-abs(change), np.minimum(shifts - before, 0)])
            telling = np.nan_to_num(change / sigma) ** 2
            needed = reading.vanished | ((telling > 0.3 * telling.sum()) & (telling > 9))
            suspicion = Suspicion(quick, falls, needed, bool(reading.vanished.any()), anchor)
        elif full and suspicion and quick < CLEAR_BELOW:
            gone = self._would_show(suspicion, reading, sigma, guard, now_s)
            suspicion = None if gone else suspicion
        drift = self.memory.drift
        if full and quick < 1:
            drift = _drifted(drift, guard, sigma, step_s)
        self.memory = Memory(drift, suspicion)
        slow, slow_change = _drift_score(drift)
        if slow > max(quick, CLEAR_BELOW):
            change = slow_change
        if full:
            self._remember(reading, sigma, guard, now_s, max(quick, slow))
        if (abs(change) > 0.7).sum() > np.isfinite(change).sum() / 3:
            # A moving queue smears some peaks away and brings others out. So where much has moved,
            # a large fall counts only of the lowest resonance, which has none below to mistake.
            doubtful = np.isnan(reading.far_pct) | (np.arange(len(far_pct)) > 0)
            far_pct = np.where(doubtful, np.minimum(abs(far_pct), LARGE_PCT / 2), far_pct)
        size_pct = float(np.nanmax(abs(np.append(change, far_pct))))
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
        anchor, fits = suspicion.anchor, []
        for fall in suspicion.falls_pct:
            changed = np.where(seen, guard.expected_pct + fall, np.nan)
            fits += self.expectation.fits(changed, sigma, reading.temperature_c)
            if anchor is not None:
                healthy = anchor.fit(reading.shifts_pct, sigma, now_s).expected_pct
                fits.append(anchor.fit(np.where(seen, healthy + fall, np.nan), sigma, now_s))
        return suspicion.vanished or max(fit.score for fit in fits) >= _WOULD_SHOW

    def _remember(
        self, reading: Reading, sigma: Floats, guard: weather.Fit, now_s: float, score: float
    ) -> None:
        if self.memory.suspicion is not None or score >= 1:
            self._seasons.distrust()
            return
        self._recent.append((now_s, reading.shifts_pct, sigma))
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

    def _anchor(self, now_s: float) -> Anchor | None:
        while self._recent and self._recent[0][0] < now_s - _RECENT_TO_S:
            self._recent.popleft()
        rows = [row for row in self._recent if row[0] <= now_s - _RECENT_FROM_S]
        if not rows:
            return None
        times, shifts, sigma = (np.array(column) for column in zip(*rows, strict=True))
        weight = np.where(np.isfinite(shifts), sigma, np.inf) ** -2
        total = weight.sum(axis=0)
        total[total == 0] = np.nan
        independent = 1 + (times[-1] - times[0]) / _RECENT_FROM_S
        return Anchor(
            (weight * np.nan_to_num(shifts)).sum(axis=0) / total,
            np.sqrt(len(rows) / total / independent),
            float(times.mean()),
        )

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
        columns = self._reference_hz, shifts, unexplained, self.expectation.detectable_pct
        return tuple(
            ResonanceShift(hz, _known(shift), _known(rest), least, vanished)
            for hz, shift, rest, least, vanished in zip(
                *columns, reading.vanished.tolist(), strict=True
            )
        )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _drifted(drift: Drift, guard: weather.Fit, sigma: Floats, step_s: float) -> Drift:
    seen = np.isfinite(guard.residual_pct)
    fade = np.where(seen, math.exp(-step_s / _DRIFT_S), 1)
    variance = np.where(seen, sigma**2 + guard.doubt, np.inf)
    weight = step_s / _RECENT_FROM_S / variance
    limit = 3 * np.sqrt(variance)
    return Drift(
        fade * drift.weight + weight,
        fade * drift.residual + weight * np.clip(np.nan_to_num(guard.residual_pct), -limit, limit),
        fade * drift.doubt + weight * guard.doubt,
        drift.seen_s + seen * step_s,
    )


def _drift_score(drift: Drift) -> tuple[float, Floats]:
    """Counts once a whole day has been seen: half of one would be all night, or all traffic."""
    weight = np.where(drift.seen_s >= _DRIFT_S, drift.weight, np.nan)
    mean = drift.residual / weight
    variance = _DRIFT_FLOOR_PCT**2 + (drift.doubt + 4) / weight
    return weather.score_of(mean**2 / variance), mean
