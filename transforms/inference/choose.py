"""Chooses one column's encoder, from its tally and from what the user says of it."""

from dataclasses import dataclass
from typing import cast

import pyarrow as pa

from schemas.errors import quoted
from schemas.kinds.timestamp import Unit

from ..core.batch import Spelling
from ..core.errors import InvalidInput, type_flag
from ..core.findings import Finding, FindingType, count_of
from ..core.summary import Seen
from ..features import (
    Encoder,
    GridEncoder,
    ImageEncoder,
    LabelEncoder,
    LabelListEncoder,
    ListEncoder,
    MaskEncoder,
    NumberOrTextEncoder,
    ScalarEncoder,
    TensorEncoder,
    TimeEncoder,
)
from ..features.label import issued_before
from ..features.number_or_text import Choice
from ..job.job import Job
from ..parsing.forms import LISTS, MISSING, NUMBERS, TIMES, Form, classify
from ..parsing.paths import find_file
from ..parsing.plain import plain_text
from ..stats.columns import ColumnTally
from . import column_types as types
from .passthrough import passthrough_encoder
from .time_types import date_order, dates_read

PATHS_AS_BYTES = FindingType("paths_as_bytes", "warning")
READ_AS_MISSING = FindingType("read_as_missing", "note")
THOUSANDS_MARKED = FindingType("thousands_marked", "note")

_FILES: dict[str, type[Encoder]] = {
    "image": ImageEncoder,
    "mask": MaskEncoder,
    "array": TensorEncoder,
}


@dataclass(frozen=True)
class ColumnOptions:
    """What the settings, or a saved schema, say of one column."""

    type: str | None = None
    is_target: bool = False
    detail: str = ""  # a timestamp's unit, or the dtype of a list's or a tensor's items
    separator: str | None = None
    classes: tuple[str, ...] = ()
    first_id: int = 0
    is_set: bool = False  # a class counts once in each list
    needs_numbers: bool = False  # so a code among integers is a reject, and not a sign of text
    settles_late: bool = False  # no step before Decide needs to know if it is numbers or text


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
    if "passthrough" in column.roles:
        return Chosen(passthrough_encoder(column.name, key, column, options.type, job))
    kind = options.type or _by_role(column, options)
    if kind is not None:
        found = _declared(column, kind, options, before)
        findings = _conversions(column, found) + _paths_as_bytes(column, found, job)
        return Chosen(_encoder(key, column, found, options, True, job), findings)
    found = types.settle_type(column, before)
    if before is None and not options.needs_numbers:
        found = types.with_codes(column, found)
    findings = ((found.finding,) if found.finding else ()) + _conversions(column, found)
    known = types.has_values(column) and not (
        found.lost_paths or column.dtypes or types.has_only_empty_lists(column)
    )
    encoder = _encoder(key, column, found, options, False, job)
    is_open = options.settles_late and found.type == "string" and before != "string"
    if is_open and types.may_be_numbers(column):
        number = types.InferredType(types.number_dtype(column.cells))
        if before in types.NUMERIC and types.InferredType(before).rank > number.rank:
            number = types.InferredType(before)
        scalar = ScalarEncoder(column.name, (key,), number.type)
        as_number = Choice(number.type, scalar, _conversions(column, number))
        as_text = Choice("string", encoder, findings)
        return Chosen(NumberOrTextEncoder(column.name, (key,), as_number, as_text))
    return Chosen(encoder, findings, found.name if known else None, found.lost_paths)


def _by_role(column: ColumnTally, options: ColumnOptions) -> str | None:
    if options.separator or options.classes or "label" in column.roles:
        return "class"
    if "path" in column.roles:  # also when a function passes it on
        return "string"
    if "file" in column.roles and column.cells.count(Form.ARRAY_PATH):
        return "array"
    return "image" if column.roles & {"image", "file"} else None


def _declared(
    column: ColumnTally, kind: str, options: ColumnOptions, before: str | None
) -> types.InferredType:
    came = types.typed_as(column) if column.dtypes else None
    if came and not _can_become(came, kind):
        raise InvalidInput(
            f"{type_flag(column.name)}{kind}: {quoted(column.name)} came typed as {came.name}, "
            "and cannot become that.\nLeave out the flag, or save it so."
        )
    cells, items = column.cells, column.items
    listed = came.type == "list" if came else cells.count(*LISTS) * 2 > _filled(column)
    if kind == "timestamp":
        unit = options.detail or (came.detail if came and came.type == kind else "us")
        return types.InferredType(kind, unit, order=date_order(column, types.order_in(before)))
    if kind == "list":
        return types.InferredType(kind, options.detail)
    if kind == "array" and listed and not came:
        return types.InferredType("grid", options.detail or types.number_dtype(items))
    if kind in types.NUMERIC and not came:
        types.require_decimal_mark(column)
        if cells.count(Form.GRID) and listed:
            return types.InferredType("grid", kind)
    if listed and (kind in ("class", "bool", *types.NUMERIC) or (came and kind != "array")):
        return types.InferredType("list", kind)
    return types.InferredType(kind)


def _filled(column: ColumnTally) -> int:
    return seen.count if (seen := column.cells.besides(*MISSING)) else 0


def _can_become(came: types.InferredType, kind: str) -> bool:
    if came.type in ("array", "grid"):
        return kind in _FILES
    if came.type == "list":
        return kind not in (*_FILES, "timestamp")
    if came.type == "bytes":
        return kind in (*_FILES, "bytes", "string")
    return kind != "list" and (came.type == "string" or kind not in _FILES)


def _encoder(
    key: str,
    column: ColumnTally,
    found: types.InferredType,
    options: ColumnOptions,
    declared: bool,
    job: Job,
) -> Encoder:
    name, keys, kind = column.name, (key,), found.type
    texts_to_predict = options.is_target and not declared and "string" in (kind, found.detail)
    if kind == "class" or found.detail == "class" or texts_to_predict:
        categories = min(column.categories) if len(column.categories) == 1 else ()
        if kind == "list" or options.separator:
            return LabelListEncoder(
                name,
                keys,
                classes=options.classes,
                first_id=options.first_id,
                separator=options.separator,
                categories=categories,
                is_set=options.is_set,
            )
        numeric = _is_numeric_label(key, column, options.classes, declared, job)
        return LabelEncoder(name, keys, numeric, options.classes, options.first_id, categories)
    if kind == "list":
        return ListEncoder(name, keys, found.detail, declared)
    if kind == "grid" or (kind == "array" and "lists" in column.roles):
        ranks = column.ranks or {1: 0}
        return GridEncoder(name, keys, found.detail, max(sorted(ranks), key=ranks.__getitem__))
    if kind == "timestamp":
        return TimeEncoder(name, keys, cast(Unit, found.detail), found.order, declared)
    if kind in _FILES:
        return _FILES[kind](name, keys)
    return ScalarEncoder(name, keys, kind, declared)


def _is_numeric_label(
    key: str, column: ColumnTally, classes: tuple[str, ...], declared: bool, job: Job
) -> bool:
    """Whether 1 and 1.0 are one class. Once classes have ids, the answer must not change."""
    former, issued = issued_before(key, column.name, job)
    known = pa.array(classes or issued, pa.string())
    if not plain_text(known, Spelling()).equals(known):
        return False
    if former in job.inherited.numeric_labels:
        return job.inherited.numeric_labels[former]
    if len(known) and classify(known, Spelling()).where(*NUMBERS).all():
        return bool(column.cells.span)
    others = column.cells.besides(Form.INTEGER, Form.DECIMAL, *MISSING)
    return declared and not others and bool(column.cells.span)


def _paths_as_bytes(
    column: ColumnTally, found: types.InferredType, job: Job
) -> tuple[Finding, ...]:
    seen = column.cells.besides(*MISSING) if found.type == "bytes" else None
    if seen is None:
        return ()
    roots = (f"{one.path_root}/" for one in job.settings.each_input() if one.path_root)
    if not any(find_file(seen.text, base, job.folder) for base in (seen.source, *roots)):
        return ()
    flag = type_flag(column.name)
    message = (
        f"It names files, such as {quoted(seen.text)} at {seen.place}, and only their names are "
        f"stored. For their content, give {flag}image or {flag}array, or read them in a "
        f"--transform. For their names, give {flag}string."
    )
    return (PATHS_AS_BYTES(column.name, message),)


def _conversions(column: ColumnTally, found: types.InferredType) -> tuple[Finding, ...]:
    """Notes on cells that are not stored as they are spelt."""
    notes, cells = [], column.cells
    if found.type == "timestamp" and cells.count(*TIMES):
        notes.append(dates_read(column, found.order))
    if found.type not in (*types.NUMERIC, "bool", "timestamp", "list", "grid"):
        return ()
    if seen := cells.forms.get(Form.NULL_WORD):
        message = (
            f"Read as missing: {count_of(seen.count, 'cell')}, such as {quoted(seen.text)} at "
            f"{seen.place}. To choose the words for that, give --null."
        )
        notes.append(READ_AS_MISSING(column.name, message))
    if seen := cells.grouped:
        message = (
            f"Thousands are marked, as in {quoted(seen.text)} at {seen.place}. If that is a "
            "decimal mark, give --decimal."
        )
        notes.append(THOUSANDS_MARKED(column.name, message))
    return tuple(notes)
