"""What a model file says about itself, and the names of its inputs and outputs."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

METADATA_KEY = "spanwatch.hcg"
INPUT = "samples"
"""float32, batch × window_samples × channels, in any unit that all channels share."""
OUTPUTS = ("probabilities", "novelty")
"""batch × labels; and one number for each window, above 1 where it is unlike the training data."""

MAX_CLASSES = 64
MAX_CHANNELS = 64
MIN_WINDOW_SAMPLES = 64
MAX_WINDOW_SAMPLES = 16384
MAX_LABEL_LENGTH = 64
STEADY_WINDOWS = 8

_Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")]


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    labels: tuple[_Label, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    channels: tuple[str, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    rate_hz: float = Field(ge=1)
    window_samples: int = Field(ge=MIN_WINDOW_SAMPLES, le=MAX_WINDOW_SAMPLES)
    simulated: bool
    steady_novelty: float = Field(default=1.0, gt=0, le=1)
    """The limit for the median novelty of STEADY_WINDOWS or more, which scatters less than one."""

    @property
    def window_s(self) -> float:
        return self.window_samples / self.rate_hz
