import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from protocol.codec import decode, encode_delta, encode_weights
from protocol.wire import MessageError

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
vectors = arrays(np.float32, st.integers(1, 300), elements=st.floats(-1e6, 1e6, width=32))


@seeded
@given(vectors)
def test_weights_arrive_exactly(weights):
    assert np.array_equal(decode(encode_weights(weights), len(weights)), weights)


@seeded
@given(vectors)
def test_a_delta_arrives_within_half_a_step_and_its_zeros_stay_zero(delta):
    data, residual = encode_delta(delta)
    received = decode(data, len(delta))
    assert np.abs(received - delta).max() <= np.abs(delta).max() / 14 * 1.001 + 1e-37
    assert np.array_equal(residual, delta - received)
    assert not received[delta == 0].any()


def test_error_feedback_delivers_what_is_too_small_for_one_step():
    delta = np.array([1.0, 0.01, -0.03], np.float32)
    total, residual = np.zeros(3), None
    for _ in range(100):
        data, residual = encode_delta(delta, residual)
        total += decode(data, 3)
    assert total == pytest.approx([100, 1, -3], abs=1 / 13)


def test_the_bytes_are_as_documented():
    body = zlib.compress(struct.pack("<f", 0.5) + bytes([0x1F, 0x08]))
    assert decode(struct.pack("<BI", 2, 3) + body, 3).tolist() == [3.5, -3.5, 0.0]


def test_a_dense_delta_takes_under_a_seventh_of_its_float32_bytes():
    delta = np.random.default_rng(0).normal(size=2000).astype(np.float32)
    assert len(encode_delta(delta)[0]) < delta.nbytes / 7


@seeded
@given(vectors, st.booleans(), st.data())
def test_damaged_bytes_give_finite_values_of_the_right_shape_or_are_refused(vector, exact, data):
    damaged = bytearray(encode_weights(vector) if exact else encode_delta(vector)[0])
    at = data.draw(st.integers(0, len(damaged) - 1))
    damaged[at : at + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    try:
        values = decode(bytes(damaged), len(vector))
    except MessageError:
        return
    assert values.shape == vector.shape
    assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encode_weights(np.array([1, np.nan], np.float32)), "non-finite"),
        (struct.pack("<BI", 2, 2) + zlib.compress(struct.pack("<fB", 3e38, 255)), "non-finite"),
        (encode_weights(np.ones(3, np.float32)), "misshapen"),
        (b"", "misshapen"),
    ],
)
def test_bad_weights_are_refused_by_name(data, reason):
    with pytest.raises(MessageError, match=reason):
        decode(data, 2)


def test_a_deflated_bomb_is_refused_without_being_unpacked():
    bomb = struct.pack("<BI", 2, 100) + zlib.compress(bytes(20_000_000))
    tracemalloc.start()
    with pytest.raises(MessageError):
        decode(bomb, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
