"""Matches paths against globs, a name at a time."""

import fnmatch
import re
from collections.abc import Sequence


def wildcard_depths(parts: Sequence[str]) -> list[int]:
    return [depth for depth, part in enumerate(parts) if re.search(r"[*?\[]", part)]


def matches(parts: Sequence[str], pattern: Sequence[str], or_below: bool = False) -> bool:
    """Whether the path, or a folder above it, matches. `**` stands for any folders.

    With `or_below`, it is enough that something below the path could match.
    """
    if not pattern or not parts:
        return not pattern or or_below
    if pattern[0] == "**":
        return matches(parts, pattern[1:], or_below) or matches(parts[1:], pattern, or_below)
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:], or_below)
