import socket

import pytest

from benchmarks import figures
from benchmarks.figures import Target
from benchmarks.rig import Rig
from workbench.demo.broker import HOST


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        (Target("m", "MB", [100], 2, 3, other=[199]), "MISSED"),
        (Target("m", "MB", [1, 100, 900], 2, 3, other=[200]), "must"),
        (Target("m", "MB", [100], 2, 3, other=[300]), "aim"),
        (Target("m", "ms", [51], 50, 10), "MISSED"),
        (Target("m", "ms", [9], 50, 10), "aim"),
        (Target("m", "×", [999], 1000, 5000, higher_is_better=True), "MISSED"),
    ],
)
def test_medians_are_judged_in_the_right_direction(target, verdict):
    assert target.line["Meets"] == verdict


def test_only_the_measured_tables_of_a_page_are_replaced():
    page = "a\n<!-- one -->\nold\n<!-- end -->\nb\n<!-- two -->\nkept\n<!-- end -->\n"
    filled = figures.fill(page, {"one": figures.markdown([{"x": "1"}])})
    assert filled == page.replace("old\n", "\n| x |\n| --- |\n| 1 |\n\n")


def test_the_proxy_counts_headers_and_breaks_links_as_told(tmp_path):
    with Rig(tmp_path) as rig, socket.create_server((HOST, 0)) as server:
        proxy = rig.proxy(server.getsockname()[1])
        client = rig.enter_context(socket.create_connection((HOST, proxy.port), 60))
        far = rig.enter_context(server.accept()[0])
        client.sendall(b"x" * 3000)
        assert far.recv(3000, socket.MSG_WAITALL) == b"x" * 3000
        assert 3000 + 3 * 52 <= proxy.sent_bytes <= 3000 + 8 * 52

        before = proxy.sent_bytes
        proxy.stall()
        client.sendall(b"late" * 100)
        rig.wait_until(lambda: proxy.sent_bytes >= before + 400, "the bytes")
        with pytest.raises(BlockingIOError):
            far.recv(1, socket.MSG_DONTWAIT)
        proxy.mend()
        assert far.recv(400, socket.MSG_WAITALL) == b"late" * 100

        before = proxy.sent_bytes
        proxy.swallow()
        client.sendall(b"lost" * 100)
        rig.wait_until(lambda: proxy.sent_bytes >= before + 400, "the bytes")
        proxy.cut()
        assert (far.recv(1), client.recv(1)) == (b"", b"")
