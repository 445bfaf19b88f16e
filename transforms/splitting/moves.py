"""Tells whether a rebuild may have moved records between splits.

Some changes surely do. For those that only may, the records are compared with the previous
version's by file and line. A deleted line shifts those too, so a mismatch only leaves the doubt.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemas import documents
from schemas.storage import Location
from schemas.version import layout
from schemas.version.manifest import Manifest

from ..core import staging
from ..core.arrow import Array, single, to_numpy
from ..core.findings import Finding, FindingType
from ..core.summary import Summary
from ..inference.decimal_marks import has_decimal_comma
from ..inference.infer import InferredSchema
from ..job.inherited import by_path
from ..job.job import Job
from ..settings.inputs import CellSettings
from ..stats.value_hashes import chain, hash_values, mix

SPLITS_CHANGED = FindingType("splits_changed", "warning", is_about_change=True)

_MOST_COMPARED = 2 << 20  # records, whose hashes each worker then reads: 32 MB
_SPELLING_OPTIONS = (*CellSettings.model_fields, "path_template")


@dataclass(frozen=True)
class Comparison(Summary):
    """Counts the records whose file and line the previous version had too."""

    same: int = 0
    moved: int = 0


def moved(cause: str) -> Finding:
    message = (
        f"{cause}, so records may have moved between splits. Do not test on this version a model "
        "trained on that one."
    )
    return SPLITS_CHANGED(None, message)


def after_rollback(job: Job) -> tuple[Finding, ...]:
    """For --stratify, where each version places its own new records, and a rollback undoes that."""
    if not job.previous or job.previous.action != "rollback":
        return ()
    message = (
        "Records and classes that only a rolled-back version had are placed anew, so they may be "
        "in other splits than there. Do not test on this version a model trained on that one."
    )
    return (SPLITS_CHANGED(None, message, severity="note"),)


def changed_options(job: Job) -> str:
    """Why the settings alone put records into other splits; or "" if they do not."""
    settings, inherited = job.settings, job.inherited
    if inherited.is_lost and (settings.shares or inherited.cuts):
        return "The previous version is damaged or gone, so its cut points are not known"
    if inherited.folder is None:
        return ""
    recipe = settings.recipe()
    if any(
        recipe.get(name) != inherited.options.get(name) for name in ("split_column", "split_at")
    ):
        return "The options for splits are not the previous version's"
    if _differs(job, ("split",)):
        return "An input goes to another split than in the previous version"
    return ""


def doubtful_reading(inferred: InferredSchema, job: Job) -> str:
    """Why the cells that pick the split may be read otherwise than before; or ""."""
    settings, options = job.settings, job.inherited.options
    named = inferred.account.splits if inferred.account.in_split_folder else frozenset()
    if job.inherited.folder and not named <= job.inherited.splits:
        return "The input's names give a split that the previous version did not have"
    if job.inherited.folder is None or not settings.divides:
        return ""
    if settings.join and inferred.rules.names_columns:
        return "A joined table may have changed what picks the split"
    other_function = settings.recipe().get("transform") != options.get("transform")
    if other_function and inferred.rules.names_columns:
        return "The --transform function has changed, and what it returns picks the split"
    if inferred.input_types is not None and inferred.rules.names_columns:
        retyped = settings.recipe().get("type") != options.get("type")
        before = job.inherited.input_types
        if retyped or before is None or not before.items() <= inferred.input_types.items():
            return "The --transform function may get other types, and its result picks the split"
    if job.inherited.decimal_comma is False and has_decimal_comma(inferred.account):
        return "The comma is the decimal mark now, and was not in the previous version"
    names = (*_SPELLING_OPTIONS, "date_order") if settings.split_at else _SPELLING_OPTIONS
    if _differs(job, names):
        return "The options for reading tables are not the previous version's"
    return ""


def _differs(job: Job, names: tuple[str, ...]) -> bool:
    """Whether an input that both builds name has other values of these settings."""
    old, new = by_path(job.inherited.inputs(), names), by_path(job.settings, names)
    if shared := old.keys() & new.keys():
        return any(old[path] != new[path] for path in shared)
    return names != ("split",) and any(one not in old.values() for one in new.values())


def stage_places(job: Job) -> Location | None:
    """Stages hashes of the previous version's origins; None if they are too many, or lost."""
    if (folder := job.inherited.folder) is None:
        return None
    manifest = documents.load(Manifest, folder / layout.MANIFEST)
    if manifest.counts.written > _MOST_COMPARED:
        return None
    hashes: list[Array] = []
    for name, split in manifest.splits.items():
        for shard in split.shards:
            try:
                content = (folder / layout.origins_name(shard.name)).read()
                hashes += _hashes(pq.ParquetFile(io.BytesIO(content)).read(), name)
            except (FileNotFoundError, pa.ArrowInvalid):
                return None
    table = pa.table({"hash": np.sort(np.concatenate(hashes))})
    staging.write_table(file := job.staged("places", 0), table)
    return file


def compare_places(places: Location, origins: pa.Table, split: str) -> Comparison:
    """`origins` are those of some records that now go to this split."""
    known = to_numpy(staging.read_table(places)["hash"])
    existed, stayed = (
        int((known.take(np.searchsorted(known, hashes), mode="clip") == hashes).sum())
        for hashes in _hashes(origins, split)
    )
    return Comparison(same=stayed, moved=existed - stayed)


def _hashes(origins: pa.Table, split: str) -> Sequence[Array]:
    """Hashes each origin alone, and each with its split."""
    sources = hash_values(single(origins["source"]).cast(pa.string()))
    alone = mix(chain(sources, hash_values(single(origins["line"]))))
    return alone, mix(chain(alone, hash_values(pa.array([split]))))
