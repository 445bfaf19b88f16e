"""A build leaves large values in their files on a disk until it writes the shards."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.storage import InputChanged
from tests.harness import (
    build,
    contents,
    examples,
    finish,
    image_bytes,
    noise,
    read,
    shard_bytes,
    start,
    until_commit,
    write,
)
from transforms.core import work_sizes
from transforms.stages import gate

SPLITS = "train=0.7,test=0.3"


def photos(count=12):
    """Large and small ones, and one that is stored in another form."""
    files = {
        f"in/{'ab'[n % 2]}/{n}.png": image_bytes(noise(*[(100, 90), (8, 8)][n % 3 == 0], seed=n))
        for n in range(count)
    }
    for path, content in {**files, "in/a/c.bmp": image_bytes(noise(100, 90), "BMP")}.items():
        write(path, content)
    return {path.removeprefix("in/"): content for path, content in files.items()}


def rows(count=40, dtype="<f4"):
    return np.random.default_rng(0).random((count, 50, 100)).astype(dtype)


def staged_bytes(job):
    staged = contents(job.staging.path)
    return sum(len(data) for name, data in staged.items() if not name.startswith("draft/"))


@pytest.mark.parametrize("on_cluster", [False, True])
def test_photos_are_written_once_and_as_they_are(on_cluster):
    files = photos(60)
    until_commit(job := start("in", "first", on_cluster, splits=SPLITS))
    assert staged_bytes(job) < sum(map(len, files.values())) / 5
    dataset = build("in", splits=SPLITS, on_cluster=on_cluster)
    stored = {
        one["path"].bytes_list.value[0].decode(): one["image"].bytes_list.value[0]
        for split in dataset.splits
        for one in examples(dataset, split)
    }
    del stored["a/c.bmp"]
    assert stored == files
    assert shard_bytes(dataset) == shard_bytes(
        build("in", splits=SPLITS, on_cluster=not on_cluster)
    )


def test_ranges_pass_through_every_level_of_a_clusters_shuffle(monkeypatch):
    photos(60)
    write("in/b/é\n.png", image_bytes(noise(100, 90, seed=99)))
    expected = shard_bytes(build("in", num_shards=3))
    monkeypatch.setattr(work_sizes, "PART_BYTES", 40_000)
    monkeypatch.setattr(work_sizes, "FAN_OUT", 2)
    assert shard_bytes(build("in", num_shards=3, on_cluster=True, chunk_bytes=200_000)) == expected


def test_rows_of_an_array_are_written_once():
    write("x.npy", values := rows())
    until_commit(job := start("x.npy", "first"))
    assert staged_bytes(job) < values.nbytes / 10


@pytest.mark.parametrize(
    "values", [rows(), rows(dtype=">f4"), np.asfortranarray(rows()), rows(dtype="<f2")]
)
def test_rows_are_read_back_however_the_file_holds_them(values):
    write("in/x.npy", values), write("in/y.npy", 2 * rows()), write("in/n.npy", np.arange(40))
    dataset = build("in", splits=SPLITS, array_records="rows", chunk_bytes=200_000)
    records = [record for split in dataset.splits for record in read(dataset, split)]
    assert sorted(record["n"] for record in records) == list(range(40))
    for record in records:
        assert np.array_equal(record["x"], values[record["n"]])
        assert np.array_equal(record["y"], 2 * rows()[record["n"]])


def test_an_image_that_must_change_to_fit_the_others_is_not_taken_from_its_file():
    write("in/a/clear.png", image_bytes(noise(100, 90, 4)))
    write("in/b/solid.png", image_bytes(noise(100, 90)))
    dataset = build("in", no_shuffle=True)
    assert [record["image"].shape for record in read(dataset)] == [(100, 90, 3)] * 2
    assert shard_bytes(dataset) == shard_bytes(build("in", no_shuffle=True, on_cluster=True))


def test_copies_are_told_by_bytes_that_stay_in_their_files():
    values = rows(6)
    write("x.npy", values[[0, 1, 2, 1, 3, 4, 5, 0]])
    dataset = build("x.npy", deduplicate=True, no_shuffle=True, chunk_bytes=50_000)
    assert np.array_equal([record["x"] for record in read(dataset)], values)


@pytest.mark.slow
@settings(max_examples=15)
@given(
    sizes=st.lists(st.none() | st.integers(1, 12), min_size=2, max_size=12).filter(any),
    part_bytes=st.integers(1, 300_000),
    sweep=st.integers(1, 8),
    chunk_bytes=st.integers(20, 400),
)
def test_file_ranges_and_sweeps_change_no_byte(
    tmp_path_factory, sizes, part_bytes, sweep, chunk_bytes
):
    folder, lines = tmp_path_factory.mktemp("local"), ["a,photo,z"]
    for n, size in enumerate(sizes):
        if size:
            write(folder / f"{n}.png", image_bytes(noise(size * 10, size * 10, seed=n)))
        lines.append(f"{n},{f'{n}.png' if size else ''},{'z' * n}")
    table = write(folder / "t.csv", "\n".join(lines))
    whole = build(table, folder / "whole", on_cluster=True, num_shards=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(work_sizes, "PART_BYTES", part_bytes)
        patch.setattr(work_sizes, "SWEEP_RECORDS", sweep)
        patch.setattr(work_sizes, "PIECE_BYTES", 30_000)
        local = build(table, folder / "local", num_shards=2, chunk_bytes=chunk_bytes)
        parted = build(table, folder / "parted", on_cluster=True, num_shards=2)
    assert shard_bytes(local) == shard_bytes(parted) == shard_bytes(whole)
    assert len(examples(local)) == len(sizes)


@pytest.mark.parametrize("source, file", [("in", "in/b/1.png"), ("x.npy", "x.npy")])
@pytest.mark.parametrize(
    "change",
    [
        os.unlink,
        lambda file: os.truncate(file, 200),
        lambda file: Path(file).write_bytes(Path(file).read_bytes()[::-1]),
    ],
)
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_file_that_changes_after_its_check_fails_the_build(
    monkeypatch, source, file, change, on_cluster
):
    photos(), write("x.npy", rows())
    planning = gate.shards_to_write
    monkeypatch.setattr(gate, "shards_to_write", lambda *given: (change(file), planning(*given))[1])
    with pytest.raises(InputChanged, match=file):
        finish(start(source, "out", on_cluster))
    assert not os.path.exists("out/log")
