"""Air temperature and wind, and how late each material and the thermometer follow the air."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from models.structures.structure import Array, Temperatures

HOUR_S = 3600.0
DAY_S = 86400.0
YEAR_S = 365 * DAY_S

# Concrete, steel, surfacing, and a thermometer fixed to the underside of the deck.
_LAGS_S = np.array([3.0, 0.6, 1.2, 1.5]) * HOUR_S
# Quantiles of the exponential distribution: their mean over the past is a first-order lag.
_AGES = -np.log((np.arange(24) + 0.5) / 24)


@dataclass(frozen=True)
class Weather:
    """Times are seconds from the start of the scenario; the functions take arrays."""

    air_c: Callable[[Array], Array]
    wind: Callable[[Array], Array] = np.ones_like
    """Wind force over that of an ordinary day."""

    def temperatures(self, time_s: float) -> Temperatures:
        return Temperatures(*self.lagged_c(time_s)[:3])

    def lagged_c(self, time_s: Array | float) -> Array:
        """... × 4: concrete, steel, surfacing and the place of the thermometer."""
        past_s = np.subtract.outer(time_s, np.outer(_LAGS_S, _AGES))
        return np.asarray(self.air_c(past_s).mean(axis=-1))


def wander(
    rng: np.random.Generator, shortest_s: float, longest_s: float
) -> Callable[[Array], Array]:
    """A smooth random function of time with unit variance, which can be read at any time."""
    rates = 2 * np.pi / np.exp(rng.uniform(np.log(shortest_s), np.log(longest_s), 8))
    phases = rng.uniform(0, 2 * np.pi, 8)
    return lambda time_s: np.sin(np.multiply.outer(time_s, rates) + phases).sum(axis=-1) / 2


def climate(seed: int, day: float = 120.0, hour: float = 9.0) -> Weather:
    """A temperate year of about -8 to 32 °C, from `hour` o'clock on `day` (0 is 1 January)."""
    rng = np.random.default_rng([seed, 10])
    fronts, cloud = wander(rng, 3 * DAY_S, 16 * DAY_S), wander(rng, 2 * DAY_S, 9 * DAY_S)
    showers = wander(rng, HOUR_S, 8 * HOUR_S)

    def air_c(elapsed_s: Array) -> Array:
        time_s = elapsed_s + day * DAY_S + hour * HOUR_S
        summer = -np.cos(2 * np.pi * (time_s - 20 * DAY_S) / YEAR_S)
        swing = (4.5 + 1.2 * summer) * (1 + 0.45 * np.tanh(cloud(time_s)))
        daily = swing * np.cos(2 * np.pi * (time_s - 15 * HOUR_S) / DAY_S)
        passing = 3.5 * np.tanh(3 * fronts(time_s)) + 0.5 * showers(time_s)
        return np.asarray(11.5 + 10 * summer + daily + passing)

    return Weather(air_c, _wind(rng))


def scripted(seed: int, hours: Sequence[float], air_c: Sequence[float]) -> Weather:
    """Air that runs straight between the given points, and stays level beyond them."""
    times_s, values_c = np.multiply(hours, HOUR_S), np.array(air_c)
    wind = _wind(np.random.default_rng([seed, 10]))
    return Weather(lambda time_s: np.interp(time_s, times_s, values_c), wind)


def _wind(rng: np.random.Generator) -> Callable[[Array], Array]:
    spells, gusts = wander(rng, 3 * HOUR_S, 4 * DAY_S), wander(rng, 30, 600)
    return lambda time_s: np.exp(0.5 * spells(time_s) + 0.25 * gusts(time_s))
