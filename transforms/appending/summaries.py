"""Adds the previous version's summary of a stage to this build's, and keeps the sum.

So Infer, Decide and the gate see what they would if every file had been read again.
"""

from typing import Any

from schemas.version import layout

from ..core.summary import merged
from ..inference.census import Census
from ..job.job import Job
from . import codec


def carry(_: object, new: Any, name: str, job: Job) -> Any:
    """The first argument only says that the build goes on. `new` is None if nothing is new."""
    file = f"{layout.KEPT}/{name}.npz"
    earlier = codec.load((job.appended_to.folder / file).read()) if job.appended_to else None
    if isinstance(earlier, Census) and isinstance(new, Census) and job.arrivals_mark.stat():
        old, own = ([one.name for one in x.in_order().values()] for x in (earlier, new))
        if own != [name for name in old if name in own]:  # the first file's would stand
            job.decline("a new file may come first, and has its columns in another order or case")
    total = merged(earlier, new)
    if not job.settings.check:
        lasting = total.lasting() if hasattr(total, "lasting") else total
        (job.staging / file).write(codec.dump(lasting))
    return total
