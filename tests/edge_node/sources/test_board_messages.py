import json

import numpy as np
import pytest

from edge_node.sources.board_messages import BoardBatch, Sequencer
from protocol.wire import MessageError

HEADER = {"boot": "a", "index": 0, "rate_hz": 100, "channels": ["A1", "A2"]}


def test_json_and_binary_forms_give_the_same_samples():
    rows = [[10, -2], [2560, 125]]  # their bytes hold a newline and a closing brace
    binary = json.dumps(HEADER | {"type": "int16", "scale": 0.5}).encode() + b"\n"
    payloads = [
        json.dumps(HEADER | {"samples": rows, "scale": 0.5}, indent=indent).encode()
        for indent in (None, 2)
    ]
    for payload in [*payloads, binary + np.array(rows, "<i2").tobytes()]:
        assert BoardBatch.decode(payload).values().tolist() == [[5, -1], [1280, 62.5]]


@pytest.mark.parametrize(
    "change", [{"samples": [[1, 2], [3]]}, {"type": "int16"}, {"v": 2}, {"rate_hz": 0}, {}]
)
def test_a_malformed_batch_is_refused(change):
    with pytest.raises(MessageError):
        BoardBatch.decode(
            json.dumps(HEADER | change).encode() + b"\nabc" * ("type" in change)
        ).values()


def delivered(*arrivals):
    """Each arrival is (time, boot, index) of ten samples; gives (first, count, lost) of each."""
    sequencer, out = Sequencer(), []
    for now_s, boot, index in arrivals:
        batch = BoardBatch(**HEADER | {"boot": boot, "index": index})
        sequencer.add(batch, np.arange(index, index + 10.0)[:, None], now_s)
        out += [(values[0, 0], len(values), lost) for (_, values, _), lost in sequencer.take(now_s)]
    return out


def test_a_late_batch_is_put_in_its_place_and_a_repeat_dropped():
    out = delivered((1, "a", 0), (1.1, "a", 20), (1.2, "a", 10), (1.3, "a", 10), (1.4, "a", 25))
    assert out == [(0, 10, None), (10, 10, 0), (20, 10, 0), (30, 5, 0)]


def test_a_batch_that_comes_too_late_has_become_a_gap():
    out = delivered((1, "a", 0), (1.1, "a", 20), (4, "a", 30), (5, "a", 10))
    assert out == [(0, 10, None), (20, 10, 10), (30, 10, 0)]


def test_a_restarted_board_starts_anew_and_its_stragglers_are_dropped():
    out = delivered((1, "a", 500), (2, "b", 0), (2.1, "a", 510), (2.2, "b", 10))
    assert out == [(500, 10, None), (0, 10, None), (10, 10, 0)]


def test_a_board_that_restarts_under_the_same_boot_is_not_shut_out():
    assert delivered((1, "a", 9000), (2, "a", 0), (13, "a", 1100))[-1] == (1100, 10, None)
