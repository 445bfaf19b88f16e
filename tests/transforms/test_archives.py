"""An archive gives what its unpacked folder gives, and a bad one is refused by name."""

import io
import json
import os
import stat
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.storage import DiskLocation, InputChanged
from tests.archives import SORTS, pack, pack_members
from tests.harness import (
    build,
    column,
    findings,
    finish,
    image_bytes,
    invalid,
    noise,
    read,
    rejects,
    shard_bytes,
    start,
    write,
)
from transforms.core import archives, limits, work_sizes
from transforms.core.archives import tars, zips
from transforms.stages import gate


def png(seed=0, side=8):
    return image_bytes(noise(side, side, seed=seed))


def photos(folder="d"):
    for n in range(8):
        split, label = ("train", "test")[n % 4 == 0], ("cat", "dog")[n < 4]
        write(f"{folder}/{split}/{label}/{n}é.png", png(n, (8, 100)[n % 2]))


def tables(folder="d"):
    for name in "train", "test":
        write(f"{folder}/{name}.csv", "a,b\n" + "".join(f'{n},"{name}\n{n}"\n' for n in range(400)))


def parquet(folder="d"):
    Path(folder, "k=1").mkdir(parents=True)
    pq.write_table(pa.table({"a": range(3000)}), f"{folder}/k=1/t.parquet", row_group_size=500)


def arrays(folder="d"):
    write(f"{folder}/x.npy", noise(5, 200, 100))
    write(f"{folder}/y.npy", np.arange(5))


def described(folder="d"):
    write(f"{folder}/metadata.csv", "file_name,words\na/0.png,one\na/1.png,two\n")
    for n in range(2):
        write(f"{folder}/a/{n}.png", png(n))


def documents(folder="d"):
    for n in range(6):
        write(f"{folder}/{('neg', 'pos')[n % 2]}/{n}.txt", f"It was, I think, film number {n}.")


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("make", [photos, tables, parquet, arrays, described, documents])
def test_an_archive_gives_the_bytes_of_its_folder(make, sort, monkeypatch):
    monkeypatch.setattr(work_sizes, "WHOLE_MEMBER_BYTES", 1000)
    make()
    plain, packed = build("d"), build(pack("d", f"a.{sort}"), chunk_bytes=2000)
    assert shard_bytes(packed) == shard_bytes(plain)
    assert (packed.schema, packed.manifest.counts) == (plain.schema, plain.manifest.counts)
    assert not list(Path(packed.path).parent.parent.glob("builds/*/staging"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["coco-roboflow", "yolo", "masks", "bccd", "digits", "tfrecords"])
def test_real_datasets_give_the_same_from_a_zip(data, name):
    folder, options = data / name, {"limit": 40}
    if name == "tfrecords":
        folder = next(folder.rglob("*.gz")).parent
    plain, packed = build(folder, **options), build(pack(folder, "a.zip"), **options)
    assert shard_bytes(packed) == shard_bytes(plain)


def test_a_zip_of_a_folder_is_that_folder():
    photos("photos")
    archive = pack("photos", "photos.zip", "photos/")
    with zipfile.ZipFile(archive, "a") as packed:
        packed.writestr("__MACOSX/photos/._x.png", b"\0")
    assert shard_bytes(build(archive)) == shard_bytes(build("photos"))
    assert shard_bytes(build("photos.zip/photos/train")) == shard_bytes(build("photos/train"))
    assert shard_bytes(build("photos.zip/*/train/*/*")) == shard_bytes(
        build("photos/../*s/train/*/*")
    )


def test_a_zipped_table_is_that_table_and_its_paths_start_beside_the_zip():
    write("img/0.png", png())
    text = "photo,y\nimg/0.png,1\n"
    packed = build(pack_members("train.csv.zip", {"train.csv": text}))
    assert shard_bytes(packed) == shard_bytes(build(write("train.csv", text)))
    assert packed.schema["photo"].kind == "image"


@pytest.mark.parametrize("sort", SORTS)
def test_a_table_names_files_in_an_archive_from_inside_and_outside(sort):
    text = "photo,y\nimg/0.png,1\nimg\\1.png,0\nimg/2.png,0\n"
    archive = pack_members(f"a.{sort}", {"t.csv": text, "img/0.png": png(0), "img/1.png": png(1)})
    inside = build(f"{archive}/t.csv", no_shuffle=True, max_rejects=0.5)
    assert column(inside, "photo") == [noise(8, 8, seed=n).tolist() for n in range(2)]
    assert [(one["line"], one["reason"]) for one in rejects(inside)] == [(4, "missing_file")]
    outside = build(write("t.csv", text), path_root=archive, no_shuffle=True, max_rejects=0.5)
    assert shard_bytes(outside) == shard_bytes(inside)


def test_kaggles_archives_within_an_archive_give_splits_and_join_a_zipped_table():
    inner = {
        f"{split}.zip": Path(
            pack_members(f"parts/{split}.zip", {f"{split}/{n}.png": png(n) for n in ids})
        ).read_bytes()
        for split, ids in {"train": (0, 1), "test": (2,)}.items()
    }
    labels = pack_members("labels.csv.zip", {"labels.csv": "id,label\n0,cat\n1,dog\n"})
    for source in pack_members("all.zip", inner), "parts", ["parts/train.zip", "parts/test.zip"]:
        dataset = build(source, join=(labels, "stem=id"), no_shuffle=True)
        assert column(dataset, "label") == [0, 1]
        assert column(dataset, "label", "test") == [None]
    deepest = pack_members("deep.zip", {"all.zip": Path("all.zip").read_bytes()})
    assert "within 2 other archives" in invalid(f"{deepest}/all.zip/train.zip/train")


def test_archives_beside_other_data_are_skipped_and_named_unless_they_are_unpacked():
    photos()
    pack("d/train", "d/train.zip")
    assert "archive_skipped" not in findings(build("d"))
    pack("d/train", "d/more.zip")
    dataset = build("d")
    assert "d/more.zip" in findings(dataset)["archive_skipped"]["message"]
    assert (dataset.manifest.counts.written, dataset.manifest.counts.skipped) == (8, 2)


def test_a_folder_that_is_named_like_an_archive_is_a_folder():
    photos("d.zip")
    assert build("d.zip").manifest.counts.written == 8


@pytest.mark.parametrize("sort", ["zip", "tar"])
def test_names_lead_nowhere_and_links_and_replaced_members_are_counted(sort, tmp_path, recwarn):
    members = [("../../up.png", png(0)), (f"{tmp_path}/abs.png", png(1))]
    members += [("same.png", png(2)), ("./same.png", png(3))]
    link = zipfile.ZipInfo("link.png") if sort == "zip" else tarfile.TarInfo("link.png")
    if sort == "zip":
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
    else:
        link.type, link.linkname = tarfile.SYMTYPE, write("secret.png", png(9))
    archive = pack_members(f"in/a.{sort}", [*members, (link, b"")])
    dataset = build(archive, "out", layout="flat", no_shuffle=True)
    found = {one["path"]: one["image"].tolist() for one in read(dataset)}
    wanted = {"up.png": 0, f"{str(tmp_path)[1:]}/abs.png": 1, "same.png": 3}
    assert found == {path: noise(8, 8, seed=n).tolist() for path, n in wanted.items()}
    assert dataset.manifest.counts.skipped == 2
    assert {"links_skipped", "members_replaced"} <= findings(dataset).keys()
    assert not [*tmp_path.parent.glob("up.png"), *tmp_path.rglob("up.png"), *tmp_path.glob("abs*")]


def test_a_name_in_utf8_needs_no_flag_and_other_bytes_are_a_reject():
    data = Path(pack_members("a.zip", {"XX.png": png(), "YY.png": png(1)})).read_bytes()
    write("a.zip", data.replace(b"XX.png", "é.png".encode()).replace(b"YY.png", b"\x82a.png"))
    dataset = build("a.zip", max_rejects=0.5)
    assert column(dataset, "path") == ["é.png"]
    assert [one["reason"] for one in rejects(dataset)] == ["bad_name"]


@pytest.mark.parametrize("sort", SORTS)
def test_an_archive_that_is_cut_off_anywhere_is_refused(sort):
    photos()
    data = Path(pack("d", f"a.{sort}")).read_bytes()
    end = len(data.rstrip(b"\0")) if sort == "tar" else len(data)
    for size in 0, 100, 512, 1024, end // 2, end // 2 // 512 * 512, end - 1:
        message = invalid(write(f"{size}.{sort}", data[:size]))
        assert f"{size}.{sort} is damaged or cut off" in message


@pytest.mark.parametrize("whole", [100, 1 << 20])
@pytest.mark.parametrize("sort", ["stored.zip", "zip", "tar.gz"])
def test_a_changed_byte_in_a_member_is_refused(sort, whole, monkeypatch):
    monkeypatch.setattr(work_sizes, "WHOLE_MEMBER_BYTES", whole)
    text = "a\n" + "".join(f"{n * 7919 % 10007}\n" for n in range(30000))
    data = bytearray(Path(pack_members(f"a.{sort}", {"t.csv": text})).read_bytes())
    data[len(data) * 3 // 4] ^= 1
    assert "damaged" in invalid(write(f"a.{sort}", data), chunk_bytes=20000)


def test_a_tar_with_a_damaged_header_or_a_second_tar_after_it_is_refused():
    data = Path(pack_members("a.tar", {"0.png": png(0), "1.png": png(1)})).read_bytes()
    assert "damaged" in invalid(write("b.tar", data.replace(b"1.png", b"2.png")))
    assert "a second tar" in invalid(write("c.tar", data + data))


def test_passwords_other_methods_and_web_pages_are_named():
    data = Path(pack_members("a.zip", {"t.csv": "a\n1\n"})).read_bytes()
    at = data.index(b"PK\x01\x02")
    assert "needs a password" in invalid(write("b.zip", data[: at + 8] + b"\1" + data[at + 9 :]))
    assert "deflate64" in invalid(write("c.zip", data[: at + 10] + b"\x09" + data[at + 11 :]))
    assert "a web page" in invalid(write("d.zip", "<!DOCTYPE html><p>Sign in"))


@pytest.mark.parametrize("sort", ["zip", "tar.gz"])
def test_the_limits_on_size_and_number(sort, monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1 << 20)
    assert "over 500 times" in invalid(pack_members(f"a.{sort}", {"t.csv": bytes(4 << 20)}))
    monkeypatch.setattr(limits, "MAX_MEMBERS", 2)
    assert "over 2 members" in invalid(pack_members(f"b.{sort}", dict.fromkeys("abc", "")))


def test_a_compressed_tar_is_read_once_and_not_at_all_if_nothing_changed(monkeypatch):
    members = {"t.csv": "photo,y\n0.png,1\n", "0.png": png()}
    archive, unpacked, unpack = pack_members("a.tgz", members), [], tars.unpack
    monkeypatch.setattr(tars, "unpack", lambda *given: unpacked.append(unpack(*given)))
    statuses = [
        finish(start(f"{archive}/t.csv", "out", on_cluster=n == 2)).status for n in range(3)
    ]
    assert (statuses, len(unpacked)) == (["published", "unchanged", "unchanged"], 1)
    pack_members("a.tgz", members | {"0.png": png(1)})
    assert column(build(f"{archive}/t.csv", "out"), "photo") == [noise(8, 8, seed=1).tolist()]


def test_a_small_zips_photos_are_inflated_once(monkeypatch):
    for n in range(40):
        write(f"d/{n % 2}/{n}.png", png(n, 100))
    expected, inflated, real = shard_bytes(build("d")), Counter(), zips.read
    monkeypatch.setattr(zips, "read", lambda *a: inflated.update([a[1].path]) or real(*a))
    for limit, times in (1 << 30, 1), (0, 2):
        monkeypatch.setattr(work_sizes, "RESTAGED_ZIP_BYTES", limit)
        inflated.clear()
        assert shard_bytes(build(pack("d", "d.zip"), chunk_bytes=200_000)) == expected
        assert min(inflated.values()) == times and len(inflated) == 40


def test_a_rebuild_sees_a_change_to_an_archive_that_a_table_names():
    write("t.csv", "photo\na.zip/0.png\n")
    for seed in 0, 1:
        pack_members("a.zip", {"0.png": png(seed)})
        assert column(build("t.csv", "out"), "photo") == [noise(8, 8, seed=seed).tolist()]
        assert finish(start("t.csv", "out")).status == "unchanged"


def test_a_rebuild_sees_a_change_to_files_beside_an_archive():
    pack_members("a.zip", {"0.png": png(0)})
    for seed in 1, 2:
        write("more/1.png", png(seed))
        assert build(["a.zip", "more"], "out", layout="flat").manifest.counts.written == 2
        assert finish(start(["a.zip", "more"], "out", layout="flat")).status == "unchanged"


def test_a_tar_that_changes_after_its_check_fails_the_build(monkeypatch):
    members, real = {f"{n}.png": png(n, 100) for n in range(2)}, gate.gate
    source = pack_members("d.tar", members)

    def changing(*arguments):
        pack_members(source, members | {"1.png": png(9, 100)})
        return real(*arguments)

    monkeypatch.setattr(gate, "gate", changing)
    with pytest.raises(InputChanged):
        build(source)


def test_a_tar_that_is_replaced_gives_no_other_members_bytes():
    archives.keep_copies_in(DiskLocation(os.path.abspath("copies")))
    pack_members("a.tar", {"a": "one", "b": "two"})
    archive, member = archives.locate_input("a.tar/b")._member()
    pack_members("a.tar", {"a": "one", "c": "six"})
    with pytest.raises(InputChanged):
        archive.read(member)


@settings(max_examples=25)
@given(st.sampled_from(SORTS), st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 9000))))
def test_any_reads_of_a_member_give_its_bytes(monkeypatch, tmp_path_factory, sort, ranges):
    monkeypatch.setattr(work_sizes, "WHOLE_MEMBER_BYTES", 1000)
    folder, data = tmp_path_factory.mktemp("a"), noise(100, 80, 1).tobytes()
    archives.keep_copies_in(DiskLocation(f"{folder}/copies"))
    member = archives.locate_input(pack_members(folder / f"a.{sort}", {"x": "", "m": data}) + "/m")
    with member.open() as file:
        for at, size in ranges:
            file.seek(at)
            assert file.read(size) == member.read(at, at + size) == data[at : at + size]


def test_webdatasets_sample_gives_its_classes(data):
    dataset = build(data / "webdataset/sample.tgz")
    counts = Counter(column(dataset, "label"))
    assert [counts[n] for n in range(10)] == [7, 12, 7, 11, 12, 6, 10, 14, 2, 9]
    assert dataset.schema["image"].shape == (28, 28, 1)
    assert (dataset.schema.targets, dataset.manifest.counts.inputs) == (("label",), 90)


def sample(n):
    array = io.BytesIO()
    np.save(array, np.full(2, n))
    return {
        f"s{n}.jpg" if n % 2 else f"s{n}.png": png(n),
        f"s{n}.txt": f"00{n}",
        f"s{n}.json": json.dumps({"size": {"w": n}}),
        f"s{n}.left.npy": array.getvalue(),
        f"s{n}.pkl": bytes([n]),
    }


def test_webdataset_shards_give_a_record_for_each_key_in_their_splits():
    for name, numbers in {"train-000": (0, 1), "train-001": (2,), "val-000": (3, 4)}.items():
        pack_members(f"d/{name}.tar", {k: v for n in numbers for k, v in sample(n).items()})
    for source in "d", "d/*.tar":
        dataset = build(source, no_shuffle=True, chunk_bytes=1)
        for split, numbers in {"train": (0, 1, 2), "val": (3, 4)}.items():
            for n, one in zip(numbers, read(dataset, split), strict=True):
                assert (one["text"], one["json.size.w"], one["pkl"]) == (f"00{n}", n, bytes([n]))
                assert (
                    one["left"].tolist() == [n, n] and (one["image"] == noise(8, 8, seed=n)).all()
                )
        assert column(dataset, "path", "val") == ["val-000/s3", "val-000/s4"]
    assert build("d", limit=2).manifest.counts.written == 2


def test_a_bad_part_rejects_its_sample():
    members = sample(0) | sample(1) | sample(2) | {"s1.json": "{", "s2.txt": b"\xff"}
    dataset = build(pack_members("a.tar", members), max_rejects=0.9)
    found = [(one["source"], one["reason"]) for one in rejects(dataset)]
    assert found == [("a.tar/s1", "bad_json"), ("a.tar/s2", "bad_text")]


def test_dotted_names_and_class_folders_are_no_webdataset_unless_it_is_asked_for():
    dotted = {f"{name}.{n}.png": png(n) for n in range(3) for name in ("cat", "dog")}
    assert build(pack_members("a.tar", dotted)).manifest.counts.written == 6
    captioned = {
        f"{c}/{n}.{s}": png(n) if s == "png" else "x"
        for c in "ab"
        for n in (0, 1)
        for s in ("png", "txt")
    }
    assert list(build(pack_members("b.tar", captioned)).schema) == ["image", "label", "path"]
    assert list(build("b.tar", layout="webdataset").schema) == ["image", "text", "path"]


def test_numbered_parts_are_no_classes_and_paths_are_those_of_the_unpacked_files():
    for n in 1, 2:
        pack_members(f"a/pets-00{n}.zip", {f"pets/{c}/{n}.png": png(n) for c in ("cat", "dog")})
        pack_members(f"b/shard-00{n}.tar", {f"{n}.png": png(n)})
    assert build("a").schema["label"].classes == ("cat", "dog")
    assert "label" not in build("b").schema
    pack_members("c/cat.zip", {"cat/1.png": png(1)})
    pack_members("c/dog.zip", {"2.png": png(2)})
    assert column(build("c", no_shuffle=True), "path") == ["cat/1.png", "dog/2.png"]
    named = build(write("t.csv", "photo\n1.png\n"), path_root="c/cat.zip")
    assert column(named, "photo") == [noise(8, 8, seed=1).tolist()]


def test_a_webdataset_may_have_split_folders_and_captions_that_are_left_out_are_named():
    def tar(name, folders):
        files = {f"{one}/{n}.png": png(n) for one in folders for n in (0, 1)}
        return pack_members(name, files | {path[:-3] + "txt": "words" for path in files})

    assert column(build(tar("a.tar", ["train", "test"])), "text", "test") == ["words"] * 2
    assert "parts_skipped" in findings(build(tar("b.tar", ["cat", "dog"])))
