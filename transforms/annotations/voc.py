"""Reads one of Pascal VOC's XML files."""

import re
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..core.errors import Reject
from ..parsing import annotations
from ..parsing.annotations import Object

_START = re.compile(rb"(?i)<annotation[\s>]")
_EDGES = ("xmin", "ymin", "xmax", "ymax")


def looks_like_voc(head: bytes) -> bool:
    return bool(_START.search(head.replace(b"\0", b"")))


def read_voc(data: bytes | str) -> dict[str, Any]:
    """An ANNOTATION, but for its source."""
    root = _children(_parsed(data))
    size = _texts(root["size"][0]) if "size" in root else {}
    sides = {side: annotations.stated_side(size.get(side)) for side in ("width", "height")}
    return {"claim": "corners", **sides, "objects": list(map(_object, root.get("object", ())))}


def stated_name(data: bytes | str) -> str:
    """The name that it gives its image, which may be stale, or lack a suffix."""
    return _texts(_parsed(data)).get("filename", "")


def _object(element: Element) -> Object:
    """A `<part>` has a name and a box too, so only the object's own children count."""
    texts, found = _texts(element), Object()
    found["difficult"] = annotations.is_true(texts.get("difficult"))
    with annotations.reading_object(found):
        found["name"] = annotations.read_class(texts.get("name"))
        boxes = [_texts(child) for child in element if child.tag.lower() == "bndbox"]
        if len(boxes) != 1:
            raise annotations.Unreadable(f"It has {len(boxes)} of <bndbox>, not 1")
        found["box"] = [annotations.number(boxes[0].get(edge), edge) for edge in _EDGES]
        for own in map(_texts, element.iterfind("attributes/attribute")):
            if own.get("name") == "rotation":
                found["rotation"] = annotations.number(own.get("value"), "rotation")
    return found


def _children(element: Element) -> dict[str, list[Element]]:
    found: dict[str, list[Element]] = {}
    for child in element:
        found.setdefault(child.tag.lower(), []).append(child)
    if "object" not in found and any(one.tag.lower() == "object" for one in element.iter()):
        raise Reject("bad_annotation", "its objects are not directly in <annotation>. Move them.")
    return found


def _texts(element: Element) -> dict[str, str]:
    return {child.tag.lower(): (child.text or "").strip() for child in element}


def _parsed(data: bytes | str) -> Element:
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        message = (
            f"it is not valid XML ({error}). Correct it, or name its encoding with --encoding."
        )
        raise Reject("bad_annotation", message) from None
    if (root := builder.close()).tag.lower() != "annotation":
        raise Reject("bad_annotation", "it is XML, but not an <annotation>. Move it away.")
    return root


def _refuse_entity(*_: Any) -> None:
    raise Reject("bad_annotation", "it has XML entities, which are not read. Write them out.")
