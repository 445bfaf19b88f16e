"""A dataset of appended days opens in every reader, and a shuffle mixes old days with new."""

import runpy
from collections import Counter

import numpy as np
import pytest

from schemas.readers import tf_records, torch
from tests.harness import build, write
from transforms.shards import sharding

FIRST, NIGHTS, ROWS = 12, 12, 150  # the days of the full build, those appended, and each one's rows
TOTAL = (FIRST + NIGHTS) * ROWS


@pytest.fixture(scope="module", params=["none", "gzip"])
def dataset(request, tmp_path_factory):
    """Shards of a few kB, in the proportions of full ones."""
    folder = tmp_path_factory.mktemp("appended")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda _: None)
        patch.setattr(sharding, "_PIECE_BYTES", 500)
        patch.setattr(sharding, "_ZIPPED_BYTES", 700)
        for day in range(FIRST + NIGHTS):
            rows = "".join(f"{day * ROWS + n}\n" for n in range(ROWS))
            write(folder / f"in/{day:02}.csv", "n\n" + rows)
            if day >= FIRST - 1:
                made = build(folder / "in", folder / "out", append=True, compression=request.param)
    assert made.manifest.appends == NIGHTS
    return made


def from_tf(dataset, **options):
    return [int(n) for batch in dataset.tf(**options) for n in batch["n"].numpy()]


def from_python(dataset, **options):
    return from_tf(dataset, stream=True, **options)


def from_parser(dataset, **options):
    data = runpy.run_path(f"{dataset.path}/parse.py")["load"](**options)
    return [int(n) for batch in data for n in batch["n"].numpy()]


def from_torch(dataset, **options):
    return [int(one["n"]) for one in dataset.torch(stream=True, **options)]


def by_index(dataset, **options):
    data = dataset.torch(stream=False, **options)
    return [int(data[at]["n"]) for at in range(len(data))]


READERS = [from_tf, from_torch, by_index]
READERS += [pytest.param(one, marks=pytest.mark.slow) for one in (from_python, from_parser)]


@pytest.mark.slow
@pytest.mark.parametrize("read", READERS)
def test_each_worker_gets_equal_steps_and_old_days_among_new(dataset, read, monkeypatch):
    # A window of a tenth of the records, as 256 MB is of a real year's.
    stored = dataset.splits["train"].num_bytes
    monkeypatch.setattr(tf_records, "_SHUFFLE_BYTES", stored // 10)
    monkeypatch.setattr(torch, "SHUFFLE_BYTES", (stored + 150 * TOTAL) // 10)
    options = {"shuffle": True, "seed": 1, "batch_size": 10}
    orders = [np.array(read(dataset, worker=(n, 3), **options)) for n in range(3)]
    assert sorted(np.concatenate(orders)) == list(range(TOTAL))
    for order in orders:
        assert len(order) == TOTAL // 3 and len({*order // ROWS}) == FIRST + NIGHTS
        for stretch in np.split(order // ROWS, 4):  # half the records are from the nights
            assert 0.25 < np.mean(stretch >= FIRST) < 0.75 and len({*stretch}) >= 17
    assert read(dataset, worker=(0, 3), epoch=1, **options) != orders[0].tolist()


@pytest.mark.parametrize("read", [pytest.param(from_tf, marks=pytest.mark.slow), from_torch])
def test_a_remainder_is_dropped_in_turn_or_padded(dataset, read):
    options = {"shuffle": True, "seed": 1, "batch_size": 8}
    seen = Counter()
    for epoch in 0, 1:
        orders = [read(dataset, worker=(n, 7), epoch=epoch, **options) for n in range(7)]
        assert {len(order) for order in orders} == {TOTAL // 56 * 8}
        found = {n for order in orders for n in order}
        assert len(found) == TOTAL // 56 * 56
        seen.update(found)
    assert len(seen) == TOTAL
    padded = [read(dataset, worker=(n, 7), remainder="pad", **options) for n in range(7)]
    assert len({n for order in padded for n in order}) == TOTAL and len({*map(len, padded)}) == 1


@pytest.mark.parametrize("read", [pytest.param(from_tf, marks=pytest.mark.slow), from_torch])
def test_a_run_resumes_among_the_pieces(dataset, read):
    options = {"shuffle": True, "seed": 1, "batch_size": 8, "worker": (3, 7)}
    step = 2 * (TOTAL // 56) + 5
    assert read(dataset, start_step=step, **options) == read(dataset, epoch=2, **options)[40:]


def test_stored_order_is_that_of_arrival_and_positions_count_in_it(dataset):
    stored = dataset.numpy()
    order = [int(one["n"]) for one in stored]
    assert from_tf(dataset, batch_size=100) == order
    assert [n // ROWS for n in order[FIRST * ROWS :: ROWS]] == list(range(FIRST, FIRST + NIGHTS))
    data = dataset.torch(shuffle=True, positions=True, stream=True)
    for _, one in zip(range(20), data, strict=False):
        assert order[one["_position"]] == one["n"]
        assert data.origin(one["_position"]).line == one["n"] % ROWS + 2


@pytest.mark.slow
def test_tfds_opens_it(dataset):
    import tensorflow_datasets as tfds

    if dataset.manifest.compression == "gzip":
        pytest.skip("TFDS reads no gzip")
    data = tfds.builder_from_directory(dataset.path).as_dataset(split="train")
    assert sorted(int(one["n"]) for one in data) == list(range(TOTAL))
