"""Where the records are, and how their files are written."""

import io
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, PositiveInt, Tag

from .flag import (
    MAIN,
    PATHS,
    SPLITS,
    TABLES,
    CommaNames,
    Flag,
    Model,
    Names,
    Path,
    SplitName,
    as_list,
)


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


def _templates(value: Any) -> Any:
    """A template with no column before it has the key "", and serves every column of files."""
    if isinstance(value, dict):
        return value
    matches = (re.fullmatch(r"(?s)(?:([^{/]+?)=)?(.*)", str(text)) for text in as_list(value))
    return {match[1] or "": match[2] for match in matches if match}


def _with_blanks(text: str) -> str:
    if not BLANK.search(text):
        raise ValueError(f'"{text}" has no braces to fill. Write it like train/{{id}}.jpg')
    return text


def _pattern(text: str) -> str:
    names = BLANK.findall(_with_blanks(text))
    if not all(names) or len(set(names)) < len(names):
        raise ValueError("give each pair of braces its own name, as in {ticker}/{year}/*.csv")
    return text


_ANSWERS = {"true": "yes", "false": "no"}
BLANK = re.compile(r"\{([^{}]*)\}")


class CellSettings(Model):
    """How text becomes cells. With other values of these, a rebuild inherits no column's type."""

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
        BeforeValidator(lambda value: _ANSWERS.get(str(value).lower(), value)),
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


class FileSettings(CellSettings):
    """The settings that each input may have its own of."""

    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        Flag(TABLES, "of day, month and year in 01/02/2026", "dmy|mdy|ymd"),
    ] = None
    path_root: Annotated[
        Path | None,
        Flag(PATHS, "where paths in a table start (default: its folder)", "DIR", is_path=True),
    ] = None
    path_template: Annotated[
        dict[str, Annotated[str, AfterValidator(_with_blanks)]],
        BeforeValidator(_templates),
        Flag(
            PATHS, "paths from ids: image=train/{id}.jpg", "COLUMN=TEMPLATE", "many", by_name=True
        ),
    ] = {}
    path_pattern: Annotated[
        Annotated[str, AfterValidator(_pattern)] | None,
        Flag(PATHS, "features from a file's path: {ticker}/{year}/*.csv", "PATTERN"),
    ] = None


class InputSettings(FileSettings):
    """One file, folder or glob, with its own settings."""

    path: Path
    split: SplitName | None = None


def _sort_of_input(value: Any) -> str:
    return "with settings" if isinstance(value, dict | InputSettings) else "plain"


AnyInput = Annotated[
    Annotated[Path, Tag("plain")] | Annotated[InputSettings, Tag("with settings")],
    Discriminator(_sort_of_input),
]


class Inputs(FileSettings):
    input: Annotated[
        tuple[AnyInput, ...],
        BeforeValidator(as_list),
        Flag(MAIN, "files, folders or globs", "PATH", "many", is_path=True),
    ] = ()
    split_input: Annotated[
        dict[SplitName, Names],
        Flag(
            SPLITS,
            "inputs that all go to one named split",
            ("NAME PATH", "PATH"),
            "named",
            is_path=True,
            by_name=True,
        ),
    ] = {}
    limit: Annotated[
        PositiveInt | None, Flag(MAIN, "only the first N inputs, for a quick try", "N")
    ] = None

    @property
    def all_inputs(self) -> list[str]:
        return [one.path for one in self.each_input()]

    def each_input(self) -> list[InputSettings]:
        """Returns each input's settings, completed from those for all inputs."""
        named = self.split_input.items()
        given = [InputSettings(path=one) if isinstance(one, str) else one for one in self.input]
        given += [InputSettings(path=path, split=name) for name, paths in named for path in paths]
        common = {name: getattr(self, name) for name in FileSettings.model_fields}
        return [
            one.model_copy(
                update={k: v for k, v in common.items() if k not in one.model_fields_set}
            )
            for one in given
        ]
