"""How a damage classifier travels to a node, and what the node says of it.

The engineer sends one piece and waits for its receipt before the next, so a broker never has
more than one piece to queue. A receipt says how many bytes the node holds, and the engineer goes
on from there: that one rule mends lost pieces, repeated pieces and a restart of the node.
"""

import hashlib
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, RootModel

MAX_MODEL_BYTES = 32 * 2**20
MAX_PACKET_BYTES = 256 * 2**10
UNKNOWN = "unknown"

_RequestId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class ModelPiece(_Message):
    """Part of an ONNX file. `size` and `sha256` are those of the whole file."""

    action: Literal["piece"] = "piece"
    id: _RequestId
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int = Field(ge=1)
    offset: int = Field(ge=0)
    last: bool
    data: bytes


class ModelRollback(_Message):
    """Go back to the model that ran before the present one."""

    action: Literal["rollback"] = "rollback"
    id: _RequestId


class ModelRequest(RootModel[Annotated[ModelPiece | ModelRollback, Field(discriminator="action")]]):
    """What an engineer sends on a node's model topic."""


class Outcome(StrEnum):
    RECEIVING = "receiving"
    INSTALLED = "installed"
    ROLLED_BACK = "rolled_back"
    REFUSED = "refused"


class ModelReceipt(_Message):
    """The node's answer to one request. `model_version` is the model that runs now."""

    id: _RequestId
    outcome: Outcome
    received: int = Field(default=0, ge=0)
    reason: str | None = Field(default=None, max_length=1000)
    model_version: str | None = Field(default=None, max_length=64)


class Reading(_Message):
    """The known state that the structure's vibration resembles."""

    label: str = Field(max_length=64)
    probability: float | None = Field(ge=0, le=1)
    familiar: bool
    simulated: bool
    model_version: str = Field(max_length=64)

    @property
    def text(self) -> str:
        caveat = "; model trained on simulated data" if self.simulated else ""
        if self.probability is None:
            return f"{self.label} (matches no trained class{caveat})"
        return f"{self.label} ({self.probability:.0%}{caveat})"


class Parcel:
    """A model cut into pieces whose JSON fits `packet_bytes`."""

    _ENVELOPE_BYTES = 512  # the other fields, the topic and the MQTT header

    def __init__(self, model: bytes, packet_bytes: int) -> None:
        self._model = model
        self._sha256 = hashlib.sha256(model).hexdigest()
        self._step = (packet_bytes - self._ENVELOPE_BYTES) * 3 // 4

    def piece(self, request_id: str, offset: int) -> ModelPiece:
        end = offset + self._step
        return ModelPiece(
            id=request_id,
            sha256=self._sha256,
            size=len(self._model),
            offset=offset,
            last=end >= len(self._model),
            data=self._model[offset:end],
        )
