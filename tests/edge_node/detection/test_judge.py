"""Months of readings, made up directly: a daily and a seasonal swing, frost, and scatter."""

import numpy as np
import pytest

from edge_node.detection import alarm
from edge_node.detection.expectation import Expectation
from edge_node.detection.judge import Judge, Reading
from models import autoencoder, experience
from protocol.states import AlarmState

HZ = np.array([2.0, 3.1, 5.0, 8.2, 13.0, 21.0])
PER_C = -0.06 * np.array([0.6, 0.8, 1.0, 1.1, 1.3, 1.2])
FROST = np.array([3.0, 1.0, 2.5, 0.7, 2.0, 1.5])
SIGMA = np.full(6, 0.08)
DAY_S, STEP_S = 86400, 900


class Node:
    def __init__(self, thermometer=False):
        self.rng, self.thermometer = np.random.default_rng(0), thermometer
        rows = np.array([self.shifts(15.0) for _ in range(24)])
        celsius = np.full(24, 15.0 if thermometer else np.nan)
        known = experience.from_baseline(rows, np.tile(SIGMA, (24, 1)), celsius)
        self.judge = Judge(Expectation(HZ, known, autoencoder.initial_weights()))
        self.alarm, self.now_s = alarm.DamageAlarm(), 0

    def shifts(self, celsius):
        frost = FROST * np.clip(-celsius / 5, 0, 1)
        return PER_C * (celsius - 15) + frost + SIGMA * self.rng.standard_normal(6)

    def live(self, days, mean_c, damage=lambda day: 0):
        """Whether the alarm stands, at each step."""
        active = []
        for step in range(round(days * DAY_S / STEP_S)):
            self.now_s += STEP_S
            day = step * STEP_S / DAY_S
            celsius = mean_c(day) + 4 * np.sin(2 * np.pi * self.now_s / DAY_S)
            told_c = celsius if self.thermometer else np.nan
            shifts = self.shifts(celsius) + damage(day)
            reading = Reading(shifts, SIGMA, told_c, np.zeros(6, bool), np.full(6, np.nan))
            finding = self.judge.consider(reading, self.now_s, STEP_S, full=True)
            self.alarm = alarm.advance(self.alarm, finding, STEP_S)
            active.append(self.alarm.state is AlarmState.ACTIVE)
        return np.array(active)


@pytest.mark.parametrize("thermometer", [False, True])
def test_the_range_widens_into_frost_without_an_alarm(thermometer):
    node = Node(thermometer)
    assert not node.live(20, lambda day: 15 - day).any()
    assert node.judge.expectation.coldest_pct > 2


def test_slow_damage_is_caught_and_not_learned():
    node, full = Node(), np.array([-0.45, 0, -0.2, 0, 0, 0])
    assert not node.live(4, lambda day: 15).any()
    node.live(20, lambda day: 15, lambda day: full * day / 20)
    assert node.live(2, lambda day: 15, lambda day: full).all()


def test_damage_in_the_first_frost_is_caught_at_once_and_stands():
    node = Node()
    assert not node.live(1.75, lambda day: max(-4, 15 - 16 * day)).any()
    assert node.live(2, lambda day: -4, lambda day: np.array([-1.2, 0, -0.8, 0, 0, 0])).all()


def test_an_alarm_stands_while_the_resonance_that_fell_cannot_be_seen():
    node = Node()
    assert node.live(0.05, lambda day: 15, lambda day: np.array([0, -2, 0, 0, 0, 0])).all()
    assert node.live(1, lambda day: 15, lambda day: np.array([0, np.nan, 0, 0, 0, 0])).all()
    assert not node.live(0.05, lambda day: 15)[-1]


@pytest.mark.parametrize("settled_days", [0, 0.1])
def test_a_common_fall_that_goes_away_clears(settled_days):
    node = Node()
    node.live(settled_days, lambda day: 15)
    assert node.live(0.02, lambda day: 15, lambda day: np.full(6, -3.2)).all()
    assert not node.live(0.03, lambda day: 15)[-1]


def test_a_resonance_that_scatters_more_than_in_the_baseline_stops_raising_alarms():
    node = Node()

    def restless(day):
        return np.array([0, 0, 0.25 * node.rng.standard_normal(), 0, 0, 0])

    node.live(3, lambda day: 15, restless)
    assert not node.live(3, lambda day: 15, restless).any()
    assert node.judge.memory.scatter.widening[2] > 2 > 1.3 > node.judge.memory.scatter.widening[0]


def test_no_weights_can_loosen_the_guard():
    node = Node()
    node.judge.adopt(np.full(autoencoder.WEIGHT_COUNT, 5, np.float32))
    fallen = node.shifts(15) - 2 * (np.arange(6) == 3)
    reading = Reading(fallen, SIGMA, np.nan, np.zeros(6, bool), np.full(6, np.nan))
    assert node.judge.consider(reading, 0, 30, full=True).score > 2
