"""A loopback TCP proxy that counts what a client sends, and can cut or stall its link."""

import contextlib
import socket
import struct
import threading
from dataclasses import dataclass

from workbench.demo.broker import HOST

_HEADER_BYTES = 52  # IPv4, and TCP with timestamps
_SEGMENT_BYTES = 1448  # what an Ethernet frame carries beside them
_SEGMENTS_IN = struct.Struct("140xI")  # tcpi_segs_in of Linux's struct tcp_info


@dataclass(eq=False)
class _Pair:
    client: socket.socket
    server: socket.socket
    deaf: bool = False

    def shut(self) -> None:
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self, target_port: int) -> None:
        self._target = (HOST, target_port)
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self._pairs: set[_Pair] = set()
        self._payload_bytes = self._extra_segments = self._past_segments = 0
        self._refusing = False
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def sent_bytes(self) -> int:
        """All that clients sent, with the TCP and IP headers of every segment, bare ACKs too."""
        segments = sum(_segments(pair.client) for pair in list(self._pairs))
        segments += self._past_segments + self._extra_segments
        return self._payload_bytes + _HEADER_BYTES * segments

    def cut(self) -> None:
        """Both ends see the connection close, and new ones close at once."""
        self._refusing = True
        for pair in list(self._pairs):
            pair.shut()

    def stall(self) -> None:
        """Nothing moves, and all of it arrives late."""
        self._flowing.clear()

    def swallow(self) -> None:
        """The present connections lose everything from now on, and neither end is told."""
        for pair in list(self._pairs):
            pair.deaf = True

    def mend(self) -> None:
        self._refusing = False
        self._flowing.set()

    def close(self) -> None:
        self.cut()
        self._flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            if self._refusing or server.connect_ex(self._target):
                return
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._pairs.add(pair := _Pair(client, server))
            down = threading.Thread(target=self._pump, args=(pair, server, client), daemon=True)
            down.start()
            self._pump(pair, client, server)
            down.join()
            self._pairs.remove(pair)
            self._past_segments += _segments(client)

    def _pump(self, pair: _Pair, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if source is pair.client:
                    self._payload_bytes += len(data)
                    # Loopback carries in one segment what a real link would split.
                    self._extra_segments += (len(data) - 1) // _SEGMENT_BYTES
                self._flowing.wait()
                if not pair.deaf:
                    sink.sendall(data)
        self._flowing.wait()
        if not pair.deaf:
            pair.shut()


def _segments(end: socket.socket) -> int:
    info = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _SEGMENTS_IN.size)
    return int(_SEGMENTS_IN.unpack(info)[0])
