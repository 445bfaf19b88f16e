"""The files that describe a version to its readers."""

from ..dataset import Dataset
from ..version import layout
from .label_maps import label_maps
from .parser import parser_source
from .tfds import tfds_files
from .tfmd import schema_pbtxt


def describing_files(dataset: Dataset) -> dict[str, bytes]:
    """Returns each file's content, by its name."""
    return {
        layout.SCHEMA: dataset.schema.to_json(),
        layout.SCHEMA_PBTXT: schema_pbtxt(dataset.schema).encode(),
        layout.PARSER: parser_source(dataset.description()).encode(),
        **label_maps(dataset.schema.objects()),
        **tfds_files(dataset),
    }
