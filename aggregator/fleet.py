"""What is known of each node: whether it lives, and which of its transitions are held. No I/O.

Rules:
- Silence is judged on the aggregator's steady clock. A node's clock decides nothing but whether
  a retained status may still be believed.
- A node is *confirmed* once heard over the present connection. Until then it is not counted as
  watching, and it has its status's full validity in which to speak.
- History comes from a node's events alone, each (journal, seq) once. Its retained alarms bring
  the present state sooner, and bring it back to an aggregator that has lost its own.
"""

import math
import re
from collections.abc import Iterator
from datetime import datetime

from aggregator.annunciator import Annunciator, RefusedError
from aggregator.clock import Now
from aggregator.node import Node
from protocol.desk import ALARM_TOPICS, Location, NodeView, Retire
from protocol.link import Received
from protocol.messages import Alarm, AlarmKind, Events, Receipt, Status
from protocol.states import AlarmState, NodeState, Severity
from protocol.topics import SITE, Kind, Topic
from protocol.wire import MessageError

MAX_NODES = 20_000
SILENT_WARNING_S = 300.0
"""A restart or a short outage stays an advisory, and wakes nobody."""
BLIND_WARNING_S = 86400.0
"""A node that never judges is as good as silent; a quiet night is no such case."""
_JOURNALS_KEPT = 16


class Fleet:
    def __init__(self, nodes: list[Node], annunciator: Annunciator, now: Now) -> None:
        self.nodes = {node.name: node for node in nodes}
        for node in nodes:
            node.expires_s = now.steady_s
        self.annunciator = annunciator
        self.changed: set[str] = set()
        """Nodes that the owner has yet to store and to judge anew. The owner empties it."""
        self.location: Location | None = None
        """The place of damage that was last announced."""
        self._deaf_since_s: float | None = now.steady_s

    def members(self) -> list[Node]:
        return [node for node in self.nodes.values() if not node.retired]

    def views(self, after: str | None = None) -> Iterator[NodeView]:
        """In name order."""
        names = sorted(node.name for node in self.members() if node.name > (after or ""))
        return (self._view(self.nodes[name]) for name in names)

    def _view(self, node: Node) -> NodeView:
        if not node.confirmed and self.annunciator.is_active(node.name, "silent"):
            state = "offline" if node.offline else "silent"
        else:
            state = node.status.state.value if node.confirmed and node.status else "unconfirmed"
        return NodeView.model_validate(
            {
                "node": node.name,
                "state": state,
                "watching": node.watching,
                "status": node.status,
                "alarms": self.annunciator.open_records(node.name),
            }
        )

    def connected(self, now: Now) -> None:
        self._deaf_since_s = None
        self._silence(SITE, Severity.NONE, "The aggregator reaches its broker again.", now.wall)
        for node in self.nodes.values():
            if not node.confirmed and not self.annunciator.is_active(node.name, "silent"):
                node.expires_s = now.steady_s + node.validity_s

    def disconnected(self, now: Now) -> None:
        if self._deaf_since_s is None:
            self._deaf_since_s = now.steady_s
        for node in self.nodes.values():
            if node.confirmed:
                node.confirmed = False
                self.changed.add(node.name)

    def hear(self, topic: Topic, message: Received, now: Now) -> None:
        """Take in a node's status, or the state of one of its alarms."""
        if topic.kind is Kind.STATUS:
            self.on_status(topic.owner, Status.decode(message.payload), message.retained, now)
            return
        alarm = Alarm.decode(message.payload)
        if ALARM_TOPICS[alarm.kind] is not topic.kind:
            raise MessageError(f"a {alarm.kind} alarm does not belong on this topic")
        self.on_alarm(topic.owner, alarm, message.retained, now)

    def on_status(self, name: str, status: Status, retained: bool, now: Now) -> None:
        node = self._node(name, now)
        if status.state is NodeState.OFFLINE:
            superseded = node.confirmed and node.status and node.status.boot != status.boot
            if not node.retired and not (superseded and status.boot):
                node.offline = True
                self.changed.add(name)
                self._lose(node, now)
            return
        silent = self.annunciator.is_active(name, "silent")
        if retained and (node.retired or (silent and status == node.status)):
            return
        if node.status and node.status.state_id not in (None, status.state_id):
            self._on_new_folder(node, node.status.state_id, status.state_id, now)
        node.status = status
        self.changed.add(name)
        if retained and status.valid_until < now.wall:
            if not silent:
                node.expires_s = now.steady_s + node.validity_s
            return
        node.confirmed, node.offline, node.retired = True, False, False
        left_s = (status.valid_until - now.wall).total_seconds() if retained else math.inf
        node.expires_s = now.steady_s + min(node.validity_s, left_s)
        if silent and not _long_blind(node, now):
            self._silence(name, Severity.NONE, f"Node {name} reports again.", now.wall)

    def on_alarm(self, name: str, alarm: Alarm, retained: bool, now: Now) -> None:
        node = self._node(name, now)
        if not (retained and node.retired) and node.is_news(alarm):
            node.alarms[alarm.kind] = alarm
            self.changed.add(name)
            self._report(node, alarm, now)

    def on_events(self, name: str, events: Events, now: Now) -> Receipt:
        """The receipt may be sent once the changes are on disk."""
        if any(alarm.kind == "silent" for alarm in events.alarms):
            raise MessageError("only the aggregator raises silent alarms")
        node = self._node(name, now)
        overtaken: set[AlarmKind] = set()
        for sent in events.alarms:
            if sent.seq <= node.cursors.get(events.journal, -1):
                continue
            last_seq = next(reversed(node.cursors.values()), 0)
            if sent.seq > last_seq + 1:
                text = f"Transitions {last_seq + 1} to {sent.seq - 1} are not in this history."
                self.annunciator.log(name, "note", text, now.wall)
            alarm = sent.model_copy(update={"journal": events.journal})
            self.annunciator.log_transition(name, alarm, now.wall)
            known = node.alarms.get(alarm.kind)
            if node.is_overtaken(alarm):
                # An alarm that came and went while we were away must still be seen.
                overtaken.add(alarm.kind)
                self._report(node, alarm, now)
            elif not known or (known.journal, known.seq) != (alarm.journal, alarm.seq):
                node.alarms[alarm.kind] = alarm
                self._report(node, alarm, now)
            node.cursors[events.journal] = alarm.seq
        for kind in overtaken:
            self._report(node, node.alarms[kind], now)
        receipt = Receipt(journal=events.journal, seq=node.cursors[events.journal])
        node.cursors = dict(list(node.cursors.items())[-_JOURNALS_KEPT:])
        self.changed.add(name)
        return receipt

    def require(self, name: str) -> None:
        if name != SITE and (name not in self.nodes or self.nodes[name].retired):
            raise RefusedError(f"This site has no node named {name}; see `spanwatch status`.")

    def retire(self, request: Retire, by: str, now: datetime) -> str:
        self.require(request.node)
        if request.node == SITE or not self.annunciator.is_active(request.node, "silent"):
            raise RefusedError(f"{request.node} still reports; stop it before retiring it.")
        self.nodes[request.node].retired = True
        self.nodes[request.node].alarms = {}
        self.end_damage_alarm(request.node, by, request.note, now)
        for kind in ("sensor", "silent"):
            self.annunciator.dismiss(request.node, kind, by, request.note, now)
        self.annunciator.log(request.node, request.action, request.note, now, by)
        return f"Retired {request.node}."

    def tick(self, now: Now) -> None:
        if self._deaf_since_s is not None:
            # One alarm for the cause, instead of one for each node that cannot be heard.
            deaf_s = now.steady_s - self._deaf_since_s
            if deaf_s >= 10:
                text = "The aggregator cannot reach its broker, so it hears no node."
                self._silence(SITE, _severity_after(deaf_s), text, now.wall)
            return
        for node in self.nodes.values():
            if now.steady_s >= node.expires_s and not node.retired:
                self._lose(node, now)
            elif node.confirmed:
                self._check_sight(node, now)

    def end_damage_alarm(self, name: str, by: str, reason: str, now: datetime) -> None:
        """An engineer has set a new baseline, or retired the node."""
        self.annunciator.dismiss(name, "damage", by, reason, now)
        if name in self.nodes:
            self.nodes[name].alarmed_in = None
            self.changed.add(name)

    def _report(self, node: Node, alarm: Alarm, now: Now) -> None:
        if not (node.alarmed_in and alarm.kind == "damage" and alarm.state is AlarmState.CLEAR):
            self.annunciator.report(node.name, alarm, now.wall)

    def _on_new_folder(self, node: Node, old: str | None, new: str | None, now: Now) -> None:
        text = "The node has a new state folder: its old baseline is gone."
        if node.alarmed_in and node.alarmed_in == new:
            node.alarmed_in, text = None, "The node has its old state folder back."
        elif self.annunciator.is_active(node.name, "damage"):
            node.alarmed_in = node.alarmed_in or old
            text += " Its damage alarm stands until `spanwatch rebaseline`."
        self.annunciator.log(node.name, "note", text, now.wall)

    def _check_sight(self, node: Node, now: Now) -> None:
        if node.watching or (node.status and node.status.state is NodeState.LEARNING):
            if _long_blind(node, now):
                self._silence(node.name, Severity.NONE, f"Node {node.name} works again.", now.wall)
            node.blind_since_s = None
        elif node.blind_since_s is None:
            node.blind_since_s = now.steady_s
        elif _long_blind(node, now):
            text = f"Node {node.name} reports, but has been unable to judge for a day."
            self._silence(node.name, Severity.WARNING, text, now.wall)

    def _node(self, name: str, now: Now) -> Node:
        if name not in self.nodes:
            if len(self.nodes) >= MAX_NODES:
                raise MessageError(f"a site holds at most {MAX_NODES} nodes")
            node = self.nodes[name] = Node(name=name)
            node.expires_s = now.steady_s + node.validity_s
            self.changed.add(name)
        return self.nodes[name]

    def _lose(self, node: Node, now: Now) -> None:
        if node.confirmed:
            node.confirmed = False
            self.changed.add(node.name)
        node.expires_s = min(node.expires_s, now.steady_s)
        how = "went offline" if node.offline else "has stopped reporting"
        text = f"Node {node.name} {how}, so its part of the structure is not watched."
        self._silence(node.name, _severity_after(now.steady_s - node.expires_s), text, now.wall)

    def _silence(self, name: str, severity: Severity, text: str, now: datetime) -> None:
        """Raise, worsen or, with the severity `none`, clear a silent alarm."""
        active = severity is not Severity.NONE
        if self.annunciator.is_active(name, "silent"):
            if active and severity.rank <= self.annunciator.record(name, "silent").severity.rank:
                return
        elif not active:
            return
        state = AlarmState.ACTIVE if active else AlarmState.CLEAR
        alarm = Alarm(kind="silent", state=state, severity=severity, time=now, text=text)
        self.annunciator.log_transition(name, alarm, now)
        self.annunciator.report(name, alarm, now)


def _long_blind(node: Node, now: Now) -> bool:
    return node.blind_since_s is not None and now.steady_s >= node.blind_since_s + BLIND_WARNING_S


def _severity_after(silent_s: float) -> Severity:
    return Severity.WARNING if silent_s >= SILENT_WARNING_S else Severity.ADVISORY


def natural_order(name: str) -> list[str]:
    """A sorting key that puts A5-A8 before A13-A16."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
