"""`spanwatch simulate`."""

import json
from pathlib import Path

import click

from runtime.command import Command, Duration
from runtime.errors import InputError

_SEED = click.IntRange(0, 10**9)
_SHORTEST_S, _LONGEST_S = 1, 7200


@click.command("simulate", cls=Command)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--structure", type=click.Choice(["frame", "bridge", "deck"]), default="frame")
@click.option("--states", default="", help="The classes, such as healthy,car,bus.")
@click.option("--sensors", help="Such as A1-A4. Default: all.")
@click.option("--records", type=click.IntRange(1, 10_000), default=12, help="For each class.")
@click.option("--duration", type=Duration(), default="40s", help="Of each record, 1s to 2h.")
@click.option("--seed", type=_SEED, default=0, help="Of the loads, weather and noise.")
@click.option("--structure-seed", type=_SEED, default=0, help="Which bridge or deck.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each file.")
def command(
    folder: Path,
    structure: str,
    states: str,
    sensors: str | None,
    records: int,
    duration: float,
    seed: int,
    structure_seed: int,
    as_json: bool,
) -> None:
    """Write simulated recordings, one folder for each damage state.

    \b
    States, besides healthy:
      frame   pattern1 to pattern6 of the IASC-ASCE benchmark
      bridge  car, bus, cable, crack, region, uniform
      deck    crack, region, uniform

    \b
    Examples:
      spanwatch simulate train && spanwatch hcg train train --out frame.onnx
      spanwatch simulate test --seed 1 --duration 4s
      spanwatch simulate bridge --structure bridge --sensors A9-A12 --duration 5m
    """
    from rich.console import Console
    from rich.progress import track

    from edge_node.sources.selection import parse_sensors
    from edge_node.sources.simulated import choose_sensors
    from models.structures.catalogue import STRUCTURES
    from workbench.labelled_set import choose_states, write_set

    if not _SHORTEST_S <= duration <= _LONGEST_S:
        raise InputError(f"--duration must be from 1s to 2h, not {duration:g}s")
    model = STRUCTURES[structure](structure_seed)
    channels = choose_sensors(model, None if sensors is None else parse_sensors(sensors))
    classes = choose_states(model, states.replace(",", " ").split())
    paths = write_set(
        folder, model, classes, channels, records=records, duration_s=duration, seed=seed
    )
    total, console = records * len(classes), Console(stderr=True)
    written = list(track(paths, "Simulating", total, console=console, transient=True))
    if as_json:
        for path in written:
            click.echo(json.dumps({"file": str(path), "label": path.parent.name}))
    else:
        click.echo(
            f"Wrote {total} simulated records of {duration:g} s at {model.rate_hz:g} Hz "
            f"to {folder}: {', '.join(classes)}"
        )
