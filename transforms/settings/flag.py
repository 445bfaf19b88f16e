"""`Flag`, which declares a setting's flag and its effects, and the types that settings share."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

MAIN, FEATURES, SPLITS = "input and output", "features", "splits"
SHARDS, PATHS, CODE = "shards", "paths", "your own function"
MEDIA, TABLES, RUN = "images, audio and arrays", "tables, where detection cannot tell", "the run"
REBUILDS, VALIDATION, OBJECTS = "rebuilds", "validation", "boxes and masks"
GROUPS = (
    MAIN, FEATURES, SPLITS, SHARDS, MEDIA, OBJECTS, PATHS, CODE, TABLES, VALIDATION, REBUILDS, RUN
)  # fmt: skip


class Model(BaseModel):
    """Some settings. A key that is not one of them is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Flag:
    """How a setting looks on the command line."""

    group: str
    help: str
    metavar: str | tuple[str, ...] | None = None
    # one: --x V; many: --x V...; named: --x NAME V...; pairs: --x A B, the last three repeatable;
    # optional: --x [V]; config: no flag, for a mapping that only a config file or Python can give
    takes: Literal["nothing", "one", "many", "named", "pairs", "optional", "config"] = "one"
    affects_output: bool = True
    by_name: bool = False  # a flag overrides its own entry of a config's mapping, and no other
    is_path: bool = False  # so in a config file, it starts from that file's folder


def as_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def as_list(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    return list(map(as_path, values))


def comma_list(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def assignments(value: Any) -> Any:
    """Turns `NAME=VALUE` texts into a mapping."""
    if isinstance(value, dict):
        return value
    pairs: dict[str, str] = {}
    for text in map(str, as_list(value)):
        name, _, assigned = text.rpartition("=")
        if not name:
            raise ValueError(f'"{text}" should look like NAME=VALUE')
        if pairs.setdefault(name, assigned) != assigned:
            raise ValueError(f'"{name}" is given twice')
    return pairs


def _split_name(name: str) -> str:
    if not re.fullmatch(SPLIT_NAME, name):
        raise ValueError(f'"{name}" cannot name a split: use letters, digits and _')
    return name


SPLIT_NAME = "[A-Za-z0-9_]{1,100}"
SplitName = Annotated[str, AfterValidator(_split_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
CommaNames = Annotated[tuple[str, ...], BeforeValidator(comma_list)]
Path = Annotated[str, BeforeValidator(as_path), Field(min_length=1)]
