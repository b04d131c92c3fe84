"""Labelled records of a simulated structure, for training a classifier."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_node.recordings.npz import write_npz
from models.structures.recording import record
from models.structures.scenario import Episode, Scenario
from models.structures.structure import REFERENCE_C, Structure
from models.structures.weather import Weather, climate
from runtime.errors import InputError

HEALTHY = "healthy"

_DEFAULT_STATES = {
    "bridge": (HEALTHY, "car", "bus"),
    # Pattern 5 is pattern 4 again in this model, so no classifier could tell them apart.
    "frame": (HEALTHY, "pattern1", "pattern2", "pattern3", "pattern4", "pattern6"),
}


def choose_states(structure: Structure, states: Sequence[str]) -> tuple[str, ...]:
    known = (HEALTHY, *structure.damages)
    for state in states:
        if state not in known:
            raise InputError(
                f"the simulated {structure.name} has no state {state!r}; it has {', '.join(known)}"
            )
    return tuple(dict.fromkeys(states)) or _DEFAULT_STATES.get(structure.name, known)


def labelled_record(
    structure: Structure,
    state: str,
    duration_s: float,
    seed: int,
    index: int,
    channels: Sequence[str] | None = None,
) -> NDArray[np.float32]:
    """Samples × channels. No two records share their loads, weather or noise.

    A bridge is recorded by day, on any day of the year. The frame follows its benchmark: a
    laboratory, a force level that varies fourfold, and noise of 10% of the liveliest sensor's rms.
    """
    rng = np.random.default_rng([seed, index, zlib.crc32(state.encode())])
    own_seed = int(rng.integers(2**62))
    episodes = () if state == HEALTHY else (Episode(structure.damages[state]),)
    if structure.roadway:
        hour = rng.uniform(7, 19)
        weather = climate(own_seed, int(rng.integers(365)), hour)
        return record(
            Scenario(structure, weather, own_seed, hour, episodes), 0, duration_s, channels
        )
    shaken = replace(structure, ambient=structure.ambient * 2 ** rng.uniform(-1, 1), noise=0.0)
    laboratory = Weather(lambda time_s: np.full_like(time_s, REFERENCE_C))
    scenario = Scenario(shaken, laboratory, own_seed, episodes=episodes, interference=False)
    clean = record(scenario, 0, duration_s)
    noisy = clean + 0.1 * clean.std(axis=0).max() * rng.standard_normal(clean.shape, np.float32)
    columns = [structure.channels.index(name) for name in channels or structure.channels]
    return np.asarray(noisy[:, columns], np.float32)


def write_set(
    folder: Path,
    structure: Structure,
    states: Sequence[str],
    channels: Sequence[str],
    *,
    records: int,
    duration_s: float,
    seed: int,
) -> Iterator[Path]:
    """Write `folder/STATE/NNN.npz`, yielding each file once it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; name a new one")
    for state in states:
        (folder / state).mkdir(parents=True)
        for index in range(records):
            samples = labelled_record(structure, state, duration_s, seed, index, channels)
            path = folder / state / f"{index + 1:03d}.npz"
            columns = dict(zip(channels, samples.T, strict=True))
            write_npz(path, columns, rate_hz=structure.rate_hz, simulated=True)
            yield path
