"""Settles whether a column's dates have the day or the month first, or asks."""

from schemas.errors import quoted

from ..core.errors import InvalidInput, type_flag
from ..core.findings import Finding, FindingType
from ..core.summary import Seen
from ..parsing.forms import TIMES, Form
from ..parsing.times import ORDERS
from ..stats.columns import ColumnTally

DATES_READ = FindingType("dates_read", "note")

_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CLEARLY = 10  # times as many cells must speak against any other order


def date_order(column: ColumnTally, before: str | None) -> str | None:
    """The order that reads the most cells; None if no cell needs one."""
    forms = {form: seen for form, seen in column.cells.forms.items() if form > Form.TIME}
    if not forms:
        return before
    misfits = {
        order: sum(seen.count for form, seen in forms.items() if not _reads(order, form))
        for order in ORDERS
    }
    best, second, _ = sorted(ORDERS, key=misfits.__getitem__)
    if before and not misfits[before]:
        return before
    if misfits[second] > 0 and misfits[second] >= misfits[best] * _CLEARLY:
        if before in (None, best):
            return best
        raise _contradiction(column, forms, str(before), best)
    first, *others = sorted(forms.values(), key=lambda seen: seen.sequence)
    problem = f"{quoted(first.text)} could be {_WORDS[best]} or {_WORDS[second]}, and no cell shows"
    if misfits[best]:
        clear = [seen for form, seen in forms.items() if (form - Form.TIME).bit_count() == 1]
        first, other, *_ = clear if len(clear) > 1 else [first, *others, first]
        problem = f"{quoted(first.text)} and {quoted(other.text)}, at {other.place}, disagree on"
    raise InvalidInput(
        f"{first.place}, column {quoted(column.name)}: {problem} which comes first.\nGive "
        f"--date_order {best} or --date_order {second}, or read the column as text with "
        f"{type_flag(column.name)}string."
    )


def _contradiction(
    column: ColumnTally, forms: dict[Form, Seen], before: str, now: str
) -> InvalidInput:
    """One mistyped cell must not change the meaning of all the others."""
    against = (seen for form, seen in forms.items() if not _reads(before, form))
    seen = min(against, key=lambda seen: seen.sequence)
    return InvalidInput(
        f"{seen.place}, column {quoted(column.name)}: {quoted(seen.text)} is {_WORDS[now]}, and "
        f"the previous version had the {_WORDS[before]}.\nGive --date_order {before} to reject "
        f"such rows, or --date_order {now} if the whole column has changed."
    )


def _reads(order: str, form: Form) -> bool:
    return bool(form - Form.TIME >> ORDERS.index(order) & 1)


def dates_read(column: ColumnTally, order: str | None) -> Finding:
    seen = min(
        (column.cells.forms[f] for f in TIMES if f in column.cells.forms),
        key=lambda seen: seen.sequence,
    )
    message = (
        f"Dates such as {quoted(seen.text)} are read{f', {_WORDS[order]},' if order else ''} as "
        f"microseconds since 1970, in UTC unless they name a zone. For text, give "
        f"{type_flag(column.name)}string."
    )
    return DATES_READ(column.name, message)
