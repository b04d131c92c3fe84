"""Home Assistant's MQTT discovery: a device for the site, and one for each node."""

import json
import math
from collections.abc import Callable
from typing import Any

from aggregator.clock import Now
from aggregator.fleet import Fleet
from protocol.desk import ALARM_TOPICS
from protocol.messages import AlarmKind
from protocol.topics import SITE, Kind, Topic

PREFIX = "homeassistant"
_INTERVAL_S = 2.0
# The word None makes an entity's state unknown, so that not watching never reads as safe.
_ALARM_TEMPLATE = "{{ {'active': 'ON', 'clear': 'OFF'}.get(value_json.state, 'None') }}"
_ALARMS: dict[AlarmKind, tuple[str, str]] = {
    "damage": ("Structural change", "safety"),
    "sensor": ("Sensor fault", "problem"),
    "silent": ("Silent node", "problem"),
}


def entities(site: str, owner: str) -> dict[str, dict[str, Any]]:
    """Each entity's configuration, by its discovery topic."""
    # Discovery topics allow no dots; names are escaped so that no two give the same id.
    device = "spanwatch_" + "_".join(
        name.replace("-", "--").replace("_", "-u").replace(".", "-d") for name in (site, owner)
    )
    status = str(Topic(site, owner, Kind.STATUS))
    found: dict[tuple[str, str], dict[str, Any]] = {
        ("sensor", "state"): {
            "name": "State",
            "state_topic": status,
            "value_template": "{{ value_json.state }}",
        }
    }
    available = {
        "availability_topic": status,
        "availability_template": "{{ 'offline' if value_json.state == 'offline' else 'online' }}",
    }
    for kind, (name, device_class) in _ALARMS.items():
        if kind != "silent" or owner == SITE:
            topic = str(Topic(site, owner, ALARM_TOPICS[kind]))
            found["binary_sensor", kind] = available | {
                "name": name,
                "device_class": device_class,
                "state_topic": topic,
                "value_template": _ALARM_TEMPLATE,
                "json_attributes_topic": topic,
            }
    if owner != SITE:
        found["sensor", "score"] = available | {
            "name": "Score",
            "state_class": "measurement",
            "suggested_display_precision": 2,
            "state_topic": status,
            "value_template": "{{ value_json.score | default(None) }}",
        }
    title = site if owner == SITE else f"{site} {owner}"
    common = {"device": {"identifiers": [device], "name": title, "manufacturer": "Spanwatch"}}
    return {
        f"{PREFIX}/{component}/{device}/{key}/config": (
            config | common | {"unique_id": f"{device}_{key}"}
        )
        for (component, key), config in found.items()
    }


class Discovery:
    def __init__(self, site: str, retain: Callable[[str, bytes], object]) -> None:
        self._site, self._retain = site, retain
        self._listed: dict[str, bool] = {}
        self._due_s = -math.inf

    def forget(self) -> None:
        """After a new connection: the broker may have lost what was retained."""
        self._listed.clear()

    def step(self, fleet: Fleet, now: Now) -> None:
        if now.steady_s < self._due_s:
            return
        self._due_s = now.steady_s + _INTERVAL_S
        owners = {SITE: True} | {name: not node.retired for name, node in fleet.nodes.items()}
        for owner, present in owners.items():
            if self._listed.get(owner) != present:
                self._listed[owner] = present
                for topic, config in entities(self._site, owner).items():
                    self._retain(topic, json.dumps(config).encode() if present else b"")
