"""Images on a disk are cut into chunks by their paths. That must change nothing but the speed."""

import errno
import os
import pickle
import tempfile
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.storage import DiskLocation, Entry, disk
from tests.harness import (
    build,
    column,
    finish,
    image_bytes,
    invalid,
    noise,
    rejects,
    report,
    shard_bytes,
    start,
    write,
)
from transforms.listing import chunks, image_paths, walked
from transforms.listing.clutter import has_clutter
from transforms.listing.inputs import Input
from transforms.sources import CSV, IMAGES, Chunk

ODD = [
    *("cat/.hidden.png", "cat/README.png", "cat/notes.txt", "cat/a=b.png", "cat/UP.PNG"),
    *("cat/deep/er/1.png", "cat/zé\n.png", "cat.png", ".git/1.png", "dog/__MACOSX/1.png"),
]


def photos(*others):
    paths = [f"{label}/{n}.png" for label in ("cat", "cat-2", "dog") for n in range(12)]
    for seed, path in enumerate([*paths, *others]):
        write(f"in/{path}", image_bytes(noise(4, 4, seed=seed)))
    return "in"


def same_record(record):
    return record


def by_path(job):
    listed = (one for one in chunks.list_chunks(job) if isinstance(one, Chunk))
    return {isinstance(one.part, image_paths.ImagePaths) for one in listed}


@pytest.mark.parametrize("source", ["in", "in/*/1*.png"])
@pytest.mark.parametrize("options", [{"no_shuffle": True}, {"splits": "train=0.5,test=0.5"}])
def test_the_dataset_is_that_of_a_listing_which_asks_for_each_file(monkeypatch, source, options):
    photos(*ODD)
    os.symlink("gone", "in/dog/10-link.png")
    os.makedirs("in/dog/11-folder.png")
    monkeypatch.setattr(image_paths, "MAX_GROUP_FILES", 7)
    options = {"chunk_bytes": 5, "max_rejects": 0.5, **options}
    assert by_path(start(source, **options)) == {True}
    quick = build(source, **options)
    monkeypatch.setattr(Input, "entries_or_images", Input.entries)
    assert by_path(start(source, **options)) == {False}
    plain = build(source, **options)
    assert shard_bytes(quick) == shard_bytes(plain) and rejects(quick) == rejects(plain) != []
    assert quick.manifest.counts == plain.manifest.counts
    assert quick.manifest.fingerprint == plain.manifest.fingerprint
    for key in "findings", "understood":
        assert report(quick)[key] == report(plain)[key]


def test_list_asks_about_no_image_and_its_chunks_are_small(monkeypatch):
    for n in range(3000):
        write(f"in/{n % 3}/{n}.jpg", b"")
    asked, real, job = [], os.stat, start("in")
    monkeypatch.setattr(os, "stat", lambda path, **k: asked.append(str(path)) or real(path, **k))
    *listed, account = chunks.list_chunks(job)
    assert asked and not [path for path in asked if path.endswith(".jpg")]
    assert account.files.startswith("3,000 images")
    assert len(pickle.dumps(listed)) < 3000 * 10


@pytest.mark.parametrize("options", [{}, {"join": ("j.csv", "label")}, {"transform": same_record}])
def test_a_rebuild_sees_an_image_that_was_replaced(options):
    write("j.csv", "label,legs\ncat,4\ncat-2,4\ndog,4\n")
    build(photos(), "out", **options)
    assert finish(start("in", "out", **options)).status == "unchanged"
    write("in/dog/5.png", image_bytes(noise(4, 4, seed=99)))
    assert finish(start("in", "out", **options)).status == "published"


def test_a_folder_that_may_be_read_and_not_entered_is_named(monkeypatch):
    photos()
    real = os.stat

    def stat(path, **named):
        if str(path).endswith("dog/3.png"):
            raise OSError(errno.EACCES, "Permission denied", path)
        return real(path, **named)

    monkeypatch.setattr(os, "stat", stat)
    assert "dog/3.png may not be listed" in invalid("in")


def test_an_input_is_walked_once_however_many_files_it_has(monkeypatch):
    for n in range(10):
        write(f"in/{n}.csv", f"x\n{n}\n")
    walks, real = [], DiskLocation.walk_paths
    monkeypatch.setattr(walked, "_PAGE", 3)
    monkeypatch.setattr(
        DiskLocation, "walk_paths", lambda self, *a: walks.append(self.name) or real(self, *a)
    )
    assert column(build("in", no_shuffle=True), "x") == list(range(10))
    assert walks.count("in") == 1


def test_what_was_walked_comes_back_in_order_with_the_very_same_sources(monkeypatch):
    monkeypatch.setattr(walked, "_PAGE", 3)
    given = [
        (Entry("a\udcff.csv", 1, "s", 2.5), CSV),
        (["b.png", "c.png", "d.png"], IMAGES),
        (Entry("e/", 0, ""), None),
    ]
    kept = walked.Walked()
    for one in given * 2:
        kept.add(*one)
    assert list(kept) == list(kept) == given * 2


@given(st.sets(st.from_regex(r"([ab][-0]?/){0,2}[ab][-0]?\.png", fullmatch=True), max_size=20))
def test_a_disk_gives_its_paths_in_order_and_in_short_runs_of_one_folder(paths):
    with tempfile.TemporaryDirectory(dir=".") as top, mock.patch.object(disk, "_RUN", 2):
        for path in paths:
            write(f"{top}/{path}", b"")
        runs = list(DiskLocation(top).walk_paths())
    assert [path for run in runs for path in run] == sorted(paths)
    assert all(len(run) <= 2 and len(set(map(os.path.dirname, run))) == 1 for run in runs)


@pytest.mark.parametrize(
    "clutter", [".a.png", "a/README.png", "~$a.png", "_logs/a.png", "a._COPYING_", "a_$folder$"]
)
def test_clutter_is_seen_at_any_place_among_other_paths(clutter):
    others = ["a/readme.1.png", "state.json.png", "a._COPYING_/b.png", "my_logs/a\n.png"]
    assert not has_clutter(others)
    assert all(has_clutter([*others[:n], clutter, *others[n:]]) for n in range(5))
