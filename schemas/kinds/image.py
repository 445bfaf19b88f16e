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
    key: str | None = None  # in the Example, if not its name

    def fields(self) -> tuple[Field, ...]:
        name, key = self.name, self.key or self.name
        stored = Field(name, key, "bytes", self.dtype, self.shape, "image", self.optional)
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
    key: str | None = None  # in the Example, if not its name
    classes: tuple[str, ...] = ()  # by id, if they are known; an unused id has an empty name
    colors: tuple[str, ...] = ()  # by id, as #rrggbb, if the input had colours in place of ids

    def fields(self) -> tuple[Field, ...]:
        name, key = self.name, self.key or self.name
        stored = Field(name, key, "bytes", self.dtype, self.shape, "image", self.optional)
        return (replace(stored, resample="nearest"),)

    def describe(self) -> str:
        classes = f", {sum(map(bool, self.classes)):,} classes" if self.classes else ""
        return f"mask {self.dtype} {shape_text(self.shape)}{classes}"


def is_picture(kind: Any) -> bool:
    """Whether a feature of any kind has pixels, which a reader can resize."""
    return any(field.resample for field in kind.fields())
