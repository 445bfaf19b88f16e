"""Tells whether the previous version's records are those that a full build would write now.

Each function that finds that they may not be calls `job.decline`, and a full build follows.
"""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import xxhash

from schemas import documents
from schemas.errors import DamagedFile, escaped, listed, quoted
from schemas.kinds import Classed, Kind, MultiHot, Scalar, Vector
from schemas.schema import Schema
from schemas.storage import Location, overlapped
from schemas.version import layout
from schemas.version.integrity import file_sha256, is_whole
from schemas.version.manifest import Manifest

from ..core.findings import Finding
from ..core.provenance import encoder_digest
from ..inference.decimal_marks import has_decimal_comma
from ..inference.infer import InferredSchema
from ..job.job import Earlier, Job
from ..media.cache import ImageCache
from ..plan import Plan
from ..rebuilds.followed import is_as_it_was
from ..splitting.moves import SPLITS_CHANGED

_OF_FILES = ("input", "split_input")  # each file is compared with what these said of it
_RULES = ("targets", "identifiers", "rules", "fills", "unlabelled", "parents", "cased")


def earlier_version(job: Job) -> Earlier | str:
    """The version to append to; or why there is none, as the end of a sentence."""
    if job.previous is None:
        return "there is no version yet"
    if job.settings.force or job.settings.limit:
        return f"--{'force' if job.settings.force else 'limit'} was given"
    folder = job.layout.version(job.previous.version)
    manifest = documents.load(Manifest, folder / layout.MANIFEST)
    now, before = job.settings.recipe(), manifest.options
    if manifest.objects is not None:
        return "annotated objects are numbered and checked all together"
    if manifest.kept is None:
        return "the previous version was not made with --append"
    if manifest.encoder != encoder_digest():
        return "Shardsmith or one of its libraries has another version"
    if changed := [
        x for x in {**now, **before} if now.get(x) != before.get(x) and x not in _OF_FILES
    ]:
        return f"an option has changed: {listed(changed)}"
    if not _is_untouched(folder, manifest):
        return "a file of the previous version is missing or was changed"
    return Earlier(folder, manifest.counts.written, manifest.kept.appends, manifest.kept.groups)


def changed_named_file(earlier: Earlier, job: Job) -> str | None:
    """One of the files that the earlier records' cells named, if it is not as it was."""
    if documents.load(Manifest, earlier.folder / layout.MANIFEST).follows_paths:
        with (earlier.folder / layout.FOLLOWED).open() as lines:
            remote = earlier.folder.is_remote or job.reads_remotely
            changed = overlapped(lambda line: not is_as_it_was(line) and line, lines, remote)
            if line := next(filter(None, changed), None):
                return escaped(json.loads(line)[0])
    return None


def if_read_alike(known: Any, name: str, job: Job) -> Iterator[Any]:
    """Passes on what Infer chose, or the types of a function's input, unless those have changed."""
    inferred: InferredSchema = getattr(known, "inferred", known)
    ways = {encoder.name: _digest(encoder) for encoder in inferred.encoders}
    ways[""] = _digest([*(getattr(inferred, rule) for rule in _RULES), inferred.hashing.rule])
    file = f"{layout.KEPT}/{name}.json"
    (job.staging / file).write(json.dumps(ways).encode())
    before = json.loads((job.appended_to.folder / file).read()) if job.appended_to else ways
    if not (changed := [x for x in {**ways, **before} if ways.get(x) != before.get(x)]):
        yield known
    elif feature := max(changed, key=bool):
        how = "is gone" if feature not in ways else "is read otherwise"
        job.decline(f"{quoted(feature)} {how if feature in before else 'is new'}")
    else:
        job.decline("the new files change what the columns are taken for")


def if_stored_alike(plan: Plan, job: Job) -> Iterator[Plan]:
    """Passes on the plan, unless it would give the earlier records other bytes or splits."""
    assert job.appended_to is not None
    before = documents.load(Schema, job.appended_to.folder / layout.SCHEMA)
    for old, new in zip(before.features, plan.schema.features, strict=True):
        if not _holds(new, old):
            now = "optional" if new.describe() == old.describe() else new.describe()
            job.decline(f"{quoted(old.name)} was {old.describe()}, and is now {now}")
    if has_decimal_comma(plan.account) and not job.inherited.decimal_comma:
        job.decline("a new file has decimal commas, and no earlier one showed them")
    if any(one.code == SPLITS_CHANGED.code for one in plan.division.findings):
        job.decline("records may have moved between splits")
    yield from unless_declined(plan, job)


def unless_declined(value: Any, job: Job) -> Iterator[Any]:
    return iter(() if job.declined() else (value,))


def if_any(item: Any, going_on: Any, job: Job) -> list[Any]:
    """Passes on an item, unless the step that gives `going_on` has declined."""
    return [] if going_on is None else [item]


def _holds(new: Kind, old: Kind) -> bool:
    """Whether they are the same, but for what a new record may add with no harm to the others."""
    if isinstance(new, MultiHot):  # a new class makes every record's vector longer
        return new == old
    if isinstance(new, Classed) and isinstance(old, Classed):
        return dataclasses.replace(new, classes=new.classes[: len(old.classes)]) == old
    if isinstance(new, Scalar) and isinstance(old, Scalar):
        return dataclasses.replace(new, num_classes=old.num_classes) == old
    if isinstance(new, Vector) and isinstance(old, Vector):
        return dataclasses.replace(new, gaps=old.gaps) == old
    return new == old


def _is_untouched(folder: Location, manifest: Manifest) -> bool:
    """It reads only the files that are younger than the manifest, and the summaries."""
    times = {entry.path: entry.modified for entry in folder.walk()}
    sums = {shard.name: shard.sha256 for one in manifest.splits.values() for shard in one.shards}
    sums |= manifest.files
    lists = {layout.REJECTS, layout.FOLLOWED, *({layout.DUPLICATES} & times.keys())}
    if not is_whole(folder, manifest, checksums=False) or not lists <= times.keys():
        return False
    written = times[layout.MANIFEST]
    is_summary = {name for name in sums if name.startswith(layout.KEPT) and ".parquet" not in name}
    doubtful = [name for name in sums if times[name] > written or name in is_summary]
    try:
        return all(times[name] <= written for name in lists) and all(
            overlapped(lambda x: file_sha256(folder / x) == sums[x], doubtful, folder.is_remote)
        )
    except DamagedFile:
        return False


def _digest(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(_essence(value)).encode())


def _essence(value: Any) -> Any:
    """What of it bears on the records, in a form whose text is the same in every process."""
    if isinstance(value, Finding | ImageCache | Location):
        return None
    if dataclasses.is_dataclass(value):
        own = (getattr(value, one.name) for one in dataclasses.fields(value))
        return type(value).__name__, *map(_essence, own)
    if isinstance(value, dict | set | frozenset):
        parts = value.items() if isinstance(value, dict) else value
        return sorted(ascii(_essence(part)) for part in parts)
    if isinstance(value, tuple | list):
        return [_essence(part) for part in value if not isinstance(part, Finding)]
    return value
