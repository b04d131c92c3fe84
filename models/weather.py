"""What weather can do to the resonances, and how far a reading lies from all of that.

Weather is one hidden number: the common movement u, in per cent. Each resonance follows a curve
of u, which is a Gaussian process: pinned where it has been seen, and ever looser beyond.
"""

from dataclasses import dataclass

import numpy as np

from models import autoencoder
from models.arrays import Floats, Ints, Weights

COMMON_PCT: Floats = 0.5 * np.sinh(np.linspace(-4.2, 4.4, 345))
"""The values of u that are tried: from -17% to +20%, finest near 0."""
FROST_BELOW_C = 6.0
"""Air this warm may still lie over a frozen deck."""
# The grid's spacing, and the share of a large movement that is never the same twice.
_LEAST_VARIANCE = np.gradient(COMMON_PCT) ** 2 / 12 + (0.025 * COMMON_PCT) ** 2
_BEND_WARM, _BEND_COLD = 0.022, 0.08  # how fast a curve's slope may wander; frost bends it most
_ROUGHNESS_PCT = 0.03


@dataclass(frozen=True)
class Points:
    """Mean readings at several values of u; `shifts_pct` is points × resonances, NaN if unseen."""

    common_pct: Floats
    shifts_pct: Floats
    variance: Floats


@dataclass(frozen=True)
class Prior:
    mean: Floats
    """COMMON_PCT × resonances."""
    slack: Floats
    """2 × resonances, for movement down and up."""

    @classmethod
    def physical(cls, count: int) -> "Prior":
        """All resonances move alike, give or take."""
        mean = np.repeat(COMMON_PCT[:, None], count, axis=1)
        return cls(mean, np.full((2, count), autoencoder.PRIOR_SLACK))

    @classmethod
    def learned(cls, weights: Weights, slots: Ints, sigma_pct: Floats) -> "Prior":
        """What the autoencoder makes of each u. A slot of -1 keeps the physical prior."""
        prior, has = cls.physical(len(slots)), slots >= 0
        uniform = prior.mean[:, has]
        rows = autoencoder.Examples.of(slots[has], uniform, sigma_pct[has] + 0 * uniform)
        prior.mean[:, has] = autoencoder.reconstruct(weights, rows)
        prior.slack[:, has] = autoencoder.slack(weights, slots[has])
        return prior


@dataclass(frozen=True)
class Fit:
    score: float
    common_pct: float
    expected_pct: Floats
    residual_pct: Floats
    """NaN where the resonance was not seen."""
    doubt: Floats
    """The variance of `expected_pct`."""


@dataclass(frozen=True)
class Curves:
    """COMMON_PCT × resonances."""

    mean: Floats
    variance: Floats

    def fit(self, shifts_pct: Floats, sigma_pct: Floats, level_z: Floats) -> Fit:
        """The likeliest weather for a reading. `level_z` says how unlikely each u is in itself."""
        seen = np.isfinite(shifts_pct)
        residual = shifts_pct[seen] - self.mean[:, seen]
        # u must lie between the reading's mean and its median. Were it free, any reading could be
        # excused by weather so extreme that nothing is known of it.
        mean = residual @ sigma_pct[seen] ** -2
        between = mean * np.sign(residual).sum(axis=1) <= 0
        between[abs(mean).argmin()] = True  # with no resonance seen, every u is between
        tried = np.flatnonzero(between)
        variance = self.variance[tried][:, seen] + sigma_pct[seen] ** 2
        squares = residual[tried] ** 2 / variance
        choice = int(((squares + np.log(variance)).sum(axis=1) + level_z[tried] ** 2).argmin())
        best = tried[choice]
        expected = self.mean[best]
        score = score_of(np.append(squares[choice], level_z[best] ** 2))
        return Fit(
            score, float(COMMON_PCT[best]), expected, shifts_pct - expected, self.variance[best]
        )

    def at(self, common_pct: float) -> Floats:
        row: Floats = self.mean[int(abs(COMMON_PCT - common_pct).argmin())]
        return row


def score_of(squares: Floats) -> float:
    """From squared standard scores. Small ones count for little, so that many quiet resonances
    do not hide one that moved. One resonance alone reaches 1 at about five deviations."""
    squares = squares[np.isfinite(squares)]
    threshold = 18 + 0.7 * len(squares) + 1.2 * max(0, len(squares) - 17)
    return float(np.sqrt((squares**2 / (squares + 3)).sum() / threshold))


def _kernels(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Covariance of a random slope, and of a slope that wanders away from u = 0."""
    product = a * b
    low, high = np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
    rate = np.where(a > 0, _BEND_COLD, _BEND_WARM)
    return product, (product > 0) * rate * low**2 * (high / 2 - low / 6)


def _covariance(a: Floats, b: Floats, slack: Floats) -> Floats:
    """resonances × the broadcast shape of a and b."""
    product, bend = _kernels(a, b)
    down, up = slack.reshape(2, -1, *(1,) * product.ndim)
    trust = (np.where(a > 0, up, down) / autoencoder.PRIOR_SLACK) ** 4
    slope = np.minimum(down, up) ** 2 * product
    extra = np.where(a > 0, up, down) ** 2 - np.minimum(down, up) ** 2
    result: Floats = 1.0 + slope + extra * np.maximum(product, 0) + trust * bend
    return result


def fit_curves(points: Points, prior: Prior) -> Curves:
    u = points.common_pct
    seen = np.isfinite(points.shifts_pct).T
    noise = np.where(seen, points.variance.T + _ROUGHNESS_PCT**2, 1e6)
    expected = np.array([np.interp(u, COMMON_PCT, column) for column in prior.mean.T])
    departure = np.where(seen, points.shifts_pct.T - expected, 0)
    among = _covariance(u[:, None], u, prior.slack) + noise[:, None] * np.eye(len(u))
    across = _covariance(COMMON_PCT[:, None], u, prior.slack)
    gain = across @ np.linalg.inv(among)
    variance = _covariance(COMMON_PCT, COMMON_PCT, prior.slack) - (gain * across).sum(axis=2)
    mean = prior.mean + np.einsum("kgp,kp->gk", gain, departure)
    return Curves(mean, np.maximum(variance.T, 0) + _LEAST_VARIANCE[:, None])


def frost_score(shifts_pct: Floats, sigma_pct: Floats, coldest_pct: Floats) -> float:
    """The score if this is a frost harder than any seen. Ice stiffens by amounts that cannot be
    foreseen, but it lowers no resonance, and does not raise one alone."""
    seen = np.isfinite(shifts_pct)
    rise = (shifts_pct - coldest_pct)[seen]
    others = (rise.sum() - rise) / (len(rise) - 1) if len(rise) > 1 else rise
    beyond = rise - np.clip(rise, 0, np.clip(8 * others, 0, 20))
    return score_of((beyond / sigma_pct[seen]) ** 2)


def level_by_range(warmest_pct: float, coldest_pct: float) -> Floats:
    """With no thermometer: how unlikely each u is, given the range seen so far."""
    sigma_pct = max(0.3, 0.45 - 0.1 * (coldest_pct - warmest_pct))
    below = np.maximum(warmest_pct - COMMON_PCT, 0) / sigma_pct
    z: Floats = below + np.maximum(COMMON_PCT - coldest_pct, 0) / 3
    return z


@dataclass(frozen=True)
class Thermal:
    """u against measured temperature: a line, and a second slope below freezing."""

    centre_c: float
    coefficients: Floats
    covariance: Floats
    scatter_pct: Floats
    """Above and below FROST_BELOW_C."""

    @classmethod
    def fit(cls, temperature_c: Floats, common_pct: Floats) -> "Thermal":
        centre_c = float(temperature_c.mean())
        basis = _thermal_basis(temperature_c, centre_c)
        guess, doubt = np.array([0, -0.05, 0.25, 0]), np.array([3, 0.04, 0.3, 0.01])
        cold = temperature_c < FROST_BELOW_C
        least = np.array([0.25, 0.5])
        scatter = least
        for _ in range(3):
            # Readings close in time share their thermal lag, so many of them count as few.
            weight = min(1, 12 / len(basis)) / scatter[cold.astype(int)] ** 2
            covariance = np.linalg.inv((basis.T * weight) @ basis + np.diag(doubt**-2))
            coefficients = covariance @ (basis.T @ (weight * common_pct) + guess / doubt**2)
            squares = (common_pct - basis @ coefficients) ** 2
            spread = [squares[side].sum() / max(1, side.sum() - 1) for side in (~cold, cold)]
            scatter = np.maximum(least, 1.2 * np.sqrt(spread))
        return cls(centre_c, coefficients, covariance, scatter)

    def level(self, temperature_c: float) -> Floats:
        """How unlikely each u is at this temperature."""
        basis = _thermal_basis(np.array([temperature_c]), self.centre_c)[0]
        cold = temperature_c < FROST_BELOW_C
        sigma_pct = np.sqrt(self.scatter_pct[int(cold)] ** 2 + basis @ self.covariance @ basis)
        off = COMMON_PCT - basis @ self.coefficients
        z: Floats = np.where(off > 0, off / max(sigma_pct, 3.0 if cold else 0.8), off / sigma_pct)
        return z


def _thermal_basis(temperature_c: Floats, centre_c: float) -> Floats:
    frost = np.clip(1 - temperature_c, 0, 8)
    away = temperature_c - centre_c
    return np.column_stack([np.ones_like(away), away, frost, np.maximum(away, 0)])
