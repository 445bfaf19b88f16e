"""Finds the features that give a raw array's size: its height and width, or its shape."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_AXES = {
    "height": "height|h|n?rows?",
    "width": "width|w|n?cols?|columns",
    "depth": "depth|d|slices|frames",
    "channels": "n?channels?|c|bands",
    "shape": "shape|dims|size|len|length",
}
_NAME = re.compile(
    r"(?is)(.*[\W_]|.*(?-i:[a-z](?=[A-Z]))|)(?:"
    + "|".join(f"(?P<{axis}>{words})" for axis, words in _AXES.items())
    + ")"
)


@dataclass
class Sizing:
    """A guess that an array's bytes are `factor` times the product of some features' values."""

    keys: tuple[str, ...]
    ranks: tuple[int, ...]  # how many values each has
    complete: bool  # they seem to name every axis, channels too
    factor: int
    misses: int = 0
    first_miss: Any = None

    def check(self, size: int, features: Any, place: Any) -> None:
        lists = [_integers(features, key) for key in self.keys]
        product = math.prod(map(math.prod, lists))
        if tuple(map(len, lists)) != self.ranks or product * self.factor != size:
            self.misses, self.first_miss = self.misses + 1, self.first_miss or place


def names_an_axis(key: str) -> bool:
    return bool(_NAME.fullmatch(key))


def sizings(size: int, features: Any) -> Iterator[Sizing]:
    """Every guess that fits one record."""
    families: dict[str, dict[str, str]] = {}
    for key in sorted(features):
        if (match := _NAME.fullmatch(key)) and _integers(features, key):
            family = re.sub(r"(?i)(^|(?<=[\W_]))(n|num)_$", "", match[1])
            families.setdefault(family, {})[str(match.lastgroup)] = key
    for axes in families.values():
        for wanted in (
            ("depth", "height", "width", "channels"),
            ("height", "width", "channels"),
            ("height", "width", "depth"),
            ("height", "width"),
            ("shape",),
        ):
            if all(axis in axes for axis in wanted):
                keys = tuple(axes[axis] for axis in wanted)
                lists = [_integers(features, key) for key in keys]
                ranks, values = tuple(map(len, lists)), [n for one in lists for n in one]
                if len(values) <= 8 and min(values) > 0 and size % math.prod(values) == 0:
                    yield Sizing(keys, ranks, len(values) > 2, size // math.prod(values))


def _integers(features: Any, key: str) -> list[int]:
    return features[key].int64_list.value[:9] if key in features else []
