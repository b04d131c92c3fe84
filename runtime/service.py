"""A daemon's duties to systemd: readiness, the watchdog, and stopping on a signal."""

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable


class Service:
    """Outside systemd only the signals matter. Create it on the main thread."""

    def __init__(self, wake: Callable[[], None] = lambda: None) -> None:
        """`wake` interrupts the main loop's wait; it runs in a signal handler."""
        self.stop_requested = False
        self._wake = wake
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        watchdog_s = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6
        self.feed_interval_s = min(watchdog_s / 4, 15.0) if watchdog_s else 15.0
        """Call `progressed` at least this often while all is well."""
        self._feed_at_s = 0.0 if watchdog_s else float("inf")
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)

    def ready(self) -> None:
        self._notify("READY=1")

    def progressed(self) -> None:
        """Feed the watchdog. Call it only where work has really been done; it is cheap."""
        if (now_s := time.monotonic()) >= self._feed_at_s:
            self._feed_at_s = now_s + self.feed_interval_s / 2
            self._notify("WATCHDOG=1")

    def describe(self, text: str) -> None:
        """The line that `systemctl status` shows."""
        self._notify(f"STATUS={' '.join(text.split())}")

    def stopping(self) -> None:
        self._notify("STOPPING=1")

    def _on_signal(self, *_: object) -> None:
        self.stop_requested = True
        self._wake()

    def _notify(self, line: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock, contextlib.suppress(OSError):
            sock.sendto(line.encode(), socket.MSG_DONTWAIT, address)
