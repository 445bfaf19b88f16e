"""How the work of a build grows with its size, counted with chunks and parts scaled down."""

import collections
import gzip
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.harness import (
    build,
    contents,
    examples,
    image_bytes,
    noise,
    shard_bytes,
    start,
    write,
)
from tests.inline import InlineFlow, LocalFlow
from transforms.core import staging, work_sizes
from transforms.execution.graph import from_files
from transforms.shards import gather_local, sharding
from transforms.shards import write as shard_writing


class CountingFlow(InlineFlow):
    """Keeps the number of tasks of each heavy step."""

    def __init__(self, job):
        super().__init__(job)
        self.tasks = {}

    def work(self, items, function, *known, progress=""):
        self.tasks[progress] = len(items)
        return super().work(items, function, *known)


def csv(count):
    return "n,text\n" + "".join(f"{n:06}1,{'word' * 20}\n".lstrip("0") for n in range(count))


def reads_to_assemble(count):
    """How often a run is opened or read, for each run that Encode made."""
    reads, content_of, read = collections.Counter(), staging.content_of, gather_local._read

    def opening(file):
        reads["runs" in file.path] += 1
        return content_of(file)

    def reading(runs, owners, starts, stops):
        reads[True] += len(set(owners.tolist()))
        return read(runs, owners, starts, stops)

    flow = CountingFlow(start(write(f"{count}.csv", csv(count)), chunk_bytes=9000))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(staging, "content_of", opening)
        patch.setattr(gather_local, "_read", reading)
        from_files(flow, None)
    return reads[True] / flow.tasks["Encode"]


@pytest.mark.slow
def test_the_reads_of_a_gather_grow_as_n_log_n(monkeypatch):
    monkeypatch.setattr(work_sizes, "PART_BYTES", 52_000)  # four runs, as at full size
    monkeypatch.setattr(work_sizes, "MERGED_RUNS", 7)
    once, ten_times, hundred_times = map(reads_to_assemble, (300, 3000, 30_000))
    assert once == 2 and 3.5 < ten_times < 4.5 and 5.5 < hundred_times < 6.5
    monkeypatch.setattr(work_sizes, "MERGED_RUNS", 10**6)
    assert reads_to_assemble(30_000) > 3 * hundred_times


@pytest.mark.slow
@pytest.mark.parametrize("merged_runs", [2, 3, 7])
@pytest.mark.parametrize("options", [{}, {"splits": "train=0.7,test=0.3", "num_shards": 3}])
def test_merging_runs_changes_no_byte(monkeypatch, merged_runs, options):
    write("x.npy", np.random.default_rng(0).random((40, 5000), np.float32))  # left in their file
    for source, chunk_bytes in (write("t.csv", csv(200)), 900), ("x.npy", 45_000):
        expected = build(source, **options)
        with monkeypatch.context() as patch:
            patch.setattr(work_sizes, "PART_BYTES", 4 * chunk_bytes)
            patch.setattr(work_sizes, "MERGED_RUNS", merged_runs)
            merged = build(source, chunk_bytes=chunk_bytes, **options)
        assert shard_bytes(merged) == shard_bytes(expected)


@pytest.mark.parametrize(
    "flow, kept", [(LocalFlow, {"runs"}), (InlineFlow, {"surveyed", "admitted", "runs"})]
)
def test_staged_files_go_early_unless_a_task_may_run_again(flow, kept):
    from_files(flow(job := start(write("t.csv", csv(300)), "out", chunk_bytes=9000)), None)
    left = {name.partition("/")[0] for name in contents(job.staging.path)}
    assert left & {"surveyed", "admitted", "runs"} == kept


@pytest.mark.parametrize("classes", [1, 12])
def test_photos_are_shared_out_by_the_size_of_them_all(classes):
    """As 1 GB of photos at full size."""
    for n in range(120):
        write(f"in/c{n % classes}/{n}.png", image_bytes(noise(50, 50, seed=n)))
    flow = CountingFlow(start("in", chunk_bytes=10_000))
    from_files(flow, None)
    assert 24 <= flow.tasks["Admit"] <= 48


def one_row_group(count):
    columns = {"n": np.arange(count), "text": [f"{n:080}x" for n in range(count)]}
    pq.write_table(pa.table(columns), "t.parquet")
    return "t.parquet"


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda count: write("t.csv", csv(count)),
        lambda count: write("t.csv.gz", gzip.compress(csv(count).encode())),
        one_row_group,
    ],
)
def test_a_gigabyte_has_work_for_sixteen_cores(monkeypatch, make):
    """All is a thousandth of its size: ten million rows of 90 bytes, in one file."""
    monkeypatch.setattr(work_sizes, "PARTITION_ROWS", work_sizes.PARTITION_ROWS // 1000)
    monkeypatch.setattr(sharding, "SHARD_BYTES", sharding.SHARD_BYTES // 1000)
    flow = CountingFlow(start(make(11_000), chunk_bytes=(8 << 20) // 1000))
    from_files(flow, None)
    for step in "Survey", "Admit", "Encode", "Encode (find copies)", "Assemble":
        assert flow.tasks[step] >= 16, step


def test_a_gigabyte_of_photos_has_work_for_sixteen_cores(monkeypatch):
    """A thousandth of the size. Each shard keeps two threads busy."""
    for n in range(130):
        write(f"in/c{n % 2}/{n}.png", image_bytes(noise(50, 50, seed=n)))
    monkeypatch.setattr(sharding, "SHARD_BYTES", sharding.SHARD_BYTES // 1000)
    threads, put = set(), shard_writing._Sink._put
    monkeypatch.setattr(
        shard_writing._Sink, "_put", lambda *a: threads.add(threading.get_ident()) or put(*a)
    )
    flow = CountingFlow(start("in", chunk_bytes=(8 << 20) // 1000))
    from_files(flow, None)
    assert min(flow.tasks["Admit"], flow.tasks["Encode"], 2 * flow.tasks["Assemble"]) >= 16
    assert threads and threading.get_ident() not in threads


def test_a_row_group_in_pieces_gives_the_same_records_and_origins():
    whole = build(one_row_group(500), no_shuffle=True)
    pieces = build("t.parquet", no_shuffle=True, chunk_bytes=3000)
    assert [one["n"].int64_list.value[0] for one in examples(pieces)] == list(range(500))
    assert shard_bytes(pieces) == shard_bytes(whole)
    assert pieces.numpy().origin(321) == whole.numpy().origin(321)
