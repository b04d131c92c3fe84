"""Judges a fault run from what users can see, with none of the daemons' own bookkeeping.

Its sources are the script, the transitions that each node printed, the statuses heard
on the broker, and the history that the aggregator gives an engineer. A node prints a
transition just after storing it, so one that a kill kept from being printed is not a breach.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from benchmarks.faults.script import Script

Record = Mapping[str, Any]

_DELAY_S = 600
"""How long after an episode's end its alarm may still be raised."""


def delivery(printed: Sequence[Record], history: Sequence[Record]) -> Iterator[str]:
    """One node's transitions are in the history exactly once, unchanged and in order."""
    stored = {entry["seq"]: entry for entry in history}
    for seq, times in Counter(entry["seq"] for entry in history).items():
        if times > 1:
            yield f"doubled: transition {seq} is in the history {times} times"
    last = max((record["seq"] for record in (*printed, *history)), default=0)
    for seq in sorted(set(range(1, last + 1)) - set(stored)):
        yield f"lost: transition {seq} is not in the history"
    if [entry["seq"] for entry in history] != sorted(entry["seq"] for entry in history):
        yield "out of order: the history's numbers do not rise"
    for alarm in printed:
        entry = stored.get(alarm["seq"], alarm)
        if any(entry[key] != alarm[key] for key in ("journal", "kind", "state", "severity")):
            yield f"lost: the history holds another transition under the number {alarm['seq']}"


def episodes(script: Script, printed: Sequence[Record], history: Sequence[Record]) -> Iterator[str]:
    """Each scripted episode raised one alarm: a restart neither hid it nor raised it again."""
    elapsed_s = {alarm["seq"]: alarm["elapsed_s"] for alarm in printed}
    for kind in ("damage", "sensor"):
        entries = [entry for entry in history if entry["kind"] == kind]
        raised = [
            entry["seq"]
            for before, entry in pairwise([{"state": "clear"}, *entries])
            if entry["state"] == "active" != before["state"]
        ]
        times_s = [elapsed_s[seq] for seq in raised if seq in elapsed_s]
        unprinted = len(raised) - len(times_s)
        for episode in (e for e in script.episodes if e.kind == kind):
            count = sum(episode.start_s <= at_s <= episode.stop_s + _DELAY_S for at_s in times_s)
            if count == 0 and unprinted:
                unprinted -= 1
            elif count != 1:
                word = "doubled" if count else "lost"
                yield f"{word}: the {kind} episode at {episode.start_s} s raised {count} alarms"
        if unprinted:
            yield f"doubled: {unprinted} {kind} alarms that the node never printed"


def baseline(statuses: Sequence[Record]) -> Iterator[str]:
    """Once learned, the baseline is there and the same in every later status."""
    learned = [status["baseline_progress"] >= 1 for status in statuses]
    if not any(learned) or learned != sorted(learned):
        yield "baseline lost: its progress did not reach 1 and stay there"
    references = {
        tuple(resonance["reference_hz"] for resonance in status["resonances"])
        for status in statuses
        if status.get("resonances")
    }
    if len(references) != 1:
        yield f"baseline lost: the node reported {len(references)} sets of reference resonances"


def rounds(outcomes: Sequence[Record]) -> Iterator[str]:
    """The aggregator saves within a second, so a kill may repeat a round but not start anew."""
    numbers = [outcome["round"] for outcome in outcomes]
    for before, after in pairwise(numbers):
        if after < before - 2:
            yield f"rounds lost: round {after} followed round {before}"
