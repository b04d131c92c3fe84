"""The damage patterns of the IASC-ASCE frame, with one node on each floor."""

from dataclasses import replace

import numpy as np

from models.structures.frame import iasc_asce_frame
from models.structures.structure import Change
from models.structures.weather import HOUR_S
from workbench import analysis
from workbench.evaluation import conditions, report
from workbench.evaluation import trials as measures
from workbench.evaluation.report import Section
from workbench.evaluation.site import Site, in_fours, learn
from workbench.evaluation.trials import HEALTHY, Trial

_BY_SIZE = ("pattern6", "pattern3", "pattern4", "pattern1", "pattern2")


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 106])
    frame = iasc_asce_frame(seed)
    morning = conditions.record_at(rng, frame, 15.0)
    baseline = replace(morning, end_s=morning.start_s + HOUR_S)
    site = learn(Site(frame.channels, in_fours(16)), baseline)
    analysis.federate(site.monitors)
    cases = [HEALTHY] * 4 + [*_BY_SIZE] * 2
    warmth = conditions.temperatures(rng, len(cases), conditions.YEAR_RANGE_C)
    trials = []
    for number, (case, steel_c) in enumerate(zip(cases, warmth, strict=True)):
        record = conditions.record_at(rng, frame, steel_c, frame.damages.get(case, Change()))
        trial = Trial(seed, case, record=number, facts=conditions.describe(record))
        trials += [one.trial for one in site.judge(list(record), trial)]
    return trials


def summarise(trials: list[Trial]) -> Section:
    verdicts = measures.site_verdicts(trials)
    checks = [
        *(
            report.caught(f"≥ 95% caught: {case}", measures.select(verdicts, None, case))
            for case in sorted(_BY_SIZE)
        ),
        report.quiet("No alarm while healthy", measures.select(verdicts, None, HEALTHY)),
        report.severity_grows("Severity never falls as the damage grows", verdicts, _BY_SIZE),
    ]
    return Section(checks, plot=report.score_plot(verdicts))
