"""What a build tells the user about their data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from schemas.errors import escaped, quoted

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Example:
    """A record that shows what a finding is about."""

    source: str
    line: int | None = None


@dataclass(frozen=True)
class Finding:
    """An error refuses the build. `code` is stable, and `message` ends with what to do."""

    code: str
    severity: Severity
    feature: str | None
    message: str
    examples: tuple[Example, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", escaped(self.message))  # it may name a user's file


@dataclass(frozen=True)
class FindingType:
    """Declares a finding, beside the code that makes it. Call it to make one.

        DRIFT = FindingType("drift", "warning", threshold=0.1)
        yield DRIFT(feature, message)

    One with a `template` is counted in a step's notes instead, and worded by `checks.notes`.
    """

    code: str
    severity: Severity
    template: str = ""
    threshold: float | None = None  # the default, if the user may set one
    is_about_change: bool = False  # it compares with the baseline; an unchanged build omits it

    def __post_init__(self) -> None:
        FINDING_TYPES[self.code] = self

    def __call__(
        self,
        feature: str | None,
        message: str,
        examples: tuple[Example, ...] = (),
        severity: Severity | None = None,
    ) -> Finding:
        return Finding(self.code, severity or self.severity, feature, message, examples)


# By code. It is complete once the graph has been imported.
FINDING_TYPES: dict[str, FindingType] = {}


class _Placed(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def line(self) -> int | None: ...


def examples_of(records: Iterable[_Placed]) -> tuple[Example, ...]:
    return tuple(dict.fromkeys(Example(record.source, record.line) for record in records))


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Sequence[object], shown: int = 5) -> str:
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(quoted(str(name)) for name in names[:shown]) + rest


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for not all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.99 or share in (0, 1) else f"{share:.1%}"
