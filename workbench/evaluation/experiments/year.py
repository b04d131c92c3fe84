"""A year from a two-hour baseline: false alarms, slow damage, and damage in the first frost.

The baseline comes through the full path. After it the real judge and alarm are fed simulated
readings, one every STEP_S.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from edge_node.detection import alarm
from edge_node.detection.judge import Reading
from edge_node.detection.monitor import Monitor
from edge_node.detection.resonance_detector import ResonanceDetector
from models.structures.decks import cable_stayed_bridge
from models.structures.scenario import Episode, Scenario
from models.structures.weather import DAY_S, HOUR_S, YEAR_S, climate
from protocol.states import AlarmState, Severity
from workbench import analysis
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.experiments.operation import PAIR, pair_of_nodes
from workbench.evaluation.readings import Calibration, Truth
from workbench.evaluation.report import Check, Section
from workbench.evaluation.site import BASELINE_S, QUICK_RATE_HZ, RECORD_S, stream
from workbench.evaluation.trials import HEALTHY, Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEP_S = 900.0
_CALIBRATION_RECORDS = 36
_FEDERATE_EVERY_S = 15 * DAY_S
_GROWTH_S = 30 * DAY_S
_SLOW, _FROST = "slow loss", "crack in the first frost"
_FULL, _SIMULATED = "full path", "simulated readings"


@dataclass
class _Node:
    monitor: Monitor
    calibration: Calibration
    state: alarm.DamageAlarm = field(default_factory=alarm.DamageAlarm)
    log: list[tuple[float, int]] = field(default_factory=list)
    """The score and the severity's rank at each step."""

    def live(self, truth: Truth, rng: np.random.Generator) -> None:
        judge = _detector(self.monitor).judge
        for now_s, reading in zip(
            truth.times_s, self.calibration.simulate(truth, rng), strict=True
        ):
            finding = reading and judge.consider(reading, float(now_s), STEP_S, full=True)
            self.state = alarm.advance(self.state, finding, STEP_S)
            self.log.append((finding.score if finding else 0.0, self.state.severity.rank))


def _detector(monitor: Monitor) -> ResonanceDetector:
    if not isinstance(monitor.detector, ResonanceDetector):
        raise RuntimeError(f"a node learned no baseline: {monitor.assessment.reason}")
    return monitor.detector


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 109])
    bridge = cable_stayed_bridge(seed)
    scenario = Scenario(bridge, climate(seed, day=int(rng.integers(100, 280))), seed)
    nodes, trials = _calibrated(scenario, rng)
    hours_s = np.arange(0, YEAR_S, HOUR_S)
    concrete_c = scenario.weather.lagged_c(hours_s)[:, 0]
    frost_s = float(hours_s[np.argmax(concrete_c <= max(-1.0, concrete_c.min()))])
    damages = {
        _SLOW: Episode(bridge.damages["region"], rng.uniform(10, 300) * DAY_S, growth_s=_GROWTH_S),
        _FROST: Episode(bridge.damages["crack"], frost_s),
    }
    now_s = BASELINE_S
    for case, episode in sorted(damages.items(), key=lambda item: item[1].start_s):
        now_s = _live(nodes, scenario, now_s, episode.start_s, rng)
        branch = [replace(copy.deepcopy(node), log=[]) for node in nodes]
        end_s = now_s + episode.growth_s + 7 * DAY_S
        _live(branch, replace(scenario, episodes=(episode,)), now_s, end_s, rng)
        for number, (node, before) in enumerate(zip(branch, nodes, strict=True)):
            trial = _trial(seed, case, number, node)
            already = before.state.state is AlarmState.ACTIVE
            facts = {"days": trial.facts["days"], "already in alarm": already}
            trials.append(replace(trial, alarm=trial.alarm and not already, facts=facts))
    _live(nodes, scenario, now_s, YEAR_S, rng)
    return [*trials, *(_trial(seed, HEALTHY, number, node) for number, node in enumerate(nodes))]


def _calibrated(scenario: Scenario, rng: np.random.Generator) -> tuple[list[_Node], list[Trial]]:
    """Calibrated on records from the first three days, and the scores that both paths give them."""
    site, channels = pair_of_nodes(scenario)
    times_s = BASELINE_S + np.linspace(0, 3 * DAY_S + 2 * HOUR_S, _CALIBRATION_RECORDS)
    truth = Truth.of(scenario, times_s + RECORD_S / 2)
    records = (list(stream(scenario, at_s, RECORD_S, QUICK_RATE_HZ, channels)) for at_s in times_s)
    judged = [list(site.judge(batches, Trial(scenario.seed, _FULL))) for batches in records]
    nodes, trials = [], []
    for number, monitor in enumerate(site.monitors):
        detector = _detector(monitor)
        horizons = [pair[number].horizon for pair in judged]
        full = [None if horizon is None else detector.read(horizon) for horizon in horizons]
        calibration = Calibration.fit(detector.basis.reference.frequency_hz, full, truth)
        nodes.append(_Node(monitor, calibration))
        for case, readings in ((_FULL, full), (_SIMULATED, calibration.simulate(truth, rng))):
            scores = [_first_score(detector, reading) for reading in readings if reading]
            trials += [Trial(scenario.seed, case, score=s, alarm=s >= 1) for s in scores]
    return nodes, trials


def _first_score(detector: ResonanceDetector, reading: Reading) -> float:
    return copy.copy(detector).judge.consider(reading, 0.0, STEP_S, full=True).score


def _live(
    nodes: Sequence[_Node], scenario: Scenario, now_s: float, end_s: float, rng: np.random.Generator
) -> float:
    while now_s + STEP_S < end_s:
        times_s = np.arange(now_s, min(end_s, now_s + _FEDERATE_EVERY_S), STEP_S)
        truth = Truth.of(scenario, times_s)
        for node in nodes:
            node.live(truth, rng)
        analysis.federate([node.monitor for node in nodes], rounds=8)
        now_s = float(times_s[-1]) + STEP_S
    return now_s


def _trial(seed: int, case: str, number: int, node: _Node) -> Trial:
    scores, ranks = np.array(node.log).T
    active, above = ranks > 0, ranks > Severity.ADVISORY.rank
    facts = {
        "days": above.argmax() * STEP_S / DAY_S if above.any() else math.nan,
        "alarms": int(np.sum(np.diff(active, prepend=False) & active)),
        "above advisory": int(np.sum(np.diff(above, prepend=False) & above)),
        "days in alarm": float(active.sum() * STEP_S / DAY_S),
    }
    severity = node.state.severity
    return Trial(
        seed, case, PAIR[number], 0, number, scores.max(), bool(above[-1]), severity, facts
    )


def summarise(trials: list[Trial]) -> Section:
    years = measures.select(trials, None, HEALTHY)
    checks, rows = [], []
    for method in PAIR:
        own = measures.select(years, method)
        alarms, above, days = (
            sum(t.facts[name] for t in own)
            for name in ("alarms", "above advisory", "days in alarm")
        )
        checks.append(
            Check(
                f"At most one false alarm above advisory a year on six nodes, {method}",
                f"{above} in {len(own)} node-years, or {6 * above / len(own):.1f} a site-year",
                6 * above <= len(own),
                report.located(t for t in own if t.facts["above advisory"]),
            )
        )
        row = [method, f"{alarms / len(own):.1f}", f"{days / len(own):.2f}"]
        for case in (_SLOW, _FROST):
            damaged = measures.select(trials, method, case)
            checks.append(report.caught(f"≥ 95% caught and standing: {case}, {method}", damaged))
            row.append(f"{measures.median(t.facts['days'] for t in damaged if t.alarm):.2f}")
        rows.append(row)
    header = ["node", "false alarms a year, advisories included", "days in false alarm a year"]
    header += [f"{case}: median days to a warning" for case in (_SLOW, _FROST)]
    scores = {
        case: np.sort([t.score for t in measures.select(trials, None, case)])
        for case in (_FULL, _SIMULATED)
    }

    def draw(axes: "Axes") -> None:
        for case, values in scores.items():
            axes.semilogy(values, np.linspace(1, 0, len(values), endpoint=False), label=case)
        axes.set(xlabel="score of a healthy record", ylabel="share of records above it")
        axes.legend()

    quantiles = [
        [case, *(f"{value:.2f}" for value in np.quantile(values, [0.5, 0.9, 0.99]))]
        for case, values in scores.items()
    ]
    calibration = report.table(["healthy scores", "median", "90th centile", "99th"], quantiles)
    return Section(checks, [report.table(header, rows), calibration], draw)
