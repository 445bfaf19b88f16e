"""zlib and ArrayRecord shards hold what plain ones do, by their own readers and by ours."""

import io
import multiprocessing
import pickle
import runpy
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from array_record.python.array_record_data_source import ArrayRecordDataSource
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.history.diff import diff
from pipelines.runners import wheel
from schemas import DamagedShard, DatasetError, records
from schemas.readers import array_records
from schemas.storage import DiskLocation
from tests.harness import build, call, findings, invalid, write
from tests.shard_forms import (
    by_tensorflow,
    by_tfds,
    damage,
    files,
    flip,
    numbers,
    ours,
    parsed,
    viewed,
)
from transforms.core import work_sizes
from transforms.errors import InvalidInput
from transforms.execution import tasks
from transforms.job.job import Cluster
from transforms.shards.array_records import ArrayRecordFile

ZLIB, ARRAYS = {"compression": "zlib"}, {"container": "array_record"}
ZSTD = ARRAYS | {"compression": "zstd"}
each_form = pytest.mark.parametrize("form", [ZLIB, ZSTD], ids=["zlib", "array_record"])


def by_oracle(dataset):
    if dataset.manifest.container == "tfrecord":
        return by_tensorflow(files(dataset), "ZLIB")
    with ArrayRecordDataSource(files(dataset)) as source:
        return parsed(source[n] for n in range(len(source)))


@each_form
def test_the_records_and_their_order_are_those_of_a_plain_build(form):
    plain, dataset = (build(numbers(0, 50), num_shards=3, **own) for own in ({}, form))
    expected, stored = by_tensorflow(files(plain)), dataset.numpy()
    assert by_oracle(dataset) == ours(stored) == expected
    assert ours(stored[n] for n in (49, 0, 20)) == [expected[n] for n in (49, 0, 20)]
    assert ours(pickle.loads(pickle.dumps(stored))[10:40]) == expected[10:40]
    assert stored.origin(20).line == expected[20] + 2
    assert ours(dataset.tf(worker=(1, 2)).as_numpy_iterator()) == expected[25:]
    assert diff(plain, dataset)["same"] == 50 and not damage(dataset.path)
    assert viewed(dataset.path, feature="n", value=str(expected[33])) == [33]
    assert "train[0], from in/a.csv" in call("show", dataset.path).stdout


@pytest.mark.slow
@each_form
def test_appended_shards_are_shared_and_mixed(form):
    numbers(0, 40)
    first = build("in", "out", append=True, **form)
    numbers(40, 60, "in/b.csv")
    second = build("in", "out", append=True, **form)
    assert "appended" in findings(second) and Path(files(first)[0]).samefile(files(second)[0])
    assert sorted(by_oracle(second)) == list(range(60)) and not damage("out")
    shares = (second.tf(shuffle=True, seed=1, worker=(n, 2)) for n in range(2))
    assert sorted(n for one in shares for n in ours(one.as_numpy_iterator())) == list(range(60))


@each_form
def test_the_bytes_do_not_depend_on_how_the_work_is_shared(form, monkeypatch):
    source = numbers(0, 3000)
    first = build(source, num_shards=2, **form)
    monkeypatch.setattr(work_sizes, "PART_BYTES", 20_000)
    second = build(source, num_shards=2, on_cluster=True, chunk_bytes=5000, **form)
    assert first.splits == second.splits
    for name in (name for name in first.manifest.files if name.endswith(".idx")):
        assert first.manifest.files[name] == second.manifest.files[name]


@each_form
@pytest.mark.parametrize("harm", ["flip", "cut"])
def test_damage_is_an_error_and_never_other_data(form, harm):
    dataset = build(numbers(0, 200), **form)
    (file,) = map(Path, files(dataset))
    flip(file, 500) if harm == "flip" else file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(DamagedShard, match=file.name):
        list(dataset.numpy())
    assert [one.file for one in damage(dataset.path)] == [file.name]


def test_a_whole_but_shorter_array_record_file_is_damage():
    dataset, shorter = (build(numbers(0, count), **ARRAYS) for count in (9, 5))
    Path(files(shorter)[0]).replace(files(dataset)[0])
    for read in list, lambda stored: stored[7]:
        with pytest.raises(DamagedShard, match="ends before its last record"):
            read(dataset.numpy())
    assert len(damage(dataset.path)) == 1


def test_verify_finds_each_damaged_array_record_and_the_rest_can_be_read():
    dataset = build(numbers(0, 30), no_shuffle=True, **ARRAYS)
    (file,) = files(dataset)
    assert file.endswith("/train-00000-of-00001.array_record")
    index = np.loadtxt(f"{dataset.path}/index/train-00000-of-00001.idx", int)
    for number in 3, 17:
        flip(file, 64 + index[: number + 1, 1].sum() - 1)
    write(f"{dataset.path}/old.array_record", "")
    assert [one.record for one in damage(dataset.path)] == [None, 3, 17]
    stored = dataset.numpy()
    with pytest.raises(DamagedShard):
        stored[3]
    assert ours(stored[4:17]) == list(range(4, 17))


@given(st.lists(st.binary(max_size=40), max_size=6), st.integers(1, 5000), st.data())
def test_a_zlib_stream_is_whole_or_an_error(parts, times, data):
    content = b"".join(parts) * times
    packed, start = zlib.compress(content), data.draw(st.integers(0, len(content)))
    stream = records.decompressed(io.BytesIO(packed), "zlib")
    records.skip_to(stream, "a", start)
    assert stream.read() == content[start:]
    cut = packed[: data.draw(st.integers(0, len(packed) - 1))]
    with pytest.raises(DamagedShard, match="zlib stream is broken"):
        records.skip_to(records.decompressed(io.BytesIO(cut), "zlib"), "a", len(content) + 1)


class _AsIfRemote(DiskLocation):
    is_remote = True


# The first record ends near a block's end, so that the block's header falls anywhere in the next.
@settings(max_examples=40)
@given(
    st.integers(65_350, 65_450),
    st.lists(st.integers(1, 200) | st.integers(60_000, 140_000), min_size=1, max_size=5),
    st.sampled_from(["none", "zstd"]),
    st.randoms(),
)
def test_a_store_needs_to_give_only_the_footer_and_the_record(first, others, compression, random):
    payloads = [np.random.default_rng(size).bytes(size) for size in (first, *others)]
    made = ArrayRecordFile("shard", compression)
    made.write(pa.array([bytes(12) + one + bytes(4) for one in payloads], pa.large_binary()))
    sizes, reader = made.finish(), array_records.ArrayRecords(_AsIfRemote(str(Path.cwd())))
    for number in random.sample(range(len(payloads)), len(payloads)):
        assert list(reader.run("shard", number, 1, lambda: sizes)) == [payloads[number]]


def test_few_shards_stay_open_and_little_is_kept(monkeypatch):
    dataset = build(numbers(0, 400), num_shards=8, no_shuffle=True, **ARRAYS)
    monkeypatch.setattr(array_records, "_OPEN_SHARDS", 2)
    monkeypatch.setattr(array_records, "_FETCH_BYTES", 1000)
    monkeypatch.setattr(array_records, "_FETCHED_BYTES", 10_000)
    reader, found = array_records.ArrayRecords(_AsIfRemote(dataset.path)), []
    for number, shard in enumerate(dataset.splits["train"].shards):
        index = np.loadtxt(f"{dataset.path}/index/train-{number:05d}-of-00008.idx", int)
        for payload in reader.run(shard.name, 0, 50, lambda index=index: index[:, 1]):
            found.append(payload)
            ((_, shards),) = reader._by_process.values()
            assert len(shards) <= 2 and sum(one.fetched for one in shards.values()) < 15_000
    assert parsed(found) == list(range(400))


def test_a_missing_library_is_named_before_any_work(monkeypatch):
    dataset = build(source := numbers(0, 3), **ARRAYS)
    assert "array-record" in {name.replace("_", "-") for name in dataset.manifest.libraries}
    monkeypatch.setitem(sys.modules, "array_record.python", None)
    assert "pip install array-record" in invalid(source, output="out", **ARRAYS)
    assert not Path("out").exists()
    with pytest.raises(DatasetError, match="pip install array-record"):
        dataset.numpy()


def test_each_container_takes_only_its_own_compressions():
    assert "--compression zstd" in invalid(numbers(0, 3), **ARRAYS, **ZLIB)
    assert "--compression gzip" in invalid(numbers(0, 3), compression="zstd")


def test_what_cannot_read_array_records_says_so():
    dataset = build(numbers(0, 3), **ARRAYS)
    with pytest.raises(DatasetError, match="cannot open ArrayRecord"):
        next(iter(dataset.tf(stream=False)))
    told = call("doctor", *files(dataset))
    assert told.returncode == 2 and "is an ArrayRecord file" in told.stderr
    assert "is an ArrayRecord file" in invalid(files(dataset))


def test_a_clusters_workers_get_the_library_or_say_that_they_lack_it(tmp_path, monkeypatch):
    for container in "tfrecord", "array_record":
        monkeypatch.setattr(wheel, "_PACKAGES", ())
        with zipfile.ZipFile(wheel.write_wheel(tmp_path, container)) as packed:
            (name,) = (name for name in packed.namelist() if name.endswith("METADATA"))
            assert (b"array-record==" in packed.read(name)) == (container == "array_record")
    monkeypatch.setattr(tasks, "installed", lambda name: None)
    tasks.check_worker(Cluster(), "tfrecord")
    with pytest.raises(InvalidInput, match="Install array-record on every worker"):
        tasks.check_worker(Cluster(), "array_record")


def test_zlib_shards_are_an_input_and_the_doctor_knows_them():
    dataset = build(numbers(0, 9), **ZLIB)
    assert files(dataset)[0].endswith("/train-00000-of-00001.tfrecord.zlib")
    assert "TFDS cannot open compressed" in findings(dataset)["tfds_limit"]["message"]
    assert "zlib  Example  9 records" in call("doctor", dataset.path).stdout
    assert sorted(ours(build(files(dataset)).numpy())) == list(range(9))


@pytest.mark.slow
@pytest.mark.parametrize("form", [ARRAYS, ZSTD], ids=["plain", "zstd"])
def test_grain_and_tfds_open_array_records(form, monkeypatch, caplog):
    import grain

    rows = "".join(f"{n},{['cat', 'dog'][n % 2]}\n" for n in range(40))
    source = write("t.csv", "n,pet\n" + rows)
    dataset = build(source, target="pet", num_shards=3, no_shuffle=True, **form)
    source = grain.sources.ArrayRecordDataSource(files(dataset))
    assert parsed(grain.MapDataset.source(source)) == list(range(40))
    builder = by_tfds(dataset, monkeypatch)
    found = [(one["n"], one["pet"]) for one in builder.as_data_source("train[5:]")]
    assert found == [(n, n % 2) for n in range(5, 40)]
    assert builder.info.features["pet"].names == ["cat", "dog"]
    assert "group size" not in caplog.text and "tfds_limit" not in findings(dataset)


@pytest.mark.slow
@each_form
def test_torch_and_beam_read_each_record_once(form):
    import apache_beam as beam
    from apache_beam.testing.util import assert_that, equal_to
    from torch.utils.data import DataLoader

    from pipelines import ReadDataset

    dataset = build(numbers(0, 50), num_shards=3, **form)
    data = dataset.torch(shuffle=True, seed=0)
    assert len(list(DataLoader(data, 5))) == 10  # so that shards are open at the fork
    loader = DataLoader(
        data, 5, num_workers=2, multiprocessing_context=multiprocessing.get_context("fork")
    )
    assert sorted(n for batch in loader for n in batch["n"].tolist()) == list(range(50))
    with beam.Pipeline("FnApiRunner") as pipeline:
        read = pipeline | ReadDataset(dataset.path) | beam.Map(lambda one: int(one["n"]))
        assert_that(read, equal_to(list(range(50))))


@pytest.mark.slow
def test_the_copied_parser_reads_zlib():
    dataset = build(numbers(0, 50), num_shards=2, no_shuffle=True, **ZLIB)
    load = runpy.run_path(f"{dataset.path}/parse.py")["load"]
    assert ours(load(worker=(1, 5)).as_numpy_iterator()) == list(range(10, 20))
