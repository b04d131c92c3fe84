"""One set of defaults, and one federation, on decks that have nothing in common."""

import itertools
from dataclasses import replace

import numpy as np

from models.structures.decks import random_deck
from models.structures.structure import Change
from workbench import analysis
from workbench.evaluation import conditions, report, training
from workbench.evaluation import trials as measures
from workbench.evaluation.report import Check, Section
from workbench.evaluation.site import Judged, Site, learn
from workbench.evaluation.trials import DEFAULT, HEALTHY, Trial

_DECKS = 3
_BASELINE_RECORDS = 12
_FALLS = {f"all down {pct}%": pct / 100 for pct in (5, 10, 20, 40)}
_REPEATS = {HEALTHY: 5, "crack": 4} | dict.fromkeys(_FALLS, 1)


def run(seed: int) -> list[Trial]:
    rng = np.random.default_rng([seed, 105])
    decks = [random_deck(_DECKS * seed + number) for number in range(_DECKS)]
    sites = []
    for deck in decks:
        warmth = conditions.temperatures(rng, _BASELINE_RECORDS, conditions.YEAR_RANGE_C)
        records = [conditions.record_at(rng, deck, concrete_c) for concrete_c in warmth]
        sites.append(learn(Site(deck.channels, [slice(None)]), itertools.chain(*records)))
    monitors = [site.monitors[0] for site in sites]
    variants = training.variants(monitors)
    analysis.federate(monitors)
    judged: list[Judged] = []
    for node, (deck, site) in enumerate(zip(decks, sites, strict=True)):
        changes = {HEALTHY: Change(), **deck.damages}
        changes |= {name: deck.uniform_loss(1 - (1 - fall) ** 2) for name, fall in _FALLS.items()}
        about = {
            "structure": deck.seed,
            "first Hz": deck.frequencies_hz()[0],
            "channels": len(deck.channels),
        }
        for case, repeats in _REPEATS.items():
            for concrete_c in conditions.temperatures(rng, repeats, conditions.YEAR_RANGE_C):
                record = conditions.record_at(rng, deck, concrete_c, changes[case])
                facts = about | conditions.describe(record)
                (one,) = site.judge(
                    list(record), Trial(seed, case, record=len(judged), facts=facts)
                )
                judged.append(replace(one, trial=replace(one.trial, node=node)))
    return [*(one.trial for one in judged), *training.rejudge(judged, variants)]


def summarise(trials: list[Trial]) -> Section:
    ours = measures.select(trials, DEFAULT)
    personal, averaged = (
        np.array(measures.by_node(measures.select(trials, method, HEALTHY, "crack"), measures.auc))
        for method in (DEFAULT, training.FEDAVG)
    )
    gain = personal - averaged
    checks = [
        report.caught("≥ 95% caught: crack", measures.select(ours, None, "crack")),
        report.caught("≥ 95% caught: all down 5–40%", measures.select(ours, None, *_FALLS)),
        report.quiet("No alarm while healthy", measures.select(ours, None, HEALTHY)),
        report.severity_grows("Severity never falls as the loss grows", ours, list(_FALLS)),
        Check(
            "Personalising beats plain FedAvg by two standard errors (AUC on cracks)",
            f"{personal.mean():.3f} against {averaged.mean():.3f}",
            bool(gain.mean() > 2 * gain.std() / len(gain) ** 0.5),
        ),
    ]
    return Section(checks, [report.comparison(trials)], report.score_plot(ours))
