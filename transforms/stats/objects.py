"""Accounts for annotated objects as for records: each is written, or listed with its reason."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from schemas.storage import Location
from schemas.version.manifest import ObjectCounts

from ..core.summary import Seen, Summary, merge_into


@dataclass(frozen=True)
class ObjectAccount(Summary):
    read: int = 0
    dropped: dict[str, Seen] = field(default_factory=dict)  # by reason

    @property
    def counts(self) -> ObjectCounts:
        dropped = sum(seen.count for seen in self.dropped.values())
        return ObjectCounts(self.read, self.read - dropped, dropped)


def stage_dropped(objects: Iterable[tuple[int, dict[str, Any]]], file: Location) -> dict[str, Seen]:
    """Writes some lines of dropped_objects.jsonl, each given with its record's sequence."""
    reasons: dict[str, Seen] = {}
    lines = []
    for sequence, one in objects:
        which = f"id {one['id']}" if one["id"] else f"object {one['object']}"
        text = one["message"] if one["line"] else f"{which}: {one['message']}"
        if one["reason"] in reasons:  # so that the example is the first of its image
            text = reasons[one["reason"]].text
        merge_into(reasons, {one["reason"]: Seen(1, sequence, one["source"], one["line"], text)})
        lines.append(json.dumps(one, ensure_ascii=False) + "\n")
    if lines:
        file.write("".join(lines).encode(errors="backslashreplace"), durable=False)
    return reasons
