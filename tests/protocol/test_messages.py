import json

import pytest

from protocol.commands import Rebaseline, Reply
from protocol.link import RateLimit
from protocol.messages import Receipt, Round, Update
from protocol.wire import MessageError


def test_binary_data_survive_whatever_bytes_they_hold():
    sent = Round(lineage="a", round=1, architecture="x", invited=None, data=b"\n\0{\n\xff")
    received = Round.decode(sent.encode())
    assert (received.data, received.invited) == (sent.data, None)


def test_a_newer_peer_may_add_fields():
    assert Receipt.decode(b'{"v":1,"journal":"a","seq":3,"more":[1]}').seq == 3


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b'{"v":2,"journal":"a","seq":1}', "v: "),
        (b'{"journal":"a","seq":-1}', "seq: "),
        (b'{"journal":"a","seq":1,"x":"%s"}' % (b"a" * 40_000), "exceeds 32768"),
        (b'{"journal":"a","seq":1,"x":%s%s}' % (b"[" * 250, b"]" * 250), "recursion"),
        (b"\xff\xfe", "Invalid JSON"),
    ],
    ids=["version", "range", "size", "nesting", "bytes"],
)
def test_a_bad_message_is_refused_with_its_reason(payload, reason):
    with pytest.raises(MessageError, match=reason):
        Receipt.decode(payload)


def test_a_number_must_be_finite():
    with pytest.raises(MessageError, match="finite"):
        Update.decode(b'{"lineage":"a","round":1,"validation_loss":NaN}\n')


def test_a_peers_text_cannot_drive_a_terminal():
    payload = json.dumps({"id": "a", "ok": True, "text": "a\x1b[2J\nb °C"}).encode()
    assert Reply.decode(payload).text == "a [2J b °C"


def test_a_rebaseline_needs_a_reason():
    with pytest.raises(MessageError, match="reason"):
        Rebaseline.decode(b'{"id":"a","action":"rebaseline","reason":"  "}')


def test_a_request_without_an_id_is_refused_because_its_repeats_could_not_be_told():
    with pytest.raises(MessageError, match="id"):
        Rebaseline.decode(b'{"action":"rebaseline","reason":"repaired"}')


def test_a_flood_on_one_topic_spares_the_others_and_ends_with_time():
    limit = RateLimit(rate_per_s=1, burst=3)
    assert [limit.allows("a", 0) for _ in range(5)] == [True, True, True, False, False]
    assert limit.allows("b", 0)
    assert [limit.allows("a", 1), limit.allows("a", 1)] == [True, False]
