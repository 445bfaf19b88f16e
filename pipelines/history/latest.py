"""Warns when `latest` does not follow the current version."""

import os
import shlex

from schemas.version import log
from schemas.version.layout import Layout


def latest_warning(layout: Layout, current: str) -> str | None:
    """What to tell the user, if `latest` exists and is not a link to the current version."""
    latest = layout.latest.path
    if layout.root.is_remote or not os.path.lexists(latest):
        return None
    target = log.latest_target(layout)
    if target == current:
        return None
    problem = "is not a link" if target is None else f"still links to {target}"
    return (
        f"{latest} {problem}, so it does not follow the current version. Delete it, and run "
        f"`shardsmith versions repair {shlex.quote(layout.root.path)}`."
    )
