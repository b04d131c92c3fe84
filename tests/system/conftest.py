"""Real brokers on free loopback ports, child processes, and a listener. All end with the test."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from protocol.client import open_link
from protocol.connection import make_connection
from protocol.link import Received
from workbench.demo.broker import HOST, embedded_broker, free_port

PATIENCE_S = 120
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])


def _wait_until(condition, what="the condition", timeout_s=PATIENCE_S):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Child(subprocess.Popen):
    """A process whose output goes to files, so that it never blocks on a pipe."""

    def __init__(self, words, stem, env=None, **options):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SPANWATCH_")}
        env = inherited | {"PATH": SEARCH_PATH, "XDG_STATE_HOME": str(stem.parent)} | (env or {})
        options.setdefault("stdin", subprocess.DEVNULL)
        with self._out.open("wb") as out, self._err.open("wb") as err:
            super().__init__([str(w) for w in words], stdout=out, stderr=err, env=env, **options)

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    def json_lines(self):
        return [json.loads(line) for line in self.output.split("\n")[:-1]]

    def finish(self):
        return self.wait(PATIENCE_S)

    def stop(self):
        self.terminate()
        return self.finish()


class Broker:
    def __init__(self, port):
        self.port = port
        self.url = f"mqtt://{HOST}:{port}"

    def connection(self, site="default", **options):
        return make_connection(self.url, site, **options)


class Mosquitto(Broker):
    """Keeps nothing on disk, so `stop` and `start` wipe it."""

    def __init__(self, spawn, folder):
        super().__init__(free_port())
        self._spawn, self._config = spawn, folder / f"mosquitto-{self.port}.conf"
        self.process = None

    def start(self, config=None):
        """`config` replaces the anonymous listener, and must listen on `self.port`."""
        config = config or f"listener {self.port} {HOST}\nallow_anonymous true\n"
        self._config.write_text(f"user {getpass.getuser()}\n{config}")
        self.process = self._spawn("mosquitto", "-c", self._config)
        _wait_until(self._listens, "Mosquitto")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, self.process.log
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Listener:
    """Hears topics through the product's own link, and can publish through `link`."""

    def __init__(self, connection, filters):
        self.link = open_link(connection, filters, PATIENCE_S)
        self._heard = []
        self._cursors = {}

    @property
    def heard(self):
        while self._take(0):
            pass
        return self._heard

    def wait_for(self, ending, condition=lambda _: True, decode=json.loads):
        """The next payload, on a topic with this ending, that meets the condition."""
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            for message in self._heard[self._cursors.get(ending, 0) :]:
                self._cursors[ending] = self._cursors.get(ending, 0) + 1
                if message.name.endswith(ending) and condition(found := decode(message.payload)):
                    return found
            assert time.monotonic() < deadline_s, f"nothing fitting came on {ending}"
            self._take(1)

    def _take(self, timeout_s):
        event = self.link.receive(timeout_s)
        if isinstance(event, Received):
            self._heard.append(event)
        return event


@pytest.fixture
def wait_until():
    return _wait_until


@pytest.fixture
def spawn(tmp_path):
    """`spawn("edge-node", "--source", path, env={...})` gives a Child."""
    children = []

    def start(*words, **options):
        stem = tmp_path / f"{len(children)}-{Path(words[0]).stem}"
        children.append(Child(words, stem, **options))
        return children[-1]

    yield start
    for child in reversed(children):
        child.kill()
        child.wait()
        print(f"--- {' '.join(child.args)}\n{child.log[-3000:]}")


@pytest.fixture
def new_mosquitto(spawn, tmp_path):
    """Makes Mosquittos that are not yet started."""
    if not shutil.which("mosquitto", path=SEARCH_PATH):
        pytest.skip("Mosquitto is not installed")
    return lambda: Mosquitto(spawn, tmp_path)


@pytest.fixture
def mosquitto(new_mosquitto):
    return new_mosquitto().start()


@pytest.fixture
def amqtt():
    with embedded_broker() as port:
        yield Broker(port)


@pytest.fixture(params=["amqtt", "mosquitto"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def no_broker():
    """A port that we hold and on which nothing listens."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield Broker(held.getsockname()[1])


@pytest.fixture
def listen():
    """`listen(broker.connection())` gives a Listener that is already subscribed."""
    listeners = []

    def start(connection, *filters):
        listeners.append(Listener(connection, filters or ["spanwatch/#"]))
        return listeners[-1]

    yield start
    for listener in listeners:
        listener.link.close(0)


@pytest.fixture
def start_node(spawn, tmp_path):
    """A node on the simulated bridge, cheaply: 100 Hz and a baseline of 15 minutes."""

    def start(broker, story, *more, name="n1", folder=None, sensors="A13-A16", speed=0, env=None):
        words = ["--broker", broker.url, "--node", name, "--state-dir", tmp_path / (folder or name)]
        words += ["--source", f"sim:{story}", "--sensors", sensors, "--rate", 100]
        words += ["--baseline", "15m", "--speed", speed, "--json"]
        return spawn("edge-node", *words, *more, env=env)

    return start
