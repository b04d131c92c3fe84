import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from models.structures.arch import arch_joint
from models.structures.decks import cable_stayed_bridge, draw_girder, random_deck
from models.structures.frame import iasc_asce_frame
from models.structures.structure import HEALTHY, Roadway
from models.structures.weather import DAY_S, HOUR_S, climate, scripted

BENCHMARK = Path(__file__).parents[4] / "shared/data/iasc_asce_12dof.json"


@pytest.mark.skipif(not BENCHMARK.exists(), reason="../shared is absent")
@pytest.mark.parametrize("pattern", range(7))
def test_the_frame_has_the_benchmarks_matrices_and_frequencies(pattern):
    published = json.loads(BENCHMARK.read_text())[f"pattern_{pattern}"]
    frame = iasc_asce_frame()
    change = frame.damages[f"pattern{pattern}"] if pattern else HEALTHY
    stiffness = (frame.stiffness + change.stiffness).sum(axis=0)
    np.testing.assert_allclose(stiffness, published["K"], atol=10)
    np.testing.assert_allclose(frame.mass, published["M"])
    np.testing.assert_allclose(frame.frequencies_hz(change), published["freq_hz"], atol=1e-3)


def test_a_uniform_girder_has_the_frequencies_of_beam_theory():
    road = Roadway(30.0, 4, 3, (0.0,), 100)
    girder = draw_girder(np.random.default_rng(0), road, 5000, 8, 3.0)
    girder = replace(girder, bending_n_m2=np.full(400, 2e10))
    found = np.diag(girder.stiffness()[:3].sum(axis=0) / np.diag(girder.mass()))[:4] ** 0.5
    np.testing.assert_allclose(found, (np.arange(1, 5) * np.pi / 30) ** 2 * np.sqrt(2e10 / 5000))


@pytest.mark.parametrize("seed", range(5))
def test_every_damage_lowers_frequencies_and_the_bus_most(seed):
    bridge = cable_stayed_bridge(seed)
    shifts = {
        name: bridge.frequencies_hz(change) / bridge.frequencies_hz() - 1
        for name, change in bridge.damages.items()
    }
    assert all(shift.max() < 1e-9 and shift.min() < -0.004 for shift in shifts.values())
    assert shifts["bus"].min() < 3 * shifts["car"].min()
    np.testing.assert_allclose(shifts["uniform"], -0.05)


@pytest.mark.parametrize("seed", range(5))
def test_temperature_moves_the_modes_unequally_and_frost_more(seed):
    bridge = cable_stayed_bridge(seed)
    at = {c: 100 * np.log(bridge.frequencies_hz(temperature_c=c)) for c in (-5, 5, 15)}
    mild, frosty = (at[5] - at[15]) / 10, (at[-5] - at[5]) / 10
    assert 0.025 < mild.min() < mild.max() / 1.5 < 0.12 / 1.5
    assert frosty.mean() > 1.5 * mild.mean()


def test_random_decks_cover_the_stated_range():
    decks = [random_deck(seed) for seed in range(60)]
    first_hz = [deck.frequencies_hz()[0] for deck in decks]
    assert 0.45 < min(first_hz) < 0.7
    assert 11 < max(first_hz) < 16
    assert {100, 1600} <= {deck.rate_hz for deck in decks}
    assert {1, 24} <= {len(deck.channels) for deck in decks}


def test_joints_of_a_group_are_alike_and_groups_are_not():
    one, twin, other = (
        arch_joint(0, joint, group).frequencies_hz()[0] for joint, group in [(0, 0), (1, 0), (2, 1)]
    )
    assert 0 < abs(twin / one - 1) < 0.06
    assert abs(other / one - 1) > 0.2


def test_the_year_has_frost_and_heat():
    air_c = climate(3).air_c(np.arange(0, 365 * DAY_S, HOUR_S))
    assert -12 < air_c.min() < -3
    assert 27 < air_c.max() < 36


def test_concrete_follows_the_air_later_than_steel():
    after = scripted(0, [0, 0.001], [10, 20]).temperatures(3 * HOUR_S)
    assert after.concrete_c == pytest.approx(20 - 10 / np.e, abs=0.3)
    assert after.steel_c > 19.5
