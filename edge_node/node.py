"""One node's parts, wired together. Only the main thread calls it."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from importlib.metadata import version

from edge_node import reports, rounds
from edge_node.baselines import Baselines, is_simulated
from edge_node.classifier.service import Classifier
from edge_node.detection.assessment import Assessment
from edge_node.evidence import Clip, EvidenceFolder, Recorder
from edge_node.heartbeat import Heartbeat
from edge_node.options import NodeOptions
from edge_node.orders import Orders
from edge_node.outbox import Outbox
from edge_node.store import Origin, Store
from edge_node.stream import Batch, Stream
from edge_node.uplink import Uplink
from edge_node.worker import Worker
from models.autoencoder import ARCHITECTURE
from models.personalisation import train_round
from protocol.link import Link, LinkEvent, RateLimit, Received
from protocol.messages import Alarm, Presence, Receipt, Round, Status, Update
from protocol.states import AlarmState, NodeState
from protocol.topics import SITE, Kind
from protocol.wire import MessageError, new_id, utc_now

_SPARE_S = 86400.0
_RETRY_S = 30.0

log = logging.getLogger(__name__)


class Node:
    def __init__(
        self, options: NodeOptions, store: Store, stream: Stream, show: Callable[[Alarm], None]
    ) -> None:
        self._options, self._store, self._show = options, store, show
        self._channels, self._boot = stream.channels, new_id()
        self.baselines = Baselines(store, stream, options.monitor)
        self.stalled = False
        """The source has stopped delivering even its silence."""
        self._assessment = self.baselines.assessment
        self._outbox = Outbox(store, self._boot)
        self._state_id = (store.get("node/id") or new_id().encode()).decode()
        store.put({"node/id": self._state_id.encode()})
        self._versions = {
            "software": version("spanwatch"),
            "architecture": ARCHITECTURE,
            "method": options.monitor.method.value,
        }
        self._rounds = rounds.RoundState(options.node, round=int(store.get("node/round") or 0))
        self._classifier = Classifier(options.state_dir / "models", stream.channels)
        self._recorder = Recorder()
        simulated = is_simulated(stream)
        self._evidence = EvidenceFolder(
            options.state_dir / "evidence", stream.channels, options.temperature, simulated
        )
        self._heartbeat = Heartbeat(options.status_interval_s)
        self._complaints = RateLimit(1 / 60, 10)
        self._amendments = RateLimit(1 / options.status_interval_s, 10)
        self._bookmark: str | None = None
        self._spare_at_s = self._retry_at_s = 0.0

        topic, name = options.connection.topic, options.node
        inputs = [topic(name, k) for k in (Kind.STATUS, Kind.RECEIPT, Kind.COMMAND, Kind.MODEL)]
        inputs += [topic(SITE, Kind.STATUS), topic(SITE, Kind.ROUND)]
        now = utc_now()
        will = Status(
            state=NodeState.OFFLINE,
            time=now,
            valid_until=now,
            boot=self._boot,
            state_id=self._state_id,
            versions=self._versions,
            reason="its connection to the broker was lost",
        )
        self.link = Link(options.connection, inputs, (topic(name, Kind.STATUS), will))
        self.uplink = Uplink(self.link, name, self._boot, self._outbox)
        self.workers = [Worker(job, self.link.wake) for job in ("training", "evidence", "models")]
        self._trainer, self.files, models = self.workers
        shared = self._evidence if options.share_evidence else None
        self._orders = Orders(
            store, self.uplink, self._change_baseline, self._classifier, shared, self.files, models
        )
        self._judge([self._assessment])

    @property
    def assessment(self) -> Assessment:
        return self._assessment

    @property
    def due_s(self) -> float:
        """When `tick` next has something to do, on the monotonic clock."""
        if not self.link.connected:
            return self.uplink.due_s
        return min(self.uplink.due_s, self._heartbeat.due_s)

    def on_batch(self, batch: Batch) -> None:
        if not len(batch.samples) and batch.gap_s is None:  # only a sign of life
            return
        self._classifier.feed(batch)
        self._keep(self._recorder.feed(batch))
        assessments = self.baselines.feed(batch)
        self._bookmark = batch.bookmark or self._bookmark
        if assessments:
            self._judge(assessments)

    def on_end(self) -> None:
        self._judge(self.baselines.flush() or [self._assessment])

    def on_link(self, event: LinkEvent) -> None:
        if not isinstance(event, Received):
            self.uplink.on_link(event)
            return
        try:
            self._on_message(event)
        except MessageError as error:
            if self._complaints.allows("", time.monotonic()):
                log.warning("ignored a message on %r: %s", event.name, error)

    def tick(self) -> None:
        for worker in self.workers:
            worker.collect()
        now_s = time.monotonic()
        if self.uplink.tick() or (self._store.failure and now_s >= self._retry_at_s):
            self._retry_at_s = now_s + _RETRY_S
            self._store.commit()
        if self.link.connected:
            self._beat(now_s)

    def stop(self) -> None:
        """Put all that is worth keeping on its way to disk."""
        self._keep(self._recorder.flush())
        self._save(now=True)

    def say_offline(self, reason: str) -> None:
        status = self._status().model_copy(update={"state": NodeState.OFFLINE, "reason": reason})
        self.uplink.send(Kind.STATUS, status, retain=True)

    def _on_message(self, message: Received) -> None:
        if (topic := message.topic) is None:
            return
        match topic.kind:
            case Kind.STATUS if topic.owner == SITE:
                self.uplink.on_site_status(Presence.decode(message.payload))
            case Kind.STATUS:
                self.uplink.on_own_status(Status.decode(message.payload), message.retained)
            case Kind.RECEIPT:
                if self.uplink.on_receipt(Receipt.decode(message.payload)):
                    self._store.commit()
            case Kind.ROUND:
                self._step(rounds.Offered(Round.decode(message.payload)))
            case _ if message.retained:
                raise MessageError("a retained request is never obeyed")
            case Kind.COMMAND:
                self._orders.on_command(topic.party, message.payload)
            case Kind.MODEL:
                self._orders.on_model_piece(topic.party, message.payload)

    def _judge(self, assessments: list[Assessment], cause: str = "") -> None:
        """Transitions go to disk with the monitor's state, and only then to the broker."""
        standing, reading = self._outbox.current, self._classifier.reading
        transitions: list[tuple[Alarm | None, Alarm]] = []
        for assessment in assessments:
            if cause or reports.is_transition(assessment, "damage", standing.get("damage")):
                alarm = reports.damage_alarm(assessment, reading, cause)
                transitions.append((standing.get("damage"), self._outbox.add(alarm)))
            if reports.is_transition(assessment, "sensor", standing.get("sensor")):
                alarm = reports.sensor_alarm(assessment)
                transitions.append((standing.get("sensor"), self._outbox.add(alarm)))
        learned = self._assessment.baseline_progress < 1 <= assessments[-1].baseline_progress
        self._assessment = assessments[-1]
        self._save()
        for _, alarm in transitions:
            self.uplink.announce(alarm)
        for before, alarm in transitions:
            self._show(alarm)
            self.uplink.on_transition()
            if reports.has_worsened(before, alarm):
                self._keep(self._recorder.trigger(alarm))
        if learned or cause or any(reports.raises_or_clears_damage(*t) for t in transitions):
            self._spare_at_s = 0.0
        if (now_s := time.monotonic()) >= self._spare_at_s:
            self._spare_at_s = now_s + (_SPARE_S if self._store.refresh_spare() else 20 * _RETRY_S)
        self._reclassify()
        monitor = self.baselines.monitor
        if cause or not self._rounds.trainable:
            trainable = monitor is not None and monitor.training_set() is not None
            if cause or trainable:
                self._step(rounds.BaselineChanged(trainable))

    def _reclassify(self) -> None:
        """A standing damage alarm follows the classifier, but not its every flicker."""
        alarm, reading = self._outbox.current["damage"], self._classifier.reading
        if (
            alarm.state is AlarmState.ACTIVE
            and reports.label_of(reading) != reports.label_of(alarm.damage_class)
            and self._amendments.allows("", time.monotonic())
        ):
            same = {"time": alarm.time, "journal": alarm.journal, "seq": alarm.seq}
            alarm = reports.damage_alarm(self._assessment, reading).model_copy(update=same)
            self._outbox.amend(alarm)
            self.uplink.announce(alarm)

    def _save(self, *, now: bool = False) -> None:
        """The bookmark moves only with the monitor's state, so a restart skips no samples."""
        if self.baselines.stage(now=now) and self._bookmark:
            self._store.put({"node/bookmark": self._bookmark.encode()})
        self._store.commit()

    def _keep(self, clips: list[Clip]) -> None:
        for clip in clips:
            if not self.files.submit(partial(self._evidence.save, clip), lambda _: None):
                log.error("cannot keep the evidence %s: the disk is too slow", clip.name)

    def _change_baseline(self, undo: bool, cause: str) -> None:
        (self.baselines.undo if undo else self.baselines.rebaseline)()
        log.warning("%s", cause)
        self._store.put({"node/successor": None})
        self._judge([self.baselines.assessment], cause)

    def _step(self, event: rounds.Event) -> None:
        self._rounds, actions = rounds.step(self._rounds, event)
        monitor = self.baselines.monitor
        for action in actions:
            match action:
                case Update():
                    self.uplink.send(Kind.UPDATE, action)
                case rounds.Adopt(personal) if monitor:
                    monitor.adopt(personal)
                    self._store.put({"node/round": b"%d" % self._rounds.round})
                case rounds.Train(weights) if monitor and (data := monitor.training_set()):
                    job = partial(train_round, data, monitor.personal, weights)
                    self._trainer.submit(job, lambda result: self._step(rounds.Trained(result)))
                case rounds.Train():
                    self._step(rounds.Trained(None))

    def _beat(self, now_s: float) -> None:
        assessment, reading = self._assessment, self._classifier.reading
        news = (self._state(), self._rounds.trainable, *self._problems())
        small_news = (
            self._rounds.round,
            int(assessment.baseline_progress * 10),
            reports.score_band(assessment.score),
            reports.label_of(reading),
            assessment.faults,
        )
        forced, self.uplink.status_wanted = self.uplink.status_wanted, False
        if self._heartbeat.beats(
            (news, reading and reading.model_version, self._outbox.current["damage"].seq),
            small_news,
            now_s=now_s,
            wall_s=time.time(),
            elapsed_s=assessment.elapsed_s,
            forced=forced,
        ):
            self.uplink.send(Kind.STATUS, self._status(), retain=True)

    def _state(self) -> NodeState:
        return NodeState.DEGRADED if self.stalled else self._assessment.state

    def _problems(self) -> list[str]:
        before = self.uplink.predecessor
        replaced = before and before.state_id not in (None, self._state_id)
        if replaced and self.uplink.speaking and self._store.origin is Origin.NEW:
            self.uplink.predecessor = None
            self._store.put({"node/successor": b""})
            log.warning("%s", reports.SUCCESSOR)
        failure = self._store.failure
        problems = [
            self.baselines.halted,
            failure and f"cannot write to the state folder: {failure}",
            self._store.origin is Origin.SPARE and reports.FROM_SPARE,
            self._store.get("node/successor") is not None and reports.SUCCESSOR,
            self.stalled and "the source has stopped delivering samples",
            self._rounds.problem,
            *self.uplink.problems,
        ]
        return [problem for problem in problems if problem]

    def _status(self) -> Status:
        now, assessment, reading = utc_now(), self._assessment, self._classifier.reading
        return Status(
            state=self._state(),
            time=now,
            valid_until=now + timedelta(seconds=self._heartbeat.valid_for_s),
            boot=self._boot,
            state_id=self._state_id,
            uptime_s=round(self.uplink.uptime_s, 1),
            round=self._rounds.round,
            trainable=self._rounds.trainable,
            problems=tuple(self._problems()),
            versions=self._versions | ({"hcg": reading.model_version} if reading else {}),
            **reports.progress(assessment, self._channels),
            **reports.findings(assessment, reading),
        )
