"""Reads a table that has a row for each box, and names each row's image."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from schemas.errors import listed, quoted

from ..core.batch import Batch
from ..core.errors import InvalidInput, place
from ..core.summary import Notes, Seen, note
from ..parsing.annotations import (
    ONE_CLASS,
    Object,
    plain_name,
    read_class,
    reading_object,
    stated_side,
)
from ..parsing.box_columns import (
    BOXES_LEFT_OUT,
    CLASS_COLUMN,
    IMAGE_COLUMN,
    IMAGE_PARTS,
    NO_CLASS_COLUMN,
    BoxColumns,
    find_parts,
    numbers_in,
    plain_names,
    values_of,
)
from ..parsing.forms import is_missing_word, unmarked
from ..parsing.plain import plain_text
from ..settings import Settings
from ..sources import SOURCES, Chunk, InputFile, Source
from ..sources.source import SourceContext
from .catalogs import Catalog, CatalogSource
from .listed_images import ListedImage
from .pairing import ImageIndex
from .regrouping import ObjectsByImage

_BOX_WORDS = re.compile(
    rb"(?i)(?<![a-z])(b?box|bndbox|x[-_ ]?(min|cent|tl)|min[-_ ]?x"
    rb"|center[-_ ]?x|(x[01c]?|cx|left)(?![a-z]))"
)
_IMAGE_WORDS = re.compile(rb"(?i)im(a?g)|file|path|frame|fname")
_LIKE_AN_ID = re.compile("(id|name|file|path|url)$")
_TAKEN = ("image", "path", "objects", "label")  # names that the record has, or that mean more


def may_list_boxes(head: bytes) -> bool:
    """A quick look at the start of a table of text."""
    head = head.replace(b"\0", b"")
    return bool(_BOX_WORDS.search(head) and _IMAGE_WORDS.search(head))


@dataclass(frozen=True)
class BoxTable:
    """The keys of a table's columns, by what they hold."""

    boxes: BoxColumns
    image: dict[str, str]  # "image", and perhaps "width" and "height"
    others: tuple[str, ...]

    @classmethod
    def of(cls, batch: Batch, settings: Settings) -> "BoxTable | None":
        dropped = {name.casefold() for name, kind in settings.type.items() if kind == "drop"}
        names = {k: n for k, n in batch.heading.names.items() if k.casefold() not in dropped}
        if not (boxes := BoxColumns.among(names)) or not boxes.box:
            return None
        parts = {part: key for part, key in boxes.parts.items() if part != "mask"}
        targets = [
            key for key in names for name in settings.target if key.casefold() == name.casefold()
        ]
        if len(targets) == 1 and targets[0] not in boxes.box:
            parts["name"] = targets[0]
        free = {
            key: name for key, name in names.items() if key not in (*boxes.box, *parts.values())
        }
        image = find_parts(plain_names(free), IMAGE_PARTS)
        if ids := [key for name, key in plain_names(free).items() if _LIKE_AN_ID.search(name)]:
            image.setdefault("image", ids[-1])
        if "image" not in image or not all(
            map(_is_scalar, (batch.columns[k] for k in image.values()))
        ):
            return None
        unnamed = {
            key for key, role in batch.heading.roles.items() if role in ("unnamed", "row_names")
        }
        others = [key for key in free if key not in (*image.values(), *unnamed)]
        return cls(replace(boxes, parts=parts), image, tuple(others))

    def fits(self, batch: Batch, index: ImageIndex) -> bool:
        """Whether these rows name some of the images, and mostly hold one box each."""
        names = batch.columns[self.image["image"]].cast("string").drop_null().to_pylist()
        if not any(index.has_stem(name.lstrip("\0")) for name in names):
            return False
        if len(self.boxes.box) > 1:
            return True
        cells = batch.columns[self.boxes.box[0]]
        values = values_of(unmarked(cells) if cells.type == pa.string() else cells)
        counts = [count for count in map(numbers_in, values) if count != 0]
        return counts.count(4) * 2 >= len(counts)


def _is_scalar(column: pa.Array) -> bool:
    return not pa.types.is_nested(column.type) and not pa.types.is_large_binary(column.type)


def table_batches(
    file: InputFile, sequence: int, records: int, context: SourceContext, notes: Notes
) -> Iterator[Batch]:
    """All of a table; or with `records`, at least so many."""
    source = max((one for one in SOURCES if one.is_table), key=lambda s: s.claim(file.path, True))
    chunks: list[Chunk] = [replace(one, sequence=sequence) for one in source.cut([file], context)]
    if records:
        return source.head(chunks, records, context, notes)
    return Source.head(source, chunks, 0, context, notes)


class BoxTables(CatalogSource):
    def stream(
        self,
        file: InputFile,
        objects: ObjectsByImage,
        sequence: int,
        context: SourceContext,
        notes: Notes,
    ) -> Catalog:
        catalog, images, rejects = Catalog("corners"), dict[str, ListedImage](), []
        table, texts = None, set[str]()
        for whole in table_batches(file, sequence, 0, context, notes):
            for at, reject in whole.rejects().items():
                rejects.append(
                    ListedImage(None, "", problem=f"{whole.seen(at).place}: {reject.message}")
                )
            if not len(batch := whole.filter(whole.accepted)):
                continue
            if table is None:
                table = _described(batch, file, context.settings, notes)
                catalog.claim, names = table.boxes.claim, batch.heading.names
                catalog.spelling = replace(batch.heading.spelling, marked=False)
            for line, name, row, cells in _rows(batch, table, names):
                sides = (
                    stated_side(row.get(table.image.get(side, ""))) for side in ("width", "height")
                )
                if not name:
                    name, problem = (
                        f"\0{line}",
                        f"{place(file.source, line)}: the row names no image. Fill it.",
                    )
                    images[name] = ListedImage(name, "", problem=problem)
                if (first := images.get(name)) is None:
                    images[name] = ListedImage(name, name, next(sides), next(sides), cells)
                elif first.cells != cells and not first.problem:
                    catalog.varying.update(key for key in cells if cells[key] != first.cells[key])
                if any(row[key] not in (None, "[]") for key in table.boxes.box):
                    objects.add(
                        name, json.dumps((found := table.boxes.object_of(row)) | {"line": line})
                    )
                    catalog.used.add(found.get("name", ""))
                texts.update(key for key, cell in cells.items() if cell and cell[:1].isalpha())
        catalog.images = [*images.values(), *rejects]
        if table and "name" not in table.boxes.parts:
            if likely := sorted(catalog.varying & texts):
                raise InvalidInput(
                    f"{file.source}: no column is named like a class. It could be {listed(likely)}."
                    "\nName it with --target COLUMN; or, if there is none, drop those with --type."
                )
            notes[NO_CLASS_COLUMN, None] = Seen(1, 0, file.source)
        if catalog.varying:
            note(
                notes,
                BOXES_LEFT_OUT,
                Seen(1, sequence, file.source, None, listed(sorted(catalog.varying))),
            )
        return catalog

    def classes(
        self, catalog: Catalog, every: Sequence[Catalog]
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        """Among numbers, a word such as NA names no class."""
        names = {name for one in every for name in one.used if name}
        words = {name for name in names if not name.isdecimal()}
        are_missing = words < names and all(map(is_missing_word, words))
        return dict.fromkeys(words if are_missing else (), ""), ()

    def object_of(self, value: Any, names: Mapping[str, str]) -> Object:
        found: Object = dict(value)
        with reading_object(found):
            read_class(names.get(found.get("name", ""), ONE_CLASS))
        return found


def _described(batch: Batch, file: InputFile, settings: Settings, notes: Notes) -> BoxTable:
    names = batch.heading.names
    if (table := BoxTable.of(batch, settings)) is None:
        raise InvalidInput(
            f"{file.source} has {listed(names.values())}, and no columns for an image and a box."
            "\nName them like filename, class, xmin, ymin, xmax and ymax, as with --column_names."
        )
    box = ", ".join(quoted(names[key]) for key in table.boxes.box)
    notes[IMAGE_COLUMN, None] = Seen(1, 0, box, None, names[table.image["image"]])
    if key := table.boxes.parts.get("name"):
        notes[CLASS_COLUMN, None] = Seen(1, 0, file.source, None, names[key])
    return table


def _rows(
    batch: Batch, table: BoxTable, names: dict[str, str]
) -> Iterator[tuple[int, str, dict[str, Any], dict[str, str | None]]]:
    """Each row's line, its image's name, its values by key, and its other cells by name."""
    spelling, missing = batch.heading.spelling, pa.nulls(len(batch), pa.string())

    def column(key: str, is_number: bool) -> pa.Array:
        cells = batch.columns.get(key, missing)
        if cells.type != pa.string():
            return cells
        cells = unmarked(cells) if spelling.marked else cells
        return plain_text(cells, spelling) if is_number else cells

    texts = table.image["image"], table.boxes.parts.get("name")
    values = {
        key: values_of(column(key, key not in texts))
        for key in (*table.boxes.keys, *table.image.values())
    }
    others = {
        f"table.{names[key]}" if key.casefold() in _TAKEN else names[key]: column(key, False)
        .cast(pa.string())
        .to_pylist()
        for key in table.others
        if _is_scalar(column(key, False))
    }
    for at, line in enumerate(batch.origins["line"].to_pylist()):
        row = {key: own[at] for key, own in values.items()}
        name = "" if row[table.image["image"]] is None else plain_name(row[table.image["image"]])
        yield line, name, row, {key: cells[at] for key, cells in others.items()}


BOX_TABLES = BoxTables()
