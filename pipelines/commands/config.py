"""The config file: how it is read, and its JSON Schema for editors."""

import os
from collections.abc import Mapping
from typing import Any

import pydantic

from transforms.core.errors import InvalidInput
from transforms.settings.flag import Flag

from ..runners.beam_names import COMMON


def read_config(path: str, flags: Mapping[str, Flag]) -> dict[str, Any]:
    import yaml

    from schemas import DatasetError
    from schemas.storage import locate

    try:
        with locate(path).open() as file:
            # Every scalar stays text until its setting reads it: a column may be named `no`.
            found = yaml.load(file, yaml.BaseLoader) or {}
    except (OSError, DatasetError) as error:
        raise InvalidInput(f"--config cannot be read: {error}") from None
    except yaml.YAMLError as error:
        raise InvalidInput(f"--config {path} is not valid YAML: {error}") from None
    if not isinstance(found, dict) or "config" in found:
        raise InvalidInput(f"--config {path} must hold settings, one `name: value` to a line.")
    values = {key.replace("-", "_"): value for key, value in found.items() if value != ""}
    for key, value in values.items():
        if (flag := flags.get(key)) and flag.is_path:
            beside = _inputs_beside if key == "input" else _beside
            values[key] = beside(os.path.dirname(path), value)
        elif value in ("true", "false") and not (flag and flag.takes == "many"):
            values[key] = value == "true"
    return values


def _inputs_beside(folder: str, value: Any) -> Any:
    """An input is a path, or a mapping in which only some values are."""
    if isinstance(value, list):
        return [_inputs_beside(folder, one) for one in value]
    if not isinstance(value, dict):
        return _beside(folder, value)
    own = {key.replace("-", "_"): one for key, one in value.items()}
    return {**own, **{key: _beside(folder, own[key]) for key in own.keys() & {"path", "path_root"}}}


def _beside(folder: str, value: Any) -> Any:
    """Makes the paths in a value relative to `folder`."""
    if isinstance(value, dict):
        return {key: _beside(folder, one) for key, one in value.items()}
    if isinstance(value, list):
        return [_beside(folder, one) for one in value]
    return value if "://" in value else os.path.join(folder, os.path.expanduser(value))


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
            mapping["properties"][key] = {
                **about,
                **({"anyOf": [_as_text(own), *short]} if short else own),
            }
    schema["properties"]["resize"]["anyOf"] = [{"type": ["string", "integer"]}]  # a pair is unclear
    schema["properties"] |= {key: {"description": "Beam's"} for key in COMMON}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Shardsmith config",
        "description": "Any other key is passed to Beam.",
        "additionalProperties": True,
    }


_SCALAR = {"type": ["string", "number", "boolean"]}
_SHORT_FORMS = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}


def _as_text(schema: Any) -> Any:
    """Within a mapping too, one value may stand for a list, and YAML's numbers for text."""
    if isinstance(schema, list):
        return list(map(_as_text, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: _as_text(value) for key, value in schema.items()}
    if schema.get("type") == "string" and "enum" not in schema:
        return _SCALAR
    return {"anyOf": [inner, _SCALAR]} if schema.get("type") in ("array", "object") else inner
