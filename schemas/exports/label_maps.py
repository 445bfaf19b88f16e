"""Writes the label maps of the Object Detection API, Model Garden and EfficientDet."""

import csv
import io

import yaml
from google.protobuf import text_encoding

from ..kinds import Objects
from ..version import layout


def label_maps(objects: Objects | None) -> dict[str, bytes]:
    """Returns each file's content, by its name."""
    if objects is None:
        return {}
    names = {n: name for n, name in enumerate(objects.classes, objects.first_id) if name}
    items = (
        f'item {{\n  id: {n}\n  name: "{text_encoding.CEscape(name.encode(), False)}"\n}}\n'
        for n, name in names.items()
    )
    csv.writer(table := io.StringIO()).writerows(names.items())
    texts = "".join(items), table.getvalue(), yaml.safe_dump(names)
    return {name: text.encode() for name, text in zip(layout.LABEL_MAPS, texts, strict=True)}
