"""What can go wrong with a stored dataset."""

import difflib
from collections.abc import Iterable

_LISTED = 30  # enough for most tables, and still a few lines of a terminal


class DatasetError(ValueError):
    """A dataset cannot be opened or read as asked. The message says what to do."""


class DamagedFile(DatasetError):
    """A manifest, schema or log entry is missing, or does not parse."""

    def __init__(self, file: str, problem: str) -> None:
        super().__init__(file, problem)
        self.file, self.problem = file, problem

    def __str__(self) -> str:
        return f"{self.file}: {self.problem}\nRestore it, or build the dataset again."


class DamagedShard(DatasetError):
    """A shard's bytes are not those that were written."""

    def __init__(self, shard: str, offset: int, problem: str) -> None:
        super().__init__(shard, offset, problem)
        self.shard, self.offset, self.problem = shard, offset, problem

    def __str__(self) -> str:
        return f"{self.shard}, offset {self.offset}: {self.problem}."


def escaped(text: str) -> str:
    """A user's text on one line, with nothing that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def inert(message: str) -> str:
    """A message of several lines, with nothing else that a terminal would act on."""
    return "\n".join(map(escaped, message.expandtabs().split("\n")))


def quoted(text: str, limit: int = 80) -> str:
    shown = text if len(text) <= limit else text[: limit - 1] + "…"
    return f'"{escaped(shown)}"'


def listed(names: Iterable[str]) -> str:
    """Quotes the first few names, and counts the rest."""
    names = list(names)
    rest = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(quoted, names[:_LISTED])) + rest


def suggestion(wrong: str, right: Iterable[str]) -> str:
    """Gives ` Did you mean "x"?`, or nothing if no name is close."""
    close = difflib.get_close_matches(wrong, list(right), n=1)
    return f" Did you mean {quoted(close[0])}?" if close else ""
