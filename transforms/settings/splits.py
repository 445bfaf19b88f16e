"""Which split each record goes to, and how a split is cut into shards."""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from schemas.version.layout import COMPRESSION_SUFFIXES
from schemas.version.manifest import Compression, Container
from schemas.version.shard_names import ShardNames, shard_name

from .flag import SHARDS, SPLITS, Flag, Model, Names, SplitName, as_list, assignments, comma_list

MAX_SPLITS = 100  # each has its own shards and statistics
SPLIT_NAMES = frozenset(  # the words that name a split in a file's or a folder's name
    {"train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"}
)


def _listed_assignments(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return assignments([part for text in as_list(value) for part in comma_list(str(text))])


def _whole(shares: dict[str, float]) -> dict[str, float]:
    total = sum(shares.values())
    if shares and not math.isclose(total, 1, abs_tol=0.0101):  # lets thirds be typed as 0.33
        raise ValueError(f"the shares add up to {total:g}, not 1. Write train=0.8,test=0.2")
    return shares


def _starts(value: Any) -> Any:
    """Reads `date test=2026-01-01`, and `date=2026-01-01` as short for it."""
    if not isinstance(value, dict):
        column, *starts = as_list(value)
        value = {column: _listed_assignments(starts)} if starts else assignments(column)
    if len(value) > 1:
        raise ValueError("give one column, as in --split_at date test=2026-01-01")
    named = {c: at if isinstance(at, dict) else {"test": at} for c, at in value.items()}
    if any("train" in starts or not starts for starts in named.values()):
        raise ValueError("name where each split after train starts, as in test=2026-01-01")
    return {column: {s: str(at) for s, at in starts.items()} for column, starts in named.items()}


def _pattern(text: str) -> str:
    ShardNames.parse(text)
    return text


class OneSplit(Model):
    """What may differ from one split to the next."""

    shuffle: bool | None = None
    num_shards: PositiveInt | None = None


class Splitting(Model):
    splits: Annotated[
        dict[SplitName, Annotated[float, Field(gt=0)]],
        BeforeValidator(_listed_assignments),
        AfterValidator(_whole),
        Flag(SPLITS, "shares, such as train=0.8,test=0.2", "NAME=SHARE", "many"),
    ] = {}
    folds: Annotated[
        Annotated[int, Field(ge=2, le=MAX_SPLITS)] | None,
        Flag(SPLITS, "divide the training records into fold_0, fold_1...", "K"),
    ] = None
    key: Annotated[
        Names, Flag(SPLITS, "the column whose value picks a record's split", "COLUMN", "many")
    ] = ()
    group_by: Annotated[
        Names, Flag(SPLITS, "keep records with the same value in one split", "COLUMN", "many")
    ] = ()
    stratify: Annotated[
        bool | str,
        Flag(SPLITS, "give each class its shares (default: the target's)", "COLUMN", "optional"),
    ] = False
    split_column: Annotated[
        str | None, Flag(SPLITS, "the column that names each record's split", "COLUMN")
    ] = None
    split_at: Annotated[
        dict[str, dict[SplitName, str]],
        BeforeValidator(_starts),
        Flag(
            SPLITS,
            "by time or number, as in --split_at date test=2026-01-01",
            ("COLUMN", "NAME=START"),
            "many",
        ),
    ] = {}

    num_shards: Annotated[
        PositiveInt | None, Flag(SHARDS, "shards per split (default: by size)", "N")
    ] = None
    train_workers: Annotated[
        PositiveInt, Flag(SHARDS, "make the shard count a multiple of N", "N")
    ] = 1
    seed: Annotated[int, Field(ge=0, lt=2**64), Flag(SHARDS, "of the shuffle (default 0)", "N")] = 0
    no_shuffle: Annotated[bool, Flag(SHARDS, "keep path and line order", takes="nothing")] = False
    compression: Annotated[
        Compression,
        Flag(SHARDS, "of the shards (default none); zstd for ArrayRecord", "none|gzip|zlib|zstd"),
    ] = "none"
    container: Annotated[
        Container, Flag(SHARDS, "the shards' format (default tfrecord)", "tfrecord|array_record")
    ] = "tfrecord"
    shard_names: Annotated[
        Annotated[str, AfterValidator(_pattern)] | None,
        Flag(SHARDS, "such as {split}.record-{index:05d}-of-{count:05d}", "PATTERN"),
    ] = None
    per_split: Annotated[
        dict[SplitName, OneSplit],
        Flag(SHARDS, "a split's own settings", takes="config", by_name=True),
    ] = {}

    @model_validator(mode="after")
    def _splits_agree(self) -> Self:
        if self.num_shards and self.num_shards % self.train_workers:
            raise ValueError("--num_shards must be a multiple of --train_workers. Give only one")
        if self.split_at and self.split_column:
            raise ValueError("--split_at and --split_column both pick the split. Drop one")
        if self.folds and self.splits and "train" not in self.splits:
            raise ValueError("--folds divides the split train, and --splits has none")
        for flag in ("stratify", "group_by"):
            if getattr(self, flag) and not self.shares:
                raise ValueError(f"--{flag} needs --splits or --folds, to say what to divide into")
        return self

    @model_validator(mode="after")
    def _shards_agree(self) -> Self:
        if self.container == "array_record" and self.compression in COMPRESSION_SUFFIXES:
            raise ValueError(f"ArrayRecord has no {self.compression}. Give --compression zstd")
        if self.container == "tfrecord" and self.compression == "zstd":
            raise ValueError("TFRecord has no zstd. Give --compression gzip")
        if self.shard_names is None:
            return self
        is_single = self.num_shards == self.most_shards == 1
        if not is_single and not ShardNames.parse(self.shard_names).is_numbered:
            raise ValueError(
                "--shard_names has no {index}, so it names one shard of a split. Add {index}, "
                "or give --num_shards 1"
            )
        for compression, suffix in COMPRESSION_SUFFIXES.items():
            if self.shard_names.lower().endswith(suffix) and self.compression != compression:
                raise ValueError(
                    f"--shard_names ends in {suffix}, which readers take for {compression}. "
                    f"Remove that, or give --compression {compression}"
                )
        return self

    @property
    def shares(self) -> dict[str, float]:
        """The share of each split that a hash fills, with the folds in place of train."""
        if not self.folds:
            return self.splits
        shares = dict(self.splits or {"train": 1.0})
        each = shares.pop("train") / self.folds
        return {**{f"fold_{n}": each for n in range(self.folds)}, **shares}

    @property
    def starts(self) -> dict[str, str]:
        """Where --split_at begins each split."""
        return next(iter(self.split_at.values()), {})

    @property
    def divides(self) -> bool:
        """Whether a record's own values pick its split."""
        return bool(self.shares or self.split_column or self.split_at)

    @property
    def expected_splits(self) -> frozenset[str]:
        """The splits that these settings promise to fill."""
        before = ["train"] if self.starts and not self.shares else []
        return frozenset([*self.shares, *before, *self.starts])

    @property
    def most_shards(self) -> int:
        """The greatest number of shards that any split is asked to have."""
        return max(
            [self.num_shards or 1, *(one.num_shards or 1 for one in self.per_split.values())]
        )

    def shards_of(self, split: str) -> int | None:
        return self.per_split.get(split, OneSplit()).num_shards or self.num_shards

    def shard_name(self, split: str, index: int, count: int) -> str:
        return shard_name(self.shard_names, split, index, count, self.compression, self.container)

    def shuffles(self, split: str) -> bool:
        own = self.per_split.get(split, OneSplit()).shuffle
        return not self.no_shuffle if own is None else own
