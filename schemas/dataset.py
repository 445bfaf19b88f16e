"""A published version, opened for reading."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from . import documents
from .errors import DatasetError, escaped, listed
from .kinds import Objects, Vector
from .preprocessing.preprocessor import make_preprocessor
from .readers.forks import safely
from .readers.input_order import Order, check_order, in_input_order
from .readers.names import keras_names
from .readers.numpy import Records
from .readers.partition import Remainder, Splits, select, share_of, whole_number
from .readers.payloads import Payloads
from .readers.reordered import Reordered
from .readers.view import Names, Supervised, view_of
from .schema import Schema
from .statistics import Statistics, read_statistics
from .storage import DiskLocation, Location, locate
from .version import layout, log
from .version.manifest import Manifest, Split
from .vocabulary import Vocabulary

_SHOWN = 12  # splits or features in a printed dataset


@dataclass(frozen=True, repr=False)
class Dataset:
    """One version of a dataset. Later builds into the same root do not change it."""

    folder: Location
    manifest: Manifest
    schema: Schema

    def __repr__(self) -> str:
        """A short table of its splits and features."""
        rows = [(name, f"{split.num_records:,}") for name, split in self.splits.items()]
        lines = [f"Dataset {escaped(self.path)}", *_table(("Split", "Records"), rows)]
        rows, classes = [], self.schema.classes()
        for kind in self.schema.features:
            facts = {"optional": kind.optional, "target": kind.name in self.schema.targets}
            text = ", ".join([kind.describe(), *(fact for fact in facts if facts[fact])])
            if names := [name for name in classes.get(kind.name, ()) if name]:
                text += f": {listed(names[:5])}{', …' if len(names) > 5 else ''}"
            rows.append((escaped(kind.name), text))
        return "\n".join([*lines, *_table(("Feature", "Type"), rows)])

    @property
    def path(self) -> str:
        return self.folder.path

    @property
    def splits(self) -> dict[str, Split]:
        return self.manifest.splits

    @functools.cached_property
    def statistics(self) -> Statistics:
        """`statistics["age"]["train"].mean` and so on. Missing values are left out."""
        return read_statistics(self.folder)

    def vocabulary(self, feature: str) -> Vocabulary:
        """What --vocabulary listed: `.path` for a Keras lookup, `.values()` and `.counts()`."""
        return Vocabulary.of(self.folder, self.manifest, feature)

    def preprocessor(
        self,
        split: Splits | None = None,
        *,
        features: Names | None = None,
        unpack: bool | Names = False,
        multi_hot: bool = False,
        embedding_size: int = 16,
    ) -> Any:
        """A Keras model from what `supervised` gives as inputs to one float32 vector.

        It scales numbers by the figures of `split`, by default the training split, and looks up
        categories. Its `columns` name the vector's places, and `left_out` says why each other
        feature has none. Give it the same `features`, `unpack` and `multi_hot` as `tf`.
        """
        return make_preprocessor(
            self, split, embedding_size, features=features, unpack=unpack, multi_hot=multi_hot
        )

    def numpy(
        self,
        split: Splits = "train",
        *,
        features: Names | None = None,
        unpack: bool | Names = False,
        decode_images: bool = True,
        resize: tuple[int, int] | None = None,
        multi_hot: bool = False,
        box_format: str | None = None,
        masks: bool = False,
        keypoints: bool = False,
        ids: Names | None = None,
        order: Order = "stored",
        allow_missing: bool = False,
    ) -> Records:
        """The split as a sequence of dicts, without TensorFlow. A missing value is None.

        `split` may be several, as a list or joined by "+". `features` picks features or packed
        columns, and `unpack` gives packed vectors as their columns. `resize` is (height, width).
        `multi_hot` gives a list of classes as a vector with a place for each class.

        An image's objects come as one dict. Their `boxes` are "yxyx" in pixels, unless `box_format`
        says otherwise, and `masks` and `keypoints` add those.

        `ids` names one feature or several, and makes each item a pair of what it was and those.
        `order="input"` gives the records in the order of the input's files and rows. That is an
        error if some rows were rejected or dropped, unless `ids` or `allow_missing` is given.
        """
        check_order(order)
        spec = self.description()
        selection = select(spec, split)
        view = view_of(
            spec,
            selection.names,
            features=features,
            unpack=unpack,
            decode_images=decode_images,
            resize=resize,
            multi_hot=multi_hot,
            box_format=box_format,
            masks=masks,
            keypoints=keypoints,
            ids=ids,
        )
        payloads: Payloads | Reordered = Payloads(self.folder, selection)
        if order == "input":
            every = range(selection.num_records)
            payloads = in_input_order(
                self.folder, self.manifest, selection, every, allow_missing, ids
            )
        return Records(payloads, view)

    def tf(
        self,
        split: Splits = "train",
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        epoch: int = 0,
        start_step: int | None = None,
        worker: Any = None,
        remainder: Remainder | None = None,
        supervised: Supervised = False,
        features: Names | None = None,
        unpack: bool | Names = False,
        decode_images: bool = True,
        resize: tuple[int, int] | None = None,
        multi_hot: bool = False,
        box_format: str | None = None,
        masks: bool = False,
        keypoints: bool = False,
        ids: Names | None = None,
        order: Order = "stored",
        allow_missing: bool = False,
        varying: Literal["ragged", "pad"] | None = None,
        stream: bool | None = None,
    ) -> Any:
        """The split as a `tf.data.Dataset` of dicts of decoded tensors.

        An optional feature `age` comes as a fill value beside a boolean `age_present`.
        `supervised` gives `(inputs, targets)`. The first pass is `epoch`, and each pass the next.
        `start_step` resumes a run that has taken so many steps, in however many epochs.

        `worker` is `(index, count)` or a `tf.distribute.InputContext`, and all workers get the
        same number of batches. With `shuffle` the remainder is dropped; without, it is padded, and
        `_valid` (or a sample weight) marks the real records.

        `varying` says how to batch what varies in shape. `stream` reads through Python, which is
        the default only where TensorFlow cannot open the files. `numpy` has the other options.
        """
        from .readers import streamed, tf, tf_records  # they import TensorFlow

        check_order(order, shuffle, remainder)
        if stream is None:
            is_tfrecord = self.manifest.container == "tfrecord"
            stream = not (is_tfrecord and streamed.tensorflow_opens(self.folder))
        spec = self.description()
        files = streamed.StreamedFiles(self.folder) if stream else tf_records.Files(self.path)
        if order == "input":
            selection = select(spec, split)
            split = selection.names  # it may have been an iterator
            own = share_of(selection.num_records, worker, batch_size, shuffle, remainder).owned
            payloads = in_input_order(
                self.folder, self.manifest, selection, own, allow_missing, ids
            )
            files = streamed.ReorderedFiles(payloads) if isinstance(payloads, Reordered) else files
        return tf.read(
            spec,
            files,
            split,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            epoch=epoch,
            start_step=start_step,
            worker=worker,
            remainder=remainder,
            varying=varying,
            supervised=supervised,
            features=features,
            unpack=unpack,
            decode_images=decode_images,
            resize=resize,
            multi_hot=multi_hot,
            box_format=box_format,
            masks=masks,
            keypoints=keypoints,
            ids=ids,
        )

    def torch(
        self,
        split: Splits = "train",
        transform: Callable[[dict[str, Any]], Any] | None = None,
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        epoch: int = 0,
        start_step: int | None = None,
        worker: tuple[int, int] | None = None,
        remainder: Remainder | None = None,
        supervised: Supervised = False,
        features: Names | None = None,
        unpack: bool | Names = False,
        decode_images: bool = True,
        resize: tuple[int, int] | None = None,
        multi_hot: bool = False,
        box_format: str | None = None,
        masks: bool = False,
        keypoints: bool = False,
        ids: Names | None = None,
        order: Order = "stored",
        allow_missing: bool = False,
        positions: bool = False,
        stream: bool | None = None,
    ) -> Any:
        """The split as a PyTorch dataset of single records, with the values and options of `tf`.

        `transform` gets each record as a dict of tensors. `worker` is `(rank, world_size)`, and
        `batch_size` is the loader's. Call `set_epoch` before each pass, from `epoch` on.
        `positions` adds `_position`, which `origin` takes. `stream` makes it iterable and not
        map-style, which is the default for compressed shards and for object stores.
        """
        try:
            from .readers import torch
        except ModuleNotFoundError as error:
            if error.name != "torch":
                raise
            raise DatasetError(
                ".torch() needs Shardsmith's torch extra: pip install torch"
            ) from None

        check_order(order, shuffle, remainder, interleaves=bool(stream))
        spec = self.description()
        selection, stored = select(spec, split, shuffle), Payloads(self.folder, select(spec, split))
        share = share_of(selection.num_records, worker, batch_size, shuffle, remainder)
        view = view_of(
            spec,
            selection.names,
            supervised=supervised,
            features=features,
            unpack=unpack,
            decode_images=decode_images,
            resize=resize,
            multi_hot=multi_hot,
            box_format=box_format,
            masks=masks,
            keypoints=keypoints,
            ids=ids,
        )
        payloads: Payloads | Reordered = Payloads(self.folder, selection)
        if order == "input":
            own = share.owned
            payloads = in_input_order(
                self.folder, self.manifest, selection, own, allow_missing, ids
            )
        elif stream is None:
            stream = self.folder.is_remote or selection.is_compressed
        return (torch.StreamedShare if stream else torch.IndexedShare)(
            payloads,
            torch.Decoder(view, transform, share.remainder == "pad", positions, stored),
            share,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            epoch=epoch,
            start_step=start_step,
        )

    def show(
        self, split: Splits | None = None, count: int = 24, *, start: int = 0, columns: int = 6
    ) -> Any:
        """A PIL image of some records, with their labels, boxes and masks. A notebook shows it."""
        from .drawing.grid import MOST_RECORDS, draw_grid

        selection = select(self.description(), split or next(iter(self.splits)))
        first, count = (
            whole_number("start", start, 0),
            whole_number("The number of records", count, 1),
        )
        if count > MOST_RECORDS:
            raise DatasetError(f"A grid holds up to {MOST_RECORDS:,} records. Ask for fewer.")
        if first >= selection.num_records:
            raise DatasetError(f"There are only {selection.num_records:,} records. Lower start.")
        payloads = Payloads(self.folder, selection).within(
            range(selection.num_records)[first:][:count]
        )
        return draw_grid(
            enumerate(payloads, first), self.schema, whole_number("columns", columns, 1)
        )

    def steps_per_epoch(
        self,
        split: Splits = "train",
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        worker: Any = None,
        remainder: Remainder | None = None,
    ) -> int:
        """The steps that a worker takes in one pass of `tf` or `torch` with these options."""
        num_records = select(self.description(), split).num_records
        return share_of(num_records, worker, batch_size, shuffle, remainder).steps

    def keras_names(self) -> dict[str, str]:
        """The key that each feature and packed column has under `supervised`."""
        names = [*self.schema, *(name for pack in self.schema.packs().values() for name in pack)]
        renamed = keras_names(names)
        return {name: renamed[name] for name in names}

    def description(self) -> dict[str, Any]:
        """All that a reader needs to know, as plain data."""
        objects = self.schema.objects()
        fields = (
            one for kind in self.schema.features if kind is not objects for one in kind.fields()
        )
        return {
            "fields": [documents.plain(field) for field in fields],
            **({"objects": _objects(objects)} if objects else {}),
            "gaps": [f.name for f in self.schema.features if isinstance(f, Vector) and f.gaps],
            "packs": {name: list(columns) for name, columns in self.schema.packs().items()},
            "classes": {name: list(names) for name, names in self.schema.classes().items()},
            "first_ids": self.schema.first_ids(),
            "targets": list(self.schema.targets),
            "identifiers": list(self.schema.identifiers),
            "compression": self.manifest.compression,
            "container": self.manifest.container,
            "splits": {name: self._describe(split) for name, split in self.splits.items()},
        }

    def _describe(self, split: Split) -> dict[str, Any]:
        indexes = [layout.offsets_name(shard.name) for shard in split.shards]
        pieces = [list(shard.pieces or [0]) for shard in split.shards]
        return {
            **({"shard_pieces": pieces} if self.manifest.appends else {}),
            "shards": [shard.name for shard in split.shards],
            "shard_records": [shard.num_records for shard in split.shards],
            "indexes": [(name, self.manifest.files.get(name, "")) for name in indexes],
            "num_records": split.num_records,
            "num_bytes": split.num_bytes,
            "incomplete": list(split.incomplete),
        }


def _objects(kind: Objects) -> dict[str, Any]:
    parts = {part: [field.key, field.wire] for part, field in kind.parts().items()}
    return {
        "name": kind.name,
        "first_id": kind.first_id,
        "keypoints": kind.keypoints,
        "parts": parts,
    }


def _table(head: tuple[str, str], rows: list[tuple[str, str]]) -> list[str]:
    shown = [head, *rows[:_SHOWN]]
    width = max(len(name) for name, _ in shown)
    more = [f"  and {len(rows) - _SHOWN:,} more"] if len(rows) > _SHOWN else []
    return ["", *(f"  {name:{width}}  {text}" for name, text in shown), *more]


def open_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Opens a dataset's current version, or the version whose folder is given."""
    return safely(locate(path), _open, os.fspath(path))


def _open(path: str) -> Dataset:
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
