"""What a benchmark reports, and how that becomes tables on a terminal and in the manual."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Line = dict[str, str]
"""One line of a table, by column."""

TARGETS = "targets"


@dataclass(frozen=True)
class Series:
    """A line of a table other than the targets'."""

    table: str
    line: Line


@dataclass(frozen=True)
class Target:
    """Ours against `other`: then the ratio of the medians is judged. Otherwise our median is."""

    measure: str
    unit: str
    ours: Sequence[float]
    must: float
    aim: float
    other: Sequence[float] = ()
    higher_is_better: bool = False
    table = TARGETS

    @property
    def value(self) -> float:
        """With `other`, how many times smaller ours is."""
        ours = statistics.median(self.ours)
        return statistics.median(self.other) / ours if self.other else ours

    def meets(self, bound: float) -> bool:
        return self.value >= bound if self.other or self.higher_is_better else self.value <= bound

    @property
    def line(self) -> Line:
        sign = "≥" if self.other or self.higher_is_better else "≤"
        unit = "×" if self.other else self.unit
        verdict = "aim" if self.meets(self.aim) else "must" if self.meets(self.must) else "MISSED"
        return {
            "Measure": self.measure,
            "Spanwatch": spread(self.ours, self.unit),
            "Against": spread(self.other, self.unit) if self.other else "",
            "Ratio": f"{number(self.value)} ×" if self.other else "",
            "Must": f"{sign} {number(self.must)} {unit}".strip(),
            "Aim": f"{sign} {number(self.aim)} {unit}".strip(),
            "Meets": verdict,
        }


Figure = Target | Series


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], unit: str) -> str:
    """The median, with the range; of more than ten values, the 10th to 90th percentile."""
    low, middle, high = np.percentile(values, [10, 50, 90] if len(values) > 10 else [0, 50, 100])
    text = f"{number(middle)} {unit}".strip()
    return text if number(low) == number(high) else f"{text} ({number(low)}–{number(high)})"


def tables(figures: Sequence[Figure]) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = {}
    for figure in figures:
        found.setdefault(figure.table, []).append(figure.line)
    return found


def markdown(lines: Sequence[Line]) -> str:
    rows = [list(lines[0]), ["---"] * len(lines[0]), *(list(line.values()) for line in lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def fill(page: str, blocks: Mapping[str, str]) -> str:
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->`."""
    return re.sub(
        r"(<!-- ([a-z]+) -->\n).*?(<!-- end -->)",
        lambda m: f"{m[1]}\n{blocks[m[2]]}\n\n{m[3]}" if m[2] in blocks else m[0],
        page,
        flags=re.DOTALL,
    )
