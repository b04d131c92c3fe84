"""Results as Markdown with plots, and their place in a page that is otherwise written by hand."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.evaluation import trials as measures
from workbench.evaluation.trials import HEALTHY, Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Check:
    claim: str
    measured: str
    met: bool
    failures: tuple[str, ...] = ()
    """Where to look: seed, case, node and score."""


@dataclass(frozen=True)
class Section:
    checks: Sequence[Check]
    tables: Sequence[str] = ()
    plot: "Callable[[Axes], None] | None" = None


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def located(trials: Iterable[Trial]) -> tuple[str, ...]:
    return tuple(
        f"seed {t.seed}, {t.case}, record {t.record}, node {t.node}: score {t.score:.2f}, "
        + ", ".join([t.severity, *(f"{name} {value:.3g}" for name, value in t.facts.items())])
        for t in trials
    )


def caught(claim: str, trials: Sequence[Trial], least: float = 0.95) -> Check:
    missed = located(t for t in trials if not t.alarm)
    return Check(claim, measures.count(trials), measures.alarm_rate(trials) >= least, missed)


def quiet(claim: str, trials: Sequence[Trial]) -> Check:
    raised = located(t for t in trials if t.alarm)
    return Check(claim, f"alarms in {measures.count(trials)}", not raised, raised)


def severity_grows(claim: str, verdicts: Sequence[Trial], order: Sequence[str]) -> Check:
    """On each structure, the median severity of each case against that of the lesser ones."""
    fallen = []
    structures = measures.grouped(verdicts, lambda t: (t.seed, t.facts.get("structure", 0)))
    for (seed, _), group in structures.items():
        ranks = [
            measures.median(t.severity.rank for t in measures.select(group, None, case))
            for case in order
        ]
        if ranks != sorted(ranks):
            fallen.append(f"seed {seed}: ranks {ranks} for {', '.join(order)}")
    return Check(claim, f"falls on {len(fallen)} of {len(structures)}", not fallen, tuple(fallen))


def comparison(verdicts: Sequence[Trial]) -> str:
    """One row for each method: mean and deviation over seeds."""
    rows = [
        [
            method,
            *(
                measures.spread(measures.by_seed(group, measure))
                for measure in (measures.f_score, measures.best_f_score, measures.auc)
            ),
            measures.count([t for t in group if t.case != HEALTHY]),
            measures.count([t for t in group if t.case == HEALTHY]),
        ]
        for method, group in measures.grouped(verdicts, lambda t: t.method).items()
    ]
    return table(["method", "F", "F, best threshold", "AUC", "caught", "false alarms"], rows)


def score_plot(verdicts: Sequence[Trial]) -> "Callable[[Axes], None]":
    def draw(axes: "Axes") -> None:
        cases = measures.grouped(verdicts, lambda t: t.case)
        for place, group in enumerate(cases.values()):
            scores = [max(t.score, 0.05) for t in group]
            axes.plot(place + np.linspace(-0.3, 0.3, len(group)), scores, ".", alpha=0.6)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set_xticks(range(len(cases)), list(cases), rotation=25, ha="right")
        axes.set(yscale="log", ylabel="score (1 is the threshold)")

    return draw


def markdown(section: Section) -> str:
    rows = [[c.claim, c.measured, "met" if c.met else "**missed**"] for c in section.checks]
    checks = [table(["target", "measured", "result"], rows)] if rows else []
    return "\n\n".join([*checks, *section.tables])


def write(page: Path, sections: Mapping[str, Section], footnotes: Mapping[str, str]) -> None:
    """Put each section between `<!-- NAME -->` and `<!-- /NAME -->`, or else at the page's end.

    The plots go in a folder named like the page.
    """
    from matplotlib.figure import Figure

    text = page.read_text(encoding="utf-8") if page.exists() else "# Evaluation\n"
    for name, section in sections.items():
        parts = [markdown(section)]
        if section.plot:
            figure = Figure(figsize=(7.5, 3.2), layout="constrained")
            section.plot(figure.subplots())
            page.with_suffix("").mkdir(exist_ok=True)
            figure.savefig(page.with_suffix("") / f"{name}.png", dpi=90)
            parts.append(f"![Plot of the {name} experiment](<{page.stem}/{name}.png>)")
        block = "\n\n".join([f"<!-- {name} -->", *parts, footnotes[name], f"<!-- /{name} -->"])
        found = re.search(f"<!-- {name} -->.*?<!-- /{name} -->", text, re.DOTALL)
        text = text.replace(found[0], block) if found else f"{text}\n## {name}\n\n{block}\n"
    draft = page.with_name(f".{page.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(page)
