"""Chooses one column's encoder, from its tally and from what the user says of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.kinds import Scalar

from ..core.batch import Spelling
from ..core.errors import InvalidInput, type_flag
from ..core.findings import Finding, FindingType, Severity, count_of
from ..core.suffixes import FILE_TYPES, READ_FROM_FILES
from ..core.summary import Seen
from ..features.encoder import Encoder
from ..features.feature_type import ColumnOptions, InferredType, TypedColumn, type_named
from ..features.number_or_text import Choice, NumberOrTextEncoder
from ..job.job import Job
from ..parsing.forms import LISTS, MISSING, NUMBERS, Form, classify
from ..parsing.paths import find_file
from ..parsing.plain import plain_text
from ..stats.columns import ColumnTally
from . import column_types as types
from .passthrough import passthrough_encoder

PATHS_AS_BYTES = FindingType("paths_as_bytes", "warning")
QUOTES_IGNORED = FindingType("quotes_ignored", "warning")
DECIMALS_RESPELT = FindingType("decimals_respelt", "note")
READ_AS_MISSING = FindingType("read_as_missing", "note")
THOUSANDS_MARKED = FindingType("thousands_marked", "note")


@dataclass(frozen=True)
class Chosen:
    encoder: Encoder
    findings: tuple[Finding, ...] = ()
    inheritable: str | None = None  # for the next build, if the type was inferred
    lost_paths: Seen | None = None


def choose_encoder(
    key: str, column: ColumnTally, options: ColumnOptions, before: str | None, job: Job
) -> Chosen:
    """`before` is the type that was inferred for the previous version."""
    if options.is_multi_hot and column.roles & {"passthrough", "objects", "mask"}:
        raise InvalidInput(
            f"--multi_hot: {quoted(column.name)} is stored as it came, and is no class label.\n"
            "Leave it out of --multi_hot, or make a column of classes in a --transform."
        )
    if "passthrough" in column.roles:
        return Chosen(passthrough_encoder(column.name, key, column, options.type, job))
    kind = options.type or _by_role(column, options)
    if kind is not None:
        found = _declared(column, kind, options, before)
    else:
        found = types.settle_type(column, before)
        was = job.inherited.feature_of(key)
        if column.dtypes and found.type == "audio" and isinstance(was, Scalar):
            found = InferredType("string")  # typed text has no `before`
        if before is None and not options.needs_numbers:
            found = types.with_codes(column, found)
    typed = TypedColumn(
        key, column, found, options, kind is not None, job.image_cache, job.settings.audio
    )
    chosen = _choice(typed, job)
    if typed.is_declared:
        return Chosen(chosen.encoder, chosen.findings + _paths_as_bytes(column, found, job))
    is_open = options.settles_late and found.type == "string" and before != "string"
    if is_open and types.may_be_numbers(column):
        widths = InferredType(types.number_dtype(column.cells)), InferredType(before or "")
        number = _choice(replace(typed, type=max(widths, key=types.rank)), job)
        return Chosen(NumberOrTextEncoder(column.name, (key,), number, chosen))
    is_known = types.has_values(column) and not (
        found.lost_paths or column.dtypes or types.has_only_empty_lists(column)
    )
    return Chosen(
        chosen.encoder, chosen.findings, found.name if is_known else None, found.lost_paths
    )


def _choice(column: TypedColumn, job: Job) -> Choice:
    found, entry = column.type, type_named(column.type.type)
    findings: tuple[Finding, ...] = (found.finding,) if found.finding else ()
    findings += (*entry.findings(column), *_json_spellings(column))
    if entry.reads_null_words or found.type in (*types.NUMERIC, "bool", "grid"):
        findings += _conversions(column.tally, column.is_declared, found.type == "list")
    is_text_to_predict = column.options.is_target and "string" in (found.type, found.detail)
    if "class" in (found.type, found.detail) or (is_text_to_predict and not column.is_declared):
        options = replace(column.options, is_numeric=_is_numeric_label(column, job))
        entry = type_named("multi_hot" if options.is_multi_hot else "class")
        column = replace(column, options=options)
    return Choice(found.type, entry.encoder(column), findings)


def _by_role(column: ColumnTally, options: ColumnOptions) -> str | None:
    if annotated := column.roles & {"objects", "mask"}:
        return min(annotated)
    if options.separator or options.is_multi_hot or options.classes or "label" in column.roles:
        return "class"
    if "key" in column.roles and column.cells.paths:  # the record has that file already
        return "string"
    if column.roles & {"path", "text"}:  # also when a function passes it on
        return "string"
    if "audio" in column.roles:
        return "audio"
    if "file" in column.roles and (
        others := [t for t in column.cells.paths if FILE_TYPES[t] != FILE_TYPES["image"]]
    ):
        return others[0]
    return "image" if column.roles & {"image", "file"} else None


def _declared(
    column: ColumnTally, kind: str, options: ColumnOptions, before: str | None
) -> InferredType:
    if ("objects" in column.roles) != (kind == "objects"):
        raise InvalidInput(
            f"{type_flag(column.name)}{kind}: {quoted(column.name)} cannot become that.\nLeave "
            "out the flag."
        )
    came = types.typed_as(column) if column.dtypes else None
    if came and not _can_become(came, kind):
        raise InvalidInput(
            f"{type_flag(column.name)}{kind}: {quoted(column.name)} came typed as {came.name}, "
            "and cannot become that.\nLeave out the flag, or save it so."
        )
    cells, items = column.cells, column.items
    listed = came.type == "list" if came else cells.count(*LISTS) * 2 > cells.others()
    previous = InferredType.named(before) if before else None
    if found := type_named(kind).declared(column, options.detail, came, previous):
        return found
    if kind == "array" and listed and not came:
        return InferredType("grid", options.detail or types.number_dtype(items))
    if kind in types.NUMERIC and cells.are_spaced_numbers:
        return InferredType("list", kind)
    if kind in types.NUMERIC and not came:
        types.require_decimal_mark(column)
        if cells.count(Form.GRID) and listed:
            return InferredType("grid", kind)
    if listed and (kind in ("class", "bool", *types.NUMERIC) or (came and kind != "array")):
        return InferredType("list", kind)
    return InferredType(kind)


def _can_become(came: InferredType, kind: str) -> bool:
    if came.type in ("array", "grid"):
        return kind in FILE_TYPES
    if came.type == "list":
        return type_named(kind).takes_lists
    if came.type == "bytes":
        return kind in (*READ_FROM_FILES, "bytes", "string")
    return kind != "list" and (came.type == "string" or kind not in READ_FROM_FILES)


def _is_numeric_label(column: TypedColumn, job: Job) -> bool:
    """Whether 1 and 1.0 are one class. Once classes have ids, the answer must not change."""
    former, cells = job.former_label(column.key, column.tally.name), column.tally.cells
    known = pa.array(column.options.classes or job.issued_classes(former), pa.string())
    if not plain_text(known, Spelling()).equals(known):
        return False
    if former in job.inherited.numeric_labels:
        return job.inherited.numeric_labels[former]
    if len(known) and classify(known, Spelling()).where(*NUMBERS).all():
        return bool(cells.span)
    if classify(known.filter(pc.match_substring(known, ",")), Spelling(",")).where(*NUMBERS).any():
        return False  # the list has such as 3,1, which no number's plain text would match
    return column.is_declared and not cells.others(Form.INTEGER, Form.DECIMAL) and bool(cells.span)


def _paths_as_bytes(column: ColumnTally, found: InferredType, job: Job) -> tuple[Finding, ...]:
    seen = column.cells.besides(*MISSING) if found.type == "bytes" else None
    if seen is None:
        return ()
    roots = (f"{one.path_root}/" for one in job.settings.each_input() if one.path_root)
    if not any(find_file(seen.text, base, job.folder) for base in (seen.source, *roots)):
        return ()
    flag = type_flag(column.name)
    message = (
        f"It names files, such as {quoted(seen.text)} at {seen.place}, and only their names are "
        f"stored. For their bytes, give {flag}file; to decode them, {flag}image, audio or "
        f"array. For their names, give {flag}string."
    )
    return (PATHS_AS_BYTES(column.name, message),)


def _conversions(column: ColumnTally, is_declared: bool, is_list: bool) -> tuple[Finding, ...]:
    """Notes on cells that are not stored as they are spelt."""
    notes, cells = [], column.cells
    if seen := cells.forms.get(Form.NULL_WORD):
        message = (
            f"Read as missing: {count_of(seen.count, 'cell')}, such as {quoted(seen.text)} at "
            f"{seen.place}. To choose the words for that, give --null."
        )
        notes.append(READ_AS_MISSING(column.name, message))
    if (seen := cells.grouped) and " " in seen.text and not is_list:
        message = (
            f"Spaces mark thousands, as in {quoted(seen.text)} at {seen.place}. If that is a list "
            "of numbers, put each such cell in brackets."
        )
        severity: Severity = "warning" if is_declared else "note"
        notes.append(THOUSANDS_MARKED(column.name, message, severity=severity))
    elif seen and not is_list:
        message = (
            f"Thousands are marked, as in {quoted(seen.text)} at {seen.place}. If that is a "
            "decimal mark, give --decimal."
        )
        notes.append(THOUSANDS_MARKED(column.name, message))
    return tuple(notes)


def _json_spellings(column: TypedColumn) -> Iterator[Finding]:
    """Findings for text that is stored as a number, and for numbers that are stored as text."""
    tally, stored = column.tally, column.type.type
    is_parsed = stored in (*types.NUMERIC, "bool", "list", "grid")
    if (seen := tally.cells.literal) and is_parsed and not column.is_declared:
        message = (
            f"Text among other values is read as if it had no quotes, as {quoted(seen.text)} at "
            f"{seen.place} is. Correct it, or give {type_flag(tally.name)}string."
        )
        yield QUOTES_IGNORED(tally.name, message)
    forms, stored = (
        (tally.items.forms, column.type.detail) if stored == "list" else (tally.cells.forms, stored)
    )
    if (seen := forms.get(Form.DECIMAL)) and tally.is_sparse and stored in ("string", "class"):
        message = (
            f"Decimals, such as {seen.text} at {seen.place}, are stored as text in their shortest "
            "spelling, so 3.10 gives 3.1. To keep a spelling, put it in quotes."
        )
        yield DECIMALS_RESPELT(tally.name, message)
