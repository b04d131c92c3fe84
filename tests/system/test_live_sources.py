"""Each live source, from its bytes to the topics of a real node: a bus parks on the bridge."""

import json
import os
import subprocess
import sys
import tty
from pathlib import Path

import numpy as np
import pytest

from edge_node.sources.opening import open_stream
from tests.edge_node.sources import fakes

SENSORS = ("A13", "A14", "A15")

WITH_FAKE_CHIP = """
import sys, types, time, numpy, periphery
from edge_node import cli
from edge_node.sources import spi
from tests.edge_node.sources import fakes
chip = getattr(fakes, sys.argv.pop(1))(numpy.load(sys.argv.pop(1)))
chip.burst = 0
periphery.SPI = chip.bus
hurry = lambda _: setattr(chip, "burst", 30)
spi.time = types.SimpleNamespace(sleep=hurry, monotonic=time.monotonic)
cli.main()
"""


def motion(rate_hz):
    stream = open_stream("sim:bus@20m,end@30m", SENSORS, rate_hz=rate_hz)
    return np.concatenate([batch.samples for batch in stream]).astype(float)


def as_text(samples):
    return "".join(f"{a:.6f},{b:.6f},{c:.6f}\n" for a, b, c in samples.tolist()).encode()


@pytest.fixture
def listener(mosquitto, listen):
    return listen(mosquitto.connection())


@pytest.fixture
def start(mosquitto, listener, spawn):
    def start(source, rate_hz, program=("edge-node",), **options):
        words = ["--broker", mosquitto.url, "--node", "n1", "--sensors", ",".join(SENSORS)]
        words += ["--source", source, "--rate", rate_hz, "--baseline", "15m"]
        node = spawn(*program, *words, **options)
        listener.wait_for("n1/status")
        return node

    return start


def damage_states(listener):
    """Up to the first alarm."""
    listener.wait_for("n1/alarm/damage", lambda alarm: alarm["state"] == "active")
    heard = [json.loads(m.payload) for m in listener.heard if m.name.endswith("n1/alarm/damage")]
    return list(dict.fromkeys(alarm["state"] for alarm in heard if alarm["state"] != "unknown"))


def test_iio(tmp_path, start, listener):
    device, samples = fakes.IioDevice(tmp_path, 0, "spi0.0"), motion(125)
    start(f"iio?root={tmp_path}", 125)
    device.send(samples, np.arange(len(samples)) / 125)
    assert damage_states(listener) == ["clear", "active"]


@pytest.mark.parametrize(("chip", "rate_hz", "gain"), [("Adxl355", 62.5, 1), ("Adxl345", 50, 100)])
def test_spi(tmp_path, start, listener, chip, rate_hz, gain):
    np.save(tmp_path / "motion.npy", gain * motion(rate_hz))
    program = (sys.executable, "-c", WITH_FAKE_CHIP, chip, tmp_path / "motion.npy")
    start(chip.lower(), rate_hz, program, cwd=Path(__file__).parents[2])
    assert damage_states(listener) == ["clear", "active"]


def test_serial_port(start, listener):
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    text = b"A13,A14,A15\n" + as_text(motion(50))
    with os.fdopen(ours, "wb") as port, os.fdopen(theirs):
        start(f"serial:{os.ttyname(theirs)}", 50)
        port.write(text)
        port.flush()
        assert damage_states(listener) == ["clear", "active"]


def test_standard_input_faster_than_real_time_is_a_replay(start, listener):
    text = as_text(motion(100))
    node = start("-", 100, stdin=subprocess.PIPE)
    with node.stdin as pipe:
        pipe.write(text)
    assert damage_states(listener) == ["clear", "active"]
    assert node.finish() == 0


def test_sensor_board_with_late_repeated_and_malformed_batches(
    mosquitto, start, listener, wait_until
):
    samples = motion(100)
    node = start(mosquitto.url, 100)
    wait_until(lambda: "listening on sensors/+/samples" in node.log)
    header = {"boot": 1, "rate_hz": 100, "channels": SENSORS}
    payloads = []
    for index in range(0, len(samples), 500):
        rows = samples[index : index + 500]
        form = {"samples": rows.tolist()} if index % 2000 else {"type": "float32"}
        data = b"" if index % 2000 else b"\n" + rows.astype("<f4").tobytes()
        payloads.append(json.dumps(header | {"index": index} | form).encode() + data)
    payloads[10:12] = [payloads[11], b"{", payloads[10], payloads[10], payloads[3]]
    for payload in payloads:
        assert listener.link.publish("sensors/deck/samples", payload)
    assert damage_states(listener) == ["clear", "active"]
    assert "left out a batch" in node.log


def test_watched_folder(tmp_path, start, listener):
    (tmp_path / "logger").mkdir()
    start(f"watch:{tmp_path / 'logger'}", 100)
    for number, part in enumerate(np.array_split(motion(100), 3)):
        (tmp_path / f"logger/{number}.csv").write_bytes(b"A13,A14,A15\n" + as_text(part))
    assert damage_states(listener) == ["clear", "active"]


def test_a_source_that_stays_silent_raises_the_sensor_alarm(start, listener):
    start("-", 100, stdin=subprocess.PIPE)
    alarm = listener.wait_for("n1/alarm/sensor", lambda alarm: alarm["state"] == "active")
    assert [fault["channel"] for fault in alarm["faults"]] == list(SENSORS)
