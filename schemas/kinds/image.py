"""A picture, read as height x width x channels."""

from dataclasses import dataclass
from typing import Literal

from ..fields import Field, Shape, raw_field, shape_text


@dataclass(frozen=True)
class Image:
    name: str
    shape: Shape  # channels are always known
    dtype: str = "uint8"
    raw: bool = False  # pixels, not a JPEG or PNG file
    optional: bool = False
    kind: Literal["image"] = "image"

    def fields(self) -> tuple[Field, ...]:
        if self.raw:
            return (raw_field(self.name, self.dtype, self.shape, self.optional),)
        name = self.name
        return (Field(name, name, "bytes", self.dtype, self.shape, "image", self.optional),)

    def describe(self) -> str:
        return f"{'raw image' if self.raw else 'image'} {self.dtype} {shape_text(self.shape)}"
