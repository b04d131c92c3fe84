"""A folder into which a logger keeps dropping files."""

import json
import logging
import math
import os
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from edge_node.recordings.formats import is_recording, is_text
from edge_node.recordings.opening import Replay, gap_before, name_order
from edge_node.sources.assembly import BATCH_S, silent_batch
from edge_node.stream import Batch
from runtime.errors import InputError

SETTLE_S = 2.0
"""A file is read once it has not changed for this long."""
ABANDONED_S = 60.0
"""One that still ends mid-line, or cannot be read, is not waited for beyond this."""
FIRST_FILE_S = 3600.0

_VERSION = 1
_REMEMBERED = 32
_SCAN_S = 0.5

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """What has been read, in a size that does not grow with the folder."""

    folder: str
    recent: dict[str, tuple[int, int, int, bool]] = field(default_factory=dict)
    """For the last files: size, a checksum of the last bytes, rows read, and whether all were."""
    old_name: str = ""
    old_mtime_ns: int = -1
    """Any other file is old if it neither sorts later nor was written later than these."""
    interval_s: float | None = None
    version: int = _VERSION

    @classmethod
    def resume(cls, folder: Path, bookmark: str | None) -> "Progress":
        fresh = cls(str(folder.resolve()))
        saved = json.loads(bookmark) if bookmark and bookmark.startswith('{"folder"') else {}
        ours = (saved.get("folder"), saved.get("version")) == (fresh.folder, _VERSION)
        return cls(**saved) if ours else fresh

    def rows_read(self, path: Path, status: os.stat_result) -> int | None:
        """Where to go on in a file that is new, has grown or was replaced; None if it is done."""
        if path.name not in self.recent:
            old = status.st_mtime_ns <= self.old_mtime_ns
            return None if old and name_order(path.name) <= name_order(self.old_name) else 0
        size, checksum, rows, finished = self.recent[path.name]
        if _checksum(path, size) != checksum:
            return 0
        return None if finished and size == status.st_size else rows

    def note(self, path: Path, size: int, checksum: int, rows: int, finished: bool) -> str:
        self.recent.pop(path.name, None)
        self.recent[path.name] = size, checksum, rows, finished
        if len(self.recent) > _REMEMBERED:
            oldest = path.with_name(next(iter(self.recent)))
            del self.recent[oldest.name]
            if oldest.exists():
                self.old_name = max(self.old_name, oldest.name, key=name_order)
                self.old_mtime_ns = max(self.old_mtime_ns, oldest.stat().st_mtime_ns)
        return json.dumps(asdict(self))


def _tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, size - 4096))
        return file.read(min(size, 4096))


def _checksum(path: Path, size: int) -> int:
    return zlib.crc32(_tail(path, size))


class WatchedFolder:
    live = True

    def __init__(
        self,
        folder: Path,
        sensors: Sequence[str] | None,
        rate_hz: float | None,
        temperature: str | None,
        bookmark: str | None,
        silent_after_s: float | None = None,
    ) -> None:
        self._folder, self._given_hz, self._temperature = folder, rate_hz, temperature
        self._silent_after_s = silent_after_s
        self._progress = Progress.resume(folder, bookmark)
        if not folder.is_dir() and not self._progress.recent:  # else it may yet be mounted
            raise InputError(f"watch:{folder}: no such folder")
        self._closing = threading.Event()
        self._seen: dict[str, tuple[tuple[int, int], float]] = {}
        self._passed: dict[str, tuple[int, int]] = {}  # read or given up on, in this state
        self._rate_hz = rate_hz
        self._due_s: float | None = None
        self._length_s = 0.0  # of the last file
        self._unbroken: str | None = None  # the file that the last batch came from
        self.channels = self._first_look(sensors, fresh=not self._progress.recent)

    def _first_look(self, sensors: Sequence[str] | None, fresh: bool) -> tuple[str, ...]:
        """Wrong options are refused now, if the folder has finished files that show it."""
        paths = sorted(
            filter(is_recording, self._folder.glob("*")), key=lambda p: name_order(p.name)
        )
        refusal = None
        for path in reversed(paths[-3:]):
            try:
                return Replay([path], sensors, self._given_hz, self._temperature).channels
            except InputError as error:
                if sensors is None or (fresh and time.time() - path.stat().st_mtime > ABANDONED_S):
                    refusal = error
        if refusal is not None:
            raise refusal
        if sensors is None:
            raise InputError(f"{self._folder} holds no recording yet; give --sensors")
        return tuple(sensors)

    def __iter__(self) -> Iterator[Batch]:
        heard_s, silent_s = time.monotonic(), 0.0
        while not self._closing.is_set():
            began_s = time.monotonic()
            duration_s = 0.0
            for batch in self._new_batches():
                if silent_s:
                    gap_s = max(0.0, (batch.gap_s or 0.0) - silent_s)
                    batch, silent_s = replace(batch, gap_s=gap_s), 0.0
                duration_s += batch.duration_s
                yield batch
            if duration_s:
                heard_s = time.monotonic()
                continue
            waited_s = time.monotonic() - heard_s - self._patience_s()
            while silent_s + BATCH_S < waited_s:
                batch = silent_batch(len(self.channels), self._rate_hz)
                silent_s += batch.duration_s
                yield batch
            if not silent_s:  # no samples, but a sign that the reader lives
                nothing = silent_batch(len(self.channels), self._rate_hz)
                yield replace(nothing, samples=nothing.samples[:0])
            # A folder of many files is scanned less often.
            self._closing.wait(max(_SCAN_S, min(50 * (time.monotonic() - began_s), 10.0)))

    def close(self) -> None:
        self._closing.set()

    def _patience_s(self) -> float:
        if self._silent_after_s is not None:
            return self._silent_after_s
        interval_s = self._progress.interval_s
        return FIRST_FILE_S if interval_s is None else max(30.0, 2.5 * interval_s)

    def _new_batches(self) -> Iterator[Batch]:
        try:
            with os.scandir(self._folder) as entries:
                states = {e.name: e.stat() for e in entries if is_recording(Path(e))}
        except OSError:  # unmounted, or a file moved just now; lasting trouble shows as silence
            return
        now_s = time.monotonic()
        seen, self._seen = self._seen, {}
        for name, status in states.items():
            state = status.st_size, status.st_mtime_ns
            self._seen[name] = seen[name] if seen.get(name, (None,))[0] == state else (state, now_s)
        self._passed = {name: state for name, state in self._passed.items() if name in states}
        waiting = [name for name in states if self._passed.get(name) != self._seen[name][0]]
        for name in sorted(waiting, key=name_order):
            state, since_s = self._seen[name]
            path, quiet_s = self._folder / name, now_s - since_s
            if quiet_s < SETTLE_S:
                if since_s == now_s and name in seen:
                    continue  # a file that is always growing must not hold up the others
                return
            # By its own date it may have been left long before we began to look.
            abandoned = max(quiet_s, time.time() - state[1] / 1e9) > ABANDONED_S
            try:
                rows = self._progress.rows_read(path, states[name])
                if rows is not None:
                    ends_line = _tail(path, state[0]).rstrip(b"\0").endswith((b"\n", b"\r"))
                    followed = any(s.st_mtime_ns > state[1] for s in states.values())
                    if is_text(path) and not (ends_line or abandoned or followed):
                        return
                    yield from self._read(path, states, rows)
            except (InputError, OSError) as error:
                if not abandoned:
                    if quiet_s < 5 * SETTLE_S:
                        return
                    continue
                log.warning("left out until it changes: %s", error)
            self._passed[name] = state

    def _read(self, path: Path, states: dict[str, os.stat_result], done: int) -> Iterator[Batch]:
        progress, status = self._progress, states[path.name]
        checksum = _checksum(path, status.st_size)
        earlier = [states[name].st_mtime for name in progress.recent if name in states]
        spacing_s = status.st_mtime - max(earlier, default=status.st_mtime)
        idle_s = max(0.0, spacing_s - self._length_s) if earlier else math.inf
        batches = iter(Replay([path], self.channels, self._given_hz, self._temperature))
        batch, rows, first = next(batches, None), 0, True
        while batch is not None and not self._closing.is_set():
            following = next(batches, None)
            start, rows = rows, rows + len(batch.samples)
            if rows > done:
                if start < done:
                    skip_s = (done - start) / batch.rate_hz
                    time_s = None if batch.time_s is None else batch.time_s + skip_s
                    batch = replace(batch, samples=batch.samples[done - start :], time_s=time_s)
                if first:
                    batch, first = (
                        replace(batch, gap_s=self._gap_s(path, batch, done, idle_s)),
                        False,
                    )
                if following is None:
                    # An outage lengthens one spacing, so the interval may only double at a time.
                    self._length_s = rows / batch.rate_hz
                    known_s = progress.interval_s or math.inf
                    spacing_s = min(spacing_s, 2 * known_s) if len(earlier) > 1 else spacing_s
                    progress.interval_s = max(self._length_s, spacing_s)
                self._rate_hz, self._unbroken = batch.rate_hz, path.name
                self._due_s = None if batch.time_s is None else batch.time_s + batch.duration_s
                mark = progress.note(path, status.st_size, checksum, rows, following is None)
                yield replace(batch, bookmark=mark)
            batch = following

    def _gap_s(self, path: Path, batch: Batch, done: int, idle_s: float) -> float | None:
        """Between undated files, the times at which they were written say roughly how long."""
        if batch.time_s is not None and self._due_s is not None:
            return gap_before(batch, self._due_s)
        return None if done and self._unbroken == path.name else float(round(idle_s, 0))
