"""Breaks a running site at random moments, lets it mend itself, and asks the oracle."""

import json
import random
import sched
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.faults import oracle
from benchmarks.faults.script import BASELINE_S, Script
from benchmarks.rig import PATIENCE_S, ProvisionedSite, Rig
from protocol.client import Client
from protocol.desk import GetHistory, History
from protocol.link import Received
from protocol.topics import ANY, SITE, Kind

NODES = {"mid": "A13-A16", "west": "A9-A12", "east": "A17-A20"}
FAULTS = (
    *["kill node"] * 3,
    *["kill aggregator"] * 2,
    "kill broker",
    "kill and wipe broker",
    "cut link",
    "stall link",
    "swallow link",
)
_KEEPALIVE_S = 2
_BURST = 4
_CALM_EVERY = 20


@dataclass(frozen=True)
class Plan:
    faults: int
    cycles: int
    nodes: int = 3
    seed: int = 0
    speed: float = 250.0
    mean_gap_s: float = 2.0


@dataclass
class Report:
    faults: Counter[str] = field(default_factory=Counter)
    episodes: int = 0
    transitions: int = 0
    rounds: int = 0
    recoveries_s: list[float] = field(default_factory=list)
    """From the end of a spell of faults to a round that averaged every node's delta."""
    breaches: list[str] = field(default_factory=list)


class FaultRun:
    def __init__(self, rig: Rig, plan: Plan) -> None:
        self._rig, self._plan, self._script = rig, plan, Script(plan.cycles)
        self._random, self._repairs = random.Random(plan.seed), sched.scheduler()
        self._report = Report()
        self._statuses: dict[str, list[dict[str, Any]]] = defaultdict(list)
        nodes = dict(list(NODES.items())[: plan.nodes])
        self._site = site = ProvisionedSite(rig, nodes)
        self._witness = rig.link(site.connection, site.connection.topic(ANY, Kind.STATUS))
        self._links = {name: rig.proxy(site.port) for name in (*nodes, SITE)}
        self._aggregator = site.aggregator(
            *("--round-pause", "1s", "--round-deadline", "10s", "--keepalive", _KEEPALIVE_S),
            port=self._links[SITE].port,
        )
        self._nodes = {
            name: site.node(
                name,
                *("--source", self._script.source(sensors.partition("-")[0]), "--temperature", "T"),
                *("--baseline", BASELINE_S, "--speed", plan.speed, "--keepalive", _KEEPALIVE_S),
                port=self._links[name].port,
            )
            for name, sensors in nodes.items()
        }

    def run(self) -> Report:
        deck: list[str] = []
        for count in range(self._plan.faults):
            if count % _BURST == 0:
                # However slow the machine, the faults are spread over the whole script.
                self._reach(self._script.end_s * count / self._plan.faults)
            if count and count % _CALM_EVERY == 0:
                self._recover()
            deck = deck or self._random.sample(FAULTS, len(FAULTS))
            self._pass(self._random.expovariate(1 / self._plan.mean_gap_s))
            self._inflict(deck.pop())
        self._recover()
        self._reach(self._script.end_s)
        self._judge()
        return self._report

    def _all_said(self, key: str, least: float) -> bool:
        return all(
            max((status[key] for status in self._statuses[name]), default=0) >= least
            for name in self._nodes
        )

    def _await(self, condition: Callable[[], bool], what: str) -> None:
        def met() -> bool:
            self._pass(0.05)
            return condition()

        self._rig.wait_until(met, what, 0)

    def _reach(self, elapsed_s: float) -> None:
        self._await(lambda: self._all_said("elapsed_s", elapsed_s), f"{elapsed_s:.0f} s of data")

    def _inflict(self, fault: str) -> None:
        length_s = self._random.uniform(0.05, 1.5) * self._plan.mean_gap_s
        if fault.endswith("link"):
            link = self._random.choice(list(self._links.values()))
            getattr(link, fault.split()[0])()
            # Some outlast the keep-alive, so that the broker sends the will of a live node.
            self._repairs.enter(length_s + self._random.uniform(0, 2 * _KEEPALIVE_S), 0, link.mend)
        else:
            node = self._random.choice(list(self._nodes.values()))
            victims = {"node": node, "aggregator": self._aggregator, "broker": self._site.broker}
            victim = victims[fault.split()[-1]]
            while victim.killed:
                self._pass(0.1)
            victim.kill()
            if "wipe" in fault:
                (self._site.root / "broker/data/mosquitto.db").unlink(missing_ok=True)
            self._repairs.enter(length_s, 0, victim.start)
        self._report.faults[fault] += 1

    def _pass(self, seconds: float) -> None:
        """Let time go by: make the repairs that fall due, and note every status."""
        until_s = time.monotonic() + seconds
        while (left_s := until_s - time.monotonic()) > 0:
            self._repairs.run(blocking=False)
            self._rig.check()
            event = self._witness.receive(min(left_s, 0.05))
            # A retained status can be older than one already heard, and a will says nothing.
            if isinstance(event, Received) and event.topic and not event.retained:
                status = json.loads(event.payload)
                if status["state"] != "offline":
                    self._statuses[event.topic.owner].append(status)

    def _recover(self) -> None:
        while not self._repairs.empty():
            self._pass(0.05)
        began_s, seen = time.monotonic(), len(self._aggregator.printed())
        learned = self._all_said("baseline_progress", 1)

        def resumed() -> bool:
            outcomes = self._aggregator.printed()[seen:]
            return any(o.get("averaged") and o["shared"] == len(self._nodes) for o in outcomes)

        self._await(resumed, "rounds to resume")
        if learned:
            self._report.recoveries_s.append(time.monotonic() - began_s)

    def _judge(self) -> None:
        printed = {name: node.printed() for name, node in self._nodes.items()}
        deadline_s = time.monotonic() + PATIENCE_S / 3
        for name, alarms in printed.items():
            history = self._history(name)
            while len(history) < alarms[-1]["seq"] and time.monotonic() < deadline_s:
                self._pass(0.5)
                history = self._history(name)
            history = [entry for entry in history if entry["seq"] <= alarms[-1]["seq"]]
            self._report.transitions += len(history)
            self._report.episodes += len(self._script.episodes)
            self._report.breaches += [
                f"{name}: {breach}"
                for breach in (
                    *oracle.delivery(alarms, history),
                    *oracle.episodes(self._script, alarms, history),
                    *oracle.baseline(self._statuses[name]),
                )
            ]
        outcomes = [line for line in self._aggregator.printed() if "round" in line]
        self._report.rounds = sum(outcome["averaged"] for outcome in outcomes)
        self._report.breaches += oracle.rounds(outcomes)
        for process in (*self._nodes.values(), self._aggregator):
            if "Traceback" in process.log:
                self._report.breaches.append(f"{process.name} logged a traceback")

    def _history(self, node: str) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = []
        with Client(self._site.connection, PATIENCE_S) as client:
            while True:
                query = GetHistory(node=node, after=entries[-1]["number"] if entries else 0)
                page = client.ask(SITE, query, History, Kind.QUERY)
                entries += [entry.model_dump(mode="json") for entry in page.entries]
                if not page.more:
                    return [e for e in entries if e["kind"] in ("damage", "sensor") and e["seq"]]
