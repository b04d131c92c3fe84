"""`python -m benchmarks.faults`"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import click

from benchmarks.faults.run import NODES, FaultRun, Plan
from benchmarks.faults.script import MAX_CYCLES
from benchmarks.rig import Rig
from runtime.command import Command, run


@click.command(cls=Command)
@click.option("--faults", type=click.IntRange(1), default=200, help="How many to inflict.")
@click.option("--nodes", type=click.IntRange(2, len(NODES)), default=len(NODES))
@click.option("--seed", type=int, default=0, help="Of the faults' order, victims and lengths.")
def command(faults: int, nodes: int, seed: int) -> int:
    """Kill a site's processes and break its links, then check that nothing was lost.

    Takes about 3 s a fault. After a breach it exits with 1, and keeps logs and state folders.
    """
    folder, began_s = Path(tempfile.mkdtemp(prefix="spanwatch-faults-")), time.monotonic()
    click.echo(f"logs: {folder}", err=True)
    with Rig(folder) as rig:
        report = FaultRun(rig, Plan(faults, min(MAX_CYCLES, 1 + faults // 6), nodes, seed)).run()
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(report.faults.items()))
    click.echo(f"{report.faults.total()} faults in {time.monotonic() - began_s:.0f} s: {kinds}")
    click.echo(
        f"{report.episodes} episodes, {report.transitions} transitions, {report.rounds} rounds"
    )
    if report.recoveries_s:
        click.echo(
            f"rounds resumed {len(report.recoveries_s)} times: median "
            f"{statistics.median(report.recoveries_s):.1f} s, "
            f"longest {max(report.recoveries_s):.1f} s"
        )
    click.echo("\n".join([*report.breaches, f"{len(report.breaches)} breaches"]))
    if not report.breaches:
        shutil.rmtree(folder)
    return 1 if report.breaches else 0


run(command)
