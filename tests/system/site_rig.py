"""A real aggregator, and nodes played by the test."""

import pytest

from aggregator.web.logins import set_login
from protocol.wire import utc_now
from tests.aggregator.harness import PREFIX, alarm, events, status

PASSWORD = "correct horse"


class LiveSite:
    def __init__(self, broker, spawn, listen, wait_until, folder):
        self.broker, self.folder = broker, folder
        self._spawn, self._wait_until = spawn, wait_until
        self.ear = listen(broker.connection())
        self.logins = folder / "logins.toml"

    def launch(self, *options, **settings):
        words = ["--broker", self.broker.url, "--state-dir", self.folder, "--json"]
        return self._spawn("spanwatch-aggregator", *words, *options, **settings)

    def start(self, *options, web="off", **settings):
        self.aggregator = self.launch("--web", web, *options, **settings)
        self._wait_until(lambda: self.aggregator.json_lines() or self.aggregator.poll())
        self.url = self.aggregator.json_lines()[0]["web"]
        self.boot = self.ear.wait_for(
            "site/status", lambda s: not s["serving"] and s["state"] != "offline"
        )["boot"]
        self.ear.wait_for("site/status", lambda s: s["serving"] and s["boot"] == self.boot)
        return self

    def add_login(self, name, may_act=True):
        set_login(self.logins, name, PASSWORD, may_act)

    def publish(self, name, message, retain=False):
        assert self.ear.link.publish(PREFIX + name, message, retain=retain)

    def join(self, node, **fields):
        self.publish(f"{node}/status", status(time=utc_now(), **fields), retain=True)
        self.report(node, alarm("clear"))

    def report(self, node, transition):
        self.publish(f"{node}/alarm/{transition.kind}", transition, retain=True)
        self.publish(f"{node}/events", events(transition))
        self.ear.wait_for(f"{node}/receipt", lambda receipt: receipt["seq"] >= transition.seq)

    def command(self, *words):
        return self._spawn("spanwatch", *words, "--broker", self.broker.url, "--user", "ana")

    def run(self, *words, status=0):
        child = self.command(*words)
        assert child.finish() == status, child.log
        return child


@pytest.fixture
def site(mosquitto, spawn, listen, wait_until, tmp_path):
    return LiveSite(mosquitto, spawn, listen, wait_until, tmp_path / "aggregator")
