"""One node's whole detection, with no I/O: batches in, assessments out.

The daemon, `analyse` and the evaluation all drive this class.
"""

import copy
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_node.detection import alarm, parts, sentences
from edge_node.detection.alarm import DamageAlarm
from edge_node.detection.assessment import Assessment, ChannelFault, SensorChange
from edge_node.detection.baseline import Baseline
from edge_node.detection.blocks import STEP_S, Block, Blocks
from edge_node.detection.finding import Finding
from edge_node.detection.frontend import Frontend
from edge_node.detection.paper_detector import PaperDetector
from edge_node.detection.resonance_detector import ResonanceDetector
from edge_node.detection.sensors import OUTAGES, Faults, StandingFaults, UsualLevels
from edge_node.detection.settings import Method, MonitorSettings
from edge_node.detection.stretch import HORIZON_S, Stretch, merge
from edge_node.stream import Batch
from models import autoencoder
from models.arrays import Weights
from models.personalisation import TrainingSet
from protocol.states import AlarmState, NodeState
from runtime.errors import InputError

_DETECTORS: dict[Method, type[ResonanceDetector | PaperDetector]] = {
    Method.RESONANCE: ResonanceDetector,
    Method.PAPER: PaperDetector,
}
_LOWEST_RATE_HZ = 5.0
_SAVE_EVERY_S = 600.0
_RETRY_S = 600.0
_STALE_S = 3600.0


@dataclass(frozen=True)
class _Identity:
    channels: tuple[str, ...]
    method: Method
    triaxial: bool

    def __str__(self) -> str:
        kind = "tri-axial sensors" if self.triaxial else "sensors"
        return f"{kind} {','.join(self.channels)} with method {self.method}"


@dataclass(frozen=True)
class _Progress:
    alarm: DamageAlarm
    assessment: Assessment


class Monitor:
    def __init__(self, channels: Sequence[str], settings: MonitorSettings) -> None:
        if settings.triaxial and len(channels) % 3:
            raise InputError(f"--triaxial needs channels in threes, not {len(channels)}")
        self.channels, self.settings = tuple(channels), settings
        self.detector: ResonanceDetector | PaperDetector | None = None
        self.horizon: Stretch | None = None
        """The mean spectra behind the latest assessment."""
        self._identity = _Identity(self.channels, settings.method, settings.triaxial)
        self._baseline = Baseline([])
        self._frontend: Frontend | None = None
        self._elapsed_s = 0.0
        self._learn_at_s = settings.baseline_s
        self._reason = "the baseline is still being learned"
        self._saved: dict[str, object] = {}
        self._saved_s = -math.inf
        self._start_clear()

    def _start_clear(self) -> None:
        self._blocks = Blocks(len(self.channels))
        self._recent: deque[Stretch] = deque()
        self._recording_s = 0.0
        self._faults = StandingFaults({})
        self._seen: Faults = {}
        self._alarm = DamageAlarm()
        self.assessment = self._assess(None, math.nan)

    def feed(self, batch: Batch) -> list[Assessment]:
        """One assessment for each 30 s of data."""
        if batch.rate_hz < _LOWEST_RATE_HZ:
            raise InputError(f"a rate of {batch.rate_hz:g} Hz is too low to show any resonance")
        return [said for block in self._blocks.add(batch) for said in self._take(block)]

    def flush(self) -> list[Assessment]:
        """At the end of a recording: judge what there is, even if it is only provisional."""
        assessments = [said for block in self._blocks.close() for said in self._take(block)]
        self._saved_s = -math.inf
        return assessments + self._conclude()

    def finish_baseline(self) -> None:
        """Learn now from what has been fed, however long the baseline was meant to be."""
        self.flush()
        if self.detector is None:
            self._learn()
            self.assessment = self._assess(None, math.nan)

    def fork(self) -> "Monitor":
        """A monitor with this one's baseline and weights, in a clear state of its own."""
        other = copy.copy(self)
        other.detector = copy.copy(self.detector)
        other.horizon = None
        other._start_clear()
        return other

    @property
    def faults_seen(self) -> tuple[ChannelFault, ...]:
        """Each fault that has stood since the start or the fork, and each shorter outage."""
        return self._named(self._seen)

    def _named(self, faults: Faults) -> tuple[ChannelFault, ...]:
        return tuple(ChannelFault(self.channels[c], fault) for c, fault in sorted(faults.items()))

    def training_set(self) -> TrainingSet | None:
        return None if self.detector is None else self.detector.training_set()

    @property
    def personal(self) -> Weights:
        return autoencoder.initial_weights() if self.detector is None else self.detector.personal

    def adopt(self, personal: Weights) -> None:
        if self.detector is not None and np.isfinite(personal).all():
            self.detector.adopt(personal)

    def _take(self, block: Block) -> list[Assessment]:
        """After a gap of unknown length the weather may be another, so a new reading begins.
        Recordings too short to judge alone, such as single events, are pooled."""
        concluded = []
        enough = self._recording_s >= self.settings.least_data_s
        if self.detector is not None and (block.span_s > _STALE_S or (block.fresh and enough)):
            concluded = self._conclude()
            self._recent.clear()
            self.detector.forget_recent()
        sampled_s = sum(run.shape[1] for run in block.runs) / block.rate_hz
        self._recording_s = sampled_s + (0 if block.fresh else self._recording_s)
        return [*concluded, self._step(block)]

    def _conclude(self) -> list[Assessment]:
        if not (self.assessment.provisional and self._recent):
            return []
        self._judge(sum(s.span_s for s in self._recent), final=True)
        return [self.assessment]

    def _step(self, block: Block) -> Assessment:
        self._elapsed_s += block.span_s
        frontend = self._frontend or Frontend.suited_to(block, self.settings)
        described = frontend.describe(block, self.settings)
        stretch = described.stretch
        if stretch.data_s:
            self._frontend = frontend
        if block.span_s >= 1:
            self._faults.update(described.faults)
            lost = np.repeat(~stretch.usable, 3 if self.settings.triaxial else 1)
            outages = {c: f for c, f in described.faults.items() if f in OUTAGES and lost[c]}
            self._seen |= outages | self._faults.standing
        if self.detector is None:
            self._baseline.add(stretch, described.levels)
            if self._elapsed_s >= self._learn_at_s - 0.5:
                self._learn()
            self.assessment = self._assess(None, block.temperature_c)
            return self.assessment
        self._recent.append(stretch)
        while _enough(list(self._recent)[1:]):
            self._recent.popleft()
        self._judge(min(block.span_s, 4 * STEP_S), final=False)
        return self.assessment

    def _learn(self) -> None:
        self._baseline.close_piece()
        self._learn_at_s = self._elapsed_s + _RETRY_S
        if self._frontend is None or self._baseline.data_s < self.settings.least_data_s:
            self._reason = f"the baseline holds only {self._baseline.data_s:.0f} s of usable data"
            return
        self.detector = _DETECTORS[self.settings.method].learn(*self._baseline.records())
        if self.detector is None:
            self._reason = "the baseline shows no steady resonance"
            return
        usual = UsualLevels.of(self._baseline.levels())
        self._frontend = replace(self._frontend, usual=usual, continuous=self._baseline.duty > 0.9)
        self._baseline = Baseline([])
        self._reason = "the baseline has just been learned, and the first reading is on its way"

    def _judge(self, step_s: float, *, final: bool) -> None:
        """A provisional reading has a score, but moves the alarm only if no more data follow."""
        assert self.detector is not None
        self.horizon = horizon = merge(self._recent)
        finding = None
        if horizon is None or not any(s.data_s for s in list(self._recent)[-2:]):
            self._reason = "no sensor gives usable data"
        elif horizon.data_s < self.settings.least_data_s and not horizon.several_events:
            self._reason = f"there are only {horizon.data_s:.1f} s of usable data"
        else:
            full = final or not horizon.provisional
            finding = self.detector.examine(horizon, self._elapsed_s, step_s, full=full)
            self._reason = "none of the baseline's resonances can be seen"
            if finding is not None and not full:
                self._reason = "the first full reading is on its way"
        if finding is None or horizon is None or final or not horizon.provisional:
            self._alarm = alarm.advance(self._alarm, finding, step_s)
        self.assessment = self._assess(finding, self._recent[-1].temperature_c)

    def _assess(self, finding: Finding | None, temperature_c: float) -> Assessment:
        faults = self._named(self._faults.standing)
        changed = self._sensor_changes(finding)
        if self.detector is None:
            state = NodeState.LEARNING
        else:
            blind = finding is None and len(self._recent) > 1
            state = NodeState.DEGRADED if faults or blind else NodeState.MONITORING
        return Assessment(
            elapsed_s=self._elapsed_s,
            state=state,
            baseline_progress=1.0
            if self.detector
            else min(1.0, self._elapsed_s / self._learn_at_s),
            damage=sentences.damage_verdict(self._alarm, finding, changed, self._reason),
            sensor=sentences.sensor_verdict(faults, len(self.channels)),
            faults=faults,
            score=None if finding is None else round(finding.score, 4),
            reason=self._reason if finding is None else None,
            provisional=bool(finding and self.horizon and self.horizon.provisional),
            resonances=() if finding is None else finding.resonances,
            sensors=changed,
            temperature_c=None if math.isnan(temperature_c) else round(temperature_c, 2),
        )

    def _sensor_changes(self, finding: Finding | None) -> tuple[SensorChange, ...]:
        if (
            not (finding and self.detector and self.horizon)
            or self._alarm.state != AlarmState.ACTIVE
        ):
            return ()
        changes = self.detector.sensor_changes_pct(self.horizon, finding).round(2).tolist()
        names = self.channels[:: 3 if self.settings.triaxial else 1]
        ranked = sorted(zip(changes, names, strict=True), reverse=True)
        return tuple(SensorChange(name, change) for change, name in ranked if change > 0)

    def unsaved(self, *, now: bool = False) -> dict[str, bytes | None]:
        """The parts that changed, None for those that went: at once when an alarm or the baseline
        changes, and otherwise every ten minutes of data, to spare the SD card."""
        state: dict[str, object] = {"identity": self._identity} | self._baseline.state()
        if self._frontend is not None:
            state["frontend"] = self._frontend
        if self.detector is not None:
            state |= self.detector.state() | {"personal": self.detector.personal}
        last = self._saved.get("progress")
        if (
            not now
            and isinstance(last, _Progress)
            and _headline(last.assessment) == _headline(self.assessment)
            and state.keys() <= self._saved.keys()
            and self._elapsed_s < self._saved_s + _SAVE_EVERY_S
        ):
            return {}
        state["progress"] = _Progress(self._alarm, self.assessment)
        changes: dict[str, bytes | None] = dict.fromkeys(self._saved.keys() - state.keys())
        changes |= {n: parts.pack(v) for n, v in state.items() if self._saved.get(n) is not v}
        self._saved, self._saved_s = state, self._elapsed_s
        return changes

    @classmethod
    def restore(
        cls, channels: Sequence[str], settings: MonitorSettings, saved: Mapping[str, bytes]
    ) -> "Monitor":
        monitor, stored = cls(channels, settings), parts.Stored(saved)
        identity = stored.read("identity", _Identity)
        if identity != monitor._identity:
            raise InputError(f"the stored baseline is for {identity}, not for {monitor._identity}")
        progress = stored.read("progress", _Progress)
        monitor._alarm, monitor.assessment = progress.alarm, progress.assessment
        monitor._elapsed_s = progress.assessment.elapsed_s
        faults = {channels.index(f.channel): f.fault for f in progress.assessment.faults}
        monitor._faults = StandingFaults(faults)
        monitor._baseline = Baseline.restore(stored)
        learned = progress.assessment.state is not NodeState.LEARNING
        if learned or "frontend" in saved:
            monitor._frontend = stored.read("frontend", Frontend)
        if learned:
            personal = stored.read("personal", np.ndarray)
            monitor.detector = _DETECTORS[settings.method].restore(stored, personal)
        monitor._saved = dict.fromkeys(saved)
        return monitor


def _enough(stretches: list[Stretch]) -> bool:
    """Whether these fill a reading. Sparse events are gathered for longer, up to an hour."""
    span_s, data_s = sum(s.span_s for s in stretches), sum(s.data_s for s in stretches)
    return span_s >= _STALE_S or (span_s >= HORIZON_S - 1 and data_s >= 90)


def _headline(assessment: Assessment) -> object:
    return assessment.state, assessment.damage.state, assessment.damage.severity, assessment.faults
