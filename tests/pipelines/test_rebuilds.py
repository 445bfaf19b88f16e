"""The same call, into the same output, night after night."""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines import verify
from schemas import open_dataset
from schemas.storage import DiskLocation, InputChanged
from tests.harness import (
    build,
    call,
    column,
    contents,
    findings,
    finish,
    image_bytes,
    invalid,
    noise,
    read,
    refused,
    rejects,
    shard_bytes,
    start,
    table,
    write,
)
from transforms.media import loader
from transforms.rebuilds import unchanged


def photo(seed, form="JPEG"):
    return image_bytes(noise(12, 16, seed=seed), form)


def photos(count=10):
    for n in range(count):
        write(f"in/{'ab'[n % 2]}/{n}.jpg", photo(n))
    return "in"


def status(source="in", **options):
    return finish(start(source, "out", **options)).status


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or real(*args))
    return calls


def test_when_nothing_changed_nothing_is_read_or_written(monkeypatch):
    build(photos(), "out", resize=8)
    write("in/.DS_Store", "new clutter")
    before, opened = contents("out"), spy(monkeypatch, DiskLocation, "open")
    assert status(resize=8, chunk_bytes=99, keep=5) == "unchanged"
    assert not [file for (file,) in opened if "/in/" in file.path]
    assert contents("out") == before


@pytest.mark.slow
def test_the_command_says_unchanged_on_any_worker_count_and_force_builds():
    flags = ["--input", photos(), "--output", "out", "--json"]
    first = json.loads(call("build", *flags).stdout)
    result = call("build", *flags, "--runner=DirectRunner", "--direct_num_workers=1")
    assert (result.returncode, json.loads(result.stdout)) == (0, first | {"status": "unchanged"})
    assert "Nothing has changed" in result.stderr
    assert call("build", *flags, "--resise=8").returncode == 2
    assert status(force=True) == "published"


def keeping_size_and_time(path):
    before = os.stat(path)
    Path(path).write_bytes(Path(path).read_bytes().replace(b"JFIF\0\1\1", b"JFIF\0\1\2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda: write("in/a/new.jpg", photo(99)),
        lambda: os.unlink("in/a/0.jpg"),
        lambda: os.rename("in/a/0.jpg", "in/b/0.jpg"),
        lambda: keeping_size_and_time("in/a/0.jpg"),
        lambda: os.unlink(next(Path("out/latest").glob("*.tfrecord"))),
    ],
    ids=["added", "deleted", "moved", "edited in place", "shard lost"],
)
def test_a_changed_file_is_a_change(change):
    build(photos(), "out")
    change()
    assert [status(), status()] == ["published", "unchanged"]


def test_other_options_or_another_encoder_are_a_change(monkeypatch):
    build(photos(), "out")
    assert status(seed=1) == "published"
    monkeypatch.setattr(unchanged, "encoder_digest", lambda: "newer")
    assert status(seed=1) == "published"


def test_files_that_a_table_names_count_too_even_missing_ones():
    source = write("t.csv", "image,wave\n0.jpg,0.npy\n1.jpg,0.npy\n")
    assert build(source, "out").schema["image"].kind == "scalar"
    for path, content in [
        ("0.jpg", photo(0)),
        ("1.jpg", photo(1)),
        ("0.npy", np.ones(2)),
        ("1.jpg", photo(2)),
    ]:
        assert status(source) == "unchanged"
        write(path, content)
        assert status(source, accept="schema_change,volume_change") == "published"
    assert [feature.kind for feature in open_dataset("out").schema.features] == ["image", "tensor"]


@pytest.mark.parametrize("resize", [None, 8])
def test_only_changed_images_are_decoded_again(monkeypatch, resize):
    write("in/a/bad.jpg", photo(0)[:-40])
    first = build(photos(), "out", resize=resize)
    write("in/a/0.jpg", photo(50))
    decoded = spy(monkeypatch, loader, "from_file")
    assert rejects(build("in", "out", resize=resize)) == rejects(first) != []
    assert [data for data, *_ in decoded] == [photo(50)]
    cached = contents("out/cache").values()
    assert len(cached) == 2  # a pack for each build
    assert resize or sum(map(len, cached)) < 12 * len(photo(0)) / 2  # no copy of a file


def test_a_prune_keeps_the_used_entries_of_a_pack_that_it_shrinks(monkeypatch):
    build(photos(), "out", resize=8)
    (before,) = contents("out/cache").values()
    for n in range(4, 10):
        os.unlink(f"in/{'ab'[n % 2]}/{n}.jpg")
    build("in", "out", resize=8, keep=1, accept="volume_change")
    (after,) = contents("out/cache").values()
    assert len(after) < len(before) / 2
    decoded = spy(monkeypatch, loader, "from_file")
    warm = build("in", "out", resize=8, seed=1)
    assert not decoded and shard_bytes(warm) == shard_bytes(build("in", resize=8, seed=1))


EDITS = st.tuples(
    st.sampled_from(["put", "png", "break", "delete", "move", "tear"]), st.integers(0, 7)
)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.lists(st.lists(EDITS, min_size=1, max_size=3), min_size=1, max_size=2),
    st.sampled_from([None, 8]),
)
def test_the_cache_changes_no_byte(nights, resize):
    os.chdir(tempfile.mkdtemp(dir="."))
    options = {"resize": resize, "splits": "train=0.5,test=0.5", "max_rejects": 1}
    build(photos(24), "out", **options)
    seeds = itertools.count(100)
    for edits in nights:
        for edit, n in edits:
            path = Path(
                write(f"in/a/{n}.jpg", photo(next(seeds))) if edit == "put" else f"in/a/{n}.jpg"
            )
            if edit in ("png", "break"):
                write(path, photo(next(seeds), "PNG") if edit == "png" else b"\xff\xd8\xff")
            elif edit == "tear":
                entry = max(Path("out/cache").glob("*/*"))
                data, at = entry.read_bytes(), entry.stat().st_size * n // 9
                entry.write_bytes(data[:at] + b"?" + data[at + 1 :] if n < 7 else data[:-1])
            elif path.exists() and edit != "put":
                path.unlink() if edit == "delete" else path.rename(write(f"in/c/{n}.jpg", b""))
        shutil.rmtree("cold", ignore_errors=True)
        shutil.copytree("out", "cold", symlinks=True, ignore=shutil.ignore_patterns("cache"))
        outcomes = [finish(start("in", output, **options)) for output in ("out", "cold")]
        warm, cold = (open_dataset(outcome.path) for outcome in outcomes)
        assert shard_bytes(warm) == shard_bytes(cold)
        assert (warm.schema, rejects(warm), findings(warm)) == (
            cold.schema,
            rejects(cold),
            findings(cold),
        )
    os.chdir("..")


def test_a_corrected_label_moves_no_record():
    def sides():
        dataset = build("in", "out", splits="train=0.5,test=0.5")
        return {r["path"][2:]: split for split in dataset.splits for r in dataset.numpy(split)}

    photos(20)
    before = sides()
    for n in range(0, 20, 4):
        os.rename(f"in/a/{n}.jpg", f"in/b/{n}.jpg")
    assert sides() == before


def test_a_vanished_class_keeps_its_id():
    table("x,y\n1,b\n2,c\n", output="out", target="y")
    dataset = table("x,y\n1,c\n2,a\n", output="out", target="y")
    assert (dataset.schema["y"].classes, column(dataset, "y")) == (("b", "c", "a"), [1, 2])
    assert column(table("x,y\n1,7\n2,7\n", output="out", target="y"), "y") == [3, 3]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("0.5", "1", {}),
        ("1e9", "0.5", {}),
        ("abc", "12", {}),
        ("abc", "true", {}),
        ("abc", '"1,5"', {}),
        ("1\n2,", "1", {}),
        ("1\n2,", "", {}),
        ("[0.5]\n2,[]", "[1]", {}),
        ("0.5", "1", {"pack": "v=n,x"}),
        ("0\n2,1\n3,2", "1", {"target": "x"}),
        ("a.npy\n2,b.npy", "a.npy", {}),
        ("color.png\n2,grey.png", "grey.png", {}),
        ("color.png\n2,", "", {}),
    ],
)
def test_narrower_values_do_not_change_the_schema(first, second, options):
    write("a.npy", np.ones(2))
    write("b.npy", np.ones(3))
    write("color.png", image_bytes(noise(2, 2)))
    write("grey.png", image_bytes(noise(3, 2, 1)))
    before = table(f"n,x\n1,{first}\n", output="out", **options).schema
    dataset = table(f"n,x\n1,{second}\n", output="out", accept="volume_change", **options)
    assert dataset.schema == before and len(read(dataset)) == 1
    assert (
        table(f"n,x\n1,{second}\n", **options).schema != before
        if second != '"1,5"'
        else invalid("t.csv")
    )


def test_a_type_can_widen_and_be_set_anew():
    cells = ["", "1", "0.5", "16777217", "1"]
    changing = {"output": "out", "accept": "schema_change"}
    dtypes = [table(f"n,x\n1,{cell}\n", **changing).schema["x"].dtype for cell in cells]
    assert dtypes == ["string", "int64", "float32", "float64", "float64"]
    assert "--type x=int64" in findings(open_dataset("out"))["type_kept"]["message"]
    table("n,x\n1,1\n", type="x=int64", **changing)
    assert table("n,x\n1,1\n", output="out").schema["x"].dtype == "int64"


def test_images_that_all_vanish_are_rejects_and_not_text():
    write("a.jpg", photo(0))
    build(write("t.csv", "image\na.jpg\n"), "out")
    os.unlink("a.jpg")
    assert refused("t.csv", "out").counts.rejected == 1


OPERATIONS = ("mkdir", "replace", "rename", "link", "symlink", "unlink", "rmdir", "fsync")


class Crash(BaseException):
    pass


def crashing(real, calls, survives, dead):
    def operation(*args, **named):
        if next(calls) >= survives:  # and all later ones, so that nothing tidies up
            dead.append(args)
            raise Crash
        return real(*args, **named)

    return operation


@pytest.mark.slow
def test_a_crash_at_any_storage_operation_leaves_the_last_version_and_the_next_build_mends_it():
    source = write("t.csv", "n,image\n1,a.jpg\n2,gone.jpg\n")
    write("a.jpg", photo(0))
    old, expected = (
        shard_bytes(build(write("old.csv", "n\n0\n"), "seed")),
        shard_bytes(build(source, resize=2)),
    )
    for survives in itertools.count():
        output, calls, dead = (
            shutil.copytree("seed", f"o{survives}", symlinks=True),
            itertools.count(),
            [],
        )
        with pytest.MonkeyPatch.context() as patch:
            for name in OPERATIONS:
                patch.setattr(os, name, crashing(getattr(os, name), calls, survives, dead))
            try:
                finish(start(source, output, resize=2, keep=1))
            except Crash:
                assert dead
        assert shard_bytes(open_dataset(output)) in (old, expected) and verify.main([output]) == 0
        finish(start(source, output, resize=2, keep=1))
        assert shard_bytes(open_dataset(output)) == expected and verify.main([output]) == 0
        assert len(list(Path(output).glob("log/0*"))) == 2
        if not dead:
            break
    assert survives > 100


@pytest.mark.slow
def test_a_crash_at_any_storage_operation_of_an_append_harms_no_shared_file():
    write("in/a.csv", "n\n1\n2\n")
    old = shard_bytes(build("in", "seed", append=True))
    write("in/b.csv", "n\n3\n1\n")
    expected = shard_bytes(build("in", shutil.copytree("seed", "whole", True), append=True))
    assert len(expected) == 2
    for survives in itertools.count():
        output, calls, dead = shutil.copytree("seed", f"o{survives}", True), itertools.count(), []
        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Crash):
            for name in OPERATIONS:
                patch.setattr(os, name, crashing(getattr(os, name), calls, survives, dead))
            finish(start("in", output, append=True, keep=1))
        assert shard_bytes(open_dataset(output)) in (old, expected) and verify.main([output]) == 0
        finish(start("in", output, append=True, keep=1))
        assert shard_bytes(open_dataset(output)) == expected and verify.main([output]) == 0
        shutil.rmtree(output)
        if not dead:
            break
    assert survives > 100


@pytest.mark.parametrize("append", [False, True])
def test_every_file_is_synced_before_the_log_entry_is_made(monkeypatch, append):
    synced, real_sync, real_create = set(), os.fsync, DiskLocation.create
    monkeypatch.setattr(os, "fsync", lambda fd: synced.add(os.fstat(fd).st_ino) or real_sync(fd))

    def create(file, data):
        if file.parent.name == "log":
            paths = [Path("out"), Path("out/versions"), *Path("out/versions").rglob("*")]
            assert (
                len(paths) > 12
                and [path for path in paths if path.stat().st_ino not in synced] == []
            )
        return real_create(file, data)

    monkeypatch.setattr(DiskLocation, "create", create)
    build(photos(), "out", append=append)
    write("in/a/new.jpg", photo(99))
    assert ("appended" in findings(build("in", "out", append=append))) == append


def tables():
    for n in range(6):
        write(f"in/{n}.csv", f"n,s\n{n},aaaaaaaaaaaaaaaaaaaa\n")
    return "in"


@pytest.mark.parametrize("name", ["in/t.csv", "in/a/0.jpg"])
def test_an_input_that_changes_while_it_is_read_is_noticed(monkeypatch, name):
    write(name, photo(0) if name.endswith("jpg") else "n\n1\n2\n")
    real = DiskLocation.read

    def read_and_append(file, *span):
        data = real(file, *span)
        if file.path.endswith(name):
            with open(name, "ab") as more:
                more.write(b"3\n")
        return data

    monkeypatch.setattr(DiskLocation, "read", read_and_append)
    with pytest.raises(InputChanged, match=f"{name} changed"):
        status()


@pytest.mark.parametrize(
    "theirs", ["notes.txt", "versions/v1/a", "log/today.log", "cache/x", "latest"]
)
def test_an_output_with_someone_elses_files_is_left_alone(theirs):
    write(f"out/{theirs}", "mine")
    assert "holds other files" in invalid(tables(), output="out")
    assert contents("out") == {theirs: b"mine"}


def test_a_lost_current_version_gets_a_remedy_that_works():
    shutil.rmtree(table("x,y\n1,b\n", output="out", target="y").path)
    assert "--force" in invalid("t.csv", output="out")
    assert table("x,y\n1,a\n", output="out", target="y", force=True).schema["y"].classes == (
        "b",
        "a",
    )
