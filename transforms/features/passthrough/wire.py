"""Checks a feature against the list type that an Example stores it as."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted

from ...core.arrow import to_numpy, valid
from ...core.errors import Reject, type_flag
from ..encoder import Encoder, Intake

LISTS = {
    "int64": pa.large_list(pa.int64()),
    "float32": pa.large_list(pa.float32()),
    "bytes": pa.large_list(pa.large_binary()),
}
STORED_AS = {"int64": "int64", "float32": "float32"} | dict.fromkeys(
    ("bytes", "string", "image", "array"), "bytes"
)


def lists_of(intake: Intake, encoder: Encoder, wire: str) -> pa.Array:
    """The column, whose records are rejects if it is of another type."""
    column = intake.column(encoder.columns[0])
    if column.type == LISTS[wire]:
        return column
    found = next((name for name, kind in LISTS.items() if kind == column.type), column.type)
    wrong = Reject("wrong_type", f"it is {found} here and {wire} elsewhere. Write it as one type.")
    for row in np.flatnonzero(valid(column)).tolist():
        reject_record(intake, encoder, row, wrong)
    return pa.nulls(len(column), LISTS[wire])


def reject_record(intake: Intake, encoder: Encoder, row: int, reject: Reject) -> None:
    message = f"feature {quoted(encoder.name)}: {reject.message}"
    intake.reject(row, encoder.columns[0], Reject(reject.reason, message))


def is_utf8(items: pa.Array) -> bool:
    try:
        items.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def reject_binary(intake: Intake, encoder: Encoder, lists: pa.Array) -> list[int]:
    """Rejects the records whose values are not UTF-8, and returns their rows."""
    if is_utf8(items := lists.flatten()):
        return []
    owners = to_numpy(pc.list_parent_indices(lists)).tolist()
    rows = [row for item, row in enumerate(owners) if not is_utf8(items[item : item + 1])]
    wrong = Reject("wrong_type", f"it is not UTF-8. Give {type_flag(encoder.name)}bytes.")
    for row in rows:
        reject_record(intake, encoder, row, wrong)
    return rows
