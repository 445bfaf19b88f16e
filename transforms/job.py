"""What every step of one build is told."""

import datetime
import os
from dataclasses import dataclass

from schemas import documents, layout, log
from schemas.layout import Layout
from schemas.log import LogEntry
from schemas.manifest import Cuts, Manifest
from schemas.storage import Location, locate

from .settings import Settings


@dataclass(frozen=True)
class Job:
    settings: Settings
    layout: Layout
    version: str
    folder: str  # what relative paths start from, since a worker has its own
    started: str
    previous: LogEntry | None = None
    previous_cuts: Cuts | None = None
    scratch: Location | None = None  # for staging, in place of the build's own folder
    on_cluster: bool = False
    shared_paths: tuple[str, ...] = ()  # that a cluster's workers must be able to see
    code: str = ""  # the digest of the code that they must have

    @classmethod
    def start(cls, settings: Settings, output: str) -> "Job":
        """Reads the log, once. The build will commit the next entry, or none."""
        root = Layout(locate(output))
        entry, cuts = log.current_entry(root), None
        if entry:
            cuts = documents.load(Manifest, root.version(entry.version) / layout.MANIFEST).cuts
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        return cls(settings, root, layout.new_version(), os.getcwd(), now, entry, cuts)

    @property
    def staging(self) -> Location:
        return self.scratch or self.layout.staging(self.version)

    @property
    def draft(self) -> Location:
        """Where shards are written. An object store cannot move them later, as a disk can."""
        remote = self.layout.root.is_remote
        return self.layout.version(self.version) if remote else self.staging / "draft"

    def staged(self, step: str, sequence: int) -> Location:
        """A step's file for the records from `sequence` on. A second try writes the same one."""
        return self.staging / step / f"{sequence:016x}"

    def locate(self, path: str) -> Location:
        rooted = "://" in path or path.startswith("~/")
        return locate(path if rooted else os.path.join(self.folder, path))

    def issued_classes(self, feature: str) -> tuple[str, ...]:
        return self.previous.classes.get(feature, ()) if self.previous else ()
