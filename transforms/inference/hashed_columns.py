"""Settles which columns feed the hash that picks a record's split. A rebuild keeps them."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from schemas.errors import quoted
from schemas.kinds import Audio, Image, Kind
from schemas.version.manifest import HashedAs, HashRule, HashUnit

from ..features.encoder import Encoder
from ..features.image import FACTS
from ..job.job import Job
from ..parsing.forms import Form
from ..stats.columns import ColumnTally
from .column_names import Columns

Hashed = dict[str, HashedAs]


@dataclass(frozen=True)
class Hashing:
    rule: HashRule
    change: str = ""  # why the previous version's rule could not be kept
    doubt: str = ""  # why records may move though it was


def by_key(keys: Iterable[str], encoders: Iterable[Encoder], job: Job) -> Hashing:
    """The rule under --key or --group_by."""
    sorts = dict(_sorts(encoders))
    rule = HashRule({key: sorts.get(key, "cell") for key in sorted(keys)})
    cuts, inherited = job.inherited.cuts, job.inherited
    for key, sort in rule.columns.items() if cuts else ():
        kind = inherited.feature_of(key)
        old = cuts.rule.columns.get(key) if cuts and cuts.rule else kind and _sort_of_kind(kind)
        if old and (old == "cell") != (sort == "cell"):
            return Hashing(rule, f"The key {quoted(key)} has another type than it had")
    return Hashing(rule)


def by_content(
    columns: Columns,
    encoders: Sequence[Encoder],
    rows: int,
    left_out: Iterable[str],
    joined: Container[str],
    job: Job,
) -> Hashing:
    """The rule without a key. No target is part of it, nor any column that is `left_out`.

    A `joined` column counts only if it is an image, or if the record has nothing of its own. So an
    edit to a joined table moves no record.
    """
    sorts = dict(_sorts(encoders))
    targets = {key for encoder in encoders if encoder.is_target for key in encoder.columns}
    usable = {
        key: sorts[key]
        for key in sorted(sorts.keys() - targets - set(left_out))
        if "path" not in columns[key].roles and not numbers_the_rows(columns[key])
    }
    own = {key: sort for key, sort in usable.items() if key not in joined or sort == "image"}
    usable = own or usable
    whole_files = job.settings.transform_unit == "file"
    fresh = HashRule(_needed(usable, columns, rows), "file name" if whole_files else "record")
    cuts = job.inherited.cuts
    if cuts is None or cuts.key:
        return Hashing(fresh)
    old, doubt = (cuts.rule, "") if cuts.rule else _unrecorded(columns, sorts, job)
    if (old.unit != "record") != whole_files:
        return Hashing(fresh, "--transform_unit is not the previous version's")
    for key, sort in old.columns.items():
        name = quoted(columns[key].name if key in columns else key)
        if key not in sorts and not job.settings.limit:  # the first records may lack a JSON key
            return Hashing(fresh, f"The column {name}, which helped to pick the split, is gone")
        if sorts.get(key, sort) != sort:
            return Hashing(fresh, f"The column {name}, which helps to pick the split, changed type")
        if key in targets and {*job.settings.target} != {*job.inherited.options.get("target", ())}:
            return Hashing(fresh, f"The column {name} is a target now, so it picks no split")
        if key in targets:
            doubt = f"The target {name} helps to pick the split here, until you give --key"
        elif key in columns and numbers_the_rows(columns[key]):
            doubt = "The unnamed index helps to pick the split here, until you give --key"
    kept = dict(old.columns)
    if set(kept.values()) == {"image"}:  # a record without one is new, so it may use any column
        kept = _needed(kept | usable, columns, rows) | kept
    return Hashing(HashRule(kept, old.unit), doubt=doubt)


def numbers_the_rows(column: ColumnTally) -> bool:
    """Whether it is like the index that pandas writes: first, unnamed, and all integers."""
    is_first = bool(column.roles & {"unnamed", "row_names"}) and column.first.index == 0
    return is_first and column.cells.count(Form.INTEGER) == column.rows


def _sorts(encoders: Iterable[Encoder]) -> Iterator[tuple[str, HashedAs]]:
    return ((key, encoder.hashed_as) for encoder in encoders for key in encoder.columns)


def _sort_of_kind(kind: Kind) -> HashedAs:
    if isinstance(kind, Image | Audio):
        return "image"
    return "content" if kind.suffixes else "cell"


def _needed(hashed: Hashed, columns: Columns, rows: int) -> Hashed:
    """Keeps only the images, up to one that every record has; if there is none, keeps all."""
    images: Hashed = {}
    for key in (key for key, sort in hashed.items() if sort == "image"):
        images[key] = "image"
        if key in columns and columns[key].filled == rows:
            return images
    return hashed


def _unrecorded(columns: Columns, sorts: Mapping[str, HashedAs], job: Job) -> tuple[HashRule, str]:
    """The rule of a version whose manifest does not state one, and any doubt about it."""
    inherited, options = job.inherited, job.inherited.options
    if "transform" in options:
        return _unrecorded_with_transform(columns, sorts, job)
    found: Hashed = {}
    folded = {key.casefold(): key for key in columns}  # the keys of TFRecords keep their case
    for name, kind in inherited.columns.items():
        key = name if name in columns else folded.get(name, name)
        is_image_key = key not in columns and key.rpartition("/")[2] in FACTS
        is_path = key in columns and "path" in columns[key].roles
        if not (kind.name in inherited.targets or is_image_key or is_path):
            is_passthrough = key in sorts and "passthrough" in columns[key].roles
            found[key] = sorts[key] if is_passthrough else _sort_of_kind(kind)
    found = dict(sorted(found.items()))
    images = [key for key, sort in found.items() if sort == "image"]
    for count, key in enumerate(images, 1):
        if (image := inherited.feature_of(key)) and not image.optional:
            return HashRule(dict.fromkeys(images[:count], "image")), ""
    cased = any(
        key != key.casefold() and "passthrough" not in c.roles for key, c in columns.items()
    )
    return HashRule(found), "Some names differ only in letter case" if cased else ""


def _unrecorded_with_transform(
    columns: Columns, sorts: Mapping[str, HashedAs], job: Job
) -> tuple[HashRule, str]:
    """Such a version hashed all the function's input but the columns that --target named."""
    options = job.inherited.options
    targets = {name.casefold() for name in options.get("target", ())}
    found = {
        key: sorts.get(key, "cell")
        for key in sorted(columns)
        if key.casefold() not in targets and not columns[key].roles & {"label", "target", "path"}
    }
    rows = max(column.rows for column in columns.values())
    unit: HashUnit = "first row" if options.get("transform_unit") == "file" else "record"
    doubt = "The previous version does not say which columns picked its splits"
    return HashRule(_needed(found, columns, rows), unit), doubt
