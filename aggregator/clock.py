"""The time, as the state machines are told it."""

import time
from datetime import datetime
from typing import NamedTuple

from protocol.wire import utc_now


class Now(NamedTuple):
    wall: datetime
    """For people to read. It may jump either way."""
    steady_s: float
    """For time-outs. It never jumps, and means nothing after a restart."""

    @classmethod
    def read(cls) -> "Now":
        return cls(utc_now(), time.monotonic())
