"""A published version, opened for reading."""

import os
from dataclasses import dataclass, field
from typing import Any

from . import documents, layout, log
from .errors import DatasetError, listed, quoted, suggestion
from .manifest import Manifest, Split
from .readers.numpy import Records
from .schema import Schema
from .storage import DiskLocation, Location, locate


@dataclass(frozen=True)
class Dataset:
    """One version of a dataset. Later builds into the same root do not change it."""

    folder: Location
    manifest: Manifest = field(repr=False)
    schema: Schema = field(repr=False)

    @property
    def path(self) -> str:
        return self.folder.path

    @property
    def splits(self) -> dict[str, Split]:
        return self.manifest.splits

    def numpy(self, split: str = "train", *, unpack: bool = False) -> Records:
        """The split as a sequence of dicts, without TensorFlow. A missing value is None.

        With `unpack`, a packed vector comes as its columns, each under its own name.
        """
        shards = self._split(split).shards
        packs = self.schema.packs() if unpack else {}
        return Records(self.folder, shards, self.manifest.compression, self.schema.fields(), packs)

    def tf(
        self,
        split: str = "train",
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        supervised: bool = False,
        unpack: bool = False,
    ) -> Any:
        """The split as a `tf.data.Dataset` of dicts of decoded tensors, in stored order.

        An optional feature `age` comes as a fill value beside a boolean `age_present`.
        `supervised` gives `(inputs, targets)`, and `unpack` a packed vector's columns by name.
        """
        from .readers import streamed, tf  # they import TensorFlow

        self._split(split)
        remote, compression = self.folder.is_remote, self.manifest.compression
        return tf.read(
            self.description(),
            self.path,
            split,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            supervised=supervised,
            unpack=unpack,
            open_shards=streamed.opener(self.folder, compression) if remote else None,
        )

    def description(self) -> dict[str, Any]:
        """All that the TensorFlow reader needs to know, as plain data."""
        return {
            "fields": [documents.plain(field) for field in self.schema.fields()],
            "packs": {name: list(columns) for name, columns in self.schema.packs().items()},
            "classes": {name: list(names) for name, names in self.schema.classes().items()},
            "targets": list(self.schema.targets),
            "identifiers": list(self.schema.identifiers),
            "compression": self.manifest.compression,
            "splits": {
                name: {
                    "shards": [shard.name for shard in split.shards],
                    "num_records": split.num_records,
                    "num_bytes": split.num_bytes,
                    "incomplete": list(split.incomplete),
                }
                for name, split in self.splits.items()
            },
        }

    def _split(self, name: str) -> Split:
        if name not in self.splits:
            raise DatasetError(
                f"{self.path} has no split {quoted(name)}.{suggestion(name, self.splits)} "
                f"It has: {listed(self.splits)}."
            )
        return self.splits[name]


def open_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Opens a dataset's current version, or the version whose folder is given."""
    folder = find_version(path)
    manifest = documents.load(Manifest, folder / layout.MANIFEST)
    return Dataset(folder, manifest, documents.load(Schema, folder / layout.SCHEMA))


def find_version(path: str | os.PathLike[str]) -> Location:
    """The folder of the version that a root, a link or a version's folder stands for now."""
    folder = locate(path)
    if isinstance(folder, DiskLocation):
        folder = DiskLocation(os.path.realpath(folder.path))  # `latest` may move
    if (folder / layout.MANIFEST).stat() or (folder / layout.SCHEMA).stat():
        return folder
    root = layout.Layout(folder)
    entry = log.current_entry(root)
    if entry is None:
        raise DatasetError(
            f"No published dataset at {os.fspath(path)}. "
            "Give the --output of a build that succeeded, or a folder under its versions/."
        )
    return root.version(entry.version)
