"""What a build tells the user about their data."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """An error refuses the build. `code` is stable, and `message` ends with what to do."""

    code: str
    severity: Severity
    feature: str | None
    message: str


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
