"""A sensor's true sample rate, and the time of each sample, by the system's monotonic clock.

A chip's oscillator is off by up to a few per cent and drifts with temperature, which would
move every resonance alike. Samples can reach us late but never early, so of each second's
arrivals only the earliest counts, and the rate is the median of the slopes between those.
"""

import statistics
from collections import deque

FASTEST_CLOCK = 1.5
"""Samples that come faster than this times their stated rate are a replay or a backlog."""

_SPAN_POINTS = 16
_SLOPES = 96
_FEWEST_SLOPES = 5


class SampleClock:
    def __init__(self, nominal_hz: float) -> None:
        self.nominal_hz = nominal_hz
        self.rate_hz = nominal_hz
        self.measured = False
        self._slopes: deque[float] = deque(maxlen=_SLOPES)
        self._points: deque[tuple[int, float]] = deque(maxlen=_SPAN_POINTS)
        self._best: tuple[int, float] | None = None
        self._second_s = 0.0

    def restart(self) -> None:
        """An unknown number of samples was lost. The rate carries over; the count does not."""
        self._points.clear()
        self._best = None

    def observe(self, count: int, time_s: float) -> None:
        """By `time_s` the sensor had taken `count` samples."""
        if self._best is not None and time_s - self._second_s >= 0.95:
            self._add(self._best)
            self._best = None
        if self._best is None:
            self._best, self._second_s = (count, time_s), time_s
        elif time_s < self._best[1] + (count - self._best[0]) / self.rate_hz:
            self._best = count, time_s

    def time_of(self, count: int) -> float:
        """When the sensor had taken `count` samples. Needs an observation since the restart."""
        points = [*self._points, *filter(None, [self._best])][-8 if self.measured else -2 :]
        return min(time_s + (count - seen) / self.rate_hz for seen, time_s in points)

    def _add(self, point: tuple[int, float]) -> None:
        if self._points and point[1] - self._points[0][1] > 1.5:
            count, time_s = self._points[0]
            self._slopes.append((point[0] - count) / (point[1] - time_s))
            plausible = [s for s in self._slopes if s < FASTEST_CLOCK * self.nominal_hz]
            if len(plausible) >= max(_FEWEST_SLOPES, len(self._slopes) / 2):
                self.rate_hz, self.measured = statistics.median(plausible), True
        self._points.append(point)
