"""Files and folders as one stream."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_node.recordings.columns import Choice, choose
from edge_node.recordings.formats import is_recording, read_tables, reading
from edge_node.recordings.recording import Recording, gap_between
from edge_node.stream import Batch
from runtime.errors import InputError

BATCH_S = 5.0
BOOKMARK_VERSION = 1


def open_recording(
    path: str | Path,
    sensors: Sequence[str] | None = None,
    *,
    rate_hz: float | None = None,
    temperature: str | None = None,
    bookmark: str | None = None,
) -> "Replay":
    """A file, or a folder's recordings in name order. No `sensors` means all accelerations."""
    return open_recordings(
        [path], sensors, rate_hz=rate_hz, temperature=temperature, bookmark=bookmark
    )


def open_recordings(
    paths: Sequence[str | Path],
    sensors: Sequence[str] | None = None,
    *,
    rate_hz: float | None = None,
    temperature: str | None = None,
    bookmark: str | None = None,
) -> "Replay":
    files: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        found = recordings_in(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: the folder holds no recording")
        files.extend(found)
    return Replay(files, sensors, rate_hz, temperature, bookmark)


def recordings_in(folder: Path) -> list[Path]:
    return sorted(filter(is_recording, folder.iterdir()), key=lambda path: name_order(path.name))


def name_order(name: str) -> tuple[str, str]:
    """Sorts `run2` before `run10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


class Replay:
    """Recordings, one after the other. Each iteration starts anew, at the bookmark."""

    live = False

    def __init__(
        self,
        paths: Sequence[Path],
        sensors: Sequence[str] | None,
        rate_hz: float | None,
        temperature: str | None,
        bookmark: str | None = None,
    ) -> None:
        self.paths = tuple(paths)
        self._given_hz, self._temperature, self._bookmark = rate_hz, temperature, bookmark
        self._first = self._open(self.paths[0], sensors)
        recording, choice = self._first
        self.channels = choice.names
        self.rate_hz = recording.rate_hz
        self.simulated = recording.table.simulated

    def _open(self, path: Path, sensors: Sequence[str] | None) -> tuple[Recording, Choice]:
        with reading(path):
            tables = read_tables(path)
            places = [(table, i) for table in tables for i in range(len(table.columns))]
            columns = [table.columns[i] for table, i in places]
            choice = choose(columns, sensors, self._temperature, str(path))
            table = places[choice.indices[0]][0]
            for index in choice.indices:
                if places[index][0] is not table:
                    raise InputError(
                        f"{choice.names[0]!r} and {columns[index].name!r} were not sampled "
                        "together, at one rate; choose channels that were, with --sensors"
                    )
            indices = [places[index][1] for index in choice.indices]
            return Recording(table, indices, self._given_hz), choice

    def __iter__(self) -> Iterator[Batch]:
        first, done = self._resume()
        due_s: float | None = None
        for number, path in enumerate(self.paths[first:], first):
            recording, choice = self._open(path, self.channels) if number else self._first
            follows = number > first or (self._bookmark is not None and not done)
            with reading(path):
                identity, rows = _identity(path), 0
                for run in recording:
                    step = max(1, round(BATCH_S * run.rate_hz))
                    for start in range(0, len(run.values), step):
                        values = run.values[start : start + step]
                        gap_s = None if start else run.gap_s
                        time_s = None if run.time_s is None else run.time_s + start / run.rate_hz
                        if follows and not rows:
                            gap_s = math.inf
                            if due_s is not None and time_s is not None:
                                gap_s = gap_between(due_s, time_s, run.rate_hz)
                        rows += len(values)
                        due_s = None if time_s is None else time_s + len(values) / run.rate_hz
                        if rows > done:
                            yield Batch(
                                choice.accelerations(values),
                                run.rate_hz,
                                gap_s,
                                time_s,
                                choice.temperature_c(values),
                                json.dumps([*identity, rows]),
                            )
                if not rows:
                    raise InputError("it holds no samples")
            done = 0

    def _resume(self) -> tuple[int, int]:
        """The bookmark's file and its rows already read, if that very file is among ours."""
        for number, path in enumerate(self.paths if self._bookmark else ()):
            with reading(path):
                prefix = json.dumps(_identity(path))[:-1] + ", "
            if self._bookmark and self._bookmark.startswith(prefix):
                return number, json.loads(self._bookmark)[-1]
        return 0, 0

    def close(self) -> None:
        """Files are open only while they are iterated over."""


def _identity(path: Path) -> list[object]:
    status = path.stat()
    return [BOOKMARK_VERSION, str(path.resolve()), status.st_size, status.st_mtime_ns]
