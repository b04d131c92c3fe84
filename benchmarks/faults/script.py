"""What happens to the simulated bridge during a fault run: the truth that alarms are held to."""

from dataclasses import dataclass

BASELINE_S = 1800
CYCLE_S = 2700
MAX_CYCLES = 49  # a simulation takes 100 events


@dataclass(frozen=True)
class Episode:
    kind: str
    start_s: int
    stop_s: int


@dataclass(frozen=True)
class Script:
    """In each cycle a bus parks and leaves, and then one sensor of each node dies and returns."""

    cycles: int

    @property
    def end_s(self) -> int:
        return BASELINE_S + 600 + self.cycles * CYCLE_S

    @property
    def episodes(self) -> list[Episode]:
        return [
            episode
            for start_s in range(BASELINE_S + 600, self.end_s, CYCLE_S)
            for episode in (
                Episode("damage", start_s, start_s + 900),
                Episode("sensor", start_s + 1800, start_s + 2100),
            )
        ]

    def source(self, sensor: str) -> str:
        event = {"damage": "bus", "sensor": f"dead:{sensor}"}
        return "sim:" + ",".join(f"{event[e.kind]}@{e.start_s}-{e.stop_s}" for e in self.episodes)
