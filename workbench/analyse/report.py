"""`analyse --report`: one page that needs nothing but a browser."""

from pathlib import Path

import jinja2

from edge_node.recordings.opening import Replay
from workbench.analyse import figures
from workbench.analyse.files import Judged

DETAILED = 12
"""Charts are drawn for this many results, the highest scores first."""


def write_report(path: Path, baseline: Replay, results: list[Judged]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    ranked = sorted(
        results, key=lambda r: (not r.alarm, not r.verdict.faults, -(r.verdict.score or 0))
    )
    page = environment.get_template("report.html").render(
        baseline=baseline,
        results=results,
        detailed=ranked[:DETAILED],
        files=len({r.file for r in results}),
        changed=len({r.file for r in results if r.alarm}),
        unjudged=len({r.file for r in results if r.alarm is None}),
        faulty=sorted({fault.channel for r in results for fault in r.verdict.faults}),
        figures=figures,
    )
    path.write_text(page, encoding="utf-8", errors="replace")
