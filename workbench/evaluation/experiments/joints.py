"""The paper's second experiment: six arch joints, one of which cracks."""

from dataclasses import replace

import numpy as np

from edge_node.detection.settings import MonitorSettings
from models.structures.arch import arch_joint
from models.structures.scenario import Episode, Scenario
from models.structures.weather import HOUR_S, climate
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.contest import Contest
from workbench.evaluation.experiments.bridge import paper_check
from workbench.evaluation.report import Section
from workbench.evaluation.site import BASELINE_S, RECORD_S, stream
from workbench.evaluation.trials import DEFAULT, HEALTHY, Trial

CRACKED = 3
TOP_HZ = 160.0


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 101])
    weather = climate(seed, day=int(rng.integers(365)))
    joints = [Scenario(arch_joint(seed, n, n // 2), weather, seed) for n in range(6)]
    layouts = [(joint.structure.channels, [slice(None)]) for joint in joints]
    contest = Contest(layouts, TOP_HZ, MonitorSettings(triaxial=True))
    contest.learn([stream(joint, 0, BASELINE_S) for joint in joints], batches_per_record=11)
    plan = [(n, HEALTHY) for n in range(6)] * 4 + [(CRACKED, "crack")] * 12
    slots = rng.permutation(int(8 * HOUR_S / RECORD_S))
    trials = []
    for record, (number, case) in enumerate(plan):
        joint = joints[number]
        if case != HEALTHY:
            joint = replace(joint, episodes=(Episode(joint.structure.damages[case]),))
        batches = list(stream(joint, BASELINE_S + RECORD_S * slots[record]))
        trial = Trial(seed, case, record=record, facts={"events": len(batches)})
        trials += contest.judge(number, batches, trial)
    return trials


def summarise(trials: list[Trial]) -> Section:
    return Section(
        [paper_check("Six joints", measures.select(trials, DEFAULT))], [report.comparison(trials)]
    )
