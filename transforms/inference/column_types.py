"""The rules that choose a column's type from its tally."""

from dataclasses import dataclass, replace

import numpy as np

from schemas.errors import quoted
from schemas.fields import NUMBER_DTYPES

from ..core.errors import InvalidInput, type_flag
from ..core.findings import Finding, FindingType, Severity, count_of
from ..core.summary import Seen
from ..parsing.forms import LISTS, NUMBERS, TIMES, Form
from ..parsing.times import ORDERS
from ..stats.columns import CellTally, ColumnTally
from .time_types import date_order

TYPE_KEPT = FindingType("type_kept", "note")
DTYPE_WIDENED = FindingType("dtype_widened", "note")
KEPT_AS_TEXT = FindingType("kept_as_text", "warning")
NUMBERS_AS_TEXT = FindingType("numbers_as_text", "warning")
PATHS_NOT_FOUND = FindingType("paths_not_found", "warning")

FLOAT32_EXACT, FLOAT64_EXACT = 2**24, 2**53  # past these, integers are rounded
NUMERIC = ("int64", "float32", "float64")
_STRAY_SHARE = 0.01
_MISSING = (Form.NULL_WORD, Form.NAN)


@dataclass(frozen=True)
class InferredType:
    type: str  # a dtype, "string", "bytes", "timestamp", "image", "array", "list" or "grid"
    detail: str = ""  # the dtype of a list's or grid's items, or a timestamp's unit
    finding: Finding | None = None
    lost_paths: Seen | None = None  # they name files, of which none exists
    order: str | None = None  # of day, month and year

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.type, self.detail, self.order)))

    @property
    def rank(self) -> int:
        """Higher for a number type that holds more, and negative for other types."""
        return NUMERIC.index(dtype) if (dtype := self.detail or self.type) in NUMERIC else -1


def settle_type(column: ColumnTally, before: str | None) -> InferredType:
    """The column's type, which is never narrower than it was in the previous version."""
    if before is None or column.dtypes:
        return infer_type(column)
    kind, detail, *_ = [*before.split(), ""]
    kept = InferredType(kind, detail, order=order_in(before))
    if not has_values(column) or (kind in ("list", "grid") and has_only_empty_lists(column)):
        return kept
    try:
        found = infer_type(column, kept.order)
    except InvalidInput:  # it asks about numbers or dates, and the column is text
        if before == "string":
            return kept
        raise
    if before in ("image", "array") and found.lost_paths:
        return kept
    if before == "float32" and found.type == "int64" and column.cells.magnitude > FLOAT32_EXACT:
        return InferredType("float64")
    numeric = (
        kept.type == found.type or not (kept.detail or found.detail)
    ) and kept.rank > found.rank >= 0
    if not numeric and (before != "string" or found.type == "string"):
        return found
    message = (
        f"The column stays {before}, as in the previous version, though its values would now fit "
        f"{found.name}. To change that, give "
        f"{type_flag(column.name)}{NUMERIC[found.rank] if found.rank >= 0 else found.type}."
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
    return is_plain and cells.count(*NUMBERS) > _others(cells, *NUMBERS)


def has_values(column: ColumnTally) -> bool:
    return column.cells.besides(*_MISSING) is not None


def has_only_empty_lists(column: ColumnTally, *also: Form) -> bool:
    """Whether it holds nothing but empty lists, and cells of these other forms."""
    return not (column.dtypes or column.items.forms or column.cells.besides(Form.LIST, *also))


def order_in(inheritable: str | None) -> str | None:
    return next((word for word in (inheritable or "").split() if word in ORDERS), None)


def infer_type(column: ColumnTally, order: str | None = None) -> InferredType:
    """A few odd cells do not change a column's type: they will be rejects."""
    cells = column.cells
    if column.dtypes and column.dtypes.keys() != {"string"}:
        return typed_as(column)
    for form, kind in (Form.IMAGE_PATH, "image"), (Form.ARRAY_PATH, "array"):
        if cells.count(form) > _others(cells, form):
            return InferredType(kind) if column.files_found else _paths_not_found(column, form)
    if column.dtypes:
        return typed_as(column)
    if _nearly_all(cells, Form.BOOL):
        return InferredType("bool")
    if _nearly_all(cells, *TIMES):
        return InferredType("timestamp", "us", order=date_order(column, order))
    if _nearly_all(cells, *LISTS) and (found := _list_type(column)):
        return found
    require_decimal_mark(column)
    if _nearly_all(cells, *NUMBERS) and not cells.count(Form.CODE):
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
    """An empty list fits every type."""
    items, flat = column.items, column.ranks.get(1, 0)
    texts, grids = column.cells.count(Form.TEXT_LIST), column.cells.count(Form.GRID)
    most = max(texts, grids, flat)
    if not most or texts + grids + flat - most > max(1, _STRAY_SHARE * most):
        return None
    if texts == most:
        return InferredType("list", "string")
    kind = "grid" if grids == most else "list"
    if _nearly_all(items, Form.INTEGER, Form.DECIMAL):
        return InferredType(kind, number_dtype(items))
    return InferredType(kind, "bool") if _nearly_all(items, Form.BOOL) else None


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
    elif set(kinds) == {"timestamp"}:
        widest = max(details, key=("s", "ms", "us", "ns").index)
    elif numbers:
        widest = np.result_type(*details).name
        widest = None if "float" in widest and cells.magnitude > FLOAT64_EXACT else widest
    (dtype, seen), (other, there) = found[0], found[-1]
    if dtype in ("array", "bytes") and len(found) == 1 and (odd := cells.besides(*_MISSING)):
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
    return InferredType(kinds[0] or widest, widest if kinds[0] else "", finding)


def require_decimal_mark(column: ColumnTally) -> None:
    """Asks, if the column would be numbers under another decimal mark."""
    cells = column.cells
    common = cells.count(Form.UNSETTLED) * 4 > cells.count(*NUMBERS)  # a few may be lists: 4,27
    if common and _nearly_all(cells, *NUMBERS, Form.UNSETTLED) and not _nearly_all(cells, *NUMBERS):
        seen = cells.forms[Form.UNSETTLED]
        raise InvalidInput(
            f"{seen.place}, column {quoted(column.name)}: the file does not show how to read "
            f"{quoted(seen.text)}.\nName the decimal mark with --decimal , or --decimal . or read "
            f"the column as text with {type_flag(column.name)}string."
        )


def _others(cells: CellTally, *forms: Form) -> int:
    others = cells.besides(*forms, *_MISSING)
    return others.count if others else 0


def _nearly_all(cells: CellTally, *forms: Form) -> bool:
    count, strays = cells.count(*forms), _others(cells, *forms)
    return count > strays and strays <= max(1, _STRAY_SHARE * (count + strays))


def _why_text(column: ColumnTally) -> InferredType:
    """Text needs no comment, unless the user may have expected numbers."""
    cells, alike = column.cells, (*NUMBERS, Form.CODE, Form.UNSETTLED, Form.QUANTITY)
    if cells.count(*TIMES) > _others(cells, *TIMES) and (odd := cells.besides(*TIMES, *_MISSING)):
        return _mostly(column, "date", odd, "timestamp")
    # Words in brackets, such as [deleted], are no lists.
    lists = (Form.TEXT_LIST, Form.GRID, Form.ODD_LIST, *[Form.LIST] * bool(column.items.span))
    if cells.count(*lists) > _others(cells, *lists):
        odd = cells.besides(*LISTS, *_MISSING) or column.items.besides(Form.INTEGER, Form.DECIMAL)
        return _mostly(column, "list", odd or next(iter(cells.forms.values())), "float32")
    if (seen := cells.forms.get(Form.QUOTED)) and _nearly_all(cells, *NUMBERS, Form.QUOTED):
        message = f"{seen.place}: {quoted(seen.text)} is in quotes, so the column is text. For "
        severity: Severity = "warning" if cells.count(*NUMBERS) else "note"
        return _text(column, severity, f"{message}numbers, give {type_flag(column.name)}float32.")
    odd, flag = cells.besides(*NUMBERS, *_MISSING), type_flag(column.name)
    if odd is None or cells.count(*alike) <= _others(cells, *alike):
        return InferredType("string")
    if cells.count(Form.CODE):
        seen = cells.forms[Form.CODE]
        message = f"{seen.place}: {quoted(seen.text)} is zero-padded, so the column is text. "
        return _text(column, "note", f"{message}For numbers, give {flag}int64.")
    return _odd_numbers(column)


def _odd_numbers(column: ColumnTally) -> InferredType:
    odd, flag = column.cells.besides(*NUMBERS, *_MISSING), type_flag(column.name)
    assert odd is not None
    return _text(
        column,
        "warning",
        f"The column is text, because it has {count_of(odd.count, 'cell')} that cannot be read as "
        f"a number; the first is {quoted(odd.text)} at {odd.place}. Fix them, or give "
        f"{flag}float32 to reject their rows, or {flag}string if text is right.",
    )


def _mostly(column: ColumnTally, sort: str, odd: Seen, remedy: str) -> InferredType:
    flag = type_flag(column.name)
    message = (
        f"The column is text, because not all of it is {sort}s of one regular sort; see "
        f"{quoted(odd.text)} at {odd.place}. Fix them, or give {flag}{remedy} to reject their "
        f"rows, or {flag}string if text is right."
    )
    return InferredType("string", "", KEPT_AS_TEXT(column.name, message))


def _text(column: ColumnTally, severity: Severity, message: str) -> InferredType:
    return InferredType("string", "", NUMBERS_AS_TEXT(column.name, message, severity=severity))


def _paths_not_found(column: ColumnTally, form: Form) -> InferredType:
    seen = column.cells.forms[form]
    message = (
        f"The column is text, because none of the files that it names exists; the first is "
        f"{quoted(seen.text)} at {seen.place}. Paths start from the table's folder. Give "
        f"--path_root or --path_template, or {type_flag(column.name)}string if text is right."
    )
    return InferredType("string", "", PATHS_NOT_FOUND(column.name, message), seen)
