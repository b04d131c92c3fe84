"""A year from a two-hour baseline: false alarms, slow damage, and damage in the first frost.

The baseline comes through the full path. After it the real judge and alarm are fed simulated
readings, one every STEP_S.
"""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from edge_node.detection import alarm
from edge_node.detection.resonance_detector import ResonanceDetector
from models import personalisation
from models.structures.decks import cable_stayed_bridge
from models.structures.scenario import Episode, Scenario
from models.structures.weather import DAY_S, HOUR_S, YEAR_S, climate
from protocol.states import Severity
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.experiments.operation import lone_node
from workbench.evaluation.experiments.weather import WITH, WITHOUT
from workbench.evaluation.readings import Calibration, Truth
from workbench.evaluation.report import Check, Section
from workbench.evaluation.site import BASELINE_S, QUICK_RATE_HZ, RECORD_S, stream
from workbench.evaluation.trials import HEALTHY, Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEP_S = 1200.0
_CALIBRATION_RECORDS = 36
_TRAIN_EVERY_S = 15 * DAY_S
_GROWTH_S = 30 * DAY_S
_SLOW, _FROST = "slow loss", "crack in the first frost"
_FULL, _SIMULATED = "full path", "simulated readings"


@dataclass
class _Node:
    detector: ResonanceDetector
    calibration: Calibration
    now_s: float = BASELINE_S
    state: alarm.DamageAlarm = field(default_factory=alarm.DamageAlarm)
    log: list[tuple[float, int]] = field(default_factory=list)
    """The score and the severity's rank at each step."""

    def live(self, scenario: Scenario, end_s: float, rng: np.random.Generator) -> None:
        while self.now_s + STEP_S < end_s:
            times_s = np.arange(self.now_s, min(end_s, self.now_s + _TRAIN_EVERY_S), STEP_S)
            for reading in self.calibration.simulate(Truth.of(scenario, times_s), rng):
                finding = None
                if reading is not None:
                    finding = self.detector.judge.consider(reading, self.now_s, STEP_S, full=True)
                self.state = alarm.advance(self.state, finding, STEP_S)
                self.log.append((finding.score if finding else 0.0, self.state.severity.rank))
                self.now_s += STEP_S
            self.detector.adopt(personalisation.train_alone(self.detector.training_set()))

    def verdict(self, trial: Trial) -> Trial:
        """`alarm` says whether one above advisory stands at the end."""
        scores, ranks = np.array(self.log).T
        active, above = ranks > 0, ranks > Severity.ADVISORY.rank
        facts = {
            "days": above.argmax() * STEP_S / DAY_S if above.any() else math.nan,
            "alarms": int(np.sum(np.diff(active, prepend=False) & active)),
            "above advisory": int(np.sum(np.diff(above, prepend=False) & above)),
            "days in alarm": float(active.sum() * STEP_S / DAY_S),
        }
        severity = self.state.severity
        return replace(
            trial, score=scores.max(), alarm=bool(above[-1]), severity=severity, facts=facts
        )


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 109])
    bridge = cable_stayed_bridge(seed)
    scenario = Scenario(bridge, climate(seed, day=int(rng.integers(100, 280))), seed)
    method = WITHOUT if seed % 2 else WITH
    node, trials = _calibrated(scenario, method == WITH, rng)
    hours_s = np.arange(0, YEAR_S, HOUR_S)
    concrete_c = scenario.weather.lagged_c(hours_s)[:, 0]
    frost_s = float(hours_s[np.argmax(concrete_c <= max(-1.0, concrete_c.min()))])
    damages = {
        _SLOW: Episode(bridge.damages["region"], rng.uniform(10, 300) * DAY_S, growth_s=_GROWTH_S),
        _FROST: Episode(bridge.damages["crack"], frost_s),
    }
    for case, episode in sorted(damages.items(), key=lambda item: item[1].start_s):
        node.live(scenario, episode.start_s, rng)
        branch = copy.deepcopy(replace(node, log=[]))
        end_s = node.now_s + episode.growth_s + 7 * DAY_S
        branch.live(replace(scenario, episodes=(episode,)), end_s, rng)
        trial = branch.verdict(Trial(seed, case, method))
        # A false alarm that happened to be standing is no detection.
        already = node.state.severity.rank > Severity.ADVISORY.rank
        facts = {"days": trial.facts["days"], "already in alarm": already}
        trials.append(replace(trial, alarm=trial.alarm and not already, facts=facts))
    node.live(scenario, YEAR_S, rng)
    return [*trials, node.verdict(Trial(seed, HEALTHY, method))]


def _calibrated(
    scenario: Scenario, thermometer: bool, rng: np.random.Generator
) -> tuple[_Node, list[Trial]]:
    """Calibrated on records from the first three days; and the scores that both paths give them."""
    site, channels = lone_node(scenario, thermometer)
    detector = site.monitors[0].detector
    if not isinstance(detector, ResonanceDetector):
        raise RuntimeError(f"seed {scenario.seed}: {site.monitors[0].assessment.reason}")
    times_s = BASELINE_S + np.linspace(0, 3 * DAY_S + 2 * HOUR_S, _CALIBRATION_RECORDS)
    truth = Truth.of(scenario, times_s + RECORD_S / 2)
    full = []
    for start_s in times_s:
        batches = list(stream(scenario, start_s, RECORD_S, QUICK_RATE_HZ, channels))
        (judged,) = site.judge(batches, Trial(scenario.seed, _FULL))
        full.append(None if judged.horizon is None else detector.read(judged.horizon))
    calibration = Calibration.fit(detector.basis.reference.frequency_hz, full, truth)
    trials = []
    for case, readings in ((_FULL, full), (_SIMULATED, calibration.simulate(truth, rng))):
        for reading in filter(None, readings):
            finding = copy.copy(detector).judge.consider(reading, 0.0, STEP_S, full=True)
            trials.append(Trial(scenario.seed, case, score=finding.score))
    return _Node(detector, calibration), trials


def summarise(trials: list[Trial]) -> Section:
    years = measures.select(trials, None, HEALTHY)
    above = sum(t.facts["above advisory"] for t in years)
    checks = [
        Check(
            "At most one false alarm above advisory a year on six nodes",
            f"{above} in {len(years)} node-years, or {6 * above / len(years):.1f} a site-year",
            6 * above <= len(years),
            report.located(t for t in years if t.facts["above advisory"]),
        ),
        *(
            report.caught(f"≥ 95% caught and standing: {case}", measures.select(trials, None, case))
            for case in (_SLOW, _FROST)
        ),
    ]
    rows = []
    for method, own in measures.grouped(years, lambda t: t.method).items():
        means = [np.mean([t.facts[name] for t in own]) for name in ("alarms", "days in alarm")]
        delays = [
            measures.median(t.facts["days"] for t in measures.select(trials, method, case))
            for case in (_SLOW, _FROST)
        ]
        rows.append([method, *(f"{value:.2f}" for value in (*means, *delays))])
    header = ["node", "false alarms a year, advisories included", "days in false alarm"]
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
