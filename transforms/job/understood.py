"""What a build took its input to be. It is shown, so that a misread layout is seen at once."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Classes:
    origin: str  # where their names came from
    total: int
    counts: dict[str, int]  # of the commonest, in order of id


@dataclass(frozen=True)
class Understood:
    input: str  # how it was read
    splits: str  # where they came from
    features: dict[str, str] = field(default_factory=dict)  # each one's type
    targets: tuple[str, ...] = ()
    classes: dict[str, Classes] = field(default_factory=dict)  # by feature
