"""Turns a JSON document that holds a table into JSON Lines, in bounded memory.

An array is read once. An object is read twice: first to learn its shape, and then for its rows.
"""

import itertools
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import xxhash

from schemas.errors import listed, quoted

from ..core.errors import InvalidInput
from ..core.findings import FindingType
from ..core.limits import MAX_COLUMNS, too_many_columns
from .json_cursor import Cursor
from .source import InputFile
from .text import text_blocks

JSON_SHAPE = FindingType("json_shape", "note", "The records of {some_files}, are {detail}.")

_SPARK_PART = re.compile(r"(?s)(.*/)?part-[^/]*")
_ROW_LABEL = re.compile(r"-?\d+(\.\d+)?|\d{4}-\d\d-\d\d.*")
_DATA_KEYS = ("data", "rows", "values", "records", "results", "items")
_YEAR = re.compile("(1[89]|2[01])[0-9]{2}")
_HELD = 16 << 20  # characters of values, while columns are turned into rows
_CELL_COST = 64  # what holding a value costs beyond its text


@dataclass
class _Member:
    """The outline of one value of the outer object."""

    opening: str
    count: int = 0
    first: str = ""  # the opening of its first item
    keys: int = 0  # a hash of its own keys, in order
    are_labels: bool = True  # its keys are like those of rows
    are_counted: bool = True  # they are 0, 1, 2 and so on
    size: int = 0


@dataclass
class _Outline:
    members: dict[str, _Member] = field(default_factory=dict)  # the first MAX_COLUMNS
    outer: _Member = field(default_factory=lambda: _Member("{"))
    are_alike: bool = True  # all members are objects with the same keys


def is_document(file: InputFile) -> bool:
    """Whether it is one JSON value, and not one on each line."""
    blocks = text_blocks(file)
    start = next(blocks, "").lstrip("\ufeff \t\r\n")
    if not start.startswith("{"):
        return start.startswith("[")
    if _SPARK_PART.fullmatch(file.path) or re.match(r"[^\r\n]*\}[ \t]*[\r\n]\s*\{", start):
        return False
    cursor = Cursor(itertools.chain([start], blocks), file.source)
    try:
        is_flat = True
        for _ in cursor.members():
            is_flat &= cursor.peek() not in "[{"
            cursor.skip()
    except InvalidInput:  # in JSON Lines, a bad first line is only a reject
        return not re.match(r"[^\r\n]*[\r\n]+\{", start)
    is_one_of_many = is_flat and not file.named and "\n" not in start.rstrip()
    return not cursor.peek() and not is_one_of_many


def records_of(file: InputFile) -> tuple[str, Iterator[str]]:
    """Words for where the records are, or "" for a plain array; and each as a line of JSON."""
    cursor = _open(file)
    if cursor.peek() == "[":
        return "", _whole_array(cursor, file)
    outline = _outline(cursor)
    members, orient = outline.members, file.settings.orient
    tables = [key for key, one in members.items() if (one.opening, one.first) == ("[", "{")]
    for key in _DATA_KEYS if not tables else ():
        is_split = members.keys() - {"index"} == {"columns", key}
        if is_split and all(one.opening == "[" for one in members.values()):
            return f'the rows of "{key}", named by "columns"', _split(file, key, "index" in members)
    if any(
        members[key].opening == "[" and not members[key].count
        for key in members.keys() & _DATA_KEYS
    ):
        tables = []  # its records are none, whatever else it lists
    shapes = {(one.opening, one.count) for one in members.values()}
    if len(tables) == 1 and (len(shapes) > 1 or len(members) == 1):
        others = [key for key in members if key != tables[0]]
        where = f"the items of {quoted(tables[0])}"
        where += f". Left out: {listed(others)}" if others else ""
        return where, _objects(_at(file, tables[0]).values(), file)
    is_square = len(shapes) == 1 and all(one.count for one in members.values())
    if is_square and not tables and shapes.pop()[0] == "[":
        return "the rows of its lists, each a column", _by_columns(file, outline, False)
    first = next(iter(members.values()), _Member(""))
    are_objects = bool(members) and all(one.opening == "{" for one in members.values())
    are_years = all(map(_YEAR.fullmatch, members)) and not first.are_labels  # as often columns
    if not (orient or are_years) and outline.outer.are_labels != first.are_labels:
        orient = "index" if outline.outer.are_labels else "columns"
    if orient == "index" and are_objects:
        return "its values. If those are columns, give --orient columns", _by_index(
            file, outline.outer.are_counted
        )
    if orient == "columns" and are_objects and outline.are_alike:
        return "the rows of its objects. If those are rows, give --orient index", _by_columns(
            file, outline, True
        )
    if are_objects and outline.are_alike and first.count and len(members) > 1:
        raise InvalidInput(
            f"{file.source}: its keys, {listed(list(members)[:3])}, could name columns or rows.\n"
            "Give --orient columns, or --orient index for rows."
        )
    held = f"It has several arrays of objects: {listed(tables)}" if len(tables) > 1 else ""
    held = held or f"Its keys are {listed(members)}"
    raise InvalidInput(
        f"{file.source} is a JSON document that is not a table. {held}.\nWrite its records as an "
        "array of objects, as with: jq .KEY IN.json > OUT.json. If it is one record, put it on "
        "one line of a .jsonl file."
    )


def _open(file: InputFile) -> Cursor:
    return Cursor(text_blocks(file), file.source)


def _at(file: InputFile, key: str) -> Cursor:
    """A cursor before one value of the outer object."""
    cursor = _open(file)
    for _ in itertools.takewhile(key.__ne__, cursor.members()):
        cursor.skip()
    return cursor


def _outline(cursor: Cursor) -> _Outline:
    outline, first = _Outline(), None
    for key in cursor.members():
        member = _Member(opening := cursor.peek())
        if opening == "[":
            for _, text in cursor.values():
                member.first, member.count = member.first or text[0], member.count + 1
                member.size += len(text) + _CELL_COST
        elif opening == "{":
            for inner in cursor.members():
                _count_key(member, inner)
                member.size += len(cursor.value()[1]) + _CELL_COST
        else:
            cursor.value()
        if key in outline.members:
            raise InvalidInput(f"{cursor.source} has the key {quoted(key)} twice. Rename one.")
        first = first or member
        outline.are_alike &= (member.opening, member.keys) == ("{", first.keys)
        _count_key(outline.outer, key)
        if len(outline.members) < MAX_COLUMNS:
            outline.members[key] = member
    cursor.require_end()
    return outline


def _count_key(member: _Member, key: str) -> None:
    member.are_counted &= key == str(member.count)
    member.are_labels &= member.are_counted or bool(_ROW_LABEL.fullmatch(key))
    member.keys = xxhash.xxh3_64_intdigest(key.encode(errors="replace"), member.keys)
    member.count += 1


def _whole_array(cursor: Cursor, file: InputFile) -> Iterator[str]:
    values, settings = cursor.values(), file.settings
    for first, text in values:
        rows = itertools.chain([(first, text)], values)
        if isinstance(first, dict):
            yield from _objects(rows, file)
            continue
        if not isinstance(first, list):
            raise InvalidInput(
                f"{file.source} is a JSON document that is not a table: its items are like "
                f'{quoted(text)}.\nMake each an object, as with: jq "map({{value: .}})" IN.json'
            )
        if settings.header is None and all(isinstance(cell, str) for cell in first):
            raise InvalidInput(
                f"{file.source}: the first row could be a header or a record: {listed(first[:6])}."
                "\nGive --header yes or --header no."
            )
        names = [f"column_{n + 1}" for n in range(len(first))]
        if settings.header == "yes":
            names, rows = list(map(str, first)), itertools.chain(values)
        yield from _named(rows, settings.column_names or names, file)
    cursor.require_end()


def _objects(items: Iterable[tuple[object, str]], file: InputFile) -> Iterator[str]:
    """An array among the objects may be the real table, so it is not left to be one reject."""
    for number, (item, text) in enumerate(items):
        if isinstance(item, list) and item:
            raise InvalidInput(
                f"{file.source} is a JSON document that is not a table: its item {number} is an "
                f"array, among objects.\nIf that holds the records, take it out, as with: jq "
                f"'.[{number}]' IN.json > OUT.json"
            )
        yield text


def _named(
    rows: Iterable[tuple[object, str]], names: Sequence[object], file: InputFile
) -> Iterator[str]:
    """Makes an object of each row that is an array."""
    keys = [json.dumps(str(name)) for name in names]
    for number, (row, _) in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(keys):
            raise InvalidInput(
                f"{file.source}: row {number} does not have {len(keys)} values, one for each "
                "column.\nCorrect it."
            )
        yield _object(zip(keys, map(json.dumps, row), strict=True))


def _object(pairs: Iterable[tuple[str, str]]) -> str:
    return "{" + ",".join(f"{key}:{text}" for key, text in pairs) + "}"


def _with_index(label: str, record: str) -> str:
    """`label` is JSON. pandas writes a number as text where it is a key."""
    label = label[1:-1] if re.fullmatch(r'"(0|-?[1-9][0-9]{0,17})"', label) else label
    if not record.startswith("{"):
        return record
    name = "level_0" if '"index"' in record and "index" in json.loads(record) else "index"
    return f'{{"{name}":{label}' + ("," if record[1:-1].strip() else "") + record[1:]


def _split(file: InputFile, key: str, has_index: bool) -> Iterator[str]:
    names = [name for name, _ in _at(file, "columns").values()]
    records = _named(_at(file, key).values(), names, file)
    if not has_index or all(at == n for n, (at, _) in enumerate(_at(file, "index").values())):
        return records
    labels = (text for _, text in _at(file, "index").values())
    return (_with_index(next(labels, "null"), record) for record in records)


def _by_index(file: InputFile, is_counted: bool) -> Iterator[str]:
    cursor = _open(file)
    for key in cursor.members():
        record = cursor.value()[1]
        yield record if is_counted else _with_index(json.dumps(key), record)


def _by_columns(file: InputFile, outline: _Outline, has_keys: bool) -> Iterator[str]:
    """Sets each column aside in blocks of rows, and then reads one block of each at a time."""
    if outline.outer.count > MAX_COLUMNS:
        raise too_many_columns(file.source)
    first, cursor = next(iter(outline.members.values())), _open(file)
    step = max(1, _HELD * first.count // max(1, sum(m.size for m in outline.members.values())))
    keys, has_index = list(map(json.dumps, outline.members)), has_keys and not first.are_counted
    with tempfile.TemporaryFile() as aside:
        columns: list[list[int]] = []
        for _ in cursor.members():
            rows = cursor.members() if has_keys else cursor.items()
            cells = ((None if columns else label, cursor.value()[1]) for label in rows)
            offsets = []
            while block := list(itertools.islice(cells, step)):
                offsets.append(aside.tell())
                pickle.dump(block, aside)
            columns.append(offsets)
        for places in zip(*columns, strict=True):
            blocks = []
            for offset in places:
                aside.seek(offset)
                blocks.append(pickle.load(aside))
            for row in zip(*blocks, strict=True):
                record = _object(zip(keys, (text for _, text in row), strict=True))
                yield _with_index(json.dumps(row[0][0]), record) if has_index else record
