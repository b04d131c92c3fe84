"""The plan of the structure: sensors' positions from a TOML file, scaled to the page."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from runtime.errors import InputError

Point = tuple[float, float]
Shape = Literal["long", "square", "tall"]
_MARGINS_PCT = {"long": (3.0, 15.0), "square": (10.0, 10.0), "tall": (14.0, 6.0)}
_DRAWING_PX = {"long": (1160, 210), "square": (640, 420), "tall": (380, 560)}
"""As in the style sheet, on a wide screen."""
_LABEL_PX = 40


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    lines: list[Annotated[list[Point], Field(min_length=2)]] = []
    sensors: dict[str, Point] = Field(min_length=1)


@dataclass(frozen=True)
class Plan:
    """In per cent of the drawing's width and height, from its top left corner."""

    sensors: dict[str, Point]
    segments: list[tuple[Point, Point]]
    shape: Shape

    @cached_property
    def stacked(self) -> bool:
        """Whether a label under a sensor would cover another, so that it must go beside it."""
        width_px, height_px = _DRAWING_PX[self.shape]
        points = sorted(
            (round(x * width_px / 100 / _LABEL_PX), y * height_px / 100)
            for x, y in self.sensors.values()
        )
        return any(a[0] == b[0] and b[1] - a[1] < 1.2 * _LABEL_PX for a, b in pairwise(points))

    def position(self, node: str, channel: str) -> Point | None:
        return self.sensors.get(f"{node}/{channel}") or self.sensors.get(channel)


def read_plan(path: Path) -> Plan:
    try:
        file = _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: {where}: {first['msg']}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    xs, ys = zip(*file.sensors.values(), *(p for line in file.lines for p in line), strict=True)
    left, top = min(xs), max(ys)
    width, height = max(xs) - left, top - min(ys)
    shape: Shape = "long" if width >= 3 * height else "tall" if height > 1.5 * width else "square"
    along, across = _MARGINS_PCT[shape]

    def scaled(point: Point) -> Point:
        return _fit(point[0] - left, width, along), _fit(top - point[1], height, across)

    return Plan(
        {name: scaled(point) for name, point in file.sensors.items()},
        [segment for line in file.lines for segment in pairwise(map(scaled, line))],
        shape,
    )


def _fit(offset: float, extent: float, margin_pct: float) -> float:
    return round(margin_pct + (100 - 2 * margin_pct) * (offset / extent if extent else 0.5), 2)
