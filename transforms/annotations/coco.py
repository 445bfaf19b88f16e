"""Streams a COCO file, whose `images`, `annotations` and `categories` may come in any order."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from schemas.errors import quoted

from ..core.errors import InvalidInput
from ..core.summary import Notes
from ..features.object_classes import by_id
from ..parsing import annotations
from ..parsing.annotations import Object, plain_name, stated_side
from ..sources import InputFile
from ..sources.json_cursor import Cursor
from ..sources.source import SourceContext
from ..sources.text import text_blocks
from .catalogs import Catalog, CatalogSource
from .class_lists import distinct
from .listed_images import ListedImage
from .regrouping import ObjectsByImage

SEEN_BYTES = 64 << 10  # at each end of a file, by which it is known
_OUTER = re.compile(rb'"(images|annotations|categories|licenses)"\s*:\s*\[')
_LINES = re.compile(rb"[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def looks_like_coco(head: bytes, tail: Callable[[], bytes]) -> bool:
    """Not if it has captions in place of objects."""
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if not head.startswith(b"{") or not _OUTER.search(head) or _LINES.match(head):
        return False
    ends = head + tail().replace(b"\0", b"")
    has_images = any(key in ends for key in (b'"file_name"', b'"image_id"', b'"coco_url"'))
    lists = {found[1] for found in _OUTER.finditer(ends)} - {b"licenses"}
    has_objects = b'"category_id"' in ends or (b"categories" in lists and b'"caption"' not in ends)
    return (
        has_images
        and has_objects
        and bool(lists & {b"images", b"annotations"} or b'"image_id"' in ends)
    )


class Coco(CatalogSource):
    def stream(
        self,
        file: InputFile,
        objects: ObjectsByImage,
        sequence: int,
        context: SourceContext,
        notes: Notes,
    ) -> Catalog:
        cursor, catalog = Cursor(text_blocks(file), file.source), Catalog("coco")
        images: dict[str, ListedImage] = {}
        if cursor.peek() != "{":
            raise _not_coco(file, "it is not one object")
        seen = set()
        for key in cursor.members():
            if key not in ("images", "annotations", "categories") or cursor.peek() != "[":
                cursor.skip()
                continue
            seen.add(key)
            for number, (item, text) in enumerate(cursor.values(), 1):
                name = "image_id" if key == "annotations" else "id"
                if not (own := _text(item.get(name)) if isinstance(item, dict) else ""):
                    raise _not_coco(file, f"item {number} of its {key} has no {name}")
                if key == "annotations":
                    if "segments_info" in item:
                        raise _not_coco(file, "it is panoptic, which is not read")
                    objects.add(own, text)
                    catalog.used.add(_text(item.get("category_id")))
                    continue
                known: dict[str, Any] = images if key == "images" else catalog.categories
                made = _image(item) if key == "images" else _category(item)
                if known.setdefault(own, made) != made:
                    raise InvalidInput(
                        f"{file.source}: two of its {key} have the id {quoted(own)}.\nGive "
                        "each its own, in the annotations too."
                    )
        cursor.require_end()
        if "images" not in seen:
            raise _not_coco(file, 'it has no list of "images"')
        problem = 'Annotations have the image_id {}, and "images" does not. Add it, or remove them.'
        catalog.images = [
            *images.values(),
            *(
                ListedImage(key, "", problem=problem.format(quoted(key)))
                for key in objects.keys
                if key not in images
            ),
        ]
        return catalog

    def classes(
        self, catalog: Catalog, every: Sequence[Catalog]
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        """Leaves out a category that only groups others, as Roboflow's first does."""
        parents = {parent for name, parent in catalog.categories.values()}
        used = {(key, one.categories.get(key)) for one in every for key in one.used}
        names = distinct(
            {
                key: name
                for key, (name, parent) in catalog.categories.items()
                if (key, (name, parent)) in used or name not in parents or name == parent
            }
        )
        if all(re.fullmatch("-?[0-9]{1,18}", key) for key in names):
            return names, by_id({int(key): name for key, name in names.items()})
        return names, tuple(names.values())

    def object_of(self, value: Any, names: Mapping[str, str]) -> Object:
        found: Object = {
            "id": _text(value.get("id")) or None,
            "area": stated_side(value.get("area")),
        }
        found["is_crowd"] = annotations.is_true(value.get("iscrowd"))
        found["difficult"] = annotations.is_true(value.get("difficult") or value.get("ignore"))
        with annotations.reading_object(found):
            key = annotations.read_class(value.get("category_id"))
            found["name"] = names.get(key, key)
            if value.get("bbox"):
                found["box"] = annotations.read_box(value["bbox"])
            if isinstance(own := value.get("attributes"), dict) and own.get("rotation"):
                found["rotation"] = annotations.number(own["rotation"], "rotation")
            if value.get("segmentation"):
                found |= annotations.read_segmentation(value["segmentation"])
            if value.get("keypoints"):
                found["keypoints"] = annotations.read_keypoints(value["keypoints"])
            annotations.require_place(found)
            if names and key not in names:
                message = f'"categories" has no id {quoted(key)}. Correct it, or add it.'
                found.update(reason="unknown_class", message=message)
        return found


def _text(value: Any) -> str:
    if type(value) is int:  # nearly every id, so it saves a quarter of the time to stream a file
        return str(value)
    return plain_name(value) if isinstance(value, int | float | str) else ""


def _image(item: Mapping[str, Any]) -> ListedImage:
    key, name = _text(item["id"]), _text(item.get("file_name") or item.get("coco_url"))
    problem = "" if name else f"The image {quoted(key)} has no file_name. Add it."
    width, height = stated_side(item.get("width")), stated_side(item.get("height"))
    return ListedImage(key, name, width, height, {"image_id": key}, problem)


def _category(item: Mapping[str, Any]) -> tuple[str, str]:
    return _text(item.get("name")) or _text(item["id"]), _text(item.get("supercategory"))


def _not_coco(file: InputFile, problem: str) -> InvalidInput:
    return InvalidInput(
        f"{file.source} cannot be read as COCO's objects: {problem}.\nCorrect it; or, to read it "
        "as a table, give --layout flat."
    )


COCO = Coco()
