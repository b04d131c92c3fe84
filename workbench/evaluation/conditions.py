"""Five-minute records at chosen temperatures, each on a day and at an hour of its own."""

import numpy as np

from edge_node.sources.simulated import SimulatedStream
from models.structures.scenario import Episode, Scenario
from models.structures.structure import HEALTHY, Array, Change, Structure
from models.structures.weather import DAY_S, HOUR_S, Weather, climate
from workbench.evaluation.site import stream

YEAR_RANGE_C = (-5.0, 30.0)


def temperatures(rng: np.random.Generator, count: int, range_c: tuple[float, float]) -> Array:
    """One from each of `count` equal parts of the range, in random order."""
    low, high = range_c
    return low + (high - low) * (rng.permutation(count) + rng.random(count)) / count


def record_at(
    rng: np.random.Generator,
    structure: Structure,
    concrete_c: float,
    change: Change = HEALTHY,
    rate_hz: float | None = None,
) -> SimulatedStream:
    """At any hour, night included, while the air swings by 9 °C through the day."""
    seed, hour = int(rng.integers(2**62)), rng.uniform(0, 24)

    def swing_c(time_s: Array) -> Array:
        return 4.5 * np.cos(2 * np.pi * (time_s + (hour - 15) * HOUR_S) / DAY_S)

    mean_c = concrete_c - Weather(swing_c).temperatures(0).concrete_c
    weather = Weather(lambda time_s: mean_c + swing_c(time_s), climate(seed).wind)
    # Each day has its own date, so that the machine is not always on or always off.
    start_s = DAY_S * int(rng.integers(365))
    scenario = Scenario(structure, weather, seed, hour, (Episode(change),))
    return stream(scenario, start_s, rate_hz=rate_hz)


def describe(record: SimulatedStream) -> dict[str, float]:
    scenario = record.scenario
    return {"°C": scenario.weather.temperatures(record.start_s).concrete_c, "hour": scenario.hour}
