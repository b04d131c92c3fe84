"""What the aggregator knows of one node."""

from pydantic import BaseModel, Field

from protocol.messages import Alarm, AlarmKind, Status
from protocol.states import AlarmState, NodeState

_MAX_VALIDITY_S = 86400.0
_DEFAULT_VALIDITY_S = 300.0


class Node(BaseModel):
    """The fields that are not excluded are stored."""

    name: str
    status: Status | None = None
    alarms: dict[AlarmKind, Alarm] = Field(default_factory=dict)
    cursors: dict[str, int] = Field(default_factory=dict)
    """The last transition held of each journal, the latest journal last."""
    offline: bool = False
    retired: bool = False
    alarmed_in: str | None = None
    """The lost state folder in which a damage alarm stood. A new baseline cannot clear that."""
    blind_since_s: float | None = Field(default=None, exclude=True)
    """Since when it reports, is not learning, and yet cannot judge."""
    confirmed: bool = Field(default=False, exclude=True)
    expires_s: float = Field(default=0.0, exclude=True)

    @property
    def validity_s(self) -> float:
        if self.status is None:
            return _DEFAULT_VALIDITY_S
        claimed_s = (self.status.valid_until - self.status.time).total_seconds()
        return min(max(claimed_s, 1.0), _MAX_VALIDITY_S)

    def is_news(self, alarm: Alarm) -> bool:
        """Of a message on an alarm's topic, where old transitions may be announced again."""
        last = self.alarms.get(alarm.kind)
        if last is None or alarm.journal is None:
            return alarm != last
        if alarm.journal == last.journal:
            return alarm.seq >= last.seq and alarm != last
        return alarm.seq > self.cursors.get(alarm.journal, -1)

    def is_overtaken(self, event: Alarm) -> bool:
        """Journals arrive in order, so one of which we hold no event yet is a later one."""
        last = self.alarms.get(event.kind)
        if last is None or last.seq <= event.seq:
            return False
        return last.journal == event.journal or last.journal not in self.cursors

    def vouches(self, kind: AlarmKind) -> bool:
        """It says `clear`, and is in a state to know."""
        alarm = self.alarms.get(kind)
        able = self.watching if kind == "damage" else self.confirmed
        return able and alarm is not None and alarm.state is AlarmState.CLEAR

    @property
    def watching(self) -> bool:
        learning = self.status is None or self.status.state is NodeState.LEARNING
        alarm = self.alarms.get("damage")
        judging = alarm is not None and alarm.state is not AlarmState.UNKNOWN
        return self.confirmed and judging and not learning
