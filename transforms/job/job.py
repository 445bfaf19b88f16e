"""What the stages of one build are told. The folders below this one get only the parts they use."""

import os
import re
from dataclasses import dataclass, replace

from schemas.errors import DamagedFile
from schemas.storage import Location, locate
from schemas.version import layout, log
from schemas.version.layout import Layout
from schemas.version.log import DamagedLog, LogEntry

from ..core.archives import keep_copies_in, locate_input
from ..core.errors import InvalidInput
from ..core.staging import staged_file
from ..media.cache import ImageCache
from ..parsing.paths import locate_from
from ..settings import Settings
from ..sources.source import SourceContext
from .inherited import Inherited
from .loaded_files import LoadedFiles


@dataclass(frozen=True)
class Cluster:
    """What each of a cluster's workers must have."""

    shared_paths: tuple[str, ...] = ()
    code: str = ""  # the digest of Shardsmith's source
    # A stage's files may go once the next is done, since the runner never repeats just one of them.
    frees_early: bool = False


@dataclass(frozen=True)
class Earlier:
    """The version that a build appends to."""

    folder: Location
    records: int
    appends: int
    groups: int  # of sequence numbers; those of the new records come after


@dataclass(frozen=True)
class Job:
    settings: Settings
    layout: Layout
    work: Layout  # whose builds/ holds the staging: the output, --staging, or TMPDIR
    version: str
    folder: str  # what relative paths start from, since a worker has its own
    started: str
    previous: LogEntry | None
    inherited: Inherited
    loaded: LoadedFiles
    cluster: Cluster | None = None  # only `execution` asks
    ordered: bool = True  # False for a PCollection, whose features then go by name
    appended_to: Earlier | None = None  # only for the stages that try to append

    @classmethod
    def start(cls, settings: Settings, output: str, work: Layout | None = None) -> "Job":
        """Reads the log, once. The build will commit the next entry, or none."""
        root = Layout(locate(output))
        entry, work = log.current_entry(root), work or root
        if entry is None:
            _require_ours(root)
        inherited, loaded = Inherited(), LoadedFiles.of(settings)
        if code := loaded.code:  # so an edit to it is a change of options
            where = f"{os.path.basename(code.file)}:" if code.file else ""
            settings = settings.model_copy(
                update={"transform": f"{where}{code.name}@{code.digest}{loaded.dependencies}"}
            )
        try:
            inherited = Inherited.of(root, entry, settings) if entry else inherited
        except DamagedLog:
            raise  # even with --force, which would lose the cuts
        except DamagedFile as error:
            if not settings.force:
                raise InvalidInput(
                    f"The current version is damaged: {error.file}: {error.problem}.\nGo back with "
                    "`shardsmith versions rollback`, or give --force to go on without it."
                ) from None
        if loaded.schema:
            kinds = {feature.name: feature for feature in loaded.schema.features}
            inherited = replace(inherited, kinds=kinds)
        job = cls(
            settings=settings,
            layout=root,
            work=work,
            version=layout.new_version(),
            folder=os.getcwd(),
            started=log.now(),
            previous=entry,
            inherited=inherited,
            loaded=loaded,
        )
        job.begin_task()
        return job

    @property
    def entry_number(self) -> int:
        """The number of the log entry that would publish this build."""
        return self.previous.number + 1 if self.previous else 1

    @property
    def staging(self) -> Location:
        """The stages that try to append have their own, since a full build may follow them."""
        return self.all_staging / "appending" if self.appended_to else self.all_staging

    @property
    def all_staging(self) -> Location:
        return self.work.staging(self.version)

    @property
    def keeps_summaries(self) -> bool:
        """A build that compacts keeps them too, so that the next can append again."""
        return bool(self.settings.append or self.inherited.appends) and not self.settings.limit

    @property
    def arrivals_mark(self) -> Location:
        """It exists if some new file comes before an earlier one in the input's order."""
        return self.staging / "out-of-order"

    def decline(self, reason: str) -> None:
        """Gives up appending. `reason` ends a sentence."""
        if not self.declined():
            (self.all_staging / "declined").write(reason.encode(), durable=False)

    def declined(self) -> str:
        found = (self.all_staging / "declined").fetch()
        return found[0].decode() if found else ""

    @property
    def draft(self) -> Location:
        """Where shards are written. An object store cannot move them later, as a disk can."""
        remote = self.layout.root.is_remote
        return self.layout.version(self.version) if remote else self.near_output / "draft"

    @property
    def near_output(self) -> Location:
        """Staging on the output's own disk, from where a folder can be moved into place."""
        return self.layout.staging(self.version)

    @property
    def clears_in_steps(self) -> bool:
        """Whether all workers delete the staging, after Commit."""
        return self.cluster is not None and self.staging.is_remote

    def clear_staging(self) -> None:
        self.all_staging.remove_tree()
        if self.work != self.layout and not self.layout.root.is_remote:
            self.near_output.remove_tree()

    @property
    def reads_remotely(self) -> bool:
        return any("://" in path for path in self.settings.all_inputs)

    @property
    def sources(self) -> SourceContext:
        return SourceContext(self.settings, self.staging)

    @property
    def image_cache(self) -> ImageCache:
        index = None if self.settings.force else self.staging / "cache-index"
        return ImageCache(self.layout.cache, self.settings.images, self.version, index)

    def staged(self, step: str, sequence: int) -> Location:
        return staged_file(self.staging, step, sequence)

    def locate(self, path: str) -> Location:
        return locate_from(self.folder, path)

    def locate_input(self, path: str) -> Location:
        """As `locate`, but the path may lead through archives."""
        return locate_input(self.locate(path))

    def begin_task(self) -> None:
        """Call it in a thread before that works for this build."""
        keep_copies_in(self.all_staging / "archives")

    def issued_classes(self, feature: str) -> tuple[str, ...]:
        return self.previous.classes.get(feature, ()) if self.previous else ()

    def former_label(self, key: str, name: str) -> str:
        """The feature whose class ids a column continues: `name`, unless it has been renamed."""
        own, former = self.issued_classes(name), self.inherited.feature_of(key)
        if former and (issued := self.issued_classes(former.name)) and issued[: len(own)] == own:
            return former.name
        return name


def _require_ours(root: Layout) -> None:
    """A new dataset goes only where nothing is, but for what earlier tries left."""
    for name in root.root.children():
        pattern = layout.OWN_FOLDERS.get(name)
        inside = (root.root / name).children() if pattern else []
        foreign = [f"{name}/{one}" for one in inside if not re.fullmatch(rf"\..*|{pattern}", one)]
        if foreign or not (pattern or name.startswith(".") or name == "lost+found"):
            raise InvalidInput(
                f"{root.root} is not a dataset, and holds other files, such as "
                f"{next(iter(foreign), name)}.\nGive --output a new or empty folder."
            )
