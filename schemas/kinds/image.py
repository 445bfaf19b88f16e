"""Pictures, read as height x width x channels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ..fields import Field, Shape, raw_field, shape_text
from .base import FeatureKind


@dataclass(frozen=True)
class Image(FeatureKind):
    type_names = ("image",)
    suffixes = (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
        *(".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
        # We cannot decode these. They are photos all the same, so they are rejects, not skips.
        *(".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".psd"),
    )

    name: str
    shape: Shape  # channels are always known
    dtype: str = "uint8"
    raw: bool = False  # pixels, not a JPEG or PNG file
    optional: bool = False
    kind: Literal["image"] = "image"

    def fields(self) -> tuple[Field, ...]:
        name = self.name
        stored = Field(name, name, "bytes", self.dtype, self.shape, "image", self.optional)
        stored = raw_field(name, self.dtype, self.shape, self.optional) if self.raw else stored
        return (replace(stored, resample="smooth"),)

    def describe(self) -> str:
        return f"{'raw image' if self.raw else 'image'} {self.dtype} {shape_text(self.shape)}"


@dataclass(frozen=True)
class Mask(FeatureKind):
    """A class id for each pixel, stored as a PNG file."""

    type_names = ("mask",)
    suffixes = Image.suffixes  # so a column of them is taken for images, unless it is declared

    name: str
    shape: Shape  # one channel, or three if colours stand for the classes
    dtype: str = "uint8"
    optional: bool = False
    kind: Literal["mask"] = "mask"

    def fields(self) -> tuple[Field, ...]:
        name = self.name
        stored = Field(name, name, "bytes", self.dtype, self.shape, "image", self.optional)
        return (replace(stored, resample="nearest"),)

    def describe(self) -> str:
        return f"mask {self.dtype} {shape_text(self.shape)}"


def is_picture(kind: Any) -> bool:
    """Whether a feature of any kind has pixels, which a reader can resize."""
    return any(field.resample for field in kind.fields())
