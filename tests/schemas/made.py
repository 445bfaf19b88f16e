"""A version made by hand, with every kind of feature, and the values that went into it."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pyarrow as pa

from schemas import Counts, Dataset, Manifest, Schema, Shard, Split, documents, open_dataset
from schemas.dtypes import numpy_dtype
from schemas.exports.files import describing_files
from schemas.fields import NUMBER_DTYPES
from schemas.kinds import Image, Label, LabelList, List, Mask, Scalar, Tensor, Timestamp, Vector
from schemas.pixels import decode_stored
from schemas.storage import locate
from schemas.version import layout
from tests.harness import image_bytes, noise, same
from transforms.core.arrow import buffers
from transforms.parsing.arrays import arrays_column
from transforms.shards.serialize import encode_records

ODD = "a \"b\"\n'''c/猫\\"
CLASSES = (" cat", "dög\n", "", "unused")
ROWS, MISSING = 7, 2  # the row that lacks every optional feature
SHARDS = {"train": [range(3), range(3, 5)], "test": [range(5, 7)]}


def _texts(values):
    return np.array(list(values), object)


def _mask(n):
    return noise(4 + n, 9, 1, n) // 86 * 100


def _columns():
    """Each kind, and its value in row n. An image's is its file."""
    for dtype in NUMBER_DTYPES:
        ones = np.arange(6).astype(numpy_dtype(dtype)).reshape(2, 3)
        yield Tensor(dtype, dtype, (2, 3)), lambda n, ones=ones: np.roll(ones, n)
    yield Scalar("id", "int64"), np.int64
    yield Timestamp("when", "ms"), lambda n: np.int64(1_700_000_000_000 + n)
    yield Scalar("image/height", "int64"), lambda n: np.int64(5 + n)
    yield (
        Image("image/encoded", (None, None, 3)),
        lambda n: image_bytes(noise(5 + n, 8, 3, n), "JPEG"),
    )
    yield Label("image/class/label", CLASSES, first_id=1), lambda n: np.int64(1 + n % 4)
    yield Image("image", (None, None, 3), raw=True), lambda n: noise(3 + n, 9 - n, 3, n)
    yield Image("deep", (4, 5, 1), "uint16"), lambda n: image_bytes(noise(4, 5, 1, n, "uint16"))
    yield Mask("mask", (None, None, 1)), lambda n: image_bytes(_mask(n))
    yield LabelList("tags", CLASSES, first_id=1), lambda n: np.arange(1, 5)[n % 2 : n % 5]
    yield Vector("v", "float32", ("v 1", "v2")), lambda n: np.float32([n, 0.5])
    yield List("words", "string"), lambda n: _texts(["é", "", "\n"][: n % 4])
    yield List("blobs", "bytes", 2), lambda n: _texts([b"\xff\0", bytes(n)])
    yield Tensor("wave", "uint64", (None, 2)), lambda n: np.full((n, 2), 2**64 - 1, "u8")
    yield Scalar("exact", "float64"), lambda n: np.float64(n / 3)
    yield Scalar(ODD, "string", True), lambda n: f"text {n}"
    yield Scalar("flag?", "bool", True), lambda n: np.bool_(n % 2)
    yield Scalar("age?", "float32", True), np.float32
    yield Scalar("exact?", "float64", True), np.float64
    yield Label("label?", CLASSES, True), lambda n: np.int64(n % 4)
    yield LabelList("tags?", CLASSES, True), lambda n: np.arange(n % 3)
    yield Vector("w?", "int64", ("w1", "w2"), True), lambda n: np.int64([n, -n])
    yield Image("photo?", (None, None, 3), optional=True), lambda n: image_bytes(noise(2, n + 1))
    yield Image("raw?", (None, None, 1), raw=True, optional=True), lambda n: noise(n + 1, 2, 1)


def _arrow(field, values):
    present = [value for value in values if value is not None]
    if field.codec == "raw" and field.shape:
        array = arrays_column(present)
    elif field.codec == "image":
        array = pa.StructArray.from_arrays([pa.array(present, pa.large_binary())], ["data"])
    else:
        item = pa.type_for_alias("binary" if field.dtype == "bytes" else field.dtype)
        array = (
            pa.array(map(list, present), pa.list_(item)) if field.shape else pa.array(present, item)
        )
    places = iter(range(len(present)))
    return array.take(pa.array([None if v is None else next(places) for v in values], pa.int64()))


def make(path):
    """The dataset, and all its records as `.numpy()` should give them."""
    kinds, makers = zip(*_columns(), strict=True)
    schema, folder = Schema(kinds, ("image/class/label", "tags"), ("id",)), locate(path)
    columns = {
        field: [None if field.optional and n == MISSING else maker(n) for n in range(ROWS)]
        for field, maker in zip(schema.fields(), makers, strict=True)
    }
    frames = encode_records([(f, _arrow(f, values)) for f, values in columns.items()], ROWS)
    splits, hashes = {}, {}
    for split, parts in SHARDS.items():
        shards = []
        for number, rows in enumerate(parts):
            name = layout.shard_name(split, number, len(parts), "none")
            bounds, data = buffers(frames[rows.start : rows.stop])
            lines = zip(bounds[:-1], np.diff(bounds), strict=True)
            index = "".join(f"{offset} {size}\n" for offset, size in lines).encode()
            (folder / name).write(data.tobytes())
            (folder / layout.offsets_name(name)).write(index)
            hashes[layout.offsets_name(name)] = hashlib.sha256(index).hexdigest()
            shards.append(Shard(name, len(rows), len(data), hashlib.sha256(data).hexdigest()))
        lacking = tuple(kind.name for kind in kinds if kind.optional and split == "train")
        splits[split] = Split(sum(map(len, parts)), tuple(shards), lacking)
    manifest = replace(Manifest("made", "", Counts(ROWS, written=ROWS), splits), files=hashes)
    files = describing_files(Dataset(folder, manifest, schema))
    files[layout.REPORT_JSON] = json.dumps({"findings": []}).encode()
    for name, content in (files | {layout.MANIFEST: documents.dump(manifest)}).items():
        (folder / name).write(content)

    def decoded(field, value):
        is_file = field.codec == "image" and value is not None
        return decode_stored(value, field.shape[-1]) if is_file else value

    records = [
        {f.name: decoded(f, values[n]) for f, values in columns.items()} for n in range(ROWS)
    ]
    return open_dataset(path), records


def assert_same(records, expected):
    """A value beside a false `_present` counts as None."""
    for record, other in zip(records, expected, strict=True):
        assert {key for key in record if not key.endswith("_present")} == other.keys()
        for name, value in other.items():
            found = record[name] if record.get(f"{name}_present", True) else None
            assert same(found, value), (name, found, value)
