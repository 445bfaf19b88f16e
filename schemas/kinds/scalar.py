"""One number, bool, text or byte string."""

from dataclasses import dataclass, replace
from typing import Literal

from ..fields import Field, list_field
from .base import FeatureKind


@dataclass(frozen=True)
class Scalar(FeatureKind):
    type_names = ("int64", "float32", "float64", "bool", "string", "bytes", "file")

    name: str
    dtype: str
    optional: bool = False
    num_classes: int | None = None  # K, for a target whose values are exactly 0..K-1
    kind: Literal["scalar"] = "scalar"
    key: str | None = None  # in the Example, if not its name

    def fields(self) -> tuple[Field, ...]:
        stored = list_field(self.name, self.dtype, (), self.optional)
        return (replace(stored, key=self.key) if self.key else stored,)

    def describe(self) -> str:
        noun = "class" if self.num_classes == 1 else "classes"
        return self.dtype + (f", {self.num_classes:,} {noun}" if self.num_classes else "")
