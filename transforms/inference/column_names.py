"""From a column's name, as the user typed it, to its key."""

from collections.abc import Mapping

from schemas.errors import listed, quoted, suggestion

from ..core.errors import InvalidInput
from ..stats.columns import ColumnTally

Columns = Mapping[str, ColumnTally]  # by key, in the input's order


def find_column(name: str, columns: Columns, flag: str) -> str:
    """The key of the column that the user means."""
    for key, column in columns.items():
        if column.name == name:
            return key
    if name.strip().casefold() in columns:
        return name.strip().casefold()
    names = [column.name for column in columns.values()]
    raise InvalidInput(
        f"{flag}: {next(iter(columns.values())).first.source} has no column {quoted(name)}."
        f"{suggestion(name, names)}\nUse one of: {listed(names)}."
    )
