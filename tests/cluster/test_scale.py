"""On a cluster, requests grow in step with the data, and no element grows with it.

`pytest -s -n0` prints the figures that docs/clusters.md gives.
"""

import bisect
import collections
import datetime
import itertools
import operator
import pickle
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest

from pipelines.runners.run import staging_in
from schemas import open_dataset
from schemas.storage import locate, object_listing
from tests import harness
from tests.benchmarks import data as generated
from tests.inline import InlineFlow
from transforms.core import work_sizes
from transforms.duplicates.partitions import Partition
from transforms.job.job import Cluster
from transforms.shards import gather_shuffled, sharding
from transforms.stats import measure

CHUNK, ROWS_PER_CHUNK = 4000, 100


@pytest.mark.timeout(400)
def test_requests_and_elements_at_10_100_and_1000_chunks(bucket_name, store, monkeypatch):
    # Everything in the same proportion to a chunk as at full size.
    sized = (work_sizes, "PART_BYTES"), (work_sizes, "PIECE_BYTES"), (sharding, "SHARD_BYTES")
    for module, name in sized:
        monkeypatch.setattr(module, name, getattr(module, name) * CHUNK // (8 << 20))
    monkeypatch.setattr(work_sizes, "DELETED_AT_ONCE", 20)
    monkeypatch.setattr(measure, "SAMPLE_SIZE", 128)
    monkeypatch.setattr(measure, "LEAST_SAMPLE_SIZE", 64)
    sizes, figures = {}, {}

    def weigh(kind, values):
        sizes[kind] = max([sizes.get(kind, 0), *(len(pickle.dumps(one)) for one in values)])

    class WeighingFlow(InlineFlow):
        def work(self, items, function, *known, progress=""):
            made = super().work(items, function, *known)
            # A partition is one of GroupByKey's groups, and stays on the worker that got it.
            weigh("element", [one for one in made.items if not isinstance(one, Partition)])
            weigh("block", made.blocks)
            # A side input, or a summary of all chunks, is one value that every worker may get.
            weigh("whole", [*known, *self.merge(made.summary)])
            return made

    monkeypatch.setattr(harness, "InlineFlow", WeighingFlow)
    for chunks in (10, 100, 1000):
        rows = range(10**6, 10**6 + chunks * ROWS_PER_CHUNK)
        source = locate(f"s3://{bucket_name}/{chunks}.csv")
        source.write(("n,s\n" + "".join(f"{n},t{n:030}\n" for n in rows)).encode()[:-1])
        store.reset()
        sizes.clear()
        dataset = harness.build(
            source.path, f"s3://{bucket_name}/{chunks}", on_cluster=True, chunk_bytes=CHUNK + 1
        )
        assert dataset.manifest.counts.written == len(rows)
        figures[chunks] = {"requests": len(store.requests), **sizes}
        print(chunks, "chunks:", figures[chunks])

    each = [figures[chunks]["requests"] / chunks for chunks in figures]
    assert each[2] < each[1] * 1.1 and each[1] < each[0] * 1.1  # shard counts go in powers of two
    assert figures[1000]["element"] <= figures[10]["element"] * 1.2
    assert figures[1000]["block"] <= figures[10]["block"] * 1.2
    assert figures[1000]["whole"] < len(rows)  # bytes; every record's key would be 8 times as many


def table_of(chunks):
    rows = range(10**6, 10**6 + chunks * ROWS_PER_CHUNK)
    return harness.write("t.csv", "n,s\n" + "".join(f"{n},t{n:030}\n" for n in rows))


@pytest.mark.parametrize("options", [{}, {"no_shuffle": True}, {"splits": "train=0.9,test=0.1"}])
def test_shuffled_pieces_stay_large_and_give_the_local_bytes(monkeypatch, options):
    monkeypatch.setattr(work_sizes, "PART_BYTES", 8 * CHUNK)
    monkeypatch.setattr(work_sizes, "FAN_OUT", 4)
    pieces = collections.defaultdict(list)

    class CountingFlow(InlineFlow):
        def group(self, pairs, name, hint=None):
            if name.startswith(("by block", "by part")):
                pieces[name.removesuffix(" 2") if "part" in name else name] += [
                    piece[1] // gather_shuffled._ROW.itemsize for _, piece in pairs
                ]
            return super().group(pairs, name, hint)

    monkeypatch.setattr(harness, "InlineFlow", CountingFlow)
    for chunks, passes in (10, 1), (50, 2), (250, 3):
        pieces.clear()
        options |= {"chunk_bytes": CHUNK + 1, "num_shards": 2}
        found = harness.build(table_of(chunks), on_cluster=True, **options)
        assert harness.shard_bytes(found) == harness.shard_bytes(harness.build("t.csv", **options))
        means = {name: sum(own) // len(own) for name, own in pieces.items() if own}
        print(chunks, "chunks: records in a piece", means)
        assert len(means) == (1 if "no_shuffle" in options else passes)
        assert min(means.values()) >= 0.5 * ROWS_PER_CHUNK / work_sizes.FAN_OUT


def test_a_part_joins_the_pieces_that_came_directly_and_those_that_came_by_blocks(monkeypatch):
    monkeypatch.setattr(work_sizes, "PART_BYTES", 8 * CHUNK)
    monkeypatch.setattr(work_sizes, "FAN_OUT", 4)
    parts = {}

    class NotingFlow(InlineFlow):
        def group(self, pairs, name, hint=None):
            if name.startswith("by part"):
                parts[name] = {key for key, _ in pairs}
            return super().group(pairs, name, hint)

    # A run of one record reaches one part, and so needs no block.
    few = harness.write("few.csv", "n,s\n1,few\n")
    inputs, options = [table_of(50), few], {"chunk_bytes": CHUNK + 1, "num_shards": 3}
    local = harness.build(inputs, **options)
    monkeypatch.setattr(harness, "InlineFlow", NotingFlow)
    found = harness.build(inputs, on_cluster=True, **options)
    assert set() < parts["by part"] < parts["by part 2"]
    assert harness.shard_bytes(found) == harness.shard_bytes(local)


@pytest.mark.parametrize("make", ["table", "photos"])
def test_a_cluster_stages_at_most_three_times_and_deletes_each_stage_once_used(
    bucket_name, store, make, monkeypatch
):
    monkeypatch.setattr(work_sizes, "DELETED_AT_ONCE", 2)
    source = (
        generated.table(Path(), 20_000)
        if make == "table"
        else generated.photos(Path(), 40, 500, 375)
    )
    for path in Path().rglob("*.*"):
        locate(f"gs://{bucket_name}/{path}").write(path.read_bytes())
    boto3.client("s3").create_bucket(Bucket=(other := f"{bucket_name}-staging"))
    output = f"gs://{bucket_name}/out"
    job = harness.start(f"gs://{bucket_name}/{source}", output, chunk_bytes=600_000)
    job = replace(job, work=staging_in(f"gs://{other}", output), cluster=Cluster(frees_early=True))
    store.reset()
    assert harness.finish(job).status == "published"
    staged = sum(size for path, size in store.uploaded if "/staging/" in path)
    stored = open_dataset(output).splits["train"].num_bytes
    print(make, f"staged {staged / stored:.2f} times the shards' bytes")
    assert staged < 3.05 * stored
    assert {path.split("/")[1] for path, _ in store.uploaded if "/staging/" in path} == {other}
    assert not locate(f"gs://{other}").is_folder()

    def places(method, folder):
        return [n for n, one in enumerate(store.requests) if one[0] == method and folder in one[1]]

    assert max(places("DELETE", "/surveyed/")) < min(places("PUT", "/runs/"))
    assert max(places("DELETE", "/runs/")) < min(places("PUT", ".tfrecord"))


@pytest.mark.timeout(400)
def test_a_million_files_are_listed_once_by_many_requests_at_a_time(monkeypatch):
    """Moto would take hours, so a sorted list answers in place of obstore."""
    keys = [f"in/{folder:03}/{n:04}.jpg" for folder in range(500) for n in range(2000)]
    now, requests, chains = datetime.datetime.now(datetime.UTC), [], []

    def pages(store, prefix, offset, chunk_size):
        chains.append(own := [])
        for start in range(bisect.bisect(keys, offset or ""), len(keys), 1000):
            requests.append(own.append(start))
            yield [
                {"path": key, "size": 9, "e_tag": "e", "last_modified": now}
                for key in keys[start : start + 1000]
            ]

    def level(store, prefix):
        requests.append(None)
        return {"objects": [], "common_prefixes": [key[:6] for key in keys[::2000]]}

    fake = SimpleNamespace(list=pages, list_with_delimiter=level)
    monkeypatch.setattr(object_listing, "obstore", fake)
    listed = (f"in/{entry.path}" for entry in locate("s3://any/in").walk())
    assert all(itertools.starmap(operator.eq, zip(listed, keys, strict=True)))
    print(len(requests), "requests; the longest chain has", max(map(len, chains)))
    assert len(requests) < 1400 and max(map(len, chains)) <= 8
