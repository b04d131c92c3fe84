"""`edge-node --check`: test an installation, say what to fix, and change nothing."""

import contextlib
import json
import os
import queue
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

import click
import numpy as np

from edge_node.daemon import open_source
from edge_node.detection.monitor import Monitor
from edge_node.evidence import MAX_FOLDER_BYTES
from edge_node.options import NodeOptions
from edge_node.sampler import Sampler
from edge_node.stream import Batch, Stream
from protocol.client import NoAnswer, open_link
from protocol.link import Received
from protocol.messages import Presence
from protocol.states import NodeState
from protocol.topics import SITE, Kind
from protocol.wire import MessageError, new_id, printable, utc_now
from runtime.errors import InputError
from runtime.state_dir import locked_state_dir

_LISTEN_S = 5.0
_PATIENCE_S = 15.0


@dataclass(frozen=True)
class Finding:
    check: str
    result: Literal["ok", "warning", "failed"]
    text: str


def run_checks(options: NodeOptions) -> int:
    """The exit status: 2 if any check failed."""
    status = 0
    for check in (_check_state, _check_sensors, _check_broker):
        for finding in check(options):
            line = printable(f"{finding.result:8}{finding.check}: {finding.text}")
            click.echo(json.dumps(asdict(finding)) if options.as_json else line)
            status = 2 if finding.result == "failed" else status
    return status


def _check_state(options: NodeOptions) -> Iterator[Finding]:
    site, path = options.connection.site, options.state_dir.absolute()
    yield Finding("configuration", "ok", f"node {options.node} of site {site}")
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Finding("state", "failed", f"cannot write in {nearest}; pass another --state-dir")
        return
    free = shutil.disk_usage(nearest).free
    if free < 2 * MAX_FOLDER_BYTES:
        wanted = f"free {2 * MAX_FOLDER_BYTES >> 20} MB"
        yield Finding("state", "failed", f"{path} has only {free >> 20} MB of room; {wanted}")
        return
    try:
        with locked_state_dir(path) if path.exists() else contextlib.nullcontext():
            pass
    except InputError as error:
        yield Finding("state", "warning", str(error))
    else:
        yield Finding("state", "ok", f"{path} has {free >> 20} MB of room")


def _check_sensors(options: NodeOptions) -> Iterator[Finding]:
    try:
        stream = open_source(options)
        batches = _listen(stream)
        Monitor(stream.channels, options.monitor)
    except (InputError, OSError) as error:
        yield Finding("sensors", "failed", str(error))
        return
    if not batches:
        text = f"no samples within {_PATIENCE_S:g} s; check that the source is sending"
        yield Finding("sensors", "failed", text)
        return
    yield Finding("rate", "ok", f"{batches[-1].rate_hz:.6g} Hz")
    samples = np.concatenate([batch.samples for batch in batches])
    arrived = np.isfinite(samples).any(axis=1)
    samples = samples[arrived.argmax() :]  # a live source is silent until it has started
    for name, column in zip(stream.channels, samples.T, strict=True):
        values, check = column[np.isfinite(column)], f"sensor {name}"
        if not len(values):
            yield Finding(check, "failed", "no samples; check its power and wiring")
        elif np.ptp(values) == 0:
            yield Finding(check, "failed", f"stuck at {values[0]:g}; check its wiring")
        elif (missing := 1 - len(values) / len(column)) > 0.05:
            yield Finding(check, "warning", f"{missing:.0%} of its samples are missing")
        else:
            yield Finding(
                check, "ok", f"rms {values.std():.3g} about a mean of {values.mean():.3g}"
            )
    if options.temperature:
        degrees = [batch.temperature_c for batch in batches if batch.temperature_c is not None]
        if degrees:
            yield Finding("temperature", "ok", f"{degrees[-1]:.1f} °C")
        else:
            yield Finding("temperature", "warning", f"{options.temperature} gave no value")


def _listen(stream: Stream) -> list[Batch]:
    woken: queue.SimpleQueue[None] = queue.SimpleQueue()
    sampler = Sampler(stream, 0.0, lambda: woken.put(None))
    batches: list[Batch] = []
    heard_s, deadline_s = 0.0, time.monotonic() + _PATIENCE_S
    try:
        while heard_s < _LISTEN_S and not sampler.exhausted and time.monotonic() < deadline_s:
            if (batch := sampler.take()) is None:
                with contextlib.suppress(queue.Empty):
                    woken.get(timeout=1.0)
            elif len(batch.samples):
                batches.append(batch)
                heard_s += batch.duration_s * bool(np.isfinite(batch.samples).any())
    finally:
        sampler.stop()
    return batches


def _check_broker(options: NodeOptions) -> Iterator[Finding]:
    """A publish that the ACL denies looks successful, so only an echo shows that it works."""
    connection, probe = options.connection, new_id().encode()
    echo = connection.topic(options.node, Kind.ECHO)
    statuses = [connection.topic(owner, Kind.STATUS) for owner in (SITE, options.node)]
    try:
        link = open_link(connection, [*statuses, echo], _PATIENCE_S)
    except NoAnswer as error:
        yield Finding("broker", "failed", error.message)
        return
    alive: dict[str, Presence] = {}
    echoed, deadline_s = False, time.monotonic() + _LISTEN_S
    with link:
        link.publish(echo, probe)
        while not echoed and (event := link.receive(deadline_s - time.monotonic())):
            if isinstance(event, Received) and event.topic:
                echoed = event.payload == probe
                with contextlib.suppress(MessageError):
                    if (presence := Presence.decode(event.payload)).state is not NodeState.OFFLINE:
                        alive[event.topic.owner] = presence
    if not echoed:
        text = f"it drops what we publish on {echo}; --site and --node must match the credentials"
        yield Finding("broker", "failed", text)
        return
    yield Finding("broker", "ok", f"{connection.url} takes this node's messages")
    if options.node in alive:
        yield Finding("name", "warning", f"a node named {options.node} is already running")
    if SITE not in alive:
        text = "none is running; the node will detect, but nobody will be notified"
        yield Finding("aggregator", "warning", text)
    elif not -60 < (utc_now() - alive[SITE].time).total_seconds() < 3600:
        text = f"its last word is dated {alive[SITE].time:%Y-%m-%d %H:%M %Z}; check both clocks"
        yield Finding("aggregator", "warning", text)
    else:
        yield Finding("aggregator", "ok", "it is running")
