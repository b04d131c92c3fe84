"""`spanwatch group`."""

import json
import logging
import shlex

import click

from runtime.command import Command, Number


@click.command("group", cls=Command)
@click.argument("files", nargs=-1, required=True)
@click.option("--sensors", help="The channels to group, such as A1-A24. Default: all.")
@click.option(
    "--rate", type=Number(0, min_open=True), help="In Hz, for files that do not state it."
)
@click.option("--max-groups", type=click.IntRange(2, 100), default=12)
@click.option("--by-file", is_flag=True, help="Each file is one substructure: group the files.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each group.")
def command(
    files: tuple[str, ...],
    sensors: str | None,
    rate: float | None,
    max_groups: int,
    by_file: bool,
    as_json: bool,
) -> None:
    """Find the sensors that vibrate alike, and so belong on one node.

    Give ambient records: a minute or more without traffic is best. Channels of the same name in
    several files count as one sensor.

    \b
    Examples:
      spanwatch group midnight.csv
      spanwatch group joints/*.npy --rate 1500 --by-file
    """
    from collections import defaultdict

    import numpy as np
    from rich.console import Console
    from rich.progress import track

    from edge_node.recordings.opening import open_recording
    from edge_node.sources.selection import listed, parse_sensors
    from workbench.grouping import band_powers, group, sensors_option

    chosen = None if sensors is None else parse_sensors(sensors)
    found = defaultdict(list)
    for file in track(files, "Reading", console=Console(stderr=True), transient=True):
        replay = open_recording(file, chosen, rate_hz=rate)
        powers = band_powers(replay, len(replay.channels))
        for channel, power in zip(replay.channels, powers, strict=True):
            found[file if by_file else channel].append(power)
    sound = {name: np.sum(powers, axis=0) for name, powers in found.items() if np.any(powers)}
    grouping = group(sound, max_groups)
    if silent := [name for name in found if name not in sound]:
        logging.warning("left out, since they show no vibration: %s", listed(silent))
    tried = ", ".join(f"{count}: {value:.2f}" for count, value in grouping.tried.items())
    logging.info("silhouette for each number of groups: %s", tried or "all are the same")
    for number, members in enumerate(grouping.groups, 1):
        words = list(members) if by_file else ["--sensors", sensors_option(members)]
        if as_json:
            row = {"group": number, "members": members, "silhouette": grouping.silhouette}
            click.echo(json.dumps(row if by_file else {**row, "sensors": words[1]}))
        else:
            click.echo("".join(c if c.isprintable() else "?" for c in shlex.join(words)))
