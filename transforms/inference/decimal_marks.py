"""Asks, or warns, where a number such as 1.234 was read without proof of its decimal mark."""

from collections.abc import Iterable, Iterator

from schemas.errors import quoted

from ..core.errors import InvalidInput
from ..core.findings import Finding, FindingType
from ..features.encoder import Encoder
from ..job.job import Job
from ..parsing.forms import Form
from ..sources.csv.dialect import DECIMAL_COMMA
from ..stats.account import Account
from .column_names import Columns

DECIMAL_POINT_ASSUMED = FindingType("decimal_point_assumed", "warning")


def has_decimal_comma(account: Account) -> bool:
    return (DECIMAL_COMMA, None) in account.notes


def check_decimal_marks(
    columns: Columns, encoders: Iterable[Encoder], account: Account, job: Job
) -> Iterator[Finding]:
    """Each file's mark comes from its own first rows, so this is where files are compared."""
    comma_elsewhere = has_decimal_comma(account) or job.inherited.decimal_comma
    for encoder in encoders:
        dtype = getattr(encoder, "dtype", "")
        reads_numbers = dtype.startswith(("float", "int")) or getattr(encoder, "numeric", False)
        for column in (columns[key] for key in encoder.columns if reads_numbers):
            marks, has_point = column.marks, "." in column.marks
            doubtful = marks.get("open") or (None if has_point else marks.get("assumed"))
            if doubtful is None:
                continue
            said = f"{doubtful.place}, column {quoted(column.name)}: the file does not show how to "
            said += f"read {quoted(doubtful.text)}"
            has_comma = not has_point and column.cells.count(Form.UNSETTLED) > 0
            if "," in marks or ("open" in marks and (comma_elsewhere or has_comma)):
                raise InvalidInput(
                    f"{said}, and other numbers of this dataset have a decimal comma.\nName the "
                    "decimal mark with --decimal , or --decimal . If the files differ, give each "
                    "input its own in a config file."
                )
            if "open" in marks and not has_point:
                message = (
                    f"{said}, so the point is taken as the decimal mark. If it marks thousands, "
                    "give --decimal , and if not, --decimal ."
                )
                yield DECIMAL_POINT_ASSUMED(encoder.name, message)
