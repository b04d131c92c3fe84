import socket
from contextlib import suppress

import pytest

from aggregator.settings import DEFAULT_WEB_PORT
from protocol.messages import Round
from tests.aggregator.harness import alarm, events, update
from tests.system import site_rig
from tests.system.site_rig import LiveSite

site = site_rig.site


def test_rounds_and_history_resume_after_a_kill(broker, spawn, listen, wait_until, tmp_path):
    live = LiveSite(broker, spawn, listen, wait_until, tmp_path / "state").start()
    live.join("n1")
    live.join("n2")
    first = live.ear.wait_for("site/round", decode=Round.decode)
    for node in ("n1", "n2", "n2"):
        live.publish(f"{node}/update", update(first))
    result = live.ear.wait_for("site/round", lambda r: r.data != first.data, Round.decode)
    live.report("n1", alarm("warning", 2))
    wait_until(lambda: "n2/update: " in live.aggregator.log, "the refusal")
    live.aggregator.kill()
    live.ear.wait_for("site/status", lambda status: status["state"] == "offline")

    live.start()
    live.publish("n1/events", events(alarm("warning", 2), alarm("critical", 3)))
    live.ear.wait_for("n1/receipt", lambda receipt: receipt["seq"] == 3)
    resumed = live.ear.wait_for("site/round", lambda r: r.round > result.round, Round.decode)
    assert (resumed.lineage, resumed.data) == (result.lineage, result.data)
    history = live.run("alarms", "n1", "--history", "--json").json_lines()
    assert [entry["seq"] for entry in history] == [1, 2, 3]


def test_a_wiped_broker_gets_the_verdict_back(site, listen):
    site.start().join("n1")
    site.report("n1", alarm("critical", 2))
    site.broker.stop()
    site.broker.start()
    verdict = listen(site.broker.connection()).wait_for("site/alarm/damage")
    assert (verdict["state"], verdict["severity"]) == ("active", "critical")


def test_a_second_aggregator_leaves_and_the_first_goes_on(site, listen, tmp_path):
    site.start()
    same_folder = site.launch("--web", "off")
    same_site = site.launch("--web", "off", "--state-dir", tmp_path / "second")
    assert (same_folder.finish(), same_site.finish()) == (2, 2)
    assert "another process is using the state folder" in same_folder.log
    assert "another aggregator already serves" in same_site.log
    site.join("n1")
    listen(site.broker.connection()).wait_for("site/status", lambda s: s["boot"] == site.boot)
    assert site.aggregator.poll() is None


def test_it_tells_systemd_and_ends_cleanly(site, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}"[:100])
        systemd.settimeout(120)
        site.start(env={"NOTIFY_SOCKET": f"@{tmp_path}"[:100], "WATCHDOG_USEC": "2000000"})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    assert site.aggregator.stop() == 0
    site.ear.wait_for("site/status", lambda status: status["state"] == "offline")


def test_a_taken_default_port_is_no_obstacle(no_broker, spawn, wait_until):
    with socket.socket() as holder:
        with suppress(OSError):  # Taken already, which serves as well.
            holder.bind(("127.0.0.1", DEFAULT_WEB_PORT))
            holder.listen()
        aggregator = spawn("spanwatch-aggregator", "--broker", no_broker.url, "--json")
        (start,) = wait_until(aggregator.json_lines)
    assert start["web"].startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--web", "0.0.0.0:0"], "unencrypted"),
        (["--web", "nonsense"], "--web"),
        (["--notify", "json://user:s3cret@127.0.0.1:9"], "process lists"),
        (["--round-nodes", "1"], "at least 2"),
    ],
)
def test_bad_settings_give_one_line(no_broker, spawn, options, cause):
    aggregator = spawn("spanwatch-aggregator", "--broker", no_broker.url, *options)
    assert aggregator.finish() == 2
    (line,) = aggregator.log.splitlines()
    assert cause in line
    assert "s3cret" not in line
