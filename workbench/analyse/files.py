"""Reads each recording once, and feeds every node its own channels."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_node.detection.assessment import Assessment
from edge_node.detection.monitor import Monitor
from edge_node.detection.sentences import sensor_verdict
from edge_node.detection.settings import MonitorSettings
from edge_node.recordings.opening import Replay, open_recordings, recordings_in
from edge_node.sources.selection import parse_sensors
from protocol.states import AlarmState
from runtime.errors import InputError
from workbench.analysis import federate


@dataclass(frozen=True)
class Judged:
    file: str
    node: str
    monitor: Monitor
    began_s: float
    assessments: list[Assessment]

    @property
    def verdict(self) -> Assessment:
        """The state at the file's end, with the sensor faults of the whole file."""
        faults = self.monitor.faults_seen
        sensor = sensor_verdict(faults, len(self.monitor.channels))
        return replace(self.monitor.assessment, faults=faults, sensor=sensor)

    @property
    def alarm(self) -> bool | None:
        """None where the file gave no score and raised no alarm."""
        active = self.verdict.damage.state is AlarmState.ACTIVE
        return None if self.verdict.score is None and not active else active

    @property
    def headline(self) -> str:
        word = {True: "CHANGED", False: "no change", None: "cannot judge"}[self.alarm]
        return f"{word} (provisional)" if self.verdict.provisional else word


class Recordings:
    def __init__(
        self,
        healthy: Sequence[str],
        check: Sequence[str],
        sensors: Sequence[str],
        rate_hz: float | None,
        temperature: str | None,
    ) -> None:
        self._rate_hz, self._temperature = rate_hz, temperature
        self.checked = [file for name in check for file in _files(name)]
        groups = {text: parse_sensors(text) for text in sensors}
        asked = {name.casefold(): name for group in groups.values() for name in group}
        self.baseline = self._open(healthy, list(asked.values()) or None)
        self._columns: dict[str, list[int] | slice] = {
            text: [list(asked).index(name.casefold()) for name in group]
            for text, group in groups.items()
        } or {"all": slice(None)}

    def _open(self, paths: Sequence[str], sensors: Sequence[str] | None) -> Replay:
        return open_recordings(paths, sensors, rate_hz=self._rate_hz, temperature=self._temperature)

    def learn(self, settings: MonitorSettings, tick: Callable[[float], None]) -> dict[str, Monitor]:
        """One federated node per group of sensors. `tick` is told of each few seconds read."""
        names, endless = self.baseline.channels, replace(settings, baseline_s=math.inf)
        nodes = {
            node: Monitor(names[at] if isinstance(at, slice) else [names[i] for i in at], endless)
            for node, at in self._columns.items()
        }
        self._feed(nodes, self.baseline, tick)
        for monitor in nodes.values():
            monitor.finish_baseline()
        federate(list(nodes.values()))
        return nodes

    def judge(self, nodes: dict[str, Monitor], tick: Callable[[float], None]) -> Iterator[Judged]:
        for file in self.checked:
            stream = self._open([file], self.baseline.channels)
            forks = {node: monitor.fork() for node, monitor in nodes.items()}
            said = self._feed({n: f for n, f in forks.items() if f.detector}, stream, tick)
            for node, fork in forks.items():
                assessments = said[node] + fork.flush() if node in said else []
                yield Judged(file, node, fork, nodes[node].assessment.elapsed_s, assessments)

    def _feed(
        self, nodes: dict[str, Monitor], stream: Replay, tick: Callable[[float], None]
    ) -> dict[str, list[Assessment]]:
        said: dict[str, list[Assessment]] = {node: [] for node in nodes}
        for batch in stream:
            for node, monitor in nodes.items():
                own = replace(batch, samples=batch.samples[:, self._columns[node]])
                said[node] += monitor.feed(own)
            tick(batch.duration_s)
        return said


def _files(name: str) -> list[str]:
    """The name as typed, or a folder's recordings. Checked first, so that no time is lost."""
    path = Path(name)
    if not path.exists():
        raise InputError(f"{name}: no such file or folder")
    files = [str(file) for file in recordings_in(path)] if path.is_dir() else [name]
    if not files:
        raise InputError(f"{name}: the folder holds no recording")
    return files
