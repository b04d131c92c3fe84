"""A daemon's state folder, which only one process may use at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runtime.errors import InputError


def default_state_dir(site: str, owner: str) -> Path:
    base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(base) / "spanwatch" / site / owner


@contextmanager
def locked_state_dir(path: Path) -> Iterator[Path]:
    """Make the folder, private, and lock it. The kernel frees the lock however we end."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise InputError(f"cannot use {path} as the state folder: {error.strerror}") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another process is using the state folder {path}; stop it, or give this one "
                "its own --state-dir"
            ) from None
        yield path
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes) -> None:
    """After a power cut the file is whole: either the old one or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
