"""What to read and how to store it."""

import io
import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    model_validator,
)

from .flag import (
    FEATURES,
    MAIN,
    MEDIA,
    REBUILDS,
    RUN,
    SPLITS,
    TABLES,
    CommaNames,
    Flag,
    Names,
    as_list,
    assignments,
    comma_list,
)
from .tfrecords import TfRecords
from .validation import Validation

ColumnType = Literal[
    "int64", "float32", "float64", "bool", "string", "bytes", "class", "image", "array", "drop"
]


def _shares(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return assignments([part for text in as_list(value) for part in comma_list(str(text))])


def _whole(shares: dict[str, float]) -> dict[str, float]:
    total = sum(shares.values())
    if shares and not math.isclose(total, 1, abs_tol=0.0101):  # lets thirds be typed as 0.33
        raise ValueError(f"the shares add up to {total:g}, not 1. Write train=0.8,test=0.2")
    return shares


def _split_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,100}", name):
        raise ValueError(f'"{name}" cannot name a split: use letters, digits and _')
    return name


def _size(value: Any) -> Any:
    if not isinstance(value, str | int):
        return value
    if not (match := re.fullmatch(r"(\d+)(?:[xX\u00d7](\d+))?", str(value))):
        raise ValueError(f'"{value}" should look like 224x224, the width first')
    return match[1], match[2] or match[1]


def seconds(age: Any) -> float:
    """Reads an age such as 90s, 30m, 12h or 7d."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])|0+(?:\.0*)?", str(age))):
        raise ValueError(f'"{age}" should look like 30m, 12h or 7d')
    return float(match[1] or 0) * {"m": 60, "h": 3600, "d": 86400}.get(match[2], 1)


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f'"{name}" is not a text encoding. Try utf-16 or cp1252') from None
    return name


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text.strip(" ") or text
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError("give one ASCII character, or the word tab")
    return text


SplitName = Annotated[str, AfterValidator(_split_name)]
Side = Annotated[int, Field(gt=0, le=16384)]


class Settings(Validation, TfRecords):
    """What to read and how to store it."""

    input: Annotated[
        Names, Flag(MAIN, "files, folders or globs", "PATH", "many", is_path=True)
    ] = ()
    split_input: Annotated[
        dict[SplitName, Names],
        Flag(
            SPLITS,
            "inputs that all go to one named split",
            ("NAME PATH", "PATH"),
            "named",
            is_path=True,
        ),
    ] = {}
    target: Annotated[
        Names, Flag(FEATURES, "what the model predicts; text becomes a class", "COLUMN", "many")
    ] = ()
    type: Annotated[
        dict[str, ColumnType],
        BeforeValidator(assignments),
        Flag(
            FEATURES,
            "int64, float32, float64, bool, string, bytes, class, image, array or drop",
            "COLUMN=TYPE",
            "many",
        ),
    ] = {}
    pack: Annotated[
        dict[str, CommaNames],
        BeforeValidator(assignments),
        Flag(FEATURES, "columns as one vector; A..C is a range", "NAME=A,B,C", "many"),
    ] = {}

    splits: Annotated[
        dict[SplitName, Annotated[float, Field(gt=0)]],
        BeforeValidator(_shares),
        AfterValidator(_whole),
        Flag(SPLITS, "shares, such as train=0.8,test=0.2", "NAME=SHARE", "many"),
    ] = {}
    key: Annotated[
        Names, Flag(SPLITS, "the column whose value picks a record's split", "COLUMN", "many")
    ] = ()
    num_shards: Annotated[
        PositiveInt | None, Flag(SPLITS, "shards per split (default: by size)", "N")
    ] = None
    train_workers: Annotated[
        PositiveInt, Flag(SPLITS, "make the shard count a multiple of N", "N")
    ] = 1
    seed: Annotated[int, Field(ge=0, lt=2**64), Flag(SPLITS, "of the shuffle (default 0)", "N")] = 0
    no_shuffle: Annotated[bool, Flag(SPLITS, "keep the input's order", takes="nothing")] = False
    compression: Annotated[
        Literal["none", "gzip"], Flag(SPLITS, "of the shards (default none)", "none|gzip")
    ] = "none"

    resize: Annotated[
        tuple[Side, Side] | None,
        BeforeValidator(_size),
        Flag(MEDIA, "resize every image", "WIDTHxHEIGHT"),
    ] = None
    resize_mode: Annotated[
        Literal["stretch", "crop", "pad", "shorter"],
        Flag(MEDIA, "how (default stretch)", "stretch|crop|pad|shorter"),
    ] = "stretch"
    image_encoding: Annotated[
        Literal["original", "jpeg", "png", "raw"],
        Flag(MEDIA, "how images are stored (default original)", "original|jpeg|png|raw"),
    ] = "original"
    array_records: Annotated[
        Literal["rows", "files"] | None,
        Flag(MEDIA, "a record for each row of an array, or for each file", "rows|files"),
    ] = None

    encoding: Annotated[
        str, AfterValidator(_text_encoding), Flag(TABLES, "of the text (default utf-8)", "NAME")
    ] = "utf-8"
    delimiter: Annotated[
        Annotated[str, AfterValidator(_delimiter)] | None,
        Flag(TABLES, "one character, or tab", "CHARACTER"),
    ] = None
    quote: Annotated[
        Literal['"', "'", "none"] | None, Flag(TABLES, "what encloses a cell", "\"|'|none")
    ] = None
    header: Annotated[
        Literal["yes", "no"] | None,
        BeforeValidator(lambda value: ("no", "yes")[value] if isinstance(value, bool) else value),
        Flag(TABLES, "whether the first row names the columns", "yes|no"),
    ] = None
    column_names: Annotated[
        CommaNames, Flag(TABLES, "names for a table that has no header", "A,B,C")
    ] = ()
    decimal: Annotated[Literal[".", ","] | None, Flag(TABLES, "the decimal mark", ".|,")] = None
    null: Annotated[
        Names | None,
        Flag(TABLES, "what means missing, in every column, in place of NA and ?", "TEXT", "many"),
    ] = None

    limit: Annotated[
        PositiveInt | None, Flag(MAIN, "only the first N inputs, for a quick try", "N")
    ] = None
    force: Annotated[
        bool,
        Flag(
            REBUILDS,
            "build even if nothing changed, and use no cache",
            takes="nothing",
            affects_output=False,
        ),
    ] = False
    keep: Annotated[
        PositiveInt | None,
        Flag(REBUILDS, "then prune all but the last N versions", "N", affects_output=False),
    ] = None
    min_age: Annotated[
        float,
        BeforeValidator(seconds),
        Flag(
            REBUILDS,
            "with --keep, spare what was current within this time, such as 2d",
            "AGE",
            affects_output=False,
        ),
    ] = 0
    # Large enough to hide the cost of a call, and small enough to stay near the CPU's caches.
    chunk_bytes: Annotated[
        Annotated[int, Field(gt=0, le=256 << 20)],
        Flag(RUN, "input bytes per unit of work (default 8 MiB)", "N", affects_output=False),
    ] = 8 << 20

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.splits and self.split_input and not self.input:
            raise ValueError("--splits divides what --input names, and there is no --input")
        if shared := sorted((self.splits.keys() & self.split_input.keys()) - {"train"}):
            raise ValueError(f'--splits and --split_input both fill "{shared[0]}". Drop one')
        if self.num_shards and self.num_shards % self.train_workers:
            raise ValueError("--num_shards must be a multiple of --train_workers. Give only one")
        if self.resize_mode != "stretch" and not self.resize:
            raise ValueError("--resize_mode needs --resize WIDTHxHEIGHT")
        return self

    @property
    def all_inputs(self) -> list[str]:
        return [*self.input, *(path for paths in self.split_input.values() for path in paths)]

    @property
    def shares(self) -> dict[str, float]:
        """Of the splits that a hash fills."""
        return self.splits

    @property
    def most_shards(self) -> int:
        """The most that any split is asked to have."""
        return self.num_shards or 1

    def shards_of(self, split: str) -> int | None:
        return self.num_shards

    def shuffles(self, split: str) -> bool:
        return not self.no_shuffle

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        fields = cls.model_fields.items()
        return {name: m for name, field in fields for m in field.metadata if isinstance(m, Flag)}

    def recipe(self) -> dict[str, Any]:
        """The settings that bear on the output and differ from their defaults."""
        names = {name for name, flag in self.flags().items() if flag.affects_output}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)
