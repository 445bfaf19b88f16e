"""Tells `.txt` files that are documents from those that are tables."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal

from ..core.errors import InvalidInput
from ..settings.inputs import FileSettings
from ..sources import CSV, SOURCES, TEXTS, Source
from .inputs import Input

Look = Literal["table", "prose", "words", "doubtful"]

_LINES = 50
_MOSTLY = 0.8  # of a file's lines, or of the files; the rest may be a title, or chance
_SENTENCE = 5  # words
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def text_or_table(
    one: Input, heads: Mapping[str, bytes], are_named: bool, before: Collection[str] | None
) -> Source | None:
    """The source for an input's text files; None if they are to be known by their bytes.

    `heads` are the starts of some `.txt` files. Those that the user has named, or matched with a
    glob, are tables unless they are plainly not. `before` are the previous version's sources.
    """
    table, settings = None if are_named else CSV, one.settings
    known = sum(any(source.recognizes(head) for source in SOURCES) for head in heads.values())
    if known * 2 > len(heads):
        return None
    if settings.delimiter or settings.header or settings.column_names:
        return table
    if before is not None and (TEXTS.noun in before or CSV.noun in before or are_named):
        return TEXTS if TEXTS.noun in before else table
    looks = {path: _look(head, settings) for path, head in heads.items()}
    counts, most = Counter(looks.values()), _MOSTLY * len(looks)
    if are_named and counts["prose"] < most:
        return None
    texts = counts["prose"] + counts["words"]
    if (texts >= most or (texts > counts["doubtful"] and not counts["table"])) and not one.file:
        return TEXTS
    if counts["table"] == len(looks):
        return table
    odd = next((path for path, look in looks.items() if look in ("table", "doubtful")), one.text)
    raise _question(odd)


def ask_if_prose(one: Input, heads: Mapping[str, bytes], before: Collection[str] | None) -> None:
    """For files of no known suffix that a glob has matched, and that would be read as tables."""
    heads = {path: head for path, head in heads.items() if b"\0" not in head}
    if heads and text_or_table(one, heads, True, before) is TEXTS:
        raise _question(next(iter(heads)))


def _question(path: str) -> InvalidInput:
    return InvalidInput(
        f"{path} could be text or a table.\nFor a record of each file, give --layout text; of each "
        "line, --layout lines. For a table, give --header yes or --header no."
    )


def _look(head: bytes, settings: FileSettings) -> Look:
    text = head.decode(settings.encoding, "replace").replace("\0", "")
    lines = [line for line in re.split("[\r\n]", text) if line.strip() and line[0] != "#"]
    lines = lines[: min(_LINES, len(lines) - 1) if len(lines) > 3 else None]  # the last may be cut
    if not lines:
        return "words"
    looks = {_split_at(delimiter, lines) for delimiter in ("\t", ",", ";", "|", "::", None)}
    if "table" in looks or "doubtful" in looks:
        return "table" if "table" in looks else "doubtful"
    counts = [len(line.split()) for line in lines]
    if sum(counts) < _SENTENCE * len(lines):
        return "words"
    return "words" if len(lines) > 2 and counts[0] == 1 == counts.count(1) else "prose"  # a header?


def _split_at(delimiter: str | None, lines: list[str]) -> Look | None:
    """What the lines look like if this separates cells. None stands for any spaces."""
    if delimiter is None or len(delimiter) > 1:
        rows = [line.split(delimiter) for line in lines]
    else:
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    rows = [row for row in rows if len(row) == width]
    if count < _MOSTLY * len(lines) or (delimiter and width == 1):
        return None
    numbers = [[bool(_NUMBER.fullmatch(cell.strip())) for cell in row] for row in rows[1:] or rows]
    has_numbers = any(map(all, zip(*numbers, strict=True)))
    if delimiter is None:
        if sum(map(sum, numbers)) * 2 <= width * len(numbers):
            return None
        return "table" if count > 1 and width > 1 else "doubtful"
    later = [cell for row in rows for cell in row[1:]]
    is_spaced = delimiter in ",;" and sum(cell[:1] == " " for cell in later) * 2 > len(later)
    if count == 1:
        return "doubtful" if not is_spaced and (has_numbers or delimiter == "\t") else None
    if delimiter == "\t" and not any(row[0] for row in rows):  # paragraphs
        return None
    if not is_spaced or (has_numbers and count > 2):
        return "table"
    is_terse = all(len(cell.split()) < _SENTENCE - 1 for row in rows for cell in row)
    return "doubtful" if is_terse and count > 2 else None
