"""A node that runs on without a break after a two-hour baseline, and what befalls it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from edge_node.detection.assessment import Assessment
from models.structures.decks import cable_stayed_bridge
from models.structures.scenario import FAULTS, Episode, Fault, Scenario
from models.structures.weather import HOUR_S, scripted
from protocol.states import AlarmState, Severity
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.experiments.weather import DAMAGES
from workbench.evaluation.report import Check, Section
from workbench.evaluation.site import BASELINE_S, QUICK_RATE_HZ, Site, in_fours, learn, stream
from workbench.evaluation.trials import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ONSET_S = BASELINE_S + 900.0
_WATCH_S = 600.0
_NUISANCES = ("rush hour", "heat", "first cold night")


def lone_node(scenario: Scenario, thermometer: bool) -> tuple[Site, Sequence[str]]:
    """One of the bridge's six nodes, by seed, after its baseline; and its channels."""
    channels = scenario.structure.channels[in_fours(24)[scenario.seed // 2 % 6]]
    site = Site(channels, [slice(None)], thermometers=[thermometer])
    return learn(site, stream(scenario, 0, BASELINE_S, QUICK_RATE_HZ, channels)), channels


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 107])
    bridge = cable_stayed_bridge(seed)
    mild = Scenario(bridge, scripted(seed, [0, 2], [14, 16]), seed, hour=13)
    site, channels = lone_node(mild, thermometer=seed % 2 == 0)

    def watch(site: Site, scenario: Scenario, start_s: float, span_s: float) -> list[Assessment]:
        batches = replace(
            stream(scenario, start_s, span_s, QUICK_RATE_HZ, channels), first_gap_s=None
        )
        return [assessment for batch in batches for assessment in site.feed(batch)[0]]

    def branch(scenario: Scenario, span_s: float) -> list[Assessment]:
        return watch(copy.deepcopy(site), scenario, _ONSET_S, span_s)

    watch(site, mild, BASELINE_S, _ONSET_S - BASELINE_S)
    hot = scripted(seed, [0, 2, 2.25, 4.25], [14, 16, 16, 27])
    cold = scripted(seed, [0, 2, 2.25, 6, 9.5], [14, 16, 16, 3, -5])
    jam = (_ONSET_S, _ONSET_S + 1200)
    histories = {
        "rush hour": branch(replace(mild, flow=1.0), HOUR_S),
        "heat": branch(replace(mild, weather=hot), 4.75 * HOUR_S),
        "first cold night": branch(replace(mild, weather=cold), 11 * HOUR_S),
        "jam": branch(replace(mild, jams_s=(jam,)), 2400),
    }
    trials = [_worst(seed, case, history) for case, history in histories.items()]
    for kind in FAULTS:
        victim = channels[int(rng.integers(4))]
        history = branch(replace(mild, faults=(Fault(victim, kind, _ONSET_S),)), _WATCH_S)
        found = {fault.channel: fault.fault for fault in history[-1].faults}
        facts = {"named": list(found) == [victim], "kind": found.get(victim) == kind}
        trials.append(replace(_worst(seed, kind, history), facts=facts))
    for case in DAMAGES:
        damaged = replace(mild, episodes=(Episode(bridge.damages[case], _ONSET_S),))
        later = copy.deepcopy(site)
        history = watch(later, damaged, _ONSET_S, _WATCH_S)
        trials.append(_worst(seed, case, history))
        if case in ("cable", "crack") and _active(history[-1]) and history[-1].sensors:
            blinded = replace(damaged, faults=(Fault(history[-1].sensors[0].channel, "dead"),))
            after = watch(later, blinded, _ONSET_S + _WATCH_S, 1.5 * _WATCH_S)
            stood = all(map(_active, after))
            trials.append(replace(_worst(seed, "witness dies", after), alarm=stood))
    return trials


def _active(assessment: Assessment) -> bool:
    return assessment.damage.state is AlarmState.ACTIVE


def _worst(seed: int, case: str, history: Sequence[Assessment]) -> Trial:
    first_s = next((a.elapsed_s for a in history if _active(a)), math.nan)
    return Trial(
        seed,
        case,
        score=max(a.score or 0.0 for a in history),
        alarm=any(map(_active, history)),
        severity=max((a.damage.severity for a in history), key=lambda s: s.rank),
        facts={
            "minutes": (first_s - _ONSET_S) / 60,
            "cleared": history[-1].damage.state is AlarmState.CLEAR,
            "judging": float(np.mean([a.score is not None for a in history])),
        },
    )


def _all(claim: str, trials: Sequence[Trial], good: Sequence[bool], least: float = 1.0) -> Check:
    failures = report.located(t for t, ok in zip(trials, good, strict=True) if not ok)
    met = bool(trials) and sum(good) >= least * len(good)
    return Check(claim, f"{sum(good)} of {len(good)}", met, failures)


def summarise(trials: list[Trial]) -> Section:
    jams, faults = measures.select(trials, None, "jam"), measures.select(trials, None, *FAULTS)
    witnessed = measures.select(trials, None, "witness dies")
    mild = [t.severity.rank <= Severity.ADVISORY.rank and bool(t.facts["cleared"]) for t in jams]
    checks = [
        *(report.quiet(f"No alarm: {c}", measures.select(trials, None, c)) for c in _NUISANCES),
        _all("A 20-minute jam gives an advisory at most, which clears", jams, mild),
        report.quiet("No damage alarm from a sensor fault", faults),
        _all(
            "≥ 95% of sensor faults named", faults, [bool(t.facts["named"]) for t in faults], 0.95
        ),
        _all("An alarm stands when its sensor dies", witnessed, [t.alarm for t in witnessed]),
    ]
    rows = []
    for case in DAMAGES:
        group = measures.select(trials, None, case)
        minutes = [t.facts["minutes"] for t in group if t.alarm]
        longest = max(minutes, default=math.nan)
        rows.append(
            [case, measures.count(group), f"{measures.median(minutes):.1f}", f"{longest:.1f}"]
        )
    header = ["sudden damage", "nodes in alarm within 10 min", "median, min", "longest, min"]
    night = np.mean([t.facts["judging"] for t in measures.select(trials, None, _NUISANCES[-1])])
    note = (
        f"The kind of fault was also right in {sum(t.facts['kind'] for t in faults)} of "
        f"{len(faults)}. Through the cold night the nodes gave a score {night:.0%} of the time."
    )

    def draw(axes: "Axes") -> None:
        report.score_plot([t for t in trials if t.case != "witness dies"])(axes)
        axes.set_ylabel("highest score of the run")

    return Section(checks, [report.table(header, rows), note], draw)
