"""On a cluster, requests grow in step with the data, and no element grows with it.

`pytest -s -n0` prints the figures that docs/clusters.md gives.
"""

import pickle

import pytest

from schemas.storage import locate
from tests import harness
from transforms.core.summary import Summary
from transforms.shards import gather_shuffled, sharding
from transforms.stats import measure

CHUNK, ROWS_PER_CHUNK = 4000, 100


@pytest.mark.timeout(400)
def test_requests_and_elements_at_10_100_and_1000_chunks(bucket_name, store, monkeypatch):
    # Everything in the same proportion to a chunk as at full size.
    for module, name in (
        (sharding, "PART_BYTES"),
        (sharding, "SHARD_BYTES"),
        (gather_shuffled, "PIECE_BYTES"),
    ):
        monkeypatch.setattr(module, name, getattr(module, name) * CHUNK // (8 << 20))
    monkeypatch.setattr(measure, "_SAMPLE", 128)
    monkeypatch.setattr(measure, "_LEAST_SAMPLE", 64)
    real_step, sizes, figures = harness._step, {}, {}

    def step(function, items, *known):
        results, summary = real_step(function, items, *known)
        # A side input, or a summary of all chunks, is one value that every worker may get.
        whole = [*known[:-1], *([summary] if isinstance(summary, Summary) else [])]
        for kind, values in ("element", results), ("whole", whole):
            sizes[kind] = max([sizes.get(kind, 0), *(len(pickle.dumps(one)) for one in values)])
        return results, summary

    monkeypatch.setattr(harness, "_step", step)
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
    assert figures[1000]["whole"] < len(rows)  # bytes; every record's key would be 8 times as many
