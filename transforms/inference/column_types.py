"""The rules that choose a column's type from its tally."""

import re
from dataclasses import replace

import numpy as np

from schemas.errors import quoted
from schemas.fields import NUMBER_DTYPES

from ..core.errors import InvalidInput, option, type_flag
from ..core.findings import FindingType, Severity, count_of
from ..core.suffixes import FILE_TYPES
from ..core.summary import Seen
from ..features.feature_type import InferredType, feature_types, type_named
from ..features.scalar import kept_as_text, null_remedy, text_remedy
from ..parsing.forms import LISTS, MISSING, NUMBER_PATTERNS, NUMBERS, Form
from ..stats.columns import STRAY_SHARE, CellTally, ColumnTally

TYPE_KEPT = FindingType("type_kept", "note")
DTYPE_WIDENED = FindingType("dtype_widened", "note")
NUMBERS_AS_TEXT = FindingType("numbers_as_text", "warning")
PATHS_NOT_FOUND = FindingType("paths_not_found", "warning")

FLOAT32_EXACT, FLOAT64_EXACT = 2**24, 2**53  # past these, integers are rounded
NUMERIC = ("int64", "float32", "float64")


def rank(found: InferredType) -> int:
    """Higher for a number type that holds more, and negative for other types."""
    return NUMERIC.index(dtype) if (dtype := found.detail or found.type) in NUMERIC else -1


def settle_type(column: ColumnTally, before: str | None) -> InferredType:
    """The column's type, which is never narrower than it was in the previous version."""
    if before is None or column.dtypes:
        return infer_type(column)
    kept = InferredType.named(before)
    if not has_values(column) or (kept.type in ("list", "grid") and has_only_empty_lists(column)):
        return kept
    try:
        found = infer_type(column, kept)
    except InvalidInput:  # it asks about numbers or dates, and the column is text
        if before == "string":
            return kept
        raise
    if before in FILE_TYPES and found.lost_paths:
        return kept
    if before == "float32" and found.type == "int64" and column.cells.magnitude > FLOAT32_EXACT:
        return InferredType("float64")
    is_same_shape = kept.type == found.type or not (kept.detail or found.detail)
    was_wider = is_same_shape and rank(kept) > rank(found) >= 0
    if not was_wider and (before != "string" or found.type == "string"):
        return found
    message = (
        f"The column stays {before}, as in the previous version, though its values would now fit "
        f"{found.name}. To change that, give "
        f"{type_flag(column.name)}{NUMERIC[rank(found)] if rank(found) >= 0 else found.type}."
    )
    return replace(kept, finding=TYPE_KEPT(column.name, message))


def with_codes(column: ColumnTally, found: InferredType) -> InferredType:
    """Integers among which some have letters are all codes. So no such row is rejected."""
    if found.name == "int64" and column.cells.lettered and not column.dtypes:
        return _odd_numbers(column)
    return found


def may_be_numbers(column: ColumnTally) -> bool:
    """Whether a column that is text would be numbers without its odd cells."""
    cells = column.cells
    is_plain = not (column.dtypes or cells.count(Form.QUOTED))
    return is_plain and cells.are_mostly(*NUMBERS)


def has_values(column: ColumnTally) -> bool:
    return column.cells.besides(*MISSING) is not None


def has_only_empty_lists(column: ColumnTally, *also: Form) -> bool:
    """Whether it holds nothing but empty lists, and cells of these other forms."""
    return not (column.dtypes or column.items.forms or column.cells.besides(Form.LIST, *also))


def infer_type(column: ColumnTally, before: InferredType | None = None) -> InferredType:
    """A few odd cells do not change a column's type: they will be rejects."""
    cells = column.cells
    if column.dtypes and column.dtypes.keys() != {"string"}:
        return typed_as(column)
    for name in FILE_TYPES:
        if (paths := cells.paths.get(name)) and paths.count * 2 > cells.others():
            return InferredType(name) if column.files_found else _paths_not_found(column, paths)
    if column.dtypes:
        return typed_as(column)
    if cells.are_nearly_all(Form.BOOL):
        return InferredType("bool")
    for entry in feature_types():
        if found := entry.recognize(column, before):
            return found
    if cells.are_nearly_all(*LISTS) and (found := _list_type(column)):
        return found
    require_decimal_mark(column)
    if cells.are_nearly_all(*NUMBERS) and not cells.count(Form.CODE):
        if cells.count(Form.DECIMAL) or not cells.count(Form.HUGE):
            return InferredType(number_dtype(cells))
        seen = cells.forms[Form.HUGE]
        message = f"{seen.place}: {quoted(seen.text)} is past int64, so the column is text. "
        return _text(column, "note", f"{message}To round it, give {type_flag(column.name)}float64.")
    return _why_text(column)


def number_dtype(cells: CellTally) -> str:
    if not cells.count(Form.DECIMAL):
        return "int64"
    return "float64" if cells.magnitude > FLOAT32_EXACT else "float32"


def _list_type(column: ColumnTally) -> InferredType | None:
    """Returns the type of a column of lists, if they agree. An empty list fits every type."""
    items, flat = column.items, column.ranks.get(1, 0)
    texts, grids = column.cells.count(Form.TEXT_LIST), column.cells.count(Form.GRID)
    most = max(texts, grids, flat)
    if not most or texts + grids + flat - most > max(1, STRAY_SHARE * most):
        return None
    if texts == most:
        return InferredType("list", "string")
    kind = "grid" if grids == most else "list"
    if items.are_nearly_all(Form.INTEGER, Form.DECIMAL):
        return InferredType(kind, number_dtype(items))
    return InferredType(kind, "bool") if items.are_nearly_all(Form.BOOL) else None


def typed_as(column: ColumnTally) -> InferredType:
    """The type of a column that came typed. Files that differ get one that holds them all."""
    found = sorted(column.dtypes.items(), key=lambda item: item[1].sequence)
    kinds, _, details = zip(*(dtype.rpartition(" ") for dtype, _ in found), strict=True)
    cells, numbers = column.cells, all(detail in NUMBER_DTYPES for detail in details)
    if numbers and not any(kinds) and cells.count(Form.DECIMAL) and "float" not in "".join(details):
        details += ("float64",)  # a function gave NumPy's integers, and Python's decimals
    widest = None
    if len(set(details)) == 1:
        widest = details[0]
    elif not numbers:
        widest = type_named(kinds[0]).widest(details) if len(set(kinds)) == 1 else None
    else:
        widest = np.result_type(*details).name
        widest = None if "float" in widest and cells.magnitude > FLOAT64_EXACT else widest
    (dtype, seen), (other, there) = found[0], found[-1]
    if dtype in ("array", "bytes") and len(found) == 1 and (odd := cells.besides(*MISSING)):
        widest, other, there = None, quoted(odd.text), odd
    if widest is None or len(set(kinds)) > 1:
        raise InvalidInput(
            f"{quoted(column.name)} is {dtype} in {seen.source}, and {other} in {there.source}.\n"
            "Give it one dtype and one number of axes."
        )
    message = (
        f"It is {dtype} in {seen.source} and {other} in {there.source}, so {widest} holds both."
    )
    finding = DTYPE_WIDENED(column.name, message) if len(found) > 1 else None
    return InferredType(kinds[0] or widest, widest if kinds[0] else "", finding=finding)


def require_decimal_mark(column: ColumnTally) -> None:
    """Asks, if the column would be numbers under another decimal mark."""
    cells = column.cells
    common = cells.count(Form.UNSETTLED) * 4 > cells.count(*NUMBERS)  # a few may be lists: 4,27
    if (
        common
        and cells.are_nearly_all(*NUMBERS, Form.UNSETTLED)
        and not cells.are_nearly_all(*NUMBERS)
    ):
        seen = cells.forms[Form.UNSETTLED]
        marks = [mark for mark in ",." if re.match(NUMBER_PATTERNS[mark], seen.text)]
        remedy = f"Name the decimal mark with {' or '.join(f'--decimal {m}' for m in marks)}"
        if marks == [","]:  # as in 4,27
            tags = option("multi_label", column.name, ",")
            remedy = f"If a cell lists classes, give {tags}; if it is a number, --decimal ,"
        raise InvalidInput(
            f"{seen.place}, column {quoted(column.name)}: the file does not show how to read "
            f"{quoted(seen.text)}.\n{remedy} or read the column as text with "
            f"{type_flag(column.name)}string."
        )


def _why_text(column: ColumnTally) -> InferredType:
    """Returns the type string, with a finding if the user may have expected another."""
    cells, alike = column.cells, (*NUMBERS, Form.CODE, Form.UNSETTLED, Form.QUANTITY)
    # Words in brackets, such as [deleted], are no lists.
    lists = (Form.TEXT_LIST, Form.GRID, Form.ODD_LIST, *([Form.LIST] if column.items.span else []))
    if cells.are_mostly(*lists):
        odd = cells.besides(*LISTS, *MISSING) or column.items.besides(Form.INTEGER, Form.DECIMAL)
        dtype = "class" if cells.are_mostly(Form.TEXT_LIST) else number_dtype(column.items)
        return kept_as_text(column, "list", odd or next(iter(cells.forms.values())), dtype)
    if (seen := cells.forms.get(Form.QUOTED)) and cells.are_nearly_all(*NUMBERS, Form.QUOTED):
        message = f"{seen.place}: {quoted(seen.text)} came as a string, so the column is text. For "
        severity: Severity = "warning" if cells.count(*NUMBERS) else "note"
        dtype = "float64" if cells.quoted_decimals or cells.count(Form.DECIMAL) else "int64"
        return _text(column, severity, f"{message}numbers, give {type_flag(column.name)}{dtype}.")
    odd, flag = cells.besides(*NUMBERS, *MISSING), type_flag(column.name)
    if odd and cells.count(*NUMBERS) > 1 and null_remedy(odd.text) and not cells.count(Form.CODE):
        return _odd_numbers(column)  # however many of its cells have that mark
    if odd is None or not cells.are_mostly(*alike):
        return InferredType("string")
    if cells.count(Form.CODE):
        seen = cells.forms[Form.CODE]
        message = f"{seen.place}: {quoted(seen.text)} is zero-padded, so the column is text. "
        return _text(column, "note", f"{message}For numbers, give {flag}{number_dtype(cells)}.")
    return _odd_numbers(column)


def _odd_numbers(column: ColumnTally) -> InferredType:
    odd = column.cells.besides(*NUMBERS, *MISSING)
    assert odd is not None
    message = (
        f"The column is text, because it has {count_of(odd.count, 'cell')} that cannot be read as "
        f"a number; the first is {quoted(odd.text)} at {odd.place}. "
    )
    return _text(column, "warning", message + text_remedy(column, odd, number_dtype(column.cells)))


def _text(column: ColumnTally, severity: Severity, message: str) -> InferredType:
    return InferredType("string", finding=NUMBERS_AS_TEXT(column.name, message, severity=severity))


def _paths_not_found(column: ColumnTally, seen: Seen) -> InferredType:
    message = (
        f"The column is text, because none of the files that it names exists; the first is "
        f"{quoted(seen.text)} at {seen.place}. Paths start from the table's folder. Give "
        f"--path_root or --path_template, or {type_flag(column.name)}string if text is right."
    )
    return InferredType("string", finding=PATHS_NOT_FOUND(column.name, message), lost_paths=seen)
