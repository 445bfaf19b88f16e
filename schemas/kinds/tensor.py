"""An array of any number dtype, kept bit for bit."""

from dataclasses import dataclass, replace
from typing import Literal

from ..fields import Field, Shape, raw_field, shape_text
from .base import FeatureKind


@dataclass(frozen=True)
class Tensor(FeatureKind):
    type_names = ("array",)
    suffixes = (".npy",)

    name: str
    dtype: str
    shape: Shape  # None where the size varies between records
    optional: bool = False
    kind: Literal["tensor"] = "tensor"
    own_key: bool = False  # stored under its very name whatever its shape, as an older file had it

    def fields(self) -> tuple[Field, ...]:
        stored = raw_field(self.name, self.dtype, self.shape, self.optional)
        return (replace(stored, key=self.name) if self.own_key else stored,)

    def describe(self) -> str:
        return f"tensor {self.dtype} {shape_text(self.shape)}"
