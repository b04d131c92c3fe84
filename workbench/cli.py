"""The `spanwatch` command: each module of `workbench.commands` is a subcommand."""

import importlib
import pkgutil

import click

from runtime.command import run
from workbench import commands


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(
    "spanwatch", cls=_Subcommands, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="spanwatch")
def spanwatch() -> None:
    """Tell when a bridge or building has changed.

    \b
    Examples:
      spanwatch demo
      spanwatch analyse --healthy march/*.csv --check today.csv
      spanwatch alarms --config engineer.toml --follow
    """


def main() -> None:
    run(spanwatch)
