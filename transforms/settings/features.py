"""Which features the records have, and how each is stored."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator
from pydantic.json_schema import SkipJsonSchema

from schemas.fields import NUMBER_DTYPES
from schemas.kinds import Kind

from ..core.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from .flag import (
    CODE,
    FEATURES,
    MEDIA,
    CommaNames,
    Flag,
    Model,
    Names,
    Path,
    as_list,
    as_path,
    assignments,
)

_TYPE_NAMES = (*(name for kind in get_args(Kind) for name in kind.type_names), "drop")
if TYPE_CHECKING:
    ColumnType = str
else:
    ColumnType = Literal[_TYPE_NAMES]
Side = Annotated[int, Field(gt=0, le=16384)]


def _size(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 2 and value[0] != value[1]:
        one, other = value
        raise ValueError(
            f'a pair does not say which side is first. Give "{one}x{other}" if the width is {one}, '
            f'or "{other}x{one}" if the height is'
        )
    if not isinstance(value, str | int):
        return value
    if not (match := re.fullmatch(r"(\d+)(?:[xX\u00d7](\d+))?", str(value))):
        raise ValueError(f'"{value}" should look like 224x224, the width first')
    return match[1], match[2] or match[1]


def _separators(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return assignments([text if "=" in text else f"{text}=|" for text in map(str, as_list(value))])


def _as_cell(value: Any) -> Any:
    return value if isinstance(value, str) else str(value)


def _function(value: Any) -> Any:
    if not callable(value) and not re.fullmatch(r"(?s).+:[^\W\d]\w*", str(as_path(value))):
        raise ValueError(f'"{value}" should look like steps.py:my_function')
    return as_path(value)


def function_name(function: Any) -> str:
    named = getattr(function, "__qualname__", type(function).__qualname__)
    return function if isinstance(function, str) else str(named)


def _number_dtype(name: str) -> str:
    if name not in NUMBER_DTYPES:
        raise ValueError(f'"{name}" is not a dtype. Use one of {", ".join(NUMBER_DTYPES)}')
    return name


def _axes(value: Any) -> Any:
    axes = [-1 if axis in (None, "?") else axis for axis in as_list(value)]
    axes = [int(axis) if re.fullmatch(r"-?[0-9]+", str(axis)) else axis for axis in axes]
    sizes = [axis for axis in axes if isinstance(axis, int)]
    if sizes.count(-1) > 1 or any(size < 1 and size != -1 for size in sizes):
        raise ValueError("each axis is a size or a feature's name, and one may be -1")
    return axes


class RawArray(Model):
    """How a bytes feature is laid out: little-endian values in C order."""

    dtype: Annotated[str, AfterValidator(_number_dtype)]
    # A name stands for that feature's values in the same record, and -1 for whatever is left.
    shape: Annotated[tuple[int | str, ...], BeforeValidator(_axes)] = (-1,)


class ImageSettings(Model):
    """All that the code for images is told, and so all that their cache depends on."""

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


class AudioSettings(Model):
    sample_rate: Annotated[
        Annotated[int, Field(ge=100, le=MAX_SAMPLE_RATE)] | None,
        Flag(MEDIA, "resample every clip", "HZ"),
    ] = None
    channels: Annotated[
        Annotated[int, Field(gt=0, le=MAX_CHANNELS)] | None,
        Flag(MEDIA, "of every clip; 1 mixes them down", "N"),
    ] = None


class Features(AudioSettings, ImageSettings):
    target: Annotated[
        Names, Flag(FEATURES, "what the model predicts; text becomes a class", "COLUMN", "many")
    ] = ()
    type: Annotated[
        dict[str, ColumnType],
        BeforeValidator(assignments),
        Flag(FEATURES, ", ".join(_TYPE_NAMES), "COLUMN=TYPE", "many", by_name=True),
    ] = {}
    pack: Annotated[
        dict[str, CommaNames],
        BeforeValidator(assignments),
        Flag(
            FEATURES, "columns as one vector; A..C is a range", "NAME=A,B,C", "many", by_name=True
        ),
    ] = {}
    rename: Annotated[
        dict[str, Annotated[str, Field(min_length=1)]],
        BeforeValidator(assignments),
        Flag(FEATURES, "the key that a feature is stored under", "OLD=NEW", "many", by_name=True),
    ] = {}
    fill: Annotated[
        dict[str, Annotated[str, BeforeValidator(_as_cell)]],
        BeforeValidator(assignments),
        Flag(
            FEATURES, "what to store where a value is missing", "COLUMN=VALUE", "many", by_name=True
        ),
    ] = {}
    classes: Annotated[
        dict[str, Path],
        BeforeValidator(assignments),
        Flag(
            FEATURES,
            "a label's classes, one to a line",
            "COLUMN=FILE",
            "many",
            is_path=True,
            by_name=True,
        ),
    ] = {}
    first_id: Annotated[
        int, Field(ge=0, le=1 << 30), Flag(FEATURES, "the first class's id (default 0)", "N")
    ] = 0
    multi_label: Annotated[
        dict[str, Annotated[str, Field(min_length=1)]],
        BeforeValidator(_separators),
        Flag(
            FEATURES,
            "several classes in a cell, as in cat|dog",
            "COLUMN[=SEPARATOR]",
            "many",
            by_name=True,
        ),
    ] = {}
    multi_hot: Annotated[
        Names, Flag(FEATURES, "store its classes as a vector of zeros and ones", "COLUMN", "many")
    ] = ()
    saved_schema: Annotated[
        Path | None,
        Field(alias="schema"),  # the base class has a method of that name
        Flag(FEATURES, "store records as this schema.json says", "FILE", is_path=True),
    ] = None

    image_keys: Annotated[
        bool, Flag(MEDIA, "also store each image's height, width and format", takes="nothing")
    ] = False
    array_records: Annotated[
        Literal["rows", "files"] | None,
        Flag(MEDIA, "a record for each row of an array, or for each file", "rows|files"),
    ] = None
    raw_arrays: Annotated[
        dict[str, RawArray],
        Flag(MEDIA, "the dtype and shape of raw bytes in TFRecord files", takes="config"),
    ] = {}

    transform: Annotated[
        str | SkipJsonSchema[Callable[..., Any]] | None,
        BeforeValidator(_function),
        PlainSerializer(function_name, when_used="json-unless-none"),
        Flag(CODE, "one dict in; one, none or several out", "FILE.py:FUNCTION", is_path=True),
    ] = None
    depends: Annotated[
        Names,
        Flag(CODE, "files or folders that it reads or imports", "PATH", "many", is_path=True),
    ] = ()
    transform_unit: Annotated[
        Literal["record", "file"],
        Flag(CODE, "with file, it gets a list of all of a file's rows", "record|file"),
    ] = "record"

    @model_validator(mode="after")
    def _features_agree(self) -> Self:
        if self.resize_mode != "stretch" and not self.resize:
            raise ValueError("--resize_mode needs --resize WIDTHxHEIGHT")
        if self.transform_unit == "file" and not self.transform:
            raise ValueError("--transform_unit needs --transform FILE.py:FUNCTION")
        if self.depends and not self.transform:
            raise ValueError("--depends needs --transform FILE.py:FUNCTION")
        return self

    @property
    def parents_of_objects(self) -> list[str]:
        """The names under which lists such as `objects.bbox` may describe objects."""
        return ["objects", *(name for name, kind in self.type.items() if kind == "objects")]

    def names_any(self, columns: Iterable[str]) -> bool:
        """Whether a setting asks for one of these columns as a feature."""
        types = (name for name, kind in self.type.items() if kind != "drop")
        packed = (end for parts in self.pack.values() for one in parts for end in one.split(".."))
        named = (*types, *packed, *self.target, *self.rename, *self.fill, *self.classes)
        named += self.multi_hot
        return not {*map(str.casefold, named)}.isdisjoint(map(str.casefold, columns))

    @property
    def images(self) -> ImageSettings:
        own = {name: getattr(self, name) for name in ImageSettings.model_fields}
        return ImageSettings().model_copy(update=own)

    @property
    def audio(self) -> AudioSettings:
        return AudioSettings(sample_rate=self.sample_rate, channels=self.channels)
