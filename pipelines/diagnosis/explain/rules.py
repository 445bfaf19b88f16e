"""A rule answers only if the files hold what would cause the message, so that it never guesses."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..examine import Examination
from ..features import Feature


@dataclass(frozen=True)
class Explanation:
    cause: str
    lines: tuple[str, ...] = ()  # of code, to use in place of the reader's own
    feature: str | None = None


@dataclass(frozen=True)
class Case:
    text: str
    found: Examination
    features: Sequence[Feature]

    def named(self, key: str) -> list[Feature]:
        return [feature for feature in self.features if feature.key == key and feature.types]

    def holding(self, *sorts: str) -> list[Feature]:
        return [feature for feature in self.features if feature.holds in sorts]


Answers = Iterator[Explanation]
Answerer = Callable[[re.Match[str], Case], Answers]
PROTO_NAMES = {"float": "float32", "double": "float64", "half": "float16", "bytes": "string"}


@dataclass(frozen=True)
class Rule:
    patterns: tuple[str, ...]
    answer: Answerer


def rule(*patterns: str) -> Callable[[Answerer], Rule]:
    return lambda answer: Rule(patterns, answer)


def about(feature: Feature, cause: str, *lines: str | None) -> Explanation:
    return Explanation(f"Feature {feature.name} {cause}", tuple(filter(None, lines)), feature.key)
