"""Where the records are, and how their files are written."""

import io
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveInt,
    Tag,
)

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
    text = _SEPARATOR_NAMES.get(text.lower()) or text.strip(" ") or text
    if code := re.fullmatch(r"\\(?:x|u00)([01][0-9a-fA-F])", text):
        text = chr(int(code[1], 16))
    if text != "spaces" and (not 0 < len(text) <= 16 or re.search(r'["\r\n\0]|^\w{2,}$', text)):
        raise ValueError("give the characters themselves, or one of the words tab and spaces")
    return text


def _cell_range(text: str) -> str:
    if not CELL_RANGE.fullmatch(text := text.upper().replace("$", "")):
        raise ValueError(f'"{text}" should look like A5:F15, or like A5:F for all rows from 5')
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


ANNOTATED_LAYOUTS = ("voc", "coco", "yolo", "boxes", "masks")
RECORD_LAYOUTS = ("text", "lines", "webdataset")  # each may come before a layout of folders
_FOLDER_LAYOUTS = ("classes", "splits", "splits/classes", "flat")
_BOTH = (f"{records}/{folders}" for records in RECORD_LAYOUTS for folders in _FOLDER_LAYOUTS)
if TYPE_CHECKING:
    Layout = str
else:
    Layout = Literal[(*_FOLDER_LAYOUTS, *ANNOTATED_LAYOUTS, *RECORD_LAYOUTS, *_BOTH)]
MAX_JOINS = 8
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "spaces": "spaces", "\\s+": "spaces"}
_ANSWERS = {"true": "yes", "false": "no"}
CELL_RANGE = re.compile(r"([A-Z]{1,3})([1-9][0-9]*)?:([A-Z]{1,3})([1-9][0-9]*)?")
BLANK = re.compile(r"\{([^{}]*)\}")


class CellSettings(Model):
    """How text becomes cells. With other values of these, a rebuild inherits no column's type."""

    encoding: Annotated[
        str, AfterValidator(_text_encoding), Flag(TABLES, "of the text (default utf-8)", "NAME")
    ] = "utf-8"
    delimiter: Annotated[
        Annotated[str, AfterValidator(_delimiter)] | None,
        Flag(TABLES, "such as ; or ::, or tab, or spaces for any run of them", "TEXT"),
    ] = None
    quote: Annotated[
        Literal['"', "'", "none"] | None, Flag(TABLES, "what encloses a cell", "\"|'|none")
    ] = None
    escape: Annotated[
        Literal["quote", "backslash"] | None,
        Flag(TABLES, "what comes before a quote within a cell", "quote|backslash"),
    ] = None
    skip_lines: Annotated[
        NonNegativeInt | None, Flag(TABLES, "how many lines lie above the table", "N")
    ] = None
    sheet: Annotated[
        Annotated[str, Field(min_length=1)] | None,
        Flag(TABLES, "which of a workbook's sheets, by name or from 1", "NAME"),
    ] = None
    cells: Annotated[
        Annotated[str, AfterValidator(_cell_range)] | None,
        Flag(TABLES, "where the table lies on its sheet", "A5:F15"),
    ] = None
    orient: Annotated[
        Literal["columns", "index"] | None,
        Flag(TABLES, "what the outer keys of pandas' JSON are", "columns|index"),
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

    @property
    def null_cells(self) -> list[str]:
        """The marks of --null, and each number among them with other zeros after its point."""
        cells = list(self.null or ())
        for mark in self.null or ():
            if number := re.fullmatch(r"(-?[0-9]+)(?:\.([0-9]*?)0*)?", mark):
                whole, digits = number[1], number[2] or ""
                cells += [f"{whole}.{digits}{'0' * zeros}" for zeros in range(9)]
                cells += [] if digits else [whole]
        return cells


class FileSettings(CellSettings):
    """The settings that each input may have its own of."""

    layout: Annotated[
        Layout | None,
        Flag(
            PATHS,
            "what an input's folders are: classes, splits, splits/classes or flat; its "
            "annotations: voc, coco, yolo, boxes or masks; or its records: text, lines or "
            "webdataset",
            "NAME",
        ),
    ] = None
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


class JoinSettings(FileSettings):
    """A table whose columns are added to the records, with its own settings."""

    path: Path
    key: Annotated[str, Field(pattern=r"(?s)^[^=](.*[^=])?$")]  # COLUMN, or OURS=THEIRS

    @property
    def ours(self) -> str:
        return self.key.partition("=")[0]

    @property
    def theirs(self) -> str:
        return self.key.partition("=")[2] or self.key


def _joins(value: Any) -> Any:
    """Reads one `(TABLE, KEY)` or mapping, or several."""
    given = as_list(value)
    joins = [given] if given and isinstance(given[0], str) else given
    if any(isinstance(one, list | tuple) and len(one) != 2 for one in joins):
        raise ValueError("give a table and then its key, as in --join labels.csv stem=id")
    return [{"path": j[0], "key": j[1]} if isinstance(j, list | tuple) else j for j in joins]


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
    join: Annotated[
        Annotated[tuple[JoinSettings, ...], Field(max_length=MAX_JOINS)],
        BeforeValidator(_joins),
        Flag(
            MAIN,
            "add a table's columns; KEY is COLUMN or OURS=THEIRS",
            ("TABLE", "KEY"),
            "pairs",
            is_path=True,
        ),
    ] = ()
    limit: Annotated[
        PositiveInt | None, Flag(MAIN, "only the first N inputs, for a quick try", "N")
    ] = None

    @property
    def all_inputs(self) -> list[str]:
        return [one.path for one in self.each_input()] + [one.path for one in self.join]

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
