"""A join's keys as text, and the looser form in which `7`, `007` and `7.0` meet."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted

from ..core.batch import Batch
from ..core.errors import InvalidInput

PathPart = Literal["path", "name", "stem"]
PATH_PARTS: tuple[PathPart, ...] = ("path", "name", "stem")


def keys_of(batch: Batch, column: str, part: PathPart | None) -> pa.Array:
    """Each record's key; null for a reject, or if it has none. `part` is of a path."""
    cells = batch.columns.get(column)
    if cells is None:
        return pa.nulls(len(batch), pa.large_string())
    if pa.types.is_nested(cells.type) or pa.types.is_large_binary(cells.type):
        raise InvalidInput(
            f"--join: {quoted(batch.heading.names[column])} in {batch.source(0)} holds lists or "
            "bytes.\nJoin by a column of text or numbers."
        )
    keys = cells.cast(pa.large_string())
    if pa.types.is_timestamp(cells.type):  # as a table of text would have it
        keys = pc.replace_substring_regex(keys, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if part == "path":
        keys = pc.replace_substring_regex(pc.replace_substring(keys, "\\", "/"), r"^(\./)+", "")
    if part in ("name", "stem"):
        keys = pc.replace_substring_regex(keys, r"(?s)^.*/", "")
    if part == "stem":
        keys = pc.replace_substring_regex(keys, r"\.[^.]*$", "")
    return keys if batch.accepted.all() else pc.if_else(batch.accepted, keys, None)


def loosely(keys: pa.Array) -> pa.Array:
    """Whole numbers without their sign of plus, their leading zeros and their `.0`."""
    are_odd = pc.or_(pc.match_substring(keys, "."), pc.less(keys, "1"))
    if not pc.any(are_odd).as_py():
        return keys
    plain = pc.replace_substring_regex(keys.filter(are_odd), r"^\+?(-?)0*([0-9]+)(\.0*)?$", r"\1\2")
    return pc.replace_with_mask(keys, are_odd, plain)
