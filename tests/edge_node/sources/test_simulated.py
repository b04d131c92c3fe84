import itertools
import math

import numpy as np
import pytest

from edge_node.sources.simulated import open_simulated, parse_scenario
from runtime.errors import InputError


def test_plain_sim_is_continuous_and_has_no_thermometer_unless_asked():
    batches = list(itertools.islice(open_simulated("sim", ("a1", "A2")), 4))
    assert {(b.samples.shape, b.rate_hz, b.gap_s, b.temperature_c) for b in batches} == {
        ((6000, 2), 600, None, None)
    }
    assert 0 < next(iter(open_simulated("sim", None, temperature="T"))).temperature_c < 30


def test_each_damage_replaces_the_one_before():
    scenario, end_s = parse_scenario("sim:bus@55m,car@40m,healthy@60m,end@70m,seed=3")
    damages = scenario.structure.damages
    assert end_s == 4200
    for minute, mass in [(39, 0), (41, damages["car"].mass), (56, damages["bus"].mass), (61, 0)]:
        np.testing.assert_array_equal(scenario.change(60 * minute).mass, mass)


def test_a_bookmark_resumes_its_own_scenario_only():
    whole = list(open_simulated("sim:end@45s", ("A1",)))
    rest = list(open_simulated("sim:end@45s", ("A1",), bookmark=whole[1].bookmark))
    assert [batch.bookmark for batch in rest] == [batch.bookmark for batch in whole[2:]]
    assert sum(batch.duration_s for batch in rest) == 25
    other = next(iter(open_simulated("sim:seed=1", ("A1",), bookmark=whole[1].bookmark)))
    assert other.gap_s == math.inf


def test_a_joints_events_and_gaps_add_up_to_the_elapsed_time():
    batches = list(open_simulated("sim:structure=joint,end@20m", None))
    assert 1000 < sum(batch.gap_s + batch.duration_s for batch in batches) < 1202


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("sim:lorry@1m", "no event 'lorry'"),
        ("sim:car", "needs a time"),
        ("sim:car@soon", "not a duration"),
        ("sim:jam@5m-1m", "start before it stops"),
        ("sim:dead:A99@1m", "A99"),
        ("sim:seed=-1", "whole number"),
        ("sim:speed=2", "no setting 'speed'"),
        ("sim:structure=dam", "no structure 'dam'"),
        ("sim:structure=frame,jam@1m", "no event 'jam'"),
    ],
)
def test_a_bad_scenario_names_the_cause(spec, cause):
    with pytest.raises(InputError, match=cause):
        open_simulated(spec, None)
