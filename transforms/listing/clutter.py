"""Knows the files that systems and tools leave among data."""

import re

_CLUTTER = re.compile(
    r"""(?sx) /(
        \.
        | (__MACOSX|@eaDir|_temporary|_spark_metadata|_logs|_impala_insert_staging)(/|\Z)
        | (_(common_)?metadata|_(started|committed)_\w+|[^/]*_\$folder\$|[^/]*\._COPYING_)\Z
        | (dataset[-_](infos?|dict|metadata)|state)\.json\Z
        | (?i:|readme(\.\w+)?|_success|~\$[^/]*|(sample|gender)[-_ ]?submission[^/]*)\Z
    )"""
)


def is_clutter(path: str) -> bool:
    return bool(_CLUTTER.search(f"/{path}"))
