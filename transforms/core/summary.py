"""Summaries: counts that each worker makes of its records, and that merge in any order."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from .errors import place
from .findings import FindingType

K = TypeVar("K")
V = TypeVar("V")


def merged(left: Any, right: Any) -> Any:
    """Adds two values. None adds nothing, sets unite, and dicts add key by key."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, frozenset):
        return left | right
    if not isinstance(left, dict):
        return left + right
    both = dict(left)
    merge_into(both, right)
    return both


def merge_into(totals: dict[K, V], more: Mapping[K, V]) -> None:
    for key, value in more.items():
        totals[key] = merged(totals.get(key), value)


@dataclass(frozen=True)
class Summary:
    """Facts about some records. Two summaries merge field by field."""

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in dataclasses.fields(self)]
        return type(self)(*(merged(getattr(self, name), getattr(other, name)) for name in names))


@dataclass(frozen=True)
class Seen:
    """How often something was met, and its first example in the input's order."""

    count: int
    sequence: int
    source: str
    line: int | None = None
    text: str = ""

    def __add__(self, other: "Seen") -> "Seen":
        first = min(self, other, key=lambda seen: (seen.sequence, seen.text))
        return Seen(self.count + other.count, first.sequence, first.source, first.line, first.text)

    @property
    def place(self) -> str:
        return place(self.source, self.line)


@dataclass(frozen=True)
class Span:
    """The least and greatest of some numbers."""

    low: float
    high: float

    def __add__(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high))

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


# What the steps count on their way, by the type of its finding and its feature.
Notes = dict[tuple[FindingType, str | None], Seen]


def note(notes: Notes, what: FindingType, seen: Seen, feature: str | None = None) -> None:
    merge_into(notes, {(what, feature): seen})
