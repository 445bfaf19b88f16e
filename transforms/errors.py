"""The two ways in which input can be bad. Any other exception is a bug, and stops the job."""

import shlex
from dataclasses import dataclass

from schemas.errors import escaped


class InvalidInput(ValueError):
    """The input cannot be read as asked. The message names the place and the remedy."""


@dataclass
class Reject(Exception):
    """One record is bad. `reason` is a stable code, and `message` says what to do."""

    reason: str
    message: str

    def as_sentence(self) -> "Reject":
        return Reject(self.reason, self.message[:1].upper() + self.message[1:])


def place(source: str, line: int | None) -> str:
    """Names a file, or a line of it, with nothing that a terminal would act on."""
    return escaped(source if line is None else f"{source}, line {line}")


def type_flag(name: str) -> str:
    """The start of a --type flag for this column, safe to paste into a shell."""
    return f"--type {shlex.quote(name)}=" if name.isprintable() else "--type COLUMN="
