"""The SQLite file: its schema, its version, and writes that wait for one common commit.

Writes gather in memory and go to disk together, so a busy site costs few syncs. A commit that
fails, as on a full disk, keeps them for the next attempt; the aggregator carries on from memory.
"""

import logging
import math
import sqlite3
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from protocol.wire import new_id
from runtime.errors import InputError

MIGRATIONS: Sequence[str] = (
    """
    CREATE TABLE parts (
        kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, name)
    );
    CREATE TABLE history (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        node TEXT NOT NULL, stored_s REAL NOT NULL, entry TEXT NOT NULL
    );
    CREATE INDEX history_by_node ON history (node, number);
    CREATE TABLE readings (
        node TEXT, step_s INTEGER, slot INTEGER, bucket INTEGER NOT NULL, time_s REAL NOT NULL,
        peak_score REAL, temperature_c REAL, shifts TEXT NOT NULL,
        PRIMARY KEY (node, step_s, slot)
    ) WITHOUT ROWID;
    """,
)
"""Script k takes a store from version k to k + 1."""

MAX_WAITING = 200_000
_RETRY_S = 2.0

log = logging.getLogger(__name__)


class Database:
    def __init__(self, path: Path, migrations: Sequence[str] = MIGRATIONS) -> None:
        self.set_aside: Path | None = None
        """Where a damaged file was moved at the start."""
        self.failure: str | None = None
        self.due_s = math.inf
        self._waiting: dict[Hashable, tuple[str, Sequence[object]]] = {}
        self._retry_s = -math.inf
        try:
            self._sqlite = _open(path, migrations)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            self.set_aside = path.with_name(f"{path.name}.damaged-{new_id()}")
            for file in path.parent.glob(f"{path.name}-*"):
                file.rename(str(self.set_aside) + file.name.removeprefix(path.name))
            path.rename(self.set_aside)
            log.error("the store is damaged (%s); kept it as %s", error, self.set_aside)
            self._sqlite = _open(path, migrations)

    @property
    def saturated(self) -> bool:
        return len(self._waiting) >= MAX_WAITING

    def read(self, sql: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        """Sees only what is committed."""
        return self._sqlite.execute(sql, values)

    def write(self, sql: str, values: Sequence[Any], by_s: float, key: Hashable = None) -> None:
        """Commit by the steady time `by_s`. It replaces a waiting write with the same `key`."""
        key = object() if key is None else key
        self._waiting.pop(key, None)
        self._waiting[key] = (sql, values)
        self.due_s = min(self.due_s, max(by_s, self._retry_s))

    def commit(self, now_s: float) -> bool:
        """True if all that was written is on disk."""
        if not self._waiting:
            return True
        if now_s < self._retry_s:
            return False
        try:
            with self._sqlite:
                for sql, values in self._waiting.values():
                    self._sqlite.execute(sql, values)
        except sqlite3.OperationalError as error:
            if self.failure is None:
                log.error("cannot write the store (%s); nodes keep their alarms meanwhile", error)
            self.failure = str(error)
            self.due_s = self._retry_s = now_s + _RETRY_S
            return False
        if self.failure:
            log.info("the store can be written again")
        self._waiting.clear()
        self.failure, self.due_s = None, math.inf
        return True

    def close(self) -> None:
        self.commit(math.inf)
        self._sqlite.close()


def _open(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    try:
        # Exclusive, because shared WAL mode needs a new file even to read, and a disk may be full.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(migrations):
            raise InputError(
                f"{path} has version {version}, and this Spanwatch reads up to {len(migrations)}; "
                "upgrade Spanwatch"
            )
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        (finding,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            raise sqlite3.DatabaseError(" ".join(finding.split()))
        for number, script in enumerate(migrations[version:], version + 1):
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    except BaseException:
        connection.close()
        raise
    return connection


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    """Python gives SQLITE_CORRUPT and SQLITE_NOTADB this class, and other codes a subclass."""
    return type(error) is sqlite3.DatabaseError
