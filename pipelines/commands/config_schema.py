"""Writes the config file's JSON Schema, for editors."""

from collections.abc import Mapping
from typing import Any

import pydantic

from transforms.settings.flag import Flag

from ..runners.beam_names import COMMON

_SCALAR = {"type": ["string", "number", "boolean"]}
_SHORT_FORMS = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}


def json_schema(model: type[pydantic.BaseModel], flags: Mapping[str, Flag]) -> dict[str, Any]:
    """The model's schema, widened to the short forms that its validators take."""
    schema = model.model_json_schema()
    del schema["properties"]["config"]
    for mapping in (schema, *schema["$defs"].values()):
        for key, own in mapping.get("properties", {}).items():
            flag = flags.get(key)
            own.pop("title", None)
            own.pop("default", None)
            is_plain = "enum" in own or own.get("type") in ("boolean", "integer")
            short = [] if is_plain or (flag and flag.takes == "config") else [_SHORT_FORMS]
            about = {"description": flag.help} if flag else {}
            forms = {"anyOf": [_as_text(own), *short]} if short else own
            mapping["properties"][key] = about | forms
    schema["properties"]["resize"]["anyOf"] = [{"type": ["string", "integer"]}]  # a pair is unclear
    schema["properties"] |= {key: {"description": "Beam's"} for key in COMMON}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Shardsmith config",
        "description": "Any other key is passed to Beam.",
        "additionalProperties": True,
    }


def _as_text(schema: Any) -> Any:
    """Widens a schema, at every depth, to take one value for a list and a number for text."""
    if isinstance(schema, list):
        return list(map(_as_text, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: _as_text(value) for key, value in schema.items()}
    if schema.get("type") == "string" and "enum" not in schema:
        return _SCALAR
    if schema.get("type") not in ("array", "object"):
        return inner
    return {"anyOf": [inner, _SCALAR, *([inner["items"]] if "items" in inner else [])]}
