"""`spanwatch inspect`."""

from pathlib import Path

import click

from runtime.command import Command, Number


@click.command("inspect", cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--rate",
    type=Number(0, min_open=True),
    metavar="HZ",
    help="Samples a second, for a file that does not say.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(file: Path, rate: float | None, as_json: bool) -> None:
    """Show how a recording is read: its rate, length, gaps, channels and units.

    \b
    Examples:
      spanwatch inspect bridge.csv
      spanwatch inspect record.npz --rate 256 --json
    """
    from workbench.inspection import inspect_file

    inspect_file(file, rate, as_json)
