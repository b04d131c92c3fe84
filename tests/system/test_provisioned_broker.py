"""The broker that `spanwatch provision` configures, run as it is written, with TLS on."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import psutil
import pytest
from paho.mqtt.client import Client, MQTTv5, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from aggregator.home_assistant import entities
from protocol.client import NoAnswer, open_link
from protocol.connection import make_connection
from protocol.topics import SITE, Kind, Role, Topic, grants
from workbench.demo.broker import HOST
from workbench.provisioning import actions

ROLES = {
    "n1": Role.NODE,
    "n2": Role.NODE,
    "aggregator": Role.AGGREGATOR,
    "ana": Role.ENGINEER,
    "ben": Role.ENGINEER,
    "vic": Role.VIEWER,
}
TOPICS = sorted(
    {
        str(Topic(site, owner, kind, party))
        for site, owner, kind, party in itertools.product(
            ("quay", "other"), (SITE, "n1", "n2"), Kind, (SITE, *ROLES)
        )
    }
    | {"elsewhere", "spanwatch/quay/n1/samples"}
)


def make_site(folder, port, people=True):
    members = actions.newcomers(
        ["n1=A1-A4", "n2=A5-A8"], "sim", ["ana", "ben"] * people, ["vic"] * people
    )
    actions.init(folder, "quay", [HOST], port, None, members, 30, False)


class Provisioned:
    def __init__(self, root, port, spawn, wait_until):
        self.root, self.port, self._spawn, self._wait_until = root, port, spawn, wait_until

    def start(self):
        self.process = self._spawn("mosquitto", "-c", self.root / "broker/mosquitto.conf")
        self._wait_until(lambda: " running" in self.process.log or self.process.poll())
        assert self.process.poll() is None, self.process.log
        return self

    def restart(self):
        assert self.process.stop() == 0
        self.start()

    def connection(self, folder):
        folder = self.root / folder
        return make_connection(
            f"mqtts://{HOST}:{self.port}",
            "quay",
            ca=self.root / "authority/ca.crt",
            cert=folder / "client.crt",
            key=folder / "client.key",
        )

    def admits(self, folder):
        return admits(self.connection(folder))


def admits(connection):
    try:
        open_link(connection, [], 60).close()
    except NoAnswer:
        return False
    return True


@pytest.fixture
def provisioned(new_mosquitto, spawn, wait_until):
    # Not under tmp_path, which is private: here Mosquitto drops root, as it does in the field.
    with tempfile.TemporaryDirectory(suffix=" site") as folder:
        Path(folder).chmod(0o755)
        port = new_mosquitto().port
        yield (
            lambda people=False: (
                make_site(Path(folder), port, people)
                or Provisioned(Path(folder), port, spawn, wait_until).start()
            )
        )


class Holder:
    """Speaks MQTT 5, in which the broker says that it refused a message."""

    def __init__(self, broker, name, wait_until):
        self._heard, self._answers, self._wait_until = set(), {}, wait_until
        (folder,) = [*broker.root.glob(name), *broker.root.glob(f"[ne]*/{name}")]
        self.client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        self.client.tls_set_context(broker.connection(folder).tls)
        self.client.on_message = lambda _, __, message: self._heard.add(message.topic)
        self.client.on_publish = lambda _, __, mid, code, ___: self._answers.update({mid: code})
        self.client.on_subscribe = self.client.on_publish
        self.client.connect(HOST, broker.port)
        self.client.loop_start()
        self.catch_up()

    def catch_up(self):
        """The topics heard since the last call. The broker answers after sending those."""
        _, mid = self.client.subscribe([("#", 0), ("$SYS/#", 0)])
        self._wait_until(lambda: mid in self._answers)
        heard, self._heard = self._heard, set()
        return heard

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topics):
        sent = {self.client.publish(topic, b"x", qos=1).mid: topic for topic in topics}
        self._wait_until(lambda: sent.keys() <= self._answers.keys())
        return {topic for mid, topic in sent.items() if not self._answers[mid].is_failure}


def test_the_broker_enforces_each_rule_and_allows_nothing_else(provisioned, wait_until):
    broker = provisioned(people=True)
    holders = {name: Holder(broker, name, wait_until) for name in ROLES}
    discovery = {name: holder.publish(entities("quay", "n1")) for name, holder in holders.items()}
    found = {name: holder.catch_up() for name, holder in holders.items()}
    accepted = {name: holder.publish(TOPICS) for name, holder in holders.items()}
    heard = {name: holder.catch_up() for name, holder in holders.items()}
    for holder in holders.values():
        holder.close()
    published = set().union(*accepted.values())

    def matching(rules, topics):
        found = [{t for t in topics if topic_matches_sub(str(rule), t)} for rule in rules]
        assert all(found), "a rule was not exercised"
        return set().union(*found)

    for name, role in ROLES.items():
        allowed = grants("quay", role, name)
        assert accepted[name] == matching(allowed.write, TOPICS), name
        assert heard[name] == matching(allowed.read, published), name

    assert {name for name, topics in discovery.items() if topics} == {"aggregator"}
    assert discovery["aggregator"] == found["vic"] == set(entities("quay", "n1"))
    assert {name for name, topics in found.items() if topics} == {"vic"}

    # The promises themselves, apart from the table that the rules come from.
    def who(table, topic):
        return {name for name, topics in table.items() if f"spanwatch/quay/{topic}" in topics}

    assert all(topic.startswith("spanwatch/quay/n1/") for topic in accepted["n1"])
    assert who(accepted, "n1/alarm/damage") == who(accepted, "n1/update") == {"n1"}
    assert who(heard, "n1/update") == {"aggregator"}
    assert who(accepted, "site/round") == who(accepted, "n1/receipt") == {"aggregator"}
    assert who(accepted, "n1/command/ana") == who(accepted, "site/command/ana") == {"ana"}
    assert who(heard, "n1/evidence/ana") == {"ana"}
    assert accepted["vic"] == {"spanwatch/quay/site/query/vic"}
    assert who(heard, "n1/alarm/damage") >= {"aggregator", "ana", "vic"}


def test_only_the_sites_own_client_certificates_get_in(provisioned, tmp_path):
    broker = provisioned()
    make_site(tmp_path / "foreign", broker.port, people=False)
    ca, url = broker.root / "authority/ca.crt", f"{HOST}:{broker.port}"
    server = {"cert": broker.root / "broker/broker.crt", "key": broker.root / "broker/broker.key"}
    assert broker.admits("nodes/n1")
    assert not broker.admits(tmp_path / "foreign/nodes/n1")
    assert not admits(make_connection(f"mqtts://{url}", ca=ca))
    assert not admits(make_connection(f"mqtts://{url}", ca=ca, **server))
    assert not admits(make_connection(f"mqtt://{url}"))


def test_adding_renewing_and_revoking_take_effect(provisioned, tmp_path):
    broker = provisioned()
    old = {n: shutil.copytree(broker.root / "nodes" / n, tmp_path / n) for n in ("n1", "n2")}
    actions.renew(broker.root, ["n1", "broker"], 30, False, False)
    actions.revoke(broker.root, ["n2"])
    actions.add(broker.root, actions.newcomers(["n2=A9"], None, [], []), 30, False)
    broker.restart()
    assert [broker.admits(f) for f in (old["n1"], "nodes/n1")] == [True, True]
    assert [broker.admits(f) for f in (old["n2"], "nodes/n2")] == [False, True]
    actions.renew(broker.root, ["n1"], 30, True, False)
    broker.restart()
    assert [broker.admits(f) for f in (old["n1"], "nodes/n1")] == [False, True]


def test_a_reload_silences_a_revoked_node_that_is_still_connected(provisioned, wait_until):
    broker = provisioned()
    node = Holder(broker, "n1", wait_until)
    assert node.publish(["spanwatch/quay/n1/status"])
    actions.revoke(broker.root, ["n1"])
    broker.process.send_signal(signal.SIGHUP)
    wait_until(lambda: not node.publish(["spanwatch/quay/n1/status"]))
    node.close()


def test_retained_alarms_outlive_a_restart_of_the_unprivileged_broker(provisioned, listen):
    broker = provisioned()
    process = psutil.Process(broker.process.pid)
    assert process.username() == (
        "mosquitto" if os.geteuid() == 0 else pwd.getpwuid(os.getuid())[0]
    )
    listening = {c.laddr.ip for c in process.net_connections() if c.family != socket.AF_UNIX}
    assert listening == {HOST}
    with open_link(broker.connection("nodes/n1"), [], 60) as link:
        link.publish("spanwatch/quay/n1/alarm/damage", b'{"state": "active"}', retain=True)
        assert link.flush(60)
    broker.restart()
    assert listen(broker.connection("aggregator")).wait_for("n1/alarm/damage")["state"] == "active"


def test_an_office_broker_gathers_a_sites_alarms_as_a_viewer(provisioned, new_mosquitto, listen):
    broker, office = provisioned(people=True), new_mosquitto()
    viewer = broker.root / "engineers/vic"
    office.start(
        f"listener {office.port} {HOST}\nallow_anonymous true\n"
        f"connection quay\naddress {HOST}:{broker.port}\ntopic spanwatch/quay/# in 1\n"
        f"bridge_cafile {viewer}/ca.crt\nbridge_certfile {viewer}/client.crt\n"
        f"bridge_keyfile {viewer}/client.key\nnotifications_local_only true\n"
    )
    with open_link(broker.connection("nodes/n1"), [], 60) as link:
        link.publish("spanwatch/quay/n1/update", b"{}", retain=True)
        link.publish("spanwatch/quay/n1/alarm/damage", b'{"state": "active"}', retain=True)
    ears = listen(office.connection())
    assert ears.wait_for("n1/alarm/damage")["state"] == "active"
    assert [message.name for message in ears.heard] == ["spanwatch/quay/n1/alarm/damage"]
