"""Prints what a recording holds."""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.table import Table

from edge_node.recordings.summary import Summary, summarise


def inspect_file(path: Path, rate_hz: float | None, as_json: bool) -> None:
    with Console(stderr=True).status("Reading") if sys.stderr.isatty() else nullcontext():
        summary = summarise(path, rate_hz)
    if as_json:
        print(json.dumps(asdict(summary)))
    else:
        _show(summary)


def _show(summary: Summary) -> None:
    facts = [
        f"{summary.samples:,} samples at {summary.rate_hz:.6g} Hz",
        f"{summary.samples / summary.rate_hz:,.6g} s",
        {0: "no gaps", 1: "1 gap"}.get(summary.gaps, f"{summary.gaps:,} gaps"),
    ]
    if summary.start_s is not None:
        facts.append(f"from {datetime.fromtimestamp(summary.start_s, UTC):%Y-%m-%d %H:%M:%S}")
    if summary.simulated:
        facts.append("simulated")
    table = Table("channel", "unit", box=None, pad_edge=False)
    for heading in ("rms", "missing", "rate (Hz)"):
        table.add_column(heading, justify="right")
    table.add_column("used by default")
    for channel in summary.channels:
        table.add_row(
            repr(channel.name)[1:-1],
            repr(channel.unit or "not stated")[1:-1],
            "no values" if channel.rms is None else f"{channel.rms:.4g}",
            f"{channel.missing:,}",
            f"{channel.rate_hz:.6g}",
            "yes" if channel.acceleration else "no",
        )
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    Console(markup=False, highlight=False, emoji=False).print(", ".join(facts), table, sep="\n")
