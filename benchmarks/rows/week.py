"""A node's memory and disk writes over seven replayed days."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Series, number
from benchmarks.rig import OpenSite
from protocol.link import Received
from protocol.messages import Status
from protocol.topics import Kind

_DAY_S = 86400
_DAYS = 7
_STORY = "sim:dead:A14@58h-60h,bus@106h-108h"


def week(bench: Bench) -> Iterator[Figure]:
    """4 × 600 Hz with defaults, in rounds with a second node; one sensor and one damage alarm."""
    with bench.rig() as rig:
        site = OpenSite(rig)
        link = rig.link(site.connection, site.connection.topic("node", Kind.STATUS))
        site.aggregator("--round-pause", "10s")
        site.node(
            "partner", "--source", "sim", "--sensors", "A1-A4", "--baseline", "20m", "--speed", 20
        )
        options = ("--source", _STORY, "--sensors", "A13-A16", "--temperature", "T", "--speed", 0)
        node = site.node("node", *options)
        day, written, transitions = 1, 0, 0
        while day <= _DAYS:
            rig.check()
            event = link.receive(1.0)
            if not isinstance(event, Received):
                continue
            status = Status.decode(event.payload)
            if status.elapsed_s < day * _DAY_S:
                continue
            # The first counts whole pages sent to the disk, but stays 0 on a tmpfs.
            total = max(node.proc_value("io", key) for key in ("write_bytes", "wchar"))
            line = {
                "Day": str(day),
                "Resident": f"{node.proc_value('status', 'VmRSS') * 1024 / 1e6:.1f} MB",
                "Written": f"{number((total - written) / 1e6)} MB",
                "Alarm transitions": str(len(node.printed()) - transitions),
                "Round": str(status.round),
            }
            yield Series("week", line)
            day, written, transitions = day + 1, total, len(node.printed())
