"""Refuses the tables of Delta Lake, Iceberg and Hudi, whose files also hold deleted rows."""

import re

from schemas.storage import Location

from ..core.errors import InvalidInput
from ..sources.path_features import HIVE_FOLDER

_MARKS = {
    "a Delta Lake": re.compile(r"(^|/)_delta_log/"),
    "a Hudi": re.compile(r"(^|/)\.hoodie/"),
    "an Iceberg": re.compile(r"(^|/)metadata/[^/]*\.metadata\.json(\.gz)?\Z"),
}


def refuse_by_path(root: Location, path: str) -> None:
    """Raises if this path below the root is part of such a table's own records."""
    for name, mark in _MARKS.items():
        if found := mark.search(path):
            folder = (root / path[: found.start()]).path.rstrip("/")
            raise InvalidInput(
                f"{folder} is {name} table. Its files also hold rows that were deleted or "
                "replaced, and Shardsmith does not read the log that says which.\nWrite its "
                "current rows to plain Parquet, with Spark or the table's Python library, and give "
                "that."
            )


def refuse_within(folder: Location) -> None:
    """Raises if this folder of Parquet files is such a table, or one of its partitions."""
    while HIVE_FOLDER.fullmatch(folder.name):
        folder = folder.parent
    for name in "_delta_log", ".hoodie":
        if (folder / name).is_folder():
            refuse_by_path(folder, f"{name}/")
    for name in (folder.parent / "metadata").children() if folder.name == "data" else ():
        refuse_by_path(folder.parent, f"metadata/{name}")
