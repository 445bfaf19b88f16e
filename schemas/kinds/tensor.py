"""An array of any number dtype, kept bit for bit."""

from dataclasses import dataclass
from typing import Literal

from ..fields import Field, Shape, raw_field, shape_text


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: Shape  # None where the size varies between records
    optional: bool = False
    kind: Literal["tensor"] = "tensor"

    def fields(self) -> tuple[Field, ...]:
        return (raw_field(self.name, self.dtype, self.shape, self.optional),)

    def describe(self) -> str:
        return f"tensor {self.dtype} {shape_text(self.shape)}"
