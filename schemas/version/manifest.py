"""The manifest: a version's shards, and what they were made from."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import pydantic

from .layout import PlainName


def _inside(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")):
        raise ValueError(f"{path!r} leads out of the version's folder")
    return path


InnerPath = Annotated[str, pydantic.AfterValidator(_inside)]
Compression = Literal["none", "gzip", "zlib", "zstd"]  # the last only for ArrayRecord
Container = Literal["tfrecord", "array_record"]
HashedAs = Literal["cell", "content", "image"]
HashUnit = Literal["record", "first row", "file name"]


@dataclass(frozen=True)
class Counts:
    """Where every input went. Skipped files were never candidates, so they stand apart."""

    inputs: int = 0
    added: int = 0
    written: int = 0
    rejected: int = 0
    dropped: int = 0
    skipped: int = 0

    @property
    def balanced(self) -> bool:
        return self.inputs + self.added == self.written + self.rejected + self.dropped


@dataclass(frozen=True)
class ObjectCounts:
    """Where every annotated object went: `read = written + dropped`."""

    read: int
    written: int
    dropped: int


@dataclass(frozen=True)
class Shard:
    name: PlainName
    num_records: int
    num_bytes: int  # of the file, so after compression
    sha256: str
    # Where each of k equal pieces starts, if later versions may add shards beside this one.
    # Of n records, piece j starts with the record j*n//k.
    pieces: tuple[int, ...] = ()


@dataclass(frozen=True)
class Split:
    num_records: int
    shards: tuple[Shard, ...]
    incomplete: tuple[str, ...] = ()  # the features that some of its records lack

    @property
    def num_bytes(self) -> int:
        return sum(shard.num_bytes for shard in self.shards)


@dataclass(frozen=True)
class HashRule:
    """What goes into the hash that picks a record's split."""

    # By key. A `content` is that of an array or a mask. Of images, a record's first one counts.
    columns: dict[str, HashedAs]
    # What stands for the records that a function makes from a whole file.
    unit: HashUnit = "record"


@dataclass(frozen=True)
class Cuts:
    """Which hashes go to which split. Later builds keep these, so that no record moves."""

    shares: dict[str, float]
    key: tuple[str, ...]
    # Where each split but the first begins. In hex, since many JSON readers round 64-bit numbers.
    points: tuple[str, ...]
    stratum: str | None = None  # the column of --stratify
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each one's own points
    rule: HashRule | None = None  # where it is absent, it follows from the schema and the options
    # Whether `classes` are named as they are stored. If not, 3.1 and 3.10 count as one.
    as_stored: bool = False


@dataclass(frozen=True)
class Kept:
    """Says that the version keeps the summaries that --append needs."""

    appends: int  # since the last full build. If any, its shards are in order of arrival
    groups: int  # of sequence numbers that its records took


@dataclass(frozen=True)
class VocabularyFiles:
    """A feature's values in the training split."""

    values: InnerPath  # one to a line
    counts: InnerPath  # Parquet: the same values in the same order, each with its count
    size: int
    rest: InnerPath | None = None  # for --append: the values that were left out, with their counts


@dataclass(frozen=True)
class Manifest:
    version: PlainName
    created: str
    counts: Counts
    splits: dict[str, Split]
    compression: Compression = "none"
    cuts: Cuts | None = None
    options: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    files: dict[InnerPath, str] = field(default_factory=dict)  # SHA-256 of those that readers trust
    # What a rebuild needs to know.
    encoder: str = ""  # a digest of the code and libraries that made it
    follows_paths: bool = False  # so the fingerprint does not cover every file that was read
    column_types: dict[str, str] = field(default_factory=dict)  # inferred, by case-folded name
    cache: str = ""  # the folder under cache/ that its images' entries are in
    partial: bool = False  # made with --limit, so it lacks the rest of its input
    input_types: dict[str, str] | None = None  # as `column_types`, of what a function is given
    numeric_labels: dict[str, bool] = field(default_factory=dict)  # if 1.0 is the class 1
    decimal_comma: bool | None = None  # whether some table was ever found to have it
    objects: ObjectCounts | None = None
    sources: tuple[str, ...] = ()  # what its files were read as, such as "table" or "text file"
    kept: Kept | None = None
    container: Container = "tfrecord"
    vocabularies: dict[str, VocabularyFiles] = field(default_factory=dict)  # by feature
    shard_names: str | None = None  # the pattern, unless the names are the default ones

    @property
    def appends(self) -> int:
        return self.kept.appends if self.kept else 0
