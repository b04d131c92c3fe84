"""Drains the source on a thread of its own, so that a slow step elsewhere costs no samples."""

import threading
import time
from collections import deque
from collections.abc import Callable

from edge_node.stream import Batch, Stream

_LIVE_BYTES = 8 * 2**20
_REPLAY_BYTES = 2**19
_MOST_BATCHES = 10_000
_LONGEST_GAP_S = 10.0


class Sampler:
    def __init__(self, stream: Stream, speed: float, wake: Callable[[], None]) -> None:
        self._stream, self._wake = stream, wake
        self._speed = 0.0 if stream.live else speed
        self._room = _LIVE_BYTES if stream.live else _REPLAY_BYTES
        self._batches: deque[Batch] = deque()
        self._changed = threading.Condition()
        self._stopping = self._ended = False
        self._error: Exception | None = None
        self.pacing = False
        """Waiting for a replay's next batch to fall due, which is no stall."""
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)
        self._thread.start()

    @property
    def ready(self) -> bool:
        return bool(self._batches)

    @property
    def exhausted(self) -> bool:
        """Raises what the source raised, once the batches before it have been taken."""
        if not self._ended or self._batches:
            return False
        if self._error:
            raise self._error
        return True

    def take(self) -> Batch | None:
        with self._changed:
            if not self._batches:
                return None
            batch = self._batches.popleft()
            self._room += batch.samples.nbytes
            # Refilling only an empty queue saves a switch of threads for each batch of a replay.
            if self._stream.live or not self._batches:
                self._changed.notify()
            return batch

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._stream.close()
        self._thread.join(1.0)

    def _run(self) -> None:
        due_s = time.monotonic()
        try:
            for batch in self._stream:
                if self._speed:
                    span_s = batch.duration_s + min(batch.gap_s or 0.0, _LONGEST_GAP_S)
                    due_s += span_s / self._speed
                if not self._hand_over(batch, due_s):
                    break
        except Exception as error:  # raised again on the thread that can act on it
            self._error = error
        self._ended = True
        self._wake()

    def _hand_over(self, batch: Batch, due_s: float) -> bool:
        with self._changed:
            if (wait_s := due_s - time.monotonic()) > 0:
                self.pacing = True
                self._changed.wait_for(lambda: self._stopping, min(wait_s, threading.TIMEOUT_MAX))
                self.pacing = False
            self._changed.wait_for(
                lambda: self._stopping or (self._room > 0 and len(self._batches) < _MOST_BATCHES)
            )
            self._batches.append(batch)
            self._room -= batch.samples.nbytes
            if len(self._batches) == 1:
                self._wake()
            return not self._stopping
