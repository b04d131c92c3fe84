"""A node's durable memory: named values in SQLite, with a spare copy against damage.

A write that fails, as on a full disk, stays in memory and is tried again with the next one: the
node goes on watching.
"""

import logging
import sqlite3
import zlib
from collections.abc import Mapping
from contextlib import closing
from enum import Enum, auto
from pathlib import Path

from runtime.errors import InputError
from runtime.state_dir import write_atomically

MIGRATIONS = ("CREATE TABLE entry (name TEXT PRIMARY KEY, value BLOB NOT NULL, crc INT NOT NULL)",)
"""Step n leads from version n to version n + 1. Steps are added, never changed."""

log = logging.getLogger(__name__)


class Origin(Enum):
    NEW = auto()
    INTACT = auto()
    SPARE = auto()
    """The file was damaged or missing, and its spare copy stands in."""
    LOST = auto()
    """Both were damaged. The store is empty but for LOST_MARK."""


LOST_MARK = "node/lost"
SPARE_MARK = "node/spare"


class _Damaged(Exception):
    pass


class Store:
    def __init__(self, folder: Path) -> None:
        self._path, self._spare = folder / "node.db", folder / "node.spare.db"
        self._pending: dict[str, bytes | None] = {}
        self.failure: str | None = None
        """Why the last commit failed."""
        self.origin = Origin.INTACT
        if not self._path.exists() and not self._spare.exists():
            self.origin = Origin.NEW
            write_atomically(self._path, _image({}))
        try:
            self._db, self._values = _open(self._path)
        except _Damaged as damage:
            log.error("%s is damaged (%s); it is kept as node.damaged.db", self._path, damage)
            self._recover()
            self._db, self._values = _open(self._path)

    def _recover(self) -> None:
        try:
            spare, values = _open(self._spare)
            spare.close()
            self.origin, values = Origin.SPARE, values | {SPARE_MARK: b""}
        except _Damaged:
            self.origin, values = Origin.LOST, {LOST_MARK: b""}
        if self._path.exists():
            write_atomically(self._path.with_name("node.damaged.db"), self._path.read_bytes())
        self._path.with_name("node.db-wal").unlink(missing_ok=True)
        write_atomically(self._path, _image(values))

    def get(self, name: str) -> bytes | None:
        return self._values.get(name)

    def under(self, prefix: str) -> dict[str, bytes]:
        """The values whose names start with `prefix`, by the rest of their names."""
        found = sorted(name for name in self._values if name.startswith(prefix))
        return {name.removeprefix(prefix): self._values[name] for name in found}

    def put(self, changes: Mapping[str, bytes | None], prefix: str = "") -> None:
        """None deletes. Readers see the change at once, the disk at the next `commit`."""
        for short_name, value in changes.items():
            name = prefix + short_name
            if value == self._values.get(name):
                continue
            if value is not None:
                self._values[name] = self._pending[name] = value
                continue
            del self._values[name]
            self._pending[name] = None
            if self.failure and not self._is_on_disk(name):
                del self._pending[name]

    def _is_on_disk(self, name: str) -> bool:
        try:
            return bool(self._db.execute("SELECT 1 FROM entry WHERE name = ?", [name]).fetchall())
        except sqlite3.Error:
            return True

    def commit(self) -> bool:
        """All that was put, or none of it, survives a power cut once this returns."""
        try:
            if self._pending:
                _write(self._db, self._pending)
        except sqlite3.Error as error:
            if self.failure is None:
                log.error("cannot write to %s: %s; going on from memory", self._path, error)
            self.failure = str(error)
            return False
        self._pending, self.failure = {}, None
        return True

    def refresh_spare(self) -> bool:
        try:
            write_atomically(self._spare, _image(self._values))
        except OSError as error:
            log.error("cannot write %s: %s", self._spare, error.strerror)
            return False
        return True

    def close(self) -> None:
        self.commit()
        self._db.close()


def _open(path: Path) -> tuple[sqlite3.Connection, dict[str, bytes]]:
    if not path.exists():
        raise _Damaged("it is missing")
    db = sqlite3.connect(path)
    try:
        # An exclusive lock spares WAL its shared-memory file, which a full disk would refuse.
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version < 1 or db.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise _Damaged("it is empty or fails SQLite's check")
        if version > len(MIGRATIONS):
            raise InputError(
                f"{path} has format {version}, and this Spanwatch reads up to {len(MIGRATIONS)}; "
                "upgrade Spanwatch"
            )
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = OFF")  # Debian's default rewrites each freed page
        _migrate(db, version)
        rows = db.execute("SELECT CAST(name AS BLOB), CAST(value AS BLOB), crc FROM entry")
        values = {}
        for name, value, crc in rows:
            if name is None or value is None or crc != _checksum(name, value):
                raise _Damaged("a checksum is wrong")
            values[name.decode()] = value
    except BaseException as error:
        db.close()
        if _means_damage(error):
            raise _Damaged(str(error)) from error
        raise
    return db, values


def _means_damage(error: BaseException) -> bool:
    """A full disk or a lock is no reason to give the file up."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return code in damage or isinstance(error, UnicodeDecodeError)


def _migrate(db: sqlite3.Connection, version: int) -> None:
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {step}; PRAGMA user_version = {number}; COMMIT")


def _write(db: sqlite3.Connection, changes: Mapping[str, bytes | None]) -> None:
    with db:
        for name, value in changes.items():
            if value is None:
                db.execute("DELETE FROM entry WHERE name = ?", [name])
            else:
                db.execute(
                    "INSERT INTO entry (name, value, crc) VALUES (?, ?, ?) ON CONFLICT (name) "
                    "DO UPDATE SET value = excluded.value, crc = excluded.crc",
                    [name, value, _checksum(name.encode(), value)],
                )


def _image(values: Mapping[str, bytes]) -> bytes:
    """A whole database file, so that none is ever seen half made."""
    with closing(sqlite3.connect(":memory:")) as db:
        _migrate(db, 0)
        _write(db, values)
        return db.serialize()


def _checksum(name: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(name))
