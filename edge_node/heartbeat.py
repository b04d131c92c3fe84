"""When a status is worth its bytes."""

import math
from collections.abc import Hashable

from protocol.link import RateLimit

_FASTEST_S = 0.25
_CLOCK_JUMP_S = 10.0


class Heartbeat:
    """News goes out at once, and small news as a budget allows; otherwise once an interval.

    The interval is counted on the monotonic clock and on the samples' own, so a fast replay is
    reported as closely as a live run. Nothing here trusts the wall clock.
    """

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._budget = RateLimit(2 / interval_s, 20)
        self._sent_s, self._sent_elapsed_s, self._clock_offset_s = -math.inf, 0.0, 0.0
        self._news: Hashable = None
        self._small_news: Hashable = None

    @property
    def valid_for_s(self) -> float:
        return 2 * self._interval_s + min(60.0, 10 * self._interval_s)

    @property
    def due_s(self) -> float:
        return self._sent_s + self._interval_s

    def beats(
        self,
        news: Hashable,
        small_news: Hashable,
        *,
        now_s: float,
        wall_s: float,
        elapsed_s: float,
        forced: bool = False,
    ) -> bool:
        replayed = abs(elapsed_s - self._sent_elapsed_s) >= self._interval_s
        due = (
            forced
            or news != self._news
            or now_s >= self.due_s
            or abs(wall_s - now_s - self._clock_offset_s) > _CLOCK_JUMP_S
            or (replayed and now_s - self._sent_s >= _FASTEST_S)
            or (small_news != self._small_news and self._budget.allows("", now_s))
        )
        if due:
            self._news, self._small_news = news, small_news
            self._sent_s, self._sent_elapsed_s = now_s, elapsed_s
            self._clock_offset_s = wall_s - now_s
        return due
