"""Classes, stored as their places in a vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..fields import Field, list_field
from .base import FeatureKind


@dataclass(frozen=True)
class Label(FeatureKind):
    """The id `first_id + i` stands for `classes[i]`."""

    type_names = ("class",)

    name: str
    classes: tuple[str, ...]
    optional: bool = False
    first_id: int = 0
    kind: Literal["label"] = "label"

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def fields(self) -> tuple[Field, ...]:
        return (Field(self.name, self.name, "int64", "int64", (), "plain", self.optional, fill=-1),)

    def describe(self) -> str:
        return f"class label, {_vocabulary(self)}"


@dataclass(frozen=True)
class LabelList(FeatureKind):
    """Any number of classes in each record: a sequence, or with --multi_label a set."""

    name: str
    classes: tuple[str, ...]
    optional: bool = False
    first_id: int = 0
    kind: Literal["label_list"] = "label_list"

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def fields(self) -> tuple[Field, ...]:
        return (list_field(self.name, "int64", (None,), self.optional),)

    def describe(self) -> str:
        return f"list of class labels, {_vocabulary(self)}"


@dataclass(frozen=True)
class MultiHot(LabelList):
    """A set of classes, stored as zeros and ones. Place i is that of `classes[i]`."""

    kind: Literal["multi_hot"] = "multi_hot"  # type: ignore[assignment]

    def fields(self) -> tuple[Field, ...]:
        return (list_field(self.name, "int64", (self.num_classes,), self.optional),)

    def describe(self) -> str:
        start = f", the first for the id {self.first_id}" if self.first_id else ""
        return f"multi-hot vector of length {self.num_classes:,}{start}"

    def names_in(self, vector: Iterable[int]) -> list[str]:
        """The classes that a stored vector marks."""
        return [name for name, mark in zip(self.classes, vector, strict=True) if mark]


def _vocabulary(label: Label | LabelList) -> str:
    start = f", ids from {label.first_id}" if label.first_id else ""
    return f"{label.num_classes:,} {'class' if label.num_classes == 1 else 'classes'}{start}"
