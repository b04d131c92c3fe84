"""Which axes of which chips are the node's sensors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edge_node.sources.selection import fold
from runtime.errors import InputError

CHIP_TEMPERATURE = "chip"


@dataclass(frozen=True)
class Wiring:
    """One chip's part in a stream."""

    device: str
    axes: tuple[str, ...]
    places: tuple[int, ...]


def parse_axes(text: str) -> list[tuple[str, str]]:
    """`0.0/z,0.1/xz` gives each device with its axes; none after the slash means all."""
    pairs = []
    for item in filter(None, text.split(",")):
        match = re.fullmatch(r"(.+?)(?:/([xyz]{1,3}))?", item.strip())
        if match is None:
            raise InputError(f"--source: {item!r} is not like DEVICE or DEVICE/z")
        pairs.append((match[1], match[2] or ""))
    return pairs


def assign(offered: int, sensors: Sequence[str] | None, where: str) -> dict[str, int]:
    """Sensors' places among nameless columns: A1, A2, …, or in order if there is one for each."""
    numbered = {f"A{place + 1}": place for place in range(offered)}
    if sensors is None:
        return numbered
    if all(fold(name).upper() in numbered for name in sensors):
        return {name: numbered[fold(name).upper()] for name in sensors}
    if len(sensors) == offered:
        return {name: place for place, name in enumerate(sensors)}
    raise InputError(
        f"{where} gives {offered} channels; choose among A1-A{offered} with --sensors, "
        f"or give exactly {offered} names"
    )


def wire(
    devices: Sequence[tuple[str, Sequence[str]]], sensors: Sequence[str] | None, where: str
) -> tuple[tuple[str, ...], list[Wiring]]:
    """The stream's channels, and the chips that give at least one of them."""
    offered = [(device, axis) for device, axes in devices for axis in axes]
    if len(set(offered)) < len(offered):
        raise InputError(f"{where} names an axis twice")
    chosen = assign(len(offered), sensors, where)
    used: dict[str, dict[str, int]] = {}
    for place, index in enumerate(chosen.values()):
        device, axis = offered[index]
        used.setdefault(device, {})[axis] = place
    return tuple(chosen), [Wiring(d, tuple(a), tuple(a.values())) for d, a in used.items()]


def wants_chip_temperature(temperature: str | None) -> bool:
    if temperature is not None and fold(temperature) != CHIP_TEMPERATURE:
        raise InputError(
            f"this source has no channel {temperature!r}; "
            f"--temperature {CHIP_TEMPERATURE} uses the accelerometer's own thermometer"
        )
    return temperature is not None
