"""A date or time, stored as a count since 1970."""

from dataclasses import dataclass
from typing import Literal

from ..fields import Field, list_field
from .base import FeatureKind

Unit = Literal["s", "ms", "us", "ns"]


@dataclass(frozen=True)
class Timestamp(FeatureKind):
    """`value.astype(f"datetime64[{unit}]")` gives the time. Without a zone, it counts as UTC."""

    type_names = ("timestamp",)

    name: str
    unit: Unit = "us"
    optional: bool = False
    kind: Literal["timestamp"] = "timestamp"

    def fields(self) -> tuple[Field, ...]:
        return (list_field(self.name, "int64", (), self.optional),)

    def describe(self) -> str:
        return f"timestamp, int64 {self.unit} since 1970"
