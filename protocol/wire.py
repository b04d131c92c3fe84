"""How a message becomes bytes, and the limits that bytes must meet to become a message."""

import secrets
from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from protocol.topics import NAME_PATTERN

PIECE_BYTES = 96 * 1024
"""The most of a model or an evidence file that one message carries."""


class MessageError(ValueError):
    """The peer's mistake: a payload that is too large, malformed or of another version."""


def printable(text: str) -> str:
    """Replace control characters, with which a peer's text could drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Label = Annotated[str, Field(max_length=200), AfterValidator(printable)]
Text = Annotated[str, Field(max_length=2000), AfterValidator(printable)]
Count = Annotated[int, Field(ge=0, lt=2**53)]


def new_id() -> str:
    return secrets.token_hex(6)


def utc_now() -> datetime:
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


class Part(BaseModel):
    """Unknown keys are ignored, so a field can be added without a new version."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Message(Part):
    """One JSON object. The parser refuses nesting beyond 200 levels."""

    MAX_BYTES: ClassVar[int] = 32 * 1024

    v: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, payload: bytes, max_bytes: int | None = None) -> Self:
        if len(payload) > (limit := max_bytes or cls.MAX_BYTES):
            raise MessageError(f"{cls.__name__} of {len(payload)} bytes exceeds {limit}")
        try:
            return cls._parse(payload)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            where = ".".join(str(level) for level in first["loc"]) or "payload"
            reason = printable(f"bad {cls.__name__}: {where}: {first['msg']}")
            raise MessageError(reason[:300]) from None

    @classmethod
    def _parse(cls, payload: bytes) -> Self:
        return cls.model_validate_json(payload)


class BinaryMessage(Message):
    """One line of JSON, a newline, then `data` as raw bytes."""

    MAX_BYTES: ClassVar[int] = 256 * 1024

    data: bytes = Field(default=b"", exclude=True, repr=False)

    def encode(self) -> bytes:
        return super().encode() + b"\n" + self.data

    @classmethod
    def _parse(cls, payload: bytes) -> Self:
        header, _, data = payload.partition(b"\n")
        return cls.model_validate_json(header).model_copy(update={"data": data})
