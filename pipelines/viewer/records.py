"""What the pages ask of some records, whoever wrote them."""

import abc
import contextlib
import itertools
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

from schemas.drawing.glance import Glance
from schemas.foreign import Fault

Numbered = tuple[int, bytes | Fault]

SOURCE = "\0source"  # stands for a feature's name in a filter


@dataclass(frozen=True)
class Cell:
    text: str
    type: str = ""
    is_audio: bool = False
    is_missing: bool = False


@dataclass(frozen=True)
class Step:
    """How far one slice of a search came."""

    found: list[int] = field(default_factory=list)
    at: int = 0  # the next record to look at
    share: float = 0  # of all that there is to search
    is_over: bool = False


class Records(abc.ABC):
    """Numbered from 0. One of these serves all requests, from several threads."""

    count: int | None  # None while it is unknown
    features: list[str]
    has_pictures: bool
    skips: float = 0  # so many records cost less to pass over than opening anew does
    notes: tuple[str, ...] = ()  # any guess that its pictures rest on

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._resting: tuple[int, Iterator[Numbered]] | None = None

    def read(self, start: int, needed: int | None = None) -> Generator[Numbered]:
        """Goes on where the last reader stopped, if that is not far back: gzip cannot seek."""
        with self._lock:
            resting, self._resting = self._resting, None
        is_near = resting and 0 <= start - resting[0] <= self.skips
        rest = resting[1] if resting and is_near else self.open(start, needed)
        try:
            for number, payload in rest:
                if number >= start:
                    start = number + 1
                    yield number, payload
        except GeneratorExit:
            self._resting = start, rest
            raise

    def pick(self, numbers: list[int]) -> Iterator[Numbered]:
        """These records, whose numbers rise."""
        for number in numbers:
            with contextlib.closing(self.read(number, 1)) as rest:
                yield from list(itertools.islice(rest, 1))

    @abc.abstractmethod
    def open(self, start: int, needed: int | None) -> Iterator[Numbered]: ...

    @abc.abstractmethod
    def share_before(self, number: int) -> float: ...

    @abc.abstractmethod
    def origin(self, number: int) -> str: ...

    @abc.abstractmethod
    def find_source(self, text: str, start: int, most: int, deadline: float) -> Step:
        """Records whose file has this text in its path, and which are at any line after it."""

    @abc.abstractmethod
    def glance(self, payload: bytes) -> Glance: ...

    @abc.abstractmethod
    def cells(self, payload: bytes, most: int | None = None) -> dict[str, Cell]: ...

    @abc.abstractmethod
    def sound(self, payload: bytes, feature: str) -> bytes | None:
        """A WAV file."""

    @abc.abstractmethod
    def matcher(self, feature: str, text: str) -> Callable[[Any], bool]:
        """Tells from a parsed record whether it passes. Raises DatasetError."""

    def choices(self) -> dict[str, list[str]]:
        """The classes of each feature that has some."""
        return {}
