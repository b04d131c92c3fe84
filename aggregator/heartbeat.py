"""Calls an outside URL while the aggregator works, so that someone notices when it stops."""

import http.client
import logging
import math
import threading
import urllib.request

from runtime.errors import InputError

_TIMEOUT_S = 10.0

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, url: str, interval_s: float) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("the heartbeat URL must start with https:// or http://")
        self._url, self._interval_s = url, interval_s
        self._due_s = -math.inf
        self._thread: threading.Thread | None = None
        self._failing = False

    def beat(self, now_s: float) -> None:
        """Only the main loop calls this, so a loop that hangs stops the heartbeat too."""
        if now_s >= self._due_s and not (self._thread and self._thread.is_alive()):
            self._due_s = now_s + self._interval_s
            self._thread = threading.Thread(target=self._call, name="heartbeat", daemon=True)
            self._thread.start()

    def _call(self) -> None:
        try:
            urllib.request.urlopen(self._url, timeout=_TIMEOUT_S).close()
        except (OSError, ValueError, http.client.HTTPException) as error:
            # The error's own text may quote the URL, which is a secret.
            cause = getattr(error, "code", None) or type(getattr(error, "reason", error)).__name__
            if not self._failing:
                log.warning("the heartbeat URL cannot be reached (%s)", cause)
            self._failing = True
        else:
            self._failing = False
