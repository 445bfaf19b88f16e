"""Reads the logs in which Spark says which of a folder's files are part of its output."""

import contextlib
import json
import re
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass, field

from schemas.storage import Entry, Location

from ..core.limits import MAX_ROW_BYTES

_LOG = re.compile(r"(?s)(.*/)?(?:(_spark_metadata)/\d+(?:\.compact)?|_committed_\w+)")


@dataclass
class SparkLogs:
    """A stream lists the files that count, and Databricks those that an overwrite removed."""

    streams: dict[str, set[str]] = field(default_factory=dict)  # names of files, by their folder
    removed: set[str] = field(default_factory=set)

    def add(self, locate: Callable[[str], Location], entry: Entry) -> None:
        """Reads the file if it is such a log. One that does not parse says nothing."""
        if not (found := _LOG.fullmatch(entry.path)) or not 0 < entry.size <= MAX_ROW_BYTES:
            return
        folder, text = found[1] or "", locate(entry.path).read()
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            if not found[2]:
                self.removed.update(folder + name for name in json.loads(text)["removed"])
            elif lines := text.splitlines()[1:]:  # after its version
                paths = [urllib.parse.unquote(json.loads(line)["path"]) for line in lines]
                self.streams.setdefault(folder, set()).update(p.rpartition("/")[2] for p in paths)

    def is_stale(self, path: str) -> bool:
        return path in self.removed or any(
            path.startswith(folder) and path.rpartition("/")[2] not in names
            for folder, names in self.streams.items()
        )
