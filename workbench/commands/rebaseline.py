"""`spanwatch rebaseline`."""

import click

from protocol.connection import Connection
from runtime.command import Command
from workbench.desk.options import NodeName, desk_options, explanation


@click.command("rebaseline", cls=Command)
@click.argument("node", type=NodeName())
@click.option("--reason", help="Kept in the history with your name. Asked for if left out.")
@click.option("--undo", is_flag=True, help="Go back to the baseline before the present one.")
@desk_options
def command(
    connection: Connection,
    timeout_s: float,
    as_json: bool,
    node: str,
    reason: str | None,
    undo: bool,
) -> None:
    """Make a node learn a new baseline, after a repair. It keeps the old one.

    The node takes the structure as it is now for healthy, and cannot judge until it has learned.

    \b
    Examples:
      spanwatch rebaseline A9-A12 --reason "Cable 4 replaced and inspected"
      spanwatch rebaseline A9-A12 --undo
    """
    from protocol.commands import Rebaseline, UndoRebaseline
    from workbench.desk.actions import send

    reason = (reason or "") if undo else explanation(reason, "--reason")
    form = UndoRebaseline if undo else Rebaseline
    send(connection, timeout_s, as_json, node, form, reason=reason)
