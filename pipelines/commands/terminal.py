"""How the commands print. All text for people goes through here, since it may hold users' text."""

import os
import sys
from collections.abc import Iterable, Iterator

from schemas import DatasetError
from schemas.errors import inert


def open_closed_streams() -> None:
    """A scheduler may close them. Then printing would fail, or go to the next file to be opened."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)


def say(*lines: object, aside: bool = False) -> None:
    """Prints lines, to stderr if `aside`, with escapes for all that a terminal would act on."""
    stream = sys.stderr if aside else sys.stdout
    text, encoding = inert("\n".join(map(str, lines))), stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def failed(error: DatasetError | OSError, status: int | None = None) -> int:
    """Prints the error. The exit status is 2 for a wrong request, and 1 if storage failed."""
    say(f"Error: {error}", aside=True)
    return status or (2 if isinstance(error, DatasetError) else 1)


def in_columns(rows: Iterable[list[str]]) -> Iterator[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
