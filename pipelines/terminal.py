"""What the commands that read a dataset share in printing."""

import io
import sys
from collections.abc import Iterable, Iterator

from schemas import DatasetError


def escape_unprintable() -> None:
    """The data may not fit the terminal's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def failed(error: DatasetError | OSError, status: int | None = None) -> int:
    """Prints the error. The exit status is 2 for a wrong request, and 1 if storage failed."""
    print(f"Error: {error}", file=sys.stderr)
    return status or (2 if isinstance(error, DatasetError) else 1)


def in_columns(rows: Iterable[list[str]]) -> Iterator[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
