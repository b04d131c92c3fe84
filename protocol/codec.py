"""Weights as typed arrays: exact on the way down, four bits a value on the way up.

Little-endian throughout: a type byte, a uint32 count, then the values. Type 1 holds float32.
Type 2 holds a float32 step for each block of 128 values, then two values a byte, low half first;
a half-byte q stands for (q - 8) * step. Its values are deflated with zlib, because a delta is zero
outside the node's own frequency slots.
"""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from protocol.wire import MessageError

Vector = NDArray[np.float32]

_HEADER = struct.Struct("<BI")
_FLOAT32, _FOUR_BIT = 1, 2
_BLOCK = 128
_LEVELS = 7


def encode_weights(weights: Vector) -> bytes:
    return _HEADER.pack(_FLOAT32, weights.size) + weights.astype("<f4").tobytes()


def encode_delta(delta: Vector, residual: Vector | None = None) -> tuple[bytes, Vector]:
    """Quantise `delta + residual`; return the bytes, and the residual for the next call.

    Carrying the rounding error forward (error feedback) keeps the sum of what was sent within
    half a step of the sum of the true deltas.
    """
    wanted = (delta if residual is None else delta + residual).astype(np.float32)
    if not np.isfinite(wanted).all():
        raise ValueError("a delta must be finite")
    blocks = np.pad(wanted, (0, -wanted.size % _BLOCK)).reshape(-1, _BLOCK)
    steps = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(_LEVELS)
    levels = np.rint(blocks / np.where(steps > 0, steps, 1)).clip(-_LEVELS, _LEVELS)
    halves = (levels + 8).astype(np.uint8).ravel()
    packed = (halves[::2] | halves[1::2] << 4)[: (wanted.size + 1) // 2]
    body = zlib.compress(steps.astype("<f4").tobytes() + packed.tobytes())
    data = _HEADER.pack(_FOUR_BIT, wanted.size) + body
    return data, wanted - decode(data, wanted.size)


def decode(data: bytes, count: int) -> Vector:
    """Read either type. Raises MessageError unless it holds exactly `count` finite values."""
    if len(data) < _HEADER.size:
        raise MessageError(f"misshapen weights: only {len(data)} bytes")
    kind, claimed = _HEADER.unpack_from(data)
    blocks = -(-count // _BLOCK)
    sizes = {_FLOAT32: 4 * count, _FOUR_BIT: 4 * blocks + (count + 1) // 2}
    body = data[_HEADER.size :]
    if kind == _FOUR_BIT:
        body = _inflate(body, sizes[kind])
    if claimed != count or len(body) != sizes.get(kind):
        raise MessageError(
            f"misshapen weights: type {kind} with {claimed} values in {len(data)} bytes, "
            f"expected {count} values"
        )
    if kind == _FLOAT32:
        values = np.frombuffer(body, "<f4").astype(np.float32)
    else:
        steps = np.frombuffer(body, "<f4", blocks)
        packed = np.frombuffer(body, np.uint8, offset=4 * blocks)
        levels = np.zeros(blocks * _BLOCK, np.float32)
        levels[: 2 * packed.size : 2] = packed & 15
        levels[1 : 2 * packed.size : 2] = packed >> 4
        with np.errstate(over="ignore", invalid="ignore"):
            values = ((levels - 8).reshape(-1, _BLOCK) * steps[:, None]).ravel()[:count]
    if not np.isfinite(values).all():
        raise MessageError("non-finite weights")
    return values


def _inflate(body: bytes, size: int) -> bytes:
    """Stops just past `size`, however far the stream would unpack."""
    stream = zlib.decompressobj()
    try:
        inflated = stream.decompress(body, size + 1)
    except zlib.error as error:
        raise MessageError(f"misshapen weights: {error}") from None
    if not stream.eof or stream.unused_data:
        raise MessageError("misshapen weights: the deflated values are cut short or too long")
    return inflated
