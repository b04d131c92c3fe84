"""The damage alarm, as a state machine with no I/O.

1. A score of 1 raises it at once, as an advisory: a jam or snow looks just like damage.
2. It climbs with size and with the time for which the score stays up, and never falls while active.
3. Only settled findings clear it, and only after they have lasted. No finding clears nothing.
"""

from dataclasses import dataclass, replace

from edge_node.detection.finding import Finding
from protocol.states import AlarmState, Severity

CLEAR_BELOW = 0.7
LARGE_PCT = 20.0
"""More than standing traffic can do."""
_CLEAR_AFTER_S = 120.0
_UNKNOWN_AFTER_S = 300.0
_LADDER = (
    # severity, once the change is this large (per cent) and has lasted this long (s)
    (Severity.CRITICAL, LARGE_PCT, 600.0),
    (Severity.CRITICAL, 5.0, 2700.0),
    (Severity.WARNING, LARGE_PCT, 30.0),
    (Severity.WARNING, 0.0, 2700.0),
    (Severity.ADVISORY, 0.0, 0.0),
)


@dataclass(frozen=True)
class DamageAlarm:
    state: AlarmState = AlarmState.UNKNOWN
    severity: Severity = Severity.NONE
    raised_s: float = 0.0
    """How long the score has been up during this alarm, less the time it has been down."""
    settled_s: float = 0.0
    blind_s: float = 0.0


def advance(alarm: DamageAlarm, finding: Finding | None, step_s: float) -> DamageAlarm:
    """The alarm after `step_s` more seconds of data, which gave `finding` or none."""
    active = alarm.state is AlarmState.ACTIVE
    if finding is None:
        alarm = replace(alarm, settled_s=0.0, blind_s=alarm.blind_s + step_s)
        return alarm if active or alarm.blind_s < _UNKNOWN_AFTER_S else DamageAlarm()
    if finding.score >= 1 or (active and finding.score >= CLEAR_BELOW):
        raised_s = alarm.raised_s + step_s * (active and finding.score >= 1)
        reached = next(
            s for s, size, wait in _LADDER if finding.size_pct >= size and raised_s >= wait
        )
        severity = max(alarm.severity, reached, key=lambda s: s.rank)
        return DamageAlarm(AlarmState.ACTIVE, severity, raised_s)
    settled_s = (alarm.settled_s + step_s) * finding.settled
    if active and settled_s < _CLEAR_AFTER_S:
        raised_s = max(0.0, alarm.raised_s - step_s)
        return replace(alarm, raised_s=raised_s, settled_s=settled_s, blind_s=0.0)
    return DamageAlarm(AlarmState.CLEAR)
