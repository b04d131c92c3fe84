"""Which reader a file gets, and how its failures are told."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_node.recordings.table import MAX_COLUMNS, Table
from runtime.errors import InputError

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm"), ("text", "read_text")),
    ".npy": ("npz", "read_npy"),
    ".npz": ("npz", "read_npz"),
}


def is_recording(path: Path) -> bool:
    """Whether a file in a folder is meant as a recording, going by its name."""
    aside = path.name.lower().startswith((".", "~", "readme", "license", "licence", "notes"))
    return path.suffix.lower() in _READERS and not aside and path.is_file()


def read_tables(path: Path) -> list[Table]:
    """A file's channels: one table for each time base in it."""
    if path.stat().st_size == 0:
        raise InputError("it is empty")
    module, function = _READERS.get(path.suffix.lower(), ("text", "read_text"))
    tables: list[Table] = getattr(importlib.import_module(f"{__package__}.{module}"), function)(
        path
    )
    if not tables:
        raise InputError("it holds no time history")
    if sum(len(table.columns) for table in tables) > MAX_COLUMNS:
        raise InputError(f"it has more than {MAX_COLUMNS} channels")
    return tables


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one line that names it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: reading {path.suffix} files needs {error.name}, from the `formats` extra: "
            "run pip install '.[formats]' in Spanwatch's folder"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except Exception as error:  # each format's library has its own ways to fail on a broken file
        raise InputError(
            f"{path}: damaged, or not a {path.suffix} recording ({str(error)[:200]!r})"
        ) from error
