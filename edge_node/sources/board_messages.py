"""What a sensor board publishes, as JSON or in binary, and its batches put in order. No I/O."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from edge_node.recordings.columns import Values
from protocol.wire import BinaryMessage, Count, Label, MessageError

REORDER_S = 2.0
MAX_HELD = 256

_TYPES = {"int16": "<i2", "int32": "<i4", "float32": "<f4"}


class BoardBatch(BinaryMessage):
    """A JSON object with `samples`; or one line of JSON with `type`, then the samples' bytes."""

    boot: Label | int
    """Anything that changes whenever `index` starts again."""
    index: Count
    """How many samples the board took before the first of these."""
    rate_hz: Annotated[float, Field(ge=1, le=20_000)]
    channels: Annotated[tuple[Label, ...], Field(min_length=1, max_length=64)]
    unit: Label = "m/s²"
    scale: float = 1.0
    temperature_c: float | None = None
    samples: list[list[float | None]] | None = None
    type: Literal["int16", "int32", "float32"] | None = None

    @classmethod
    def _parse(cls, payload: bytes) -> "BoardBatch":
        header = payload.partition(b"\n")[0].rstrip()
        return (
            super()._parse(payload) if header.endswith(b"}") else cls.model_validate_json(payload)
        )

    def values(self) -> Values:
        """Samples × channels, in `unit`."""
        width = len(self.channels)
        if self.samples and all(len(row) == width for row in self.samples):
            values = np.array(self.samples, np.float64)
        elif (
            self.type
            and self.data
            and not len(self.data) % (width * np.dtype(_TYPES[self.type]).itemsize)
        ):
            values = np.frombuffer(self.data, _TYPES[self.type]).astype(np.float64)
        else:
            raise MessageError(f"its samples are not rows of {width} numbers")
        return values.reshape(-1, width) * self.scale


Arrival = tuple[BoardBatch, Values, float]


class Sequencer:
    """One board's batches, each sample once and in order. A late one is awaited briefly."""

    def __init__(self) -> None:
        self._boots: list[str | int] = []
        self._next: int | None = None
        self._held: dict[int, Arrival] = {}
        self._stale_since_s: float | None = None

    def add(self, batch: BoardBatch, values: Values, now_s: float) -> None:
        current = batch.boot in self._boots[-1:]
        stale = batch.boot in self._boots and (
            not current or batch.index + len(values) <= (self._next or 0)
        )
        if stale:
            self._stale_since_s = self._stale_since_s or now_s
            # Nothing but old batches for so long is a board that restarted under the same `boot`.
            if now_s - self._stale_since_s < 5 * REORDER_S:
                return
        if stale or not current:
            self._boots = [*self._boots[-7:], batch.boot]
            self._next, self._held = None, {}
        self._stale_since_s = None
        self._held.setdefault(batch.index, (batch, values, now_s))

    def take(self, now_s: float) -> list[tuple[Arrival, int | None]]:
        """The batches that are due, each with the number of samples lost before it."""
        due: list[tuple[Arrival, int | None]] = []
        while self._held:
            batch, values, arrived_s = self._held[min(self._held)]
            lost = None if self._next is None else batch.index - self._next
            patience_s = REORDER_S + len(values) / batch.rate_hz
            if (lost or 0) > 0 and now_s - arrived_s < patience_s and len(self._held) < MAX_HELD:
                break
            del self._held[batch.index]
            self._next = max(self._next or 0, batch.index + len(values))
            if lost is not None and lost < 0:
                values, lost = values[-lost:], 0
            if len(values):
                credible = lost is not None and lost < 3600 * batch.rate_hz
                due.append(((batch, values, arrived_s), lost if credible else None))
        return due
