from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch

from models.structures.arch import arch_joint
from models.structures.decks import cable_stayed_bridge
from models.structures.frame import iasc_asce_frame
from models.structures.recording import events, record
from models.structures.scenario import FAULTS, Episode, Fault, Scenario
from models.structures.weather import HOUR_S, Weather, climate

STILL = Weather(lambda time_s: np.full_like(time_s, 15.0))
BRIDGE = Scenario(cable_stayed_bridge(0), climate(0))


def test_ambient_response_has_the_spectrum_of_a_damped_oscillator():
    frame = replace(iasc_asce_frame(), noise=0.0)
    samples = record(Scenario(frame, STILL, interference=False), 0, 1200, ["A14"])
    frequency_hz, power = welch(samples[:, 0], 250, nperseg=8192)
    near = abs(frequency_hz / 9.411 - 1) < 0.05
    ratio = frequency_hz[near] / 9.411
    theory = ratio**4 / ((1 - ratio**2) ** 2 + (0.02 * ratio) ** 2)
    assert np.std(np.log(power[near] / theory)) < 0.2


@pytest.mark.parametrize("rate_hz", [100, 600])
@pytest.mark.parametrize("state", [None, "bus"])
def test_peaks_under_traffic_lie_at_the_true_frequencies(state, rate_hz):
    episodes = (Episode(BRIDGE.structure.damages[state]),) if state else ()
    scenario = replace(BRIDGE, episodes=episodes, flow=0.2)
    samples = record(scenario, 0, 900, ["A9"], rate_hz)
    frequency_hz, power = welch(samples[:, 0], rate_hz, nperseg=60 * rate_hz, average="median")
    for true_hz in scenario.modes(450).frequencies_hz[:2]:
        near = abs(frequency_hz / true_hz - 1) < 0.12
        assert np.average(frequency_hz[near], weights=power[near] ** 2) == pytest.approx(
            true_hz, rel=0.01
        )


def test_a_sensor_reads_the_same_whichever_others_are_asked_for():
    every = record(BRIDGE, 0, 25)
    np.testing.assert_array_equal(record(BRIDGE, 0, 25, ["A10", "A3"]), every[:, [9, 2]])


def test_a_record_can_start_anywhere():
    whole, late = record(BRIDGE, 0, 95, ["A9"]), record(BRIDGE, 63, 32, ["A9"])
    assert np.std(late - whole[63 * 600 :]) < 0.02 * np.std(late)


def test_blocks_join_without_a_click():
    frame = replace(iasc_asce_frame(), noise=0.0)
    samples = record(Scenario(frame, STILL, interference=False), 0, 100, ["A1"], 2000)[:, 0]
    roughness = np.diff(samples.astype(float), 3)
    assert np.abs(roughness).max() < 6 * roughness.std()


def test_the_night_is_quieter_than_the_rush_hour():
    night, rush = (record(BRIDGE, hours * HOUR_S, 300, ["A9"]).std() for hours in (17, 23))
    assert rush > 3 * night


def test_a_jam_adds_mass_only_while_it_lasts():
    jammed = replace(BRIDGE, jams_s=((100, 200),))
    during, after = (
        jammed.modes(at).frequencies_hz[0] / BRIDGE.modes(at).frequencies_hz[0] for at in (150, 250)
    )
    assert during < 0.98
    assert after == 1


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_touches_only_its_channel_and_its_time(kind):
    sound = record(BRIDGE, 0, 40, ["A1", "A2"])
    broken = record(replace(BRIDGE, faults=(Fault("A2", kind, 15),)), 0, 40, ["A1", "A2"])
    np.testing.assert_array_equal(broken[:, 0], sound[:, 0])
    np.testing.assert_array_equal(broken[:9000], sound[:9000])
    assert np.mean(broken[9000:, 1] != sound[9000:, 1]) > 0.1


def test_a_joint_records_one_short_event_for_each_vehicle():
    found = list(events(Scenario(arch_joint(), climate(0), flow=1.0), 0, HOUR_S / 2))
    assert 90 < len(found) < 150
    assert {event.samples.shape for event in found} == {(600, 9)}
    magnitude = np.linalg.norm(np.stack([event.samples[:, 3:6] for event in found]), axis=2)
    assert magnitude.mean() == pytest.approx(9.81, abs=0.3)
    assert magnitude[:, 110:300].std() > 5 * magnitude[:, :90].std()
