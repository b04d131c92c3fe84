"""Measured records: one structure's ambient vibration, and the Qatar University grandstand."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import resample

from edge_node.detection.assessment import Assessment
from edge_node.detection.settings import MonitorSettings
from edge_node.recordings.opening import open_recording
from edge_node.stream import Batch
from models.arrays import Weights
from runtime.errors import InputError
from workbench import analysis
from workbench.evaluation import report
from workbench.evaluation import trials as measures
from workbench.evaluation.report import Section
from workbench.evaluation.site import trial_of
from workbench.evaluation.trials import HEALTHY, Trial

_AMBIENT_HZ, _QUGS_HZ = 256.0, 1024.0
_SHIFTS = {f"{hz} Hz down 1%": hz for hz in (4.0, 4.75, 7.6)}
_BASELINE_RECORDS = 8
_CHOICES_PER_SEED = 4
_QUGS = "grandstand"


def files(data: Path) -> tuple[list[Path], list[Path]]:
    ambient = sorted(data.glob("ambient/*.npz"))
    qugs = [data / "qugs" / f"{name}.npy" for name in ("undamaged", "damaged")]
    if len(ambient) <= _BASELINE_RECORDS or not all(path.is_file() for path in qugs):
        raise InputError(
            f"{data} must hold nine or more ambient/*.npz, qugs/undamaged.npy and qugs/damaged.npy"
        )
    return ambient, qugs


def lower_resonance(samples: Weights, rate_hz: float, centre_hz: float, pct: float) -> Weights:
    """Cut out the band within 8% of `centre_hz`, stretch it in time, and add it back."""
    count = len(samples)
    inside = abs(np.fft.rfftfreq(count, 1 / rate_hz) / centre_hz - 1) < 0.08
    band = np.fft.irfft(np.fft.rfft(samples, axis=0) * inside[:, None], count, axis=0)
    slower = resample(band, round(count / (1 - pct / 100)), axis=0)[:count]
    return np.asarray(samples - band + slower, np.float32)


def run(seed: int, data: Path) -> list[Trial]:
    ambient, qugs = files(data)
    replays = [open_recording(path, rate_hz=_AMBIENT_HZ) for path in ambient]
    records = [np.vstack([batch.samples for batch in replay]) for replay in replays]
    cases = {HEALTHY: records} | {
        name: [lower_resonance(record, _AMBIENT_HZ, hz, 1.0) for record in records]
        for name, hz in _SHIFTS.items()
    }
    rng = np.random.default_rng([seed, 108])
    trials = []
    for choice in range(_CHOICES_PER_SEED):
        # One choice in four is a run of consecutive records, as a real baseline would be.
        order = (
            np.roll(range(len(records)), -seed) if choice == 0 else rng.permutation(len(records))
        )
        chosen, others = sorted(order[:_BASELINE_RECORDS]), order[_BASELINE_RECORDS:]
        baseline = [Batch(records[n], _AMBIENT_HZ, math.inf) for n in chosen]
        monitor = analysis.learn(replays[0].channels, baseline, MonitorSettings())
        for case, versions in cases.items():
            for n in others:
                last = analysis.judge(monitor, [Batch(versions[n], _AMBIENT_HZ)])[1][-1]
                facts = (
                    {"detectable %": _detectable_pct(last, _SHIFTS[case])}
                    if case in _SHIFTS
                    else {}
                )
                trial = Trial(seed, case, record=int(n) + 1, node=choice, facts=facts)
                trials.append(trial_of(last, trial))
    return [*trials, *_grandstand(seed, *qugs)]


def _detectable_pct(assessment: Assessment, hz: float) -> float:
    near = [r.detectable_pct for r in assessment.resonances if abs(r.reference_hz / hz - 1) < 0.05]
    return min(near, default=math.nan)


def _grandstand(seed: int, undamaged: Path, damaged: Path) -> Iterator[Trial]:
    """29 s of each state is less than the defaults can split, so the least data are lowered."""
    sound, loosened = (
        np.load(path).astype(np.float32).reshape(-1, 1) for path in (undamaged, damaged)
    )
    thirds = np.array_split(sound, 3)
    held = seed % 3
    baseline = [Batch(part, _QUGS_HZ, math.inf) for n, part in enumerate(thirds) if n != held]
    monitor = analysis.learn(["A1"], baseline, replace(MonitorSettings(), least_data_s=8.0))
    whole = analysis.learn(["A1"], [Batch(sound, _QUGS_HZ)], MonitorSettings())
    plan = [
        (f"undamaged third {held + 1}, the other two as baseline", monitor, thirds[held]),
        (
            f"damaged third {held + 1}, the same baseline",
            monitor,
            np.array_split(loosened, 3)[held],
        ),
        ("all damaged, all undamaged as baseline, defaults", whole, loosened),
    ]
    for case, node, samples in plan:
        last = analysis.judge(node, [Batch(samples, _QUGS_HZ)])[1][-1]
        yield trial_of(last, Trial(seed, case, _QUGS, facts={"scored": last.score is not None}))


def summarise(trials: list[Trial]) -> Section:
    ambient = [t for t in trials if t.method != _QUGS]
    choices = len({(t.seed, t.node) for t in ambient})
    healthy = measures.select(ambient, None, HEALTHY)
    checks = [report.quiet(f"Ambient records stay quiet, over {choices} baselines", healthy)]
    claimed = []
    for case, hz in _SHIFTS.items():
        group = measures.select(ambient, None, case)
        checks.append(report.caught(f"≥ 95% caught: {case}", group))
        claimed.append(f"{measures.median(t.facts['detectable %'] for t in group):.2f}% at {hz} Hz")
    note = (
        f"The smallest detectable shift, as the product reports it (median): {', '.join(claimed)}."
    )
    once = {t.case: t for t in measures.select(trials, _QUGS)}
    rows = [
        [case, f"{t.score:.2f}" if t.facts["scored"] else "none", "yes" if t.alarm else "no"]
        for case, t in sorted(once.items())
    ]
    tables = [note, report.table(["grandstand record", "score", "alarm"], rows)]
    return Section(checks, tables, report.score_plot(ambient))
