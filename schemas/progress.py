"""The interface through which long work reports its progress."""

from typing import Protocol


class Progress(Protocol):
    def expect(self, step: str, cost: int) -> None:
        """Adds to a step's work, in bytes."""

    def advance(self, step: str, cost: int) -> None:
        """Counts work as done. A cost of zero says that it has begun."""
