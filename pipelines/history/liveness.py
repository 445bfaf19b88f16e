"""Tells a running build from one that is over, and clears the staging of those that are over."""

import contextlib
import fcntl
import itertools
import os
import pathlib
import time
from collections.abc import Iterator

from schemas.version import layout as names
from schemas.version.layout import Layout
from transforms.job.job import Job

# A build on a cluster holds no lock, so it counts as running until it has written nothing for this.
IDLE_SECONDS = 24 * 3600


@contextlib.contextmanager
def running(job: Job) -> Iterator[None]:
    """Marks a local build by a lock, which the system drops however the process ends."""
    with contextlib.ExitStack() as stack:
        for layout in dict.fromkeys((job.work, job.layout)):
            if not layout.root.is_remote:
                stack.enter_context(_locked(layout, job.version))
        yield


@contextlib.contextmanager
def _locked(layout: Layout, version: str) -> Iterator[None]:
    folder = layout.build(version).path
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/.lock", "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            os.rename(file.name, f"{folder}/lock")  # so that it is never seen unlocked
        except OSError:  # the disk has no locks, so the build counts as one on a cluster does
            with contextlib.suppress(OSError):
                os.unlink(file.name)
        try:
            yield
        finally:
            if not layout.staging(version).is_folder():
                with contextlib.suppress(OSError):
                    pathlib.Path(folder, "lock").unlink(missing_ok=True)
                    os.rmdir(folder)


def holds_lock(layout: Layout, version: str) -> bool | None:
    """None if the build has no lock, or the disk has none."""
    if not layout.root.is_remote:
        try:
            with open((layout.build(version) / "lock").path, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return False
        except BlockingIOError:
            return True
        except OSError:
            pass
    return None


def is_over(layout: Layout, version: str) -> bool:
    if (is_locked := holds_lock(layout, version)) is not None:
        return not is_locked
    if layout.result(version).stat():
        return True
    limit = time.time() - IDLE_SECONDS
    files = itertools.chain(layout.build(version).walk(), layout.version(version).walk())
    return names.started_at(version) < limit and all(file.modified < limit for file in files)


def clear_abandoned(job: Job) -> None:
    """Deletes the staging of the last few builds, if they are over. `prune` looks at all."""
    for layout in dict.fromkeys((job.work, job.layout)):
        for version in (
            layout.build_ids()[-10:] if layout is job.work or not layout.root.is_remote else ()
        ):
            staging = layout.staging(version)
            if version != job.version and staging.is_folder():
                has_result = layout != job.layout and job.layout.result(version).stat()
                if is_over(layout, version) or (has_result and not holds_lock(layout, version)):
                    staging.remove_tree()
