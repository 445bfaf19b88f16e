"""Any schema and values give records that TensorFlow parses to the same values."""

import os

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import Schema, documents
from schemas.dtypes import numpy_dtype
from schemas.fields import NUMBER_DTYPES, Field
from schemas.kinds import Label, List, Scalar, Tensor, Vector
from schemas.readers import numpy as numpy_reader
from schemas.readers import tf as tf_reader
from tests.harness import same, table, write
from transforms.core import staging
from transforms.core.arrow import binary, buffers
from transforms.parsing.arrays import arrays_column
from transforms.shards.serialize import are_whole, encode_records

PLAIN = [d for d in NUMBER_DTYPES if d[0] in "iu" or d in ("bool", "float32", "float64")]
LENGTHS = st.integers(0, 3) | st.sampled_from([31, 127, 128, 5000])  # around varints' steps


def numbers(draw, dtype, shape):
    """Any bit patterns, NaN payloads included, and now and then small integers."""
    chance, count = np.random.default_rng(draw(st.integers(0, 99))), int(np.prod(shape))
    dtype = numpy_dtype(dtype)
    values = np.frombuffer(chance.bytes(count * dtype.itemsize), dtype)
    if dtype.kind in "iu":
        values = values >> draw(st.integers(0, dtype.itemsize * 8 - 1))
    return (values.view(np.uint8) > 127 if dtype.kind == "b" else values).reshape(shape)


def items(draw, dtype, count):
    if dtype in PLAIN:
        return numbers(draw, dtype, [count])
    one = st.text() | LENGTHS.map("é".__mul__)
    few = draw(
        st.lists(
            one if dtype == "string" else one.map(str.encode) | st.binary(), min_size=3, max_size=3
        )
    )
    return np.array([few[n % 3] for n in range(count)], object)


def arrow_items(values, dtype):
    types = {"string": pa.large_string(), "bytes": pa.large_binary()}
    return pa.array(values, types.get(dtype))


@st.composite
def features(draw, name, rows):
    """A kind, its values as readers should give them, and the same as an Arrow column."""
    optional, form = (
        draw(st.booleans()),
        draw(st.sampled_from([Scalar, Label, Vector, List, Tensor])),
    )
    dtype = draw(st.sampled_from([*PLAIN, "string", "bytes"]))
    if form is Tensor:
        dtype = draw(st.sampled_from(NUMBER_DTYPES))
        shape = draw(st.lists(st.none() | st.integers(0, 4), max_size=3).map(tuple))
        shapes = [[draw(st.integers(0, 5)) if n is None else n for n in shape] for _ in range(rows)]
        kind, values = (
            Tensor(name, dtype, shape, optional),
            [numbers(draw, dtype, s) for s in shapes],
        )
        array = arrays_column(values)
    elif form in (Scalar, Label):
        dtype = "int64" if form is Label else dtype
        kind = Label(name, ("a",), optional) if form is Label else Scalar(name, dtype, optional)
        values = items(draw, dtype, rows)
        array = arrow_items(values, dtype)
    else:
        length = draw(st.integers(1, 40) if form is Vector else st.none() | st.integers(1, 3))
        kind = List(name, dtype, length, optional)
        if form is Vector:
            kind = Vector(name, dtype, tuple(f"{name}[{n}]" for n in range(length)), optional)
        values = [items(draw, dtype, length or draw(LENGTHS)) for _ in range(rows)]
        ends = np.cumsum([0, *map(len, values)], dtype=np.int32)
        array = pa.ListArray.from_arrays(ends, arrow_items(np.concatenate(values), dtype))
    kept = [row if not optional or draw(st.booleans()) else None for row in range(rows)]
    return (
        kind,
        [None if row is None else values[row] for row in kept],
        array.take(pa.array(kept, pa.int64())),
    )


@st.composite
def datasets(draw):
    rows, names = (
        draw(st.integers(1, 5)),
        draw(st.lists(st.text() | st.just("k" * 200), min_size=1, max_size=4)),
    )
    return rows, [draw(features(f"{name}.{n}", rows)) for n, name in enumerate(names)]


@settings(max_examples=250)
@given(datasets())
def test_tensorflow_parses_what_was_encoded(dataset):
    rows, columns = dataset
    schema = Schema(tuple(kind for kind, _, _ in columns))
    records = encode_records([(kind.fields()[0], array) for kind, _, array in columns], rows)
    file = write("records.tfrecord", buffers(records)[1].tobytes())
    spec = {"fields": list(map(documents.plain, schema.fields())), "targets": [], "packs": {}}

    payloads = list(tf.data.TFRecordDataset(file).as_numpy_iterator())
    assert len(payloads) == rows
    for row, payload in enumerate(payloads):
        tensors, ours = (
            tf_reader.parse_record(spec, payload),
            numpy_reader.decode(payload, schema.fields()),
        )
        stored = tf.train.Example.FromString(payload)
        assert stored.ByteSize() == len(payload)  # no wasted or unknown byte
        for kind, values, _ in columns:
            present = not kind.optional or tensors[f"{kind.name}_present"].numpy()
            assert (kind.fields()[0].key in stored.features.feature) == present
            assert same(tensors[kind.name].numpy() if present else None, values[row])
            assert same(ours[kind.name], values[row])


@given(st.data(), st.sampled_from([0, 3, 9000]))
def test_any_changed_byte_of_a_frame_is_found(data, size):
    field = Field("b", "b", "bytes", "bytes", (), "plain", True)
    frames = encode_records(
        [(field, pa.array([b"x" * size, None, b"y" * size], pa.large_binary()))], 3
    )
    assert are_whole(frames) and are_whole(frames[1:])
    offsets, content = buffers(frames)
    content = content.copy()
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    assert not are_whole(binary(offsets, content))


def test_a_damaged_run_is_never_published(monkeypatch):
    def flipping(file, table):
        written(file, table)
        if "/runs/" in file.path:
            file.write(file.read().replace(b"needle", b"noodle"))

    written = staging.write_table
    monkeypatch.setattr(staging, "write_table", flipping)
    with pytest.raises(AssertionError, match="fails its checksums"):
        table("x\nneedle\n", output="out")
    assert not os.path.exists("out/log")


@pytest.mark.parametrize("length", [1, 63, 64, 65, 110, 120, 300])
def test_a_number_has_protobufs_own_bytes_under_a_key_of_any_length(length):
    whole = [0, None, -1, 127, 128, 2**62]
    for dtype, values in ("int64", whole), ("float32", [1.5, None, -0.0]):
        (field,) = Scalar("k" * length, dtype, True).fields()
        frames = encode_records([(field, pa.array([7, *values], dtype)[1:])], len(values))
        for frame, value in zip(frames.to_pylist(), values, strict=True):
            example = tf.train.Example(features={})
            if value is not None:
                own = example.features.feature[field.key]
                (own.int64_list if dtype == "int64" else own.float_list).value.append(value)
            assert frame[12:-4] == example.SerializeToString()
