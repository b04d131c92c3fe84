"""Two nodes that run on without a break after a two-hour baseline, and what befalls them."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from edge_node.detection.assessment import Assessment
from models.structures.decks import cable_stayed_bridge
from models.structures.scenario import FAULTS, Episode, Fault, Scenario
from models.structures.weather import HOUR_S, scripted
from protocol.states import AlarmState, Severity
from workbench import analysis
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.experiments.weather import DAMAGES, WITH, WITHOUT
from workbench.evaluation.report import Check, Section
from workbench.evaluation.site import BASELINE_S, QUICK_RATE_HZ, Site, in_fours, learn, stream
from workbench.evaluation.trials import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAIR = (WITH, WITHOUT)
_ONSET_S = BASELINE_S + 900.0
_WATCH_S = 600.0
_NUISANCES = ("rush hour", "heat", "first cold night")

History = list[list[Assessment]]
"""For each node."""


def some_nodes(scenario: Scenario, thermometers: Sequence[bool]) -> tuple[Site, list[str]]:
    """One or two of the bridge's six nodes, by seed, after their baseline; and their channels."""
    lines = [in_fours(24)[(scenario.seed + 3 * node) % 6] for node in range(len(thermometers))]
    channels = [name for line in lines for name in scenario.structure.channels[line]]
    site = Site(channels, in_fours(len(channels)), thermometers=thermometers)
    learn(site, stream(scenario, 0, BASELINE_S, QUICK_RATE_HZ, channels))
    analysis.federate(site.monitors)
    return site, channels


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 107])
    bridge = cable_stayed_bridge(seed)
    mild = Scenario(bridge, scripted(seed, [0, 2], [14, 16]), seed, hour=13)
    site, channels = some_nodes(mild, [True, False])

    def watch(site: Site, scenario: Scenario, start_s: float, duration_s: float) -> History:
        history: History = [[], []]
        batches = stream(scenario, start_s, duration_s, QUICK_RATE_HZ, channels)
        for batch in replace(batches, first_gap_s=None):
            for own, new in zip(history, site.feed(batch), strict=True):
                own += new
        return history

    def branch(scenario: Scenario, duration_s: float) -> History:
        return watch(copy.deepcopy(site), scenario, _ONSET_S, duration_s)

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
    trials = [t for case, history in histories.items() for t in _trials(seed, case, history)]
    for kind in FAULTS:
        victims = [channels[rng.integers(4)], channels[4 + rng.integers(4)]]
        faults = tuple(Fault(victim, kind, _ONSET_S) for victim in victims)
        history = branch(replace(mild, faults=faults), _WATCH_S)
        for trial, own, victim in zip(_trials(seed, kind, history), history, victims, strict=True):
            found = {fault.channel: fault.fault for fault in own[-1].faults}
            facts = {"named": list(found) == [victim], "kind": found.get(victim) == kind}
            trials.append(replace(trial, facts=facts))
    for case in DAMAGES:
        damaged = replace(mild, episodes=(Episode(bridge.damages[case], _ONSET_S),))
        later = copy.deepcopy(site)
        history = watch(later, damaged, _ONSET_S, _WATCH_S)
        trials += _trials(seed, case, history)
        if case == "cable":
            witnesses = [own[-1].sensors[0].channel for own in history if own[-1].sensors]
            blinded = replace(damaged, faults=tuple(Fault(name, "dead") for name in witnesses))
            after = watch(later, blinded, _ONSET_S + _WATCH_S, 1.5 * _WATCH_S)
            trials += [
                replace(trial, alarm=all(map(_active, own)))
                for trial, own in zip(_trials(seed, "witness dies", after), after, strict=True)
                if _active(history[trial.node][-1])
            ]
    return trials


def _active(assessment: Assessment) -> bool:
    return assessment.damage.state is AlarmState.ACTIVE


def _trials(seed: int, case: str, history: History) -> Iterator[Trial]:
    """The worst that each node said."""
    for node, own in enumerate(history):
        first_s = next((a.elapsed_s for a in own if _active(a)), math.nan)
        yield Trial(
            seed,
            case,
            PAIR[node],
            node=node,
            score=max(a.score or 0.0 for a in own),
            alarm=any(map(_active, own)),
            severity=max((a.damage.severity for a in own), key=lambda s: s.rank),
            facts={
                "minutes": (first_s - _ONSET_S) / 60,
                "cleared": own[-1].damage.state is AlarmState.CLEAR,
                "judging": float(np.mean([a.score is not None for a in own])),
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
