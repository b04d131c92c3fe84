"""A node's score, resonances and temperature over time, as SVG."""

import io
import threading
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np
from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aggregator.store import Reading

_MAX_RESONANCES = 5
_COLOURS = ("#2f7fd1", "#d9730d", "#17977c", "#c2569b", "#8a6fdf")
_DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)))
# For ticks that count years, months, days, hours, minutes and seconds.
_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TICKS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
_OFFSETS = ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"]
_DRAWING = threading.Lock()  # Matplotlib's settings are global.


def draw(readings: list[Reading], width_px: int, dark: bool, zone: tzinfo) -> bytes:
    ink, faint, alarm = (
        ("#b5c0cd", "#2a3442", "#ff8577") if dark else ("#46525f", "#e4e8ed", "#b3261e")
    )
    style: dict[Any, Any] = {
        "svg.fonttype": "none",
        "font.family": "sans-serif",
        "font.size": 11.5,
        "axes.titlesize": 12.5,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.grid": True,
        "axes.xmargin": 0.01,
        "axes.formatter.useoffset": False,
        "grid.color": faint,
        "lines.linewidth": 1.6,
        "ytick.left": False,
        "xtick.bottom": False,
        **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
        **dict.fromkeys(("text.color", "xtick.color", "ytick.color"), ink),
    }
    with _DRAWING, rc_context(style):
        buffer = io.BytesIO()
        figure = _figure(readings, width_px, alarm, zone)
        figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})
    return buffer.getvalue()


def _figure(readings: list[Reading], width_px: int, alarm: str, zone: tzinfo) -> Figure:
    names = [name for r in readings if r.shifts_pct for name in r.shifts_pct]
    names = sorted(list(dict.fromkeys(reversed(names)))[:64], key=float)
    shifts = {name: _column([r.shifts_pct.get(name) for r in readings]) for name in names}
    moved = sorted(names, key=lambda name: -np.abs(np.nan_to_num(shifts[name])).max())
    shown = [name for name in names if name in moved[:_MAX_RESONANCES]]
    columns = max(1, (width_px - 50) // 88)
    legend_px = 18 * -(-len(shown) // columns)
    warm = any(reading.temperature_c is not None for reading in readings)
    heights_px = [100, 130, 70] if warm else [110, 150]
    gaps_px = [24, 40 + legend_px, 40]
    height_px = sum(heights_px) + sum(gaps_px[: len(heights_px)]) + 42

    figure = Figure((width_px / 72, height_px / 72))
    panels: list[Axes] = []
    top_px = height_px
    for panel_px, gap_px in zip(heights_px, gaps_px, strict=False):
        top_px -= gap_px + panel_px
        box = (42 / width_px, top_px / height_px, 1 - 54 / width_px, panel_px / height_px)
        panels.append(figure.add_axes(box, sharex=panels[0] if panels else None))
        panels[-1].tick_params(labelbottom=len(panels) == len(heights_px))
        panels[-1].locator_params(axis="y", nbins=4)

    times = np.array([datetime.fromtimestamp(r.time_s, UTC) for r in readings])
    days = dates.date2num(times)  # type: ignore[no-untyped-call]
    # A line drawn across an outage would claim that someone was watching.
    steps = np.diff(days)
    outages = np.flatnonzero(steps > max(3 * np.median(steps), 1 / 24)) + 1
    days = np.insert(days, outages, days[outages])

    def line(panel: Axes, values: np.ndarray, **look: Any) -> None:
        if len(readings) > width_px / 2:  # Days crowd together, and thick lines would be a blot.
            look |= {"linewidth": 0.5, "linestyle": "-", "solid_joinstyle": "bevel"}
        marker = "." if len(readings) < 30 else ""
        panel.plot(days, np.insert(values, outages, np.nan), marker=marker, **look)

    scores = _column([reading.peak_score for reading in readings])
    line(panels[0], scores, color=_COLOURS[0])
    panels[0].axhline(1.0, color=alarm, linestyle="--", linewidth=1.1)
    peak = max(1.2, float(np.nan_to_num(scores).max()))
    if peak > 8:  # One spike must not flatten all that lies near the threshold.
        panels[0].set_yscale("symlog", linthresh=1.0)
        panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].set_ylim(0, 1.15 * peak)
    panels[0].set_title("Score", y=1.0)
    panels[0].set_title(
        "- - threshold", y=1.0, loc="right", color=alarm, size=11.5, weight="normal"
    )
    for index, name in enumerate(shown):
        look = {"color": _COLOURS[index], "linestyle": _DASHES[index % 4], "label": f"{name} Hz"}
        line(panels[1], shifts[name], **look)
    low, high = panels[1].get_ylim()
    panels[1].set_ylim(min(low, -1.2), max(high, 1.2))
    which = f" ({len(shown)} largest)" if len(shown) < len(names) else ""
    panels[1].set_title(f"Resonance shift, %{which}", y=1.0, pad=8 + legend_px)
    if shown:
        layout = {"borderaxespad": 0, "borderpad": 0.2, "columnspacing": 1.0, "labelspacing": 0.4}
        legend = panels[1].legend(loc=(0, 1.01), ncols=columns, frameon=False, **layout)
        for sample in legend.get_lines():
            sample.set_linewidth(1.6)
    if warm:
        line(panels[2], _column([r.temperature_c for r in readings]), color=_COLOURS[1])
        panels[2].set_title("Temperature, °C", y=1.0)
    locator = dates.AutoDateLocator(zone, 2, max(4, width_px // 110))  # type: ignore[no-untyped-call]
    panels[0].xaxis.set_major_locator(locator)
    labels = dates.ConciseDateFormatter(locator, zone, _TICKS, _OFFSETS, _ROUND_TICKS)  # type: ignore[no-untyped-call]
    panels[0].xaxis.set_major_formatter(labels)
    return figure


def _column(values: list[float | None]) -> np.ndarray:
    return np.array(values, dtype=float).clip(-1e9, 1e9)
