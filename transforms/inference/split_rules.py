"""Works out which columns the settings for splits go by."""

import itertools
from dataclasses import dataclass, replace

import pyarrow as pa

from schemas.errors import quoted

from ..core.errors import InvalidInput, type_flag
from ..features.encoder import Encoder, value_of
from ..features.feature_type import ColumnOptions
from ..features.label import LabelEncoder
from ..features.objects import ObjectsEncoder
from ..features.scalar import ScalarEncoder
from ..job.job import Job
from .choose import choose_encoder
from .column_names import Columns
from .column_options import Finder, ResolvedOptions


@dataclass(frozen=True)
class SplitRules:
    """The columns, by key, that pick a record's split."""

    hashed: tuple[str, ...] = ()  # none for a record's whole content
    stratum: str | None = None
    naming: str | None = None  # its cells are the names of splits
    ordering: Encoder | None = None  # reads the column of --split_at
    starts: tuple[tuple[str, pa.Scalar], ...] = ()  # each later split's least value, rising
    as_stored: bool = False  # as in Cuts

    @property
    def names_columns(self) -> bool:
        """Whether particular columns pick the split, and not a record's whole content."""
        return bool(self.hashed or self.naming or self.ordering)


def split_rules(columns: Columns, resolved: ResolvedOptions, find: Finder, job: Job) -> SplitRules:
    settings = job.settings

    def encoder(key: str) -> Encoder:
        declared = resolved.options[key].type
        options = ColumnOptions(None if declared == "drop" else declared, needs_numbers=True)
        return choose_encoder(
            key, columns[key], options, job.inherited.column_types.get(key), job
        ).encoder

    stratum = _stratum(resolved, find, job) if settings.stratify else None
    if stratum and (stratum not in columns or not _has_classes(encoder(stratum))):
        raise InvalidInput(
            f"--stratify needs classes, and {quoted(stratum)} does not hold them.\nName another "
            f"column, as in --stratify COLUMN, or give {type_flag(stratum)}class."
        )
    naming = find.one(settings.split_column, "--split_column") if settings.split_column else None
    rules = SplitRules(resolved.hashed, stratum, naming, as_stored=_goes_as_stored(stratum, job))
    if not settings.split_at:
        return rules
    ordering = encoder(find.one(next(iter(settings.split_at)), "--split_at"))
    if not ordering.is_ordered:
        raise InvalidInput(
            f"--split_at needs times or numbers, and {quoted(ordering.name)} holds neither.\n"
            f"To read it as times, give {type_flag(ordering.name)}timestamp."
        )
    given = ((name, value_of(ordering, at, "--split_at")) for name, at in settings.starts.items())
    starts = sorted(given, key=lambda start: start[1].as_py())
    for (first, at), (second, later) in itertools.pairwise(starts):
        if at == later:
            raise InvalidInput(f"--split_at starts {first} and {second} together. Move one.")
    return replace(rules, ordering=ordering, starts=tuple(starts))


def _goes_as_stored(stratum: str | None, job: Job) -> bool:
    """A rebuild names its classes as the cuts that it keeps do."""
    cuts = job.inherited.cuts
    return cuts.as_stored if cuts and cuts.stratum == stratum else stratum is not None


def _stratum(resolved: ResolvedOptions, find: Finder, job: Job) -> str:
    if isinstance(job.settings.stratify, str):
        return find.one(job.settings.stratify, "--stratify")
    if len(resolved.targets) != 1:
        raise InvalidInput("--stratify needs one target, or a column's name: --stratify COLUMN.")
    return resolved.targets[0]


def _has_classes(encoder: Encoder) -> bool:
    if isinstance(encoder, ScalarEncoder):
        return not encoder.dtype.startswith("float")
    return not encoder.reads_files and (
        isinstance(encoder, LabelEncoder | ObjectsEncoder) or hasattr(encoder, "declared")
    )
