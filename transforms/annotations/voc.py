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
    root = _parsed(data)
    objects, size = root.findall("object"), root.find("size")
    if not objects and next(root.iter("object"), None) is not None:
        raise Reject("bad_annotation", "its objects are not directly in <annotation>. Move them.")
    found: dict[str, Any] = {"claim": "corners", "objects": list(map(_object, objects))}
    if size is not None:
        found |= {
            side: annotations.stated_side(size.findtext(side)) for side in ("width", "height")
        }
    return found


def stated_name(data: bytes | str) -> str:
    """The name that it gives its image, which may be stale, or lack a suffix."""
    return _parsed(data).findtext("filename", "").strip()


def _object(element: Element) -> Object:
    """A `<part>` has a name and a box too, so only the object's own children count."""
    found: Object = {"difficult": annotations.is_true(element.findtext("difficult"))}
    with annotations.reading_object(found):
        found["name"] = annotations.read_class(element.findtext("name"))
        if len(boxes := element.findall("bndbox")) != 1:
            raise annotations.Unreadable(f"It has {len(boxes)} of <bndbox>, not 1")
        found["box"] = [annotations.number(boxes[0].findtext(edge), edge) for edge in _EDGES]
        for own in element.iter("attribute"):
            if own.findtext("name") == "rotation":
                found["rotation"] = annotations.number(own.findtext("value"), "rotation")
    return found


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
    for element in (root := builder.close()).iter():
        element.tag = element.tag.lower()
    if root.tag != "annotation":
        raise Reject("bad_annotation", "it is XML, but not an <annotation>. Move it away.")
    return root


def _refuse_entity(*_: Any) -> None:
    raise Reject("bad_annotation", "it has XML entities, which are not read. Write them out.")
