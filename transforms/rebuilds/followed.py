"""The list of files that cells named, found or not. A change to any of them is a new input."""

import json
from collections.abc import Iterable

from schemas.storage import Entry, Location, locate

from ..parsing.paths import visible_entry


def stage_followed(files: Iterable[tuple[str, Entry | None]], target: Location) -> int:
    """Stages some lines of the list, and returns their number."""
    lines = [
        f"[{json.dumps(path)}, {json.dumps(entry and entry.state)}]\n" for path, entry in files
    ]
    if lines:
        target.write("".join(lines).encode(), durable=False)
    return len(lines)


def is_as_it_was(line: bytes) -> bool:
    path, state = json.loads(line)
    entry = visible_entry(locate(path))
    return bool((entry and entry.state) == state)
