"""E-mail, webhooks and chat through Apprise.

A notice stays in the store until every target has taken it. Each target has a thread of its own,
so a dead one delays neither the others nor the site, and whatever has gathered goes out as one
message. A URL holds a password or token: logs name a target by its position and scheme alone.
"""

import hashlib
import logging
import queue
import threading
import time
from collections.abc import Sequence
from itertools import islice

from pydantic import BaseModel

from aggregator import verdict
from aggregator.clock import Now
from aggregator.site import Site
from protocol.desk import AlarmRecord
from protocol.states import Severity
from protocol.wire import new_id
from runtime.errors import InputError

MAX_NOTICES = 1000
_RETRY_S = (2.0, 300.0)
_LISTED = 10

log = logging.getLogger(__name__)


class Notice(BaseModel):
    title: str
    text: str
    severity: Severity
    """`none` in an all-clear."""
    taken_by: set[str] = set()


class Target:
    def __init__(self, position: int, url: str) -> None:
        import apprise

        for name in ("apprise", "urllib3"):  # Both quote URLs when something fails.
            logging.getLogger(name).addHandler(logging.NullHandler())
            logging.getLogger(name).propagate = False
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Spanwatch"))
        if not self._apprise.add(url):
            raise InputError(f"notify target {position} is not a URL that Apprise can use")
        self.name = f"{position} ({url.partition('://')[0][:12]})"
        self.key = hashlib.sha256(url.encode()).hexdigest()[:8]
        self.failing = False
        self.taken: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._pending: dict[str, Notice] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name=f"notify-{position}", daemon=True).start()

    def offer(self, notices: dict[str, Notice]) -> None:
        with self._changed:
            self._pending |= notices
            for key in list(islice(self._pending, max(0, len(self._pending) - MAX_NOTICES))):
                del self._pending[key]
            self._changed.notify()

    def _run(self) -> None:
        delay_s = _RETRY_S[0]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending)
                batch = dict(self._pending)
            self.failing = not self._send(list(batch.values()))
            if self.failing:
                log.warning("notify target %s failed; trying again in %g s", self.name, delay_s)
                time.sleep(delay_s)
                delay_s = min(2 * delay_s, _RETRY_S[1])
                continue
            delay_s = _RETRY_S[0]
            with self._changed:
                for key in batch:
                    self._pending.pop(key, None)
                    self.taken.put(key)

    def _send(self, notices: list[Notice]) -> bool:
        worst = max(reversed(notices), key=lambda notice: notice.severity.rank)
        listed = [notice for notice in notices if notice is not worst][1 - _LISTED :]
        texts = [worst.text, *(notice.text for notice in listed)]
        if len(notices) > len(texts):
            texts.append(f"{len(notices) - len(texts)} more: see `spanwatch alarms --history`.")
        kinds = {Severity.NONE: "success", Severity.CRITICAL: "failure"}
        try:
            return bool(
                self._apprise.notify(
                    "\n\n".join(texts),
                    worst.title + (f" (and {len(notices) - 1} more)" if listed else ""),
                    notify_type=kinds.get(worst.severity, "warning"),
                    body_format="text",
                )
            )
        except Exception:  # Whatever a plugin raises may quote the URL, and must not end us.
            return False


class Notifier:
    def __init__(self, site: Site, targets: Sequence[Target]) -> None:
        self._site, self._targets = site, targets
        self._notices = site.store.parts("notice", Notice)
        self._unsent = dict(self._notices)
        site.on_notice = self._add

    def step(self, now: Now) -> None:
        """Call after the site has settled, so that a notice is on disk before it is sent."""
        for target in self._targets:
            if new := {k: n for k, n in self._unsent.items() if target.key not in n.taken_by}:
                target.offer(new)
            while not target.taken.empty():
                self._mark_taken(target.taken.get(), target, now)
            if target.failing:
                self._site.troubles[target.key] = f"Notify target {target.name} is failing."
            else:
                self._site.troubles.pop(target.key, None)
        self._unsent.clear()

    def _add(self, record: AlarmRecord, now: Now) -> None:
        if not self._targets:
            return
        subject = f"{record.kind} alarm of {record.node}"
        when = f"{record.since or now.wall:%Y-%m-%d %H:%M} UTC"
        if record.active:
            title = f"{record.severity.upper()} at {self._site.name}: {subject}"
            text = f"{record.severity.capitalize()}, {subject}, since {when}. {record.text}"
            if record.kind == "damage":
                text += f" Site: {verdict.join(self._site.fleet, 'damage', now.wall).text}"
        else:
            title = f"Over at {self._site.name}: {subject}"
            text = f"The {subject} has been clear since {when}."
        key = new_id()
        notice = Notice(title=title, text=text, severity=record.notified)
        self._notices[key] = self._unsent[key] = notice
        self._site.store.put("notice", key, notice, now.steady_s)
        if len(self._notices) > MAX_NOTICES:
            self._forget(next(iter(self._notices)), now)

    def _mark_taken(self, key: str, target: Target, now: Now) -> None:
        if notice := self._notices.get(key):
            notice.taken_by.add(target.key)
            if all(other.key in notice.taken_by for other in self._targets):
                self._forget(key, now)
            else:
                self._site.store.put("notice", key, notice, now.steady_s)

    def _forget(self, key: str, now: Now) -> None:
        del self._notices[key]
        self._site.store.put("notice", key, None, now.steady_s)
