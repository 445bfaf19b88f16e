"""How the commands print. All text for people goes through here, since it may hold users' text."""

import sys
from collections.abc import Iterable, Iterator

from schemas import DatasetError
from schemas.errors import inert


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
