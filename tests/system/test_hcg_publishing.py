"""A model goes to a running node through Mosquitto, and its class comes back."""

from edge_node.classifier.model import version_of
from tests.edge_node.classifier.small_model import small_model
from workbench.hcg.demo_model import DEMO_MODEL

PACKET_BYTES = 40_000


def test_a_node_takes_a_model_refuses_bad_ones_keeps_it_and_rolls_back(
    new_mosquitto, spawn, listen, tmp_path
):
    broker = new_mosquitto()
    broker.start(
        f"listener {broker.port} 127.0.0.1\nallow_anonymous true\n"
        f"set_tcp_nodelay true\nmax_packet_size {PACKET_BYTES}\n"
    )
    listener = listen(broker.connection(), "spanwatch/+/+/status", "spanwatch/+/+/alarm/damage")

    def start_node():
        return spawn(
            *("edge-node", "--node", "north", "--broker", broker.url, "--sensors", "A1-A4"),
            *("--source", "sim:bus@12m", "--baseline", "10m", "--speed", "150"),
            *("--state-dir", tmp_path / "north"),
        )

    def hcg(*words):
        words = (*words, "--node", "north", "--broker", broker.url, "--timeout", "90s", "--json")
        child = spawn("spanwatch", "hcg", *words)
        return child.finish(), child.json_lines()[0]

    def publish(data):
        (tmp_path / "model.onnx").write_bytes(data)
        return hcg("publish", tmp_path / "model.onnx", "--packet-bytes", PACKET_BYTES)

    def names_the_bus(message):
        return (message.get("damage_class") or {}).get("label") == "bus"

    node, good = start_node(), DEMO_MODEL.read_bytes()
    listener.wait_for("north/status")
    assert publish(good) == (
        0,
        {"node": "north", "ok": True, "version": version_of(good), "reason": None},
    )
    status = listener.wait_for("north/status", names_the_bus)
    assert status["versions"]["hcg"] == version_of(good)
    assert status["damage_class"]["probability"] > 1 / 3
    alarm = listener.wait_for("alarm/damage", lambda a: a["state"] == "active" and names_the_bus(a))
    assert alarm["damage_class"]["simulated"]
    assert "simulated data" in alarm["text"]

    for data, reason in [
        (good[: len(good) // 2], "truncated"),
        (small_model(channels=("A1", "B7")), "no channel 'B7'"),
    ]:
        exit_status, line = publish(data)
        assert (exit_status, line["ok"]) == (2, False)
        assert reason in line["reason"]

    assert node.stop() == 0
    listener.wait_for("north/status", lambda status: status["state"] == "offline")
    start_node()
    status = listener.wait_for("north/status", lambda status: status["state"] != "offline")
    assert status["versions"]["hcg"] == version_of(good)

    assert hcg("rollback") == (0, {"node": "north", "ok": True, "version": None, "reason": None})
    status = listener.wait_for("north/status", lambda s: "hcg" not in s.get("versions", {"hcg"}))
    assert status["damage_class"] is None
