"""Other tools' files: every whole record is found, whatever is around it."""

import gzip
import io
import tracemalloc
import zlib
from pathlib import Path

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import DamagedShard
from schemas.example import parse_foreign
from schemas.foreign import Blocks, Fault, compression_of, named_like_records, salvage
from schemas.records import TRUSTED_BYTES, read_shard
from schemas.storage import locate
from tests.foreign import claim, example, offsets, overwrite, write_records

PAYLOADS = st.lists(st.binary(max_size=40) | st.just(bytes(30)), min_size=1, max_size=8)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=30)), max_size=3)


def found(data, start=0):
    file = io.BytesIO(data)
    return list(salvage(Blocks(file, "none" if start else compression_of(file), start), start))


def framed(payloads, compression=""):
    return Path(write_records("t", payloads, compression)).read_bytes()


def edited(data, edits):
    for share, removed, inserted in edits:
        at = int(share * len(data))
        data = data[:at] + inserted + data[at + removed :]
    return data


@given(PAYLOADS, st.sampled_from(["", "GZIP", "ZLIB"]))
def test_what_tensorflow_wrote_is_read(payloads, compression):
    assert [payload for _, payload in found(framed(payloads, compression))] == payloads


@settings(max_examples=400)
@given(PAYLOADS, EDITS, st.integers(1, 64))
def test_damage_costs_only_the_records_that_it_touches(payloads, edits, block):
    payloads = [bytes([number]) + payload for number, payload in enumerate(payloads)]
    whole = framed(payloads)
    starts, data = offsets("t"), edited(whole, edits)

    class Trickling(io.BytesIO):
        def read(self, size):
            return super().read(min(size, block))

    items = list(salvage(Blocks(Trickling(data), "none")))
    intact = [p for n, p in enumerate(payloads) if whole[starts[n] : starts[n + 1]] in data]
    assert [item for _, item in items if isinstance(item, bytes)] == intact
    ends = [at + (item.size if isinstance(item, Fault) else len(item) + 16) for at, item in items]
    assert [at for at, _ in items] + [len(data)] == [0, *ends]  # every byte is accounted for
    for number, (offset, _) in enumerate(items[1:], 1):
        assert found(data, offset) == items[number:]


@settings(max_examples=200)
@given(PAYLOADS, EDITS, st.sampled_from(["GZIP", "ZLIB"]))
def test_a_damaged_stream_gives_no_false_record_and_no_silent_loss(payloads, edits, compression):
    data = edited(framed(payloads, compression), edits)
    items = [item for _, item in found(data)]
    assert {item for item in items if isinstance(item, bytes)} <= set(payloads)
    assert items == payloads or not data or any(isinstance(item, Fault) for item in items)


def test_records_before_a_bad_gzip_checksum_are_saved_and_joined_files_are_read():
    data = framed([b"a", b"b"], "GZIP")
    assert [item for _, item in found(data + data)] == [b"a", b"b", b"a", b"b"]
    *records, (offset, fault) = found(data[:-8] + b"1234" + data[-4:])
    assert records == [(0, b"a"), (17, b"b")]
    assert offset == 34 and "incorrect data check" in fault.problem


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78, 0x0178])
def test_a_length_that_looks_like_a_compression_mark_is_not_one(length):
    assert found(framed([bytes(length)])) == [(0, bytes(length))]


@pytest.mark.parametrize("damaged", [0, 1])
def test_records_inside_a_damaged_record_are_not_taken_for_the_files_own(damaged):
    inner = b"<" + framed([b"inner", b"other"]) + b">"
    write_records("t", [inner, inner])
    overwrite("t", offsets("t")[damaged])
    items = [item for _, item in found(Path("t").read_bytes())]
    assert isinstance(items.pop(damaged), Fault) and items == [inner]


@pytest.mark.slow
@pytest.mark.parametrize("length", [2**31 - 1, 2**33, 2**64 - 1, 40 << 20])
@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 1)])
def test_a_false_length_is_never_allocated(length, pack):
    write_records("t", [b"first", *[bytes(1 << 20)] * 48])
    claim("t", 0, length)
    file = io.BytesIO(pack(Path("t").read_bytes()))
    tracemalloc.start()
    items = [type(item) for _, item in salvage(Blocks(file, compression_of(file)))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert items == [Fault, *[bytes] * 48]
    assert peak < 16 << 20


def test_the_dataset_reader_allocates_no_false_length_either():
    claim(write_records("t", [b"first"]), 0, 2**31 - 1)
    tracemalloc.start()
    with pytest.raises(DamagedShard, match="ends inside"):
        list(read_shard(locate("t"), "none"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * TRUSTED_BYTES


def test_a_record_past_the_trusted_size_is_read():
    payloads = [b"a", bytes(TRUSTED_BYTES + 1), b"b"]
    data = framed(payloads)
    assert [item for _, item in found(zlib.compress(data, 1))] == payloads
    assert list(read_shard(locate("t"), "none")) == payloads


def test_only_whole_examples_parse():
    payload = example({"a": [1, 2]})
    assert parse_foreign(payload).context.feature["a"].int64_list.value == [1, 2]
    assert parse_foreign(payload + payload) is not None  # protobuf merges the two
    unknown_list = payload.replace(b"\x1a\x04", b"\x22\x04")
    tensor = tf.io.serialize_tensor([1.0]).numpy()
    for other in (tensor, b"a,b\n", payload[:-1], payload + b"\x18\x01", unknown_list):
        assert parse_foreign(other) is None


def test_files_are_known_by_their_usual_names():
    ours = "x.tfrecord x.TFRecords x.tfrec a/x.record x.tfrecord-00000-of-00004 x.tfrecord.gz "
    ours += "train-00000-of-01024 data_tfrecord-00000-of-00001.gz x.tfrecord-7"
    others = "x.tfrecord.idx x-00000-of-00002.parquet x.csv-00000-of-00002 records x.gz "
    others += "variables.data-00000-of-00001 tfrecords/x.json"
    assert list(filter(named_like_records, f"{ours} {others}".split())) == ours.split()
