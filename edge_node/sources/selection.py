"""Sensor names: how users write them, and how they are found among a source's channels."""

import re
import unicodedata
from collections.abc import Sequence

from runtime.errors import InputError

MAX_SENSORS = 256

_RANGE = re.compile(r"(\D*)(\d{1,9})\s*[-–]\s*(\1)?(\d{1,9})", re.IGNORECASE)


def parse_sensors(text: str) -> tuple[str, ...]:
    """Expand `A1-A4,ref_x`. A name that merely holds a hyphen, like `FRC-01`, stays whole."""
    names: list[str] = []
    for item in filter(None, (item.strip() for item in text.split(","))):
        match = _RANGE.fullmatch(item)
        if match is None:
            names.append(item)
        else:
            prefix, first, _, last = match.groups()
            if int(last) < int(first):
                raise InputError(f"the sensor range {item!r} runs backwards")
            numbers = range(int(first), int(last) + 1)[: MAX_SENSORS + 1]
            names.extend(f"{prefix}{number:0{len(first)}d}" for number in numbers)
        if len(names) > MAX_SENSORS:
            raise InputError(f"--sensors names more than {MAX_SENSORS} sensors")
    if not names:
        raise InputError("--sensors names no sensor; write it like A1-A4 or A1,A7,ref_x")
    folded = [fold(name) for name in names]
    for index, name in enumerate(names):
        if folded[index] in folded[:index]:
            raise InputError(f"--sensors names {name!r} twice")
    return tuple(names)


def fold(name: str) -> str:
    """A name without what retyping changes: letter case, spaces, underscores, Unicode form."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_channel(name: str, offered: Sequence[str], where: str) -> int:
    """The place of `name` among `offered`. An exact spelling beats a loose one."""
    found = [i for i, other in enumerate(offered) if other == name] or [
        i for i, other in enumerate(offered) if fold(other) == fold(name)
    ]
    if len(found) > 1:
        raise InputError(f"{where} has {len(found)} channels named {name!r}; rename them")
    if not found:
        raise InputError(f"{where} has no channel {name!r}; it has {listed(offered)}")
    return found[0]


def listed(names: Sequence[str]) -> str:
    """Names for a one-line message, with control characters escaped."""
    shown = ", ".join(repr(name[:40])[1:-1] for name in names[:32])
    return f"{shown} and {len(names) - 32} more" if len(names) > 32 else shown or "none"
