"""Examples that are parsed a column at a time give what TensorFlow's messages hold."""

import copy

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from pipelines.commands.progress import Silent
from pipelines.diagnosis import examine
from transforms.parsing.examples import parse_examples

LISTS = {
    "int64_list": st.integers(-(2**63), 2**63 - 1) | st.integers(0, 2),
    "float_list": st.floats(width=32, allow_nan=False),
    "bytes_list": st.binary(max_size=3) | st.sampled_from([b"cat", b"", "é".encode() * 70]),
}


@st.composite
def payloads(draw, values=LISTS):
    keys = st.text(min_size=1, max_size=2) | st.just("k" * 200)
    kinds = draw(st.dictionaries(keys, st.sampled_from(sorted(values)), max_size=4))
    made = []
    for _ in range(draw(st.integers(1, 4))):
        example = tf.train.Example()
        for key, kind in kinds.items():
            if draw(st.integers(0, 5)):
                feature = example.features.feature[key]
                if draw(st.integers(0, 5)):
                    getattr(feature, kind).SetInParent()
                    getattr(feature, kind).value.extend(draw(st.lists(values[kind], max_size=2)))
        made.append(example.SerializeToString())
    return made * 16


def by_protobuf(records):
    columns = {}
    for row, record in enumerate(records):
        for key, feature in sorted(tf.train.Example.FromString(record).features.feature.items()):
            own = columns.setdefault(key, [])
            if kind := feature.WhichOneof("kind"):
                own.append((row, kind, repr(list(getattr(feature, kind).value))))
    return list(columns.items())


def plain(columns):
    def cells(one):
        rows = zip(one.rows.tolist(), one.lists.to_pylist(), strict=True)
        return [(row, one.kind, repr(values)) for row, values in rows]

    return [(key, cells(one)) for key, one in columns.items()]


@given(payloads())
def test_plain_examples_give_their_values(records):
    assert plain(parse_examples(records)) == by_protobuf(records)


@given(payloads(), st.integers(0, 2**32))
def test_a_changed_record_is_left_to_protobuf_or_read_as_it_reads_it(records, seed):
    chance = np.random.default_rng(seed)
    for _ in range(20):
        record = bytearray(records[0] or b"\0")
        at = int(chance.integers(len(record)))
        record[at] = chance.choice([0, 1, 0x0A, 0x12, 0x1A, 0x80, 0xFF, record[at] ^ 1])
        changed = [bytes(record) if chance.integers(2) else records[0] * 2] * 16 + records
        if (found := parse_examples(changed)) is not None:
            assert plain(found) == by_protobuf(changed)


def wrapped(tag, content):
    return bytes([tag, len(content)]) + content


def entry(key, feature):
    return wrapped(0x0A, wrapped(0x0A, key) + wrapped(0x12, feature))


ONE = wrapped(0x1A, wrapped(0x0A, b"\1"))


@pytest.mark.parametrize(
    "features",
    [
        entry(b"a", ONE) * 2,
        entry(b"", ONE),
        entry(b"\xff", ONE),
        entry(b"a", ONE * 2),
        entry(b"a", wrapped(0x1A, b"\x08\1")),  # not packed
        entry(b"a", wrapped(0x1A, wrapped(0x0A, b"\x81"))),
        entry(b"a", wrapped(0x1A, wrapped(0x0A, b"\x81" * 10 + b"\1"))),
        entry(b"a", wrapped(0x12, wrapped(0x0A, b"123"))),
        entry(b"a", wrapped(0x22, b"")),
        entry(b"a", ONE)[:-1],
    ],
)
def test_other_layouts_are_left_to_protobuf(features):
    assert parse_examples([wrapped(0x0A, entry(b"a", ONE))] * 16) is not None
    assert parse_examples([wrapped(0x0A, features)] * 16) is None


def counted(tally):
    own = copy.copy(vars(tally))
    for name in "lengths", "steps", "contents", "sizes":
        own[name] = [*own[name].counts.items()], own[name].first
    return own


@given(payloads(), payloads({**LISTS, "bytes_list": st.sampled_from([b"a", b"", b"b" * 101])}))
def test_the_doctor_counts_the_same_either_way(monkeypatch, first, second):
    with tf.io.TFRecordWriter("a.tfrecord") as writer:
        for record in second + first + second:
            writer.write(record)

    def tallies():
        found = examine.examine(examine.find_files(["a.tfrecord"]), None, Silent())
        return found.files, {key: counted(tally) for key, tally in found.features.items()}

    with monkeypatch.context() as patch:
        patch.setattr(examine, "_BLOCK_BYTES", sum(len(one) + 16 for one in second[:-1]))
        by_columns = tallies()
        patch.setattr(examine, "parse_examples", lambda _: None)
        assert by_columns == tallies()
