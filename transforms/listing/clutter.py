"""Knows the files that systems and tools leave among data."""

import re
from collections.abc import Iterable

# Each path starts with a slash and ends with a NUL, so that one search can cover many.
_STARTS = re.compile(
    r"""(?sx) /(
        \.
        | (__MACOSX|@eaDir|_temporary|_spark_metadata|_logs|_impala_insert_staging)[/\0]
        | (_(common_)?metadata|_(started|committed)_\w+)\0
        | (dataset[-_](infos?|dict|metadata)|state)\.json\0
        | (?i:|readme(\.\w+)?|_success|~\$[^/]*|(sample|gender)[-_ ]?submission[^/]*)\0
    )"""
)


def is_clutter(path: str) -> bool:
    return has_clutter([path])


def has_clutter(paths: Iterable[str]) -> bool:
    """Whether any of one or more paths is clutter."""
    text = "/" + "\0/".join(paths) + "\0"
    return "_$folder$\0" in text or "._COPYING_\0" in text or bool(_STARTS.search(text))
