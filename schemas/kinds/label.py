"""A class, stored as its place in a vocabulary."""

from dataclasses import dataclass
from typing import Literal

from ..fields import Field


@dataclass(frozen=True)
class Label:
    name: str
    classes: tuple[str, ...]
    optional: bool = False
    kind: Literal["label"] = "label"

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def fields(self) -> tuple[Field, ...]:
        return (Field(self.name, self.name, "int64", "int64", (), "plain", self.optional, fill=-1),)

    def describe(self) -> str:
        return f"class label, {self.num_classes:,} class{'es' * (self.num_classes != 1)}"
