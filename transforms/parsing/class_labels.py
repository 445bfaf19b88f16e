"""Reads the class names that Hugging Face keeps in an Arrow schema's metadata."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa


def class_labels(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """The names of each `ClassLabel`, by its flattened column's name."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return dict(_found("", features))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def _found(name: str, feature: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(feature, list) and feature:
        yield from _found(name, feature[0])
    elif not isinstance(feature, dict):
        return
    elif feature.get("_type") == "ClassLabel":
        names = tuple(map(str, feature.get("names") or ()))
        if names and len(set(names)) == len(names):
            yield name, names
    elif isinstance(feature.get("_type"), str):
        yield from _found(name, feature.get("feature"))  # of a list's items
    else:
        for key, inner in feature.items():
            yield from _found(f"{name}.{key}" if name else key, inner)
