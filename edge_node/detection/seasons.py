"""Widens a node's experience with the seasons, on evidence that the movement was weather.

A reading waits some hours, and is admitted only if its common movement follows the thermometer,
lies within the range already known, or has since gone back. Damage does none of these. Any alarm
drops all that is waiting.
"""

import math

import numpy as np

from edge_node.detection.expectation import Expectation
from models.experience import Experience
from models.weather import COMMON_PCT

_EVERY_S = 1800.0
_WAIT_S = 6 * 3600.0
_EXPIRE_S = 7 * 86400.0
_GONE_BACK_PCT = 0.12


class Seasons:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, Experience, bool]] = []
        self._offered_s = self._admitted_s = -math.inf

    def distrust(self) -> None:
        self._waiting.clear()

    def offer(self, row: Experience, now_s: float, expectation: Expectation) -> Experience | None:
        """Take one healthy reading. Gives the wider experience, when it has widened."""
        if now_s < self._offered_s + _EVERY_S:
            return None
        self._offered_s = now_s
        known, common_pct = expectation.experience, float(row.common_pct[0])
        self._waiting = [
            (since_s, old, weather or _gone_back(float(old.common_pct[0]), common_pct))
            for since_s, old, weather in self._waiting
            if now_s < since_s + _EXPIRE_S
        ]
        if known.has_room(common_pct):
            self._waiting.append((now_s, row, _is_weather(row, expectation)))
        if now_s < self._admitted_s + _WAIT_S:
            return None
        self._admitted_s = now_s
        waiting, self._waiting = self._waiting, []
        for since_s, old, weather in waiting:
            if not weather or now_s < since_s + _WAIT_S:
                self._waiting.append((since_s, old, weather))
            elif known.has_room(float(old.common_pct[0])):
                known = known.extended(old)
        return None if known is expectation.experience else known


def _gone_back(then_pct: float, now_pct: float) -> bool:
    return math.copysign(1, then_pct) * (then_pct - now_pct) > _GONE_BACK_PCT


def _is_weather(row: Experience, expectation: Expectation) -> bool:
    common_pct, temperature_c = float(row.common_pct[0]), float(row.temperature_c[0])
    if expectation.thermal is None or math.isnan(temperature_c):
        return expectation.warmest_pct <= common_pct <= expectation.coldest_pct
    return bool(abs(np.interp(common_pct, COMMON_PCT, expectation.level(temperature_c))) < 1.5)
