from hypothesis import given, settings
from hypothesis import strategies as st

from edge_node.detection.alarm import DamageAlarm, advance
from edge_node.detection.finding import Finding
from protocol.states import AlarmState, Severity

findings = st.none() | st.builds(Finding, st.floats(0, 3), st.floats(0, 40), st.booleans())


@settings(derandomize=True, deadline=None)
@given(st.lists(findings, max_size=60))
def test_only_a_settled_finding_ends_an_alarm_and_severity_never_falls_within_one(steps):
    alarm = DamageAlarm()
    for finding in steps:
        before, alarm = alarm, advance(alarm, finding, 120)
        assert (alarm.state is AlarmState.ACTIVE) == (alarm.severity is not Severity.NONE)
        if finding is not None and finding.score >= 1:
            assert alarm.state is AlarmState.ACTIVE
        if before.state is AlarmState.ACTIVE and alarm.severity.rank < before.severity.rank:
            assert finding is not None
            assert finding.settled
            assert alarm.state is AlarmState.CLEAR
