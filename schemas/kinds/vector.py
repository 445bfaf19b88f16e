"""Several values of one dtype in a row."""

from dataclasses import dataclass
from typing import Literal

from ..fields import Field, list_field
from .base import FeatureKind


@dataclass(frozen=True)
class Vector(FeatureKind):
    """Columns packed into one vector. Element i came from `columns[i]`."""

    name: str
    dtype: str
    columns: tuple[str, ...]
    optional: bool = False
    gaps: bool = False  # whether NaN stands in it for a missing value
    kind: Literal["vector"] = "vector"

    def fields(self) -> tuple[Field, ...]:
        return (list_field(self.name, self.dtype, (len(self.columns),), self.optional),)

    def describe(self) -> str:
        return f"{self.dtype} [{len(self.columns)}], packed"


@dataclass(frozen=True)
class List(FeatureKind):
    """A list in each record. `length` is None if it varies."""

    name: str
    dtype: str
    length: int | None = None
    optional: bool = False
    kind: Literal["list"] = "list"

    def fields(self) -> tuple[Field, ...]:
        return (list_field(self.name, self.dtype, (self.length,), self.optional),)

    def describe(self) -> str:
        return f"list of {self.dtype} [{self.length or '?'}]"
