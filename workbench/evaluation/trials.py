"""One verdict on one record, and the measures of many."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from protocol.states import Severity

HEALTHY = "healthy"
DEFAULT = "Spanwatch"

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Trial:
    seed: int
    case: str
    """HEALTHY, a damage, or whatever else the experiment did."""
    method: str = DEFAULT
    record: int = 0
    node: int = 0
    score: float = 0.0
    """0 where the detector gave none: that is a miss, not a record to leave out."""
    alarm: bool = False
    severity: Severity = Severity.NONE
    facts: Mapping[str, float] = field(default_factory=dict)


def grouped(trials: Iterable[Trial], key: Callable[[Trial], Key]) -> dict[Key, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def select(trials: Iterable[Trial], method: str | None = None, *cases: str) -> list[Trial]:
    return [t for t in trials if method in (None, t.method) and (not cases or t.case in cases)]


def site_verdicts(trials: Iterable[Trial]) -> list[Trial]:
    """As the aggregator has it: any node's alarm is the site's."""
    return [
        replace(
            max(nodes, key=lambda t: t.score),
            alarm=any(t.alarm for t in nodes),
            severity=max((t.severity for t in nodes), key=lambda s: s.rank),
        )
        for nodes in grouped(trials, lambda t: (t.seed, t.method, t.record)).values()
    ]


def alarm_rate(trials: Sequence[Trial]) -> float:
    return sum(t.alarm for t in trials) / len(trials)


def f_score(trials: Sequence[Trial]) -> float:
    """Damage is the positive class."""
    caught = sum(t.alarm and t.case != HEALTHY for t in trials)
    wrong = sum(t.alarm == (t.case == HEALTHY) for t in trials)
    return 2 * caught / (2 * caught + wrong) if caught else 0.0


def best_f_score(trials: Sequence[Trial]) -> float:
    """At the threshold that hindsight would choose: no tuning of it could do better."""
    return max(
        f_score([replace(t, alarm=t.score >= threshold) for t in trials])
        for threshold in {t.score for t in trials}
    )


def auc(trials: Sequence[Trial]) -> float:
    """The chance that a damaged record scores above a healthy one, ties counting half."""
    damaged = [t.score for t in trials if t.case != HEALTHY]
    healthy = [t.score for t in trials if t.case == HEALTHY]
    return float(np.mean(np.sign(np.subtract.outer(damaged, healthy)) + 1) / 2)


def by_seed(trials: Iterable[Trial], measure: Callable[[Sequence[Trial]], float]) -> list[float]:
    return [measure(group) for group in grouped(trials, lambda t: t.seed).values()]


def by_node(trials: Iterable[Trial], measure: Callable[[Sequence[Trial]], float]) -> list[float]:
    return [measure(group) for group in grouped(trials, lambda t: (t.seed, t.node)).values()]


def spread(values: Sequence[float], digits: int = 3) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def count(trials: Sequence[Trial]) -> str:
    return f"{sum(t.alarm for t in trials)} of {len(trials)}"


def median(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return float(np.median(known)) if known else math.nan
