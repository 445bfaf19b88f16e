"""The rules that choose a column's type from its tally."""

from dataclasses import dataclass, replace

from schemas.errors import quoted

from .cells.forms import NUMBERS, Form
from .errors import InvalidInput, type_flag
from .findings import Finding, Severity, count_of
from .stats.columns import CellTally, ColumnTally
from .stats.summary import Seen

FLOAT32_EXACT, FLOAT64_EXACT = 2**24, 2**53  # past these, integers are rounded
NUMERIC = ("int64", "float32", "float64")
_STRAY_SHARE = 0.01
_MISSING = (Form.NULL_WORD, Form.NAN)


@dataclass(frozen=True)
class Inferred:
    type: str  # a dtype, "string", "bytes", "image", "array", or "list"
    item_dtype: str = ""
    finding: Finding | None = None
    lost_paths: Seen | None = None  # they name files, of which none exists

    @property
    def name(self) -> str:
        return f"{self.type} {self.item_dtype}".strip()

    @property
    def rank(self) -> int:
        """Higher for a number type that holds more, and negative for other types."""
        return NUMERIC.index(dtype) if (dtype := self.item_dtype or self.type) in NUMERIC else -1


def settle_type(column: ColumnTally, before: str | None) -> Inferred:
    """The column's type, which is never narrower than it was in the previous version."""
    if before is None or column.dtypes:
        return infer_type(column)
    kind, _, item_dtype = before.partition(" ")
    kept = Inferred(kind, item_dtype)
    if not has_values(column):
        return kept
    try:
        found = infer_type(column)
    except InvalidInput:  # it asks about numbers, and the column is text
        if before == "string":
            return kept
        raise
    if before in ("image", "array") and found.lost_paths:
        return kept
    if before == "float32" and found.type == "int64" and column.cells.magnitude > FLOAT32_EXACT:
        return Inferred("float64")
    numeric = (kept.type == "list") == (found.type == "list") and kept.rank > found.rank >= 0
    if not numeric and (before != "string" or found.type == "string"):
        return found
    message = (
        f"The column stays {before}, as in the previous version, though its values would now fit "
        f"{found.name}. To change that, give "
        f"{type_flag(column.name)}{found.item_dtype or found.type}."
    )
    return replace(kept, finding=Finding("type_kept", "note", column.name, message))


def has_values(column: ColumnTally) -> bool:
    return column.cells.besides(*_MISSING) is not None


def infer_type(column: ColumnTally) -> Inferred:
    """A few odd cells do not change a column's type: they will be rejects."""
    if column.dtypes:
        return Inferred(only_dtype(column))
    cells = column.cells
    for form, kind in (Form.IMAGE_PATH, "image"), (Form.ARRAY_PATH, "array"):
        if cells.count(form) > _others(cells, form):
            return Inferred(kind) if column.files_found else _paths_not_found(column, form)
    if _nearly_all(cells, Form.BOOL):
        return Inferred("bool")
    if _nearly_all(cells, Form.LIST) and _nearly_all(column.items, Form.INTEGER, Form.DECIMAL):
        return Inferred("list", number_dtype(column.items))
    require_decimal_mark(column)
    if _nearly_all(cells, *NUMBERS) and not cells.count(Form.CODE):
        if cells.count(Form.DECIMAL) or not cells.count(Form.HUGE):
            return Inferred(number_dtype(cells))
        seen = cells.forms[Form.HUGE]
        message = f"{seen.place}: {quoted(seen.text)} is past int64, so the column is text. "
        return _text(column, "note", f"{message}To round it, give {type_flag(column.name)}float64.")
    return _why_text(column)


def number_dtype(cells: CellTally) -> str:
    if not cells.count(Form.DECIMAL):
        return "int64"
    return "float64" if cells.magnitude > FLOAT32_EXACT else "float32"


def only_dtype(column: ColumnTally) -> str:
    """The dtype of a typed column, which is never changed to suit another file."""
    (dtype, seen), *others = sorted(column.dtypes.items(), key=lambda item: item[1].sequence)
    if others:
        raise InvalidInput(
            f"{quoted(column.name)} is {dtype} in {seen.source}, and {others[0][0]} in "
            f"{others[0][1].source}.\nSave it with one dtype and one number of axes."
        )
    return dtype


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


def _why_text(column: ColumnTally) -> Inferred:
    """Text needs no comment, unless the user may have expected numbers."""
    cells, alike = column.cells, (*NUMBERS, Form.CODE, Form.UNSETTLED, Form.QUANTITY)
    odd, flag = cells.besides(*NUMBERS, *_MISSING), type_flag(column.name)
    if odd is None or cells.count(*alike) <= _others(cells, *alike):
        return Inferred("string")
    if cells.count(Form.CODE):
        seen = cells.forms[Form.CODE]
        message = f"{seen.place}: {quoted(seen.text)} is zero-padded, so the column is text. "
        return _text(column, "note", f"{message}For numbers, give {flag}int64.")
    return _text(
        column,
        "warning",
        f"The column is text, because it has {count_of(odd.count, 'cell')} that cannot be read as "
        f"a number; the first is {quoted(odd.text)} at {odd.place}. Fix them, or give "
        f"{flag}float32 to reject their rows, or {flag}string if text is right.",
    )


def _text(column: ColumnTally, severity: Severity, message: str) -> Inferred:
    return Inferred("string", "", Finding("numbers_as_text", severity, column.name, message))


def _paths_not_found(column: ColumnTally, form: Form) -> Inferred:
    seen = column.cells.forms[form]
    message = (
        f"The column is text, because none of the files that it names exists; the first is "
        f"{quoted(seen.text)} at {seen.place}. Paths start from the table's folder. Fix them, or "
        f"give {type_flag(column.name)}string if text is right."
    )
    return Inferred("string", "", Finding("paths_not_found", "warning", column.name, message), seen)
