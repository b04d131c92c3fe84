"""Vehicles: when they come, what they weigh, and the force with which they bounce across."""

from dataclasses import dataclass

import numpy as np

from models.structures.structure import GRAVITY, HEALTHY, Array, Change, Roadway

_HOURS = (0, 2, 4, 5.5, 7, 8, 9, 10.5, 15, 17, 18, 20, 22, 24)
_FLOW = (0.05, 0.015, 0.02, 0.12, 0.7, 1.0, 0.7, 0.45, 0.55, 1.0, 0.85, 0.35, 0.15, 0.05)
_QUEUE_SPACING_M = 7.5


@dataclass(frozen=True)
class Crossing:
    first: int
    """The sample at which the vehicle comes on to the deck."""
    path: Array
    """Samples × dofs: the deflection under the vehicle."""
    force_n: Array
    mass_kg: float
    bounce_hz: float

    def carried_kg(self, frequencies_hz: Array) -> Array:
        """The mass that moves with each mode: above its bounce, the body floats on its springs."""
        return self.mass_kg * (0.12 + 0.88 / (1 + (frequencies_hz / self.bounce_hz) ** 4))


def flow(hour: float) -> float:
    """Traffic at this time of day, over that of the rush hour."""
    return float(np.interp(hour % 24, _HOURS, _FLOW))


def draw_crossing(rng: np.random.Generator, road: Roadway, first: int, rate_hz: float) -> Crossing:
    heavy = rng.random() < road.heavy_share
    # A span shorter than the vehicle carries only some of its axles.
    mass_kg = _draw_mass_kg(rng, heavy) * min(1.0, road.span_m / 12)
    speed_m_s = road.speed_m_s * rng.uniform(0.7, 1.3)
    count = max(3, round(road.span_m / speed_m_s * rate_hz))
    lane = rng.integers(len(road.lanes_m))
    along = np.linspace(0, 1, count)[:: -1 if lane % 2 else 1]
    path = road.deflection(along, road.lanes_m[lane] + rng.normal(0, 0.25))
    bounce_hz = rng.uniform(1.6, 3.5) if heavy else rng.uniform(1.1, 1.8)
    # The road's roughness, felt through the body's bounce and the axles' hop.
    size = 1 << max(6, count.bit_length())
    frequency_hz = np.fft.rfftfreq(size, 1 / rate_hz)
    gain = _resonator(frequency_hz / bounce_hz, 0.2)
    gain += 0.3 * _resonator(frequency_hz / rng.uniform(9, 14), 0.3)
    gain += 0.06 / (1 + frequency_hz / 40)
    roughness = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * gain)[:count]
    dynamic = 0.018 * rng.lognormal(0, 0.3) * np.sqrt(rate_hz / 2) * roughness
    return Crossing(first, path, mass_kg * GRAVITY * (1 + dynamic), mass_kg, bounce_hz)


def queue(rng: np.random.Generator, road: Roadway) -> Change:
    """Standing traffic from end to end of the first lane."""
    count = max(1, int(road.span_m / _QUEUE_SPACING_M))
    change = HEALTHY
    for along in (np.arange(count) + rng.uniform(0.2, 0.8, count)) / count:
        mass_kg = _draw_mass_kg(rng, rng.random() < road.heavy_share / 2)
        change += road.point_mass(mass_kg, along, road.lanes_m[0])
    return change


def _draw_mass_kg(rng: np.random.Generator, heavy: bool) -> float:
    return rng.uniform(5000, 20000) if heavy else 1500 * rng.lognormal(0, 0.2)


def _resonator(ratio: Array, damping: float) -> Array:
    return np.asarray(2 * damping * ratio / np.hypot(1 - ratio**2, 2 * damping * ratio))
