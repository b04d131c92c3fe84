"""A structure's acceleration, by modal synthesis, one block of time after another.

Each mode is a one-pole complex filter whose pole moves as vehicles add their mass. The modes run
at a few times the highest frequency; only the sensors asked for are brought up to the full rate.
"""

import numpy as np

from models.structures.scenario import Scenario
from models.structures.structure import Array, Modes
from models.structures.traffic import Crossing, draw_crossing
from models.structures.weather import HOUR_S, wander

_SAMPLES_PER_CYCLE = 3.0
_TAPS = 20


class Response:
    """Call `advance` for consecutive blocks. The structure starts at rest."""

    def __init__(self, scenario: Scenario, rate_hz: float, block_s: float) -> None:
        structure = scenario.structure
        healthy = structure.modes()
        self._scenario = scenario
        self._count = int(np.sum(healthy.frequencies_hz < 0.42 * rate_hz))
        top_hz = max(healthy.frequencies_hz[: self._count], default=rate_hz)
        self.upsampling = max(1, int(rate_hz / (_SAMPLES_PER_CYCLE * top_hz)))
        self._rate_hz = rate_hz / self.upsampling
        self._steps = round(block_s * self._rate_hz)
        self.block_s = self._steps / self._rate_hz
        self._kernel = _interpolator(self.upsampling)
        # Wind and ground force, per unit of modal mass: weaker on the higher modes.
        reach = np.sqrt(np.trace(structure.mass) / len(structure.mass))
        if structure.roadway:
            reach = np.sqrt(structure.mass[0, 0])
        falling = (healthy.frequencies_hz / healthy.frequencies_hz[0])[: self._count] ** -0.4
        self._ambient = structure.ambient * reach * falling * np.sqrt(self._rate_hz / 2)
        rng = np.random.default_rng([structure.seed, 30])
        self._machine_hz = rng.uniform(0.2, 0.9) * top_hz
        self._machine_n = 0.5 * structure.ambient * reach**2 * rng.normal(size=len(structure.mass))
        self._machine_duty = wander(rng, 0.5 * HOUR_S, 6 * HOUR_S)
        self.rest()

    def rest(self) -> None:
        dofs = len(self._scenario.structure.mass)
        self._crossings: list[Crossing] = []
        # Kept in the structure's own coordinates, since modes may swap or flip between blocks.
        self._state = np.zeros(dofs, dtype=np.complex128)
        self._last_forces = np.zeros((dofs, 2))
        self._history = np.zeros((len(self._scenario.structure.sensors), _TAPS - 1))

    def advance(self, block: int, rows: list[int], *, triggered: bool = False) -> Array:
        """Channels × samples. A `triggered` block is one vehicle's passage."""
        scenario, structure = self._scenario, self._scenario.structure
        time_s = (block + 0.5) * self.block_s
        rng = scenario.rng(31, block)
        every = scenario.modes(time_s)
        modes = Modes(every.frequencies_hz[: self._count], every.shapes[:, : self._count])
        self._admit_vehicles(rng, block, triggered)
        force, added_mass = self._vehicle_loads(block, modes)
        force += self._ambient_loads(rng, block, modes)
        motion = modes.shapes @ self._accelerations(force / (1 + added_mass), added_mass, modes)
        slow = np.hstack([self._history, structure.sensors @ motion])
        self._history = slow[:, 1 - _TAPS :]
        if self.upsampling == 1:
            return slow[rows, _TAPS - 1 :]
        windows = np.lib.stride_tricks.sliding_window_view(slow, _TAPS, axis=1)
        return np.array([(windows[row].copy() @ self._kernel).ravel() for row in rows])

    def _admit_vehicles(self, rng: np.random.Generator, block: int, triggered: bool) -> None:
        scenario, road = self._scenario, self._scenario.structure.roadway
        time_s, first = (block + 0.5) * self.block_s, block * self._steps
        if road is None or scenario.jammed(time_s):
            return
        if triggered:
            arrivals = np.array([self._steps // 6])
        else:
            expected = road.peak_vehicles_per_h * scenario.flow_at(time_s) * self.block_s / HOUR_S
            arrivals = rng.integers(self._steps, size=rng.poisson(expected))
        self._crossings += [draw_crossing(rng, road, first + at, self._rate_hz) for at in arrivals]

    def _vehicle_loads(self, block: int, modes: Modes) -> tuple[Array, Array]:
        """Modes × steps: the force, and the added mass over the modal mass."""
        force, added_mass = np.zeros((2, self._count, self._steps))
        first, end = block * self._steps, (block + 1) * self._steps
        for vehicle in self._crossings:
            own = slice(max(0, first - vehicle.first), end - vehicle.first)
            under = (vehicle.path[own] @ modes.shapes).T
            start = max(0, vehicle.first - first)
            during = slice(start, start + under.shape[1])
            force[:, during] += under * vehicle.force_n[own]
            added_mass[:, during] += under**2 * vehicle.carried_kg(modes.frequencies_hz)[:, None]
        self._crossings = [v for v in self._crossings if v.first + len(v.path) > end]
        return force, added_mass

    def _ambient_loads(self, rng: np.random.Generator, block: int, modes: Modes) -> Array:
        scenario = self._scenario
        middle_s = np.array((block + 0.5) * self.block_s)
        level = scenario.weather.wind(middle_s)
        if scenario.jammed(float(middle_s)):
            level = level + 6  # engines, brakes and creeping wheels
        gusts = rng.standard_normal((self._count, self._steps), dtype=np.float32)
        force: Array = (level * self._ambient)[:, None] * gusts
        if scenario.interference and self._machine_duty(middle_s) > 0:
            time_s = (block * self._steps + np.arange(self._steps)) / self._rate_hz
            slip_s = 0.002 * 300 * np.sin(time_s / 300)  # the motor's speed varies by 0.2%
            tone = np.sin(2 * np.pi * self._machine_hz * (time_s + slip_s))
            force += np.outer(self._machine_n @ modes.shapes, tone)
        return force

    def _accelerations(self, force: Array, added_mass: Array, modes: Modes) -> Array:
        to_modal = np.linalg.solve(modes.shapes.T @ modes.shapes, modes.shapes.T)
        forces = np.hstack([to_modal @ self._last_forces, force])
        self._last_forces = modes.shapes @ forces[:, -2:]
        angle = 2 * np.pi * modes.frequencies_hz[:, None] / self._rate_hz
        # Driven by the force's second difference, the filter gives acceleration, and a standing
        # weight gives exactly none. The gain makes the peak that of the continuous oscillator.
        drive = np.diff(forces, 2) * (angle / (2 - 2 * np.cos(angle)))
        phase = np.cumsum(angle / np.sqrt(1 + added_mass), axis=1).astype(np.float32)
        damping = self._scenario.structure.damping[: self._count, None]
        decay = np.exp(-damping * angle * np.arange(1, self._steps + 1))
        turn = np.cos(phase) + 1j * np.sin(phase)
        gathered = np.cumsum(drive / decay * turn.conj(), axis=1)
        state = (gathered + (to_modal @ self._state)[:, None]) * turn * decay
        self._state = modes.shapes @ state[:, -1]
        return np.asarray(state.imag)


def _interpolator(factor: int) -> Array:
    """Taps × phases of a windowed sinc, whose images lie some 90 dB down."""
    offsets = np.arange(_TAPS * factor) / factor - _TAPS / 2
    taps = np.sinc(offsets) * np.kaiser(_TAPS * factor + 1, 9.0)[:-1]
    return np.ascontiguousarray(taps.reshape(_TAPS, factor)[::-1])
