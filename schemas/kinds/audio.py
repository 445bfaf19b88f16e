"""A sound, read as float32 samples x channels."""

from dataclasses import dataclass
from typing import Literal

from ..fields import Field, shape_text
from .base import FeatureKind


@dataclass(frozen=True)
class Audio(FeatureKind):
    """Stored as a plain 16-bit WAV file. Samples run from -1 to just under 1."""

    type_names = ("audio",)
    suffixes = (
        *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus"),
        # We cannot decode these. They are sounds all the same, so they are rejects, not skips.
        *(".m4a", ".aac", ".wma", ".aif", ".aiff"),
    )

    name: str
    sample_rate: int
    channels: int = 1
    samples: int | None = None  # in each channel; None if it varies
    optional: bool = False
    kind: Literal["audio"] = "audio"

    def fields(self) -> tuple[Field, ...]:
        shape = self.samples, self.channels
        return (Field(self.name, self.name, "bytes", "float32", shape, "wav", self.optional),)

    def describe(self) -> str:
        return f"audio {self.sample_rate:,} Hz {shape_text((self.samples, self.channels))}"
