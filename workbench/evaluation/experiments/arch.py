"""The paper's third experiment: 85 joints, grouped into nodes by their ambient records."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge_node.detection.settings import MonitorSettings
from edge_node.stream import Batch
from models.structures.arch import AMBIENT_RATE_HZ, arch_joint
from models.structures.scenario import Episode, Scenario
from models.structures.weather import HOUR_S, climate
from workbench import grouping
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.contest import Contest
from workbench.evaluation.experiments.bridge import paper_check
from workbench.evaluation.experiments.joints import CRACKED, TOP_HZ
from workbench.evaluation.report import Section
from workbench.evaluation.site import RECORD_S, stream
from workbench.evaluation.trials import DEFAULT, HEALTHY, Trial

_JOINTS, _DESIGNS = 85, 9
_MIDDLE = ("A2x", "A2y", "A2z")
_BASELINE_S = 1800.0
_NODES = 3


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 102])
    weather = climate(seed, day=int(rng.integers(365)), hour=7.5)
    joints = [
        Scenario(arch_joint(seed, number, number % _DESIGNS), weather, seed, hour=7.5)
        for number in range(_JOINTS)
    ]
    found = _grouped(joints)
    groups = sorted(found, key=lambda group: CRACKED not in group)[:_NODES]
    layouts = [
        ([f"J{n}{axis}" for n in group for axis in "xyz"], [slice(None)]) for group in groups
    ]
    contest = Contest(layouts, TOP_HZ, MonitorSettings(triaxial=True))
    baselines = (_events([joints[n] for n in group], 0, _BASELINE_S) for group in groups)
    contest.learn(baselines, batches_per_record=11)
    crack = Episode(joints[CRACKED].structure.damages["crack"])
    cracked = [replace(j, episodes=(crack,)) if j is joints[CRACKED] else j for j in joints]
    plan = [(index, HEALTHY) for index in range(len(groups))] * 4 + [(0, "crack")] * 8
    slots = rng.permutation(int(8 * HOUR_S / RECORD_S))
    facts = {
        "groups": len(found),
        "pure": sum(len({n % _DESIGNS for n in group}) == 1 for group in found),
    }
    trials = []
    for record, (index, case) in enumerate(plan):
        members = [(joints if case == HEALTHY else cracked)[n] for n in groups[index]]
        batches = list(_events(members, _BASELINE_S + RECORD_S * slots[record], RECORD_S))
        trials += contest.judge(index, batches, Trial(seed, case, record=record, facts=facts))
    return trials


def _grouped(joints: Sequence[Scenario]) -> list[list[int]]:
    powers = {}
    for number, joint in enumerate(joints):
        midnight = stream(replace(joint, flow=0.0), -7.5 * HOUR_S, 60, AMBIENT_RATE_HZ, ["A2z"])
        powers[str(number)] = grouping.band_powers(replace(midnight, triggered=False), 1)[0]
    return [[int(name) for name in group] for group in grouping.group(powers, 12).groups]


def _events(joints: Sequence[Scenario], start_s: float, duration_s: float) -> Iterator[Batch]:
    """As in the paper, one vehicle's events at a group's joints are stacked as one."""
    streams = [stream(joint, start_s, duration_s, channels=_MIDDLE) for joint in joints]
    for batches in zip(*streams, strict=True):
        yield replace(batches[0], samples=np.hstack([batch.samples for batch in batches]))


def summarise(trials: list[Trial]) -> Section:
    ours = measures.select(trials, DEFAULT)
    facts = [t.facts for t in ours if t.record == 0]
    found = [fact["groups"] for fact in facts]
    note = (
        f"From {_DESIGNS} designs, `spanwatch group` made {min(found)} to {max(found)} groups; "
        f"{sum(fact['pure'] for fact in facts)} of the {sum(found)} held one design only."
    )
    return Section([paper_check("85 joints", ours)], [report.comparison(trials), note])
