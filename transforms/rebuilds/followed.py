"""The list of files that cells named, found or not. A change to any of them is a new input."""

import json
from collections.abc import Iterable

from schemas.storage import Entry, Location, locate

from ..core.archives import locate_input, may_be_member, outermost_archive
from ..parsing.paths import visible_entry


def stage_followed(files: Iterable[tuple[str, Entry | None]], target: Location) -> int:
    """Stages some lines of the list, and returns their number."""
    lines, archives, last = [], set[Location](), ""
    for path, entry in files:
        # An archive stands for its members, so that a rebuild need not open it.
        if last and path.startswith(last):
            continue
        if may_be_member(path) and (archive := outermost_archive(locate(path))):
            archives.add(archive)
            last = f"{archive.path}/"
        else:
            lines.append(_line(path, entry))
    lines += sorted(_line(archive.path, archive.stat()) for archive in archives)
    if lines:
        target.write("".join(lines).encode(), durable=False)
    return len(lines)


def _line(path: str, entry: Entry | None) -> str:
    return f"[{json.dumps(path)}, {json.dumps(entry and entry.state)}]\n"


def is_as_it_was(line: bytes) -> bool:
    path, state = json.loads(line)
    entry = visible_entry(locate_input(path))
    return bool((entry and entry.state) == state)
