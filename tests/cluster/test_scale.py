"""On a cluster, requests grow in step with the data, and no element grows with it.

`pytest -s -n0` prints the figures that docs/clusters.md gives.
"""

import pickle

import pytest

from schemas.storage import locate
from tests import harness
from tests.inline import InlineFlow
from transforms.core import work_sizes
from transforms.duplicates.partitions import Partition
from transforms.shards import sharding
from transforms.stats import measure

CHUNK, ROWS_PER_CHUNK = 4000, 100


@pytest.mark.timeout(400)
def test_requests_and_elements_at_10_100_and_1000_chunks(bucket_name, store, monkeypatch):
    # Everything in the same proportion to a chunk as at full size.
    sized = (work_sizes, "PART_BYTES"), (work_sizes, "PIECE_BYTES"), (sharding, "SHARD_BYTES")
    for module, name in sized:
        monkeypatch.setattr(module, name, getattr(module, name) * CHUNK // (8 << 20))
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
