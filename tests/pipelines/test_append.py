"""A build with --append reads only new files, and gives what a full build would."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas import open_dataset
from tests import annotated
from tests.archives import pack_members
from tests.harness import (
    build,
    call,
    command,
    examples,
    findings,
    finish,
    image_bytes,
    noise,
    refused,
    rejects,
    report,
    shard_bytes,
    start,
    write,
)
from tests.nights import HEADER, day, days, folder, rows
from tests.sounds import sound, tone
from transforms.appending import codec
from transforms.stages import survey

SPLITS = {"target": "sold", "splits": "train=0.8,test=0.2"}
OF_APPENDING = {"appended", "not_appended", "rows_unused", "split_size_off"}


def records(dataset):
    """Each record with its split and origin, by TensorFlow's reader."""
    found = Counter()
    for split in dataset.splits:
        own = dataset.numpy(split)
        for at, features in enumerate(examples(dataset, split)):
            values = sorted((name, one.SerializeToString()) for name, one in features.items())
            found[split, own.origin(at), tuple(values)] += 1
    return found


def exact_figures(dataset):
    return [
        (
            *(feature["name"], split, one["count"], one["missing"], one["distinct"], one["top"]),
            {name: [x["min"], x["max"], x["percentiles"]] for name, x in one["measures"].items()},
            {name: x["mean"] and float(f"{x['mean']:.7g}") for name, x in one["measures"].items()},
        )
        for feature in report(dataset)["features"]
        for split, one in feature["splits"].items()
    ]


def appended(source="in", appends=True, **options):
    """Appends to `out`, and compares that with a full build on the same previous version."""
    shutil.rmtree("full", ignore_errors=True)
    shutil.copytree("out", "full", symlinks=True)
    found = build(source, "out", append=True, **options)
    expected = build(source, "full", **options)
    assert ("appended" in findings(found)) == appends, findings(found).get("not_appended")
    assert records(found) == records(expected)
    assert (found.schema, found.manifest.cuts) == (expected.schema, expected.manifest.cuts)
    assert found.manifest.counts == expected.manifest.counts
    assert sorted(map(str, rejects(found))) == sorted(map(str, rejects(expected)))
    assert exact_figures(found) == exact_figures(expected)
    codes, copies = [], []
    for one in found, expected:
        codes.append(findings(one).keys() - OF_APPENDING)
        copies.append([(x["code"], x["groups"], x["records"]) for x in report(one)["copies"]])
    assert codes[0] == codes[1] and copies[0] == copies[1]
    assert call("verify", "out").returncode == 0
    assert not list(Path("out").glob("builds/*/staging"))
    return found


def why_not(source="in", **options):
    return findings(appended(source, appends=False, **options))["not_appended"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stratify": True, "group_by": "units"},
        {"key": "id", "compression": "gzip", "num_shards": 3},
        {"splits": None, "split_at": {"dt": {"test": "2025-01-08"}}, "no_shuffle": True},
        {"splits": None, "folds": 3, "pack": {"x": ["amount", "units"]}},
    ],
)
def test_nights_give_the_records_and_figures_of_a_full_build(options, on_cluster):
    options = {k: v for k, v in (SPLITS | options).items() if v} | {"on_cluster": on_cluster}
    build(days(3, size=40), "out", append=True, **options)
    write(f"{folder(3)}/part.csv", HEADER + rows(3, size=40) + "ragged\n9,1.5,1,a,,maybe\n")
    assert appended(**options).schema.classes()["sold"] == ("no", "yes", "maybe")
    day(-1, size=40)  # a day that came late
    day(4, size=40)
    assert appended(chunk_bytes=900, **options).manifest.appends == 2


def test_only_new_files_are_read_and_old_shards_are_linked(monkeypatch):
    before = build(days(3), "out", append=True, **SPLITS)
    read, real = [], survey._survey
    monkeypatch.setattr(survey, "_survey", lambda c, j: read.extend(c.files) or real(c, j))
    new = day(3)
    after = build("in", "out", append=True, **SPLITS)
    assert [file.source for file in read] == [new]
    for split in "train", "test":
        (old,), (kept, _) = before.splits[split].shards, after.splits[split].shards
        assert kept.name == f"{split}-00000-of-00002.tfrecord"
        assert os.path.samefile(Path(before.path, old.name), Path(after.path, kept.name))
    assert finish(start("in", "out", append=True, **SPLITS)).status == "unchanged"


def test_inputs_that_a_shell_expanded_may_grow():
    build([folder(0), folder(1)] if days(2) else None, "out", append=True)
    appended([*map(folder, range(2)), os.path.dirname(day(2))])


def test_a_build_without_the_flag_compacts_and_the_next_appends_again():
    build(days(2), "out", append=True, **SPLITS)
    appended(days(1, first=2), **SPLITS)
    compacted = build("in", "out", **SPLITS)
    assert shard_bytes(compacted) == shard_bytes(open_dataset("full"))
    assert finish(start("in", "out", **SPLITS)).status == "unchanged"
    appended(days(1, first=3), **SPLITS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: day(1, seed=1), f"{folder(1)}/part.csv changed, went"),
        (lambda: shutil.rmtree(folder(0)), f"{folder(0)}/part.csv changed, went"),
        (lambda: write(f"{folder(9)}/a.csv", HEADER + "1,2,0.5,a,,no\n"), '"units" is read other'),
        (lambda: write(f"{folder(9)}/a.csv", HEADER + "1,2,,a,,no\n"), "is now optional"),
        (lambda: write(f"{folder(9)}/a.csv", f"z,{HEADER}1,1,2,1,a,,no\n"), '"z" is new'),
        (lambda: {"seed": 5}, 'an option has changed: "seed"'),
        (lambda: {"force": True}, "--force was given"),
    ],
)
@pytest.mark.parametrize("on_cluster", [False, True])
def test_it_builds_everything_and_says_why(change, words, on_cluster):
    options = SPLITS | {"accept": ["schema_change"], "on_cluster": on_cluster}
    build(days(4, size=30), "out", append=True, **options)
    day(4, size=30)
    options |= more if isinstance(more := change(), dict) else {}
    assert words in why_not(**options)
    assert shard_bytes(open_dataset("out")) == shard_bytes(open_dataset("full"))
    appended(days(1, first=10, size=30), **options | {"force": False})


@pytest.mark.slow
@pytest.mark.parametrize(
    "pattern", ["train-*", "rejects.jsonl", "index/kept/measures.npz", "index/kept/hashes/*"]
)
@pytest.mark.parametrize("is_hidden", [False, True])
def test_damage_to_the_previous_version_is_not_passed_on(pattern, is_hidden):
    before = build(days(2), "out", append=True)
    file = next(Path(before.path).glob(pattern))
    times, content = file.stat(), bytearray(file.read_bytes() or b"\n")
    content[20 % len(content)] ^= 1
    file.write_bytes(content)
    if is_hidden and "kept" in pattern:
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "a file of the previous version is" in why_not(days(1, first=2))


def test_a_version_that_kept_nothing_takes_one_full_build():
    build(days(2), "out")
    assert "was not made with --append" in why_not(days(1, first=2))
    appended(days(1, first=3))


def test_a_day_with_no_rows_or_only_rejects_adds_no_shard():
    before = build(days(3), "out", append=True, **SPLITS)
    write(f"{folder(3)}/part.csv", HEADER)
    assert shard_bytes(appended(**SPLITS)) == shard_bytes(before)
    write(f"{folder(4)}/part.csv", HEADER + "ragged\n")
    assert shard_bytes(appended(accept=["source_rejected"], **SPLITS)) == shard_bytes(before)
    appended(days(1, first=5), accept=["source_rejected"], **SPLITS)


def test_a_check_and_a_refusal_leave_the_version_to_append_to():
    build(days(20), "out", append=True, **SPLITS)
    day(20, scale=100)
    refused("in", "out", append=True, strict=True, **SPLITS)
    day(20)
    assert finish(start("in", "out", append=True, check=True, **SPLITS)).status == "checked"
    assert len(os.listdir("out/versions")) == 1
    appended(**SPLITS)


def test_copies_are_found_between_old_records_and_new():
    write("in/train/a.csv", "x,y\n1,a\n1,a\n2,b\n3,c\n")
    write("in/test/a.csv", "x,y\n3,c\n4,d\n")
    build("in", "out", append=True)
    write("in/test/b.csv", "x,y\n5,e\n2,b\n3,c\n")
    pairs = {one["code"]: one["pairs"] for one in report(appended())["copies"]}
    old = {"source": "in/train/a.csv", "line": 4, "split": "train"}
    assert [old, {"source": "in/test/b.csv", "line": 3, "split": "test"}] in pairs[
        "duplicate_across_splits"
    ]
    write("in/train/b.csv", "x,y\n5,e\n1,a\n")
    appended()


def smooth(seed):
    return np.kron(noise(8, 8, seed=seed), np.ones((8, 8, 1), np.uint8))


def test_images_with_their_near_copies_labels_and_pictures():
    for n in range(8):
        write(f"in/{'train' if n < 6 else 'test'}/{'ab'[n % 2]}/{n}.png", image_bytes(smooth(n)))
    build("in", "out", append=True, resize="48x48")
    write("in/test/a/near.jpg", image_bytes(smooth(0), "JPEG", quality=95))
    write("in/train/b/same.png", image_bytes(smooth(2)))
    write("in/train/c/9.png", image_bytes(smooth(9)))
    found = appended(resize="48x48")
    assert {"near_duplicate_across_splits", "conflicting_labels"} <= findings(found).keys()
    pages = [Path(one, "report.html").read_text() for one in (found.path, "full/latest")]
    assert pages[0].count("<img") == pages[1].count("<img") > 10


def test_a_file_that_an_old_row_names_may_not_change():
    for n in range(3):
        write(f"pictures/{n}.png", image_bytes(noise(4, 4, seed=n)))
    write("in/a.csv", "file\n../pictures/0.png\n")
    build("in", "out", append=True)
    write("in/b.csv", "file\n../pictures/1.png\n")
    appended()
    write("in/c.csv", "file\n../pictures/2.png\n")
    write("pictures/0.png", image_bytes(noise(4, 4, seed=7)))
    assert "0.png, which a record names, has changed" in why_not()


def test_a_join_and_a_function():
    code = write(
        "steps.py", "def step(r): return [r, r | {'id': -r['id']}] if r['units'] else None"
    )
    options = SPLITS | {"join": [(write("shops.csv", "shop,size\na,1\nb,2\nc,3\n"), "shop")]}
    options["transform"] = f"{code}:step"
    build(days(2, size=30), "out", append=True, **options)
    appended(days(1, first=2, size=30), **options)
    write(f"{folder(3)}/part.csv", HEADER + "7,1.5,1,d,,no\n")  # with no partner
    appended(**options)
    write("shops.csv", "shop,size\na,9\nb,2\nc,3\n")
    assert "a joined table" in why_not(**options)


def test_repeats_of_old_records_are_dropped_or_rejected():
    options = {"deduplicate": True, "expect": {"id": {"unique": True}}, "max_rejects": 0.9}
    write("in/train/b.csv", "id,x\n1,a\n2,b\n2,c\n3,d\n")
    write("in/test/b.csv", "id,x\n8,a\n")
    build("in", "out", append=True, **options)
    write("in/train/c.csv", "id,x\n1,a\n3,e\n4,f\n4,f\n2,c\n")
    found = appended(**options)
    assert (found.manifest.counts.dropped, found.manifest.counts.rejected) == (3, 2)
    assert Path(found.path, "duplicates.jsonl").read_text().count("\n") == 3
    write("in/train/a.csv", "id,x\n4,earlier\n5,g\n")
    assert "may come before it" in why_not(**options)
    write("in/test/c.csv", "id,x\n5,g\n")
    assert "takes the place of an earlier one" in why_not(**options)


def _parquet(n):
    table = pa.table({"x": [[n, 1.5]], "b": [b"\xff"], "t": pa.array([n], pa.timestamp("s"))})
    write(f"in/{n}.parquet", b"")
    pq.write_table(table, f"in/{n}.parquet")


def _described(n):
    write(f"in/{n}.png", image_bytes(noise(4, 4, seed=n)))
    write("in/metadata.csv", "file_name,y\n" + "".join(f"{m}.png,{m}.5\n" for m in range(n + 1)))


SOURCES = {
    "parquet": (_parquet, {}),
    "json": (lambda n: write(f"in/{n}.jsonl", json.dumps({"a": {"b": n}, "c": ["x"]})), {}),
    "zips": (lambda n: pack_members(f"in/{n}.zip", {"a.csv": f"x\n{n}\n"}), {}),
    "audio": (lambda n: write(f"in/a/{n}.wav", sound(tone(900))), {}),
    "lines": (lambda n: write(f"in/{n}.txt", f"one\ntwo {n}\n"), {"layout": "lines"}),
    "arrays": (lambda n: write(f"in/{n}.npy", np.eye(2) * n), {"array_records": "files"}),
    "metadata": (_described, {}),
    "tars": (lambda n: pack_members(f"in/{n}.tar", {f"{n}.txt": "t", f"{n}.cls": "1"}), {}),
}


@pytest.mark.parametrize("name", SOURCES)
def test_each_source_appends(name):
    add, options = SOURCES[name]
    os.mkdir("in")
    add(0)
    add(1)
    build("in", "out", append=True, **options)
    add(2)
    appended(**options)


def test_annotations_and_arrays_that_may_belong_together_are_built_whole():
    source = annotated.coco(annotated.SCENES)
    build(source, "out", append=True)
    assert "annotated objects" in why_not(source, seed=1)
    shutil.rmtree("out")
    for n in range(30):
        write(f"arrays/{n}.npy", np.eye(2) * n)
    build("arrays", "out", append=True)
    write("arrays/30.npy", np.eye(2))
    assert "--array_records files" in why_not("arrays")


def test_many_small_shards_warn_and_refuse_nothing():
    options = {"append": True, "threshold": {"small_shards": 2}, "strict": True, "key": "id"}
    options |= {"splits": "train=1", "type": {"dt": "drop"}}
    found = [findings(build(days(1, first=n), "out", **options)) for n in range(3)]
    assert ["small_shards" in one for one in found] == [False, False, True]


def test_prune_and_rollback_harm_no_version_that_shares_a_file():
    versions = [build(days(1, first=n), "out", append=True, **SPLITS) for n in range(3)]
    expected = records(versions[1])
    assert call("versions", "rollback", "out").returncode == 0
    freed = json.loads(call("versions", "prune", "out", "--keep", "1", "--json").stdout)
    assert os.listdir("out/versions") == [versions[1].manifest.version], freed
    assert records(open_dataset("out")) == expected
    appended(**SPLITS)


def test_a_summary_can_make_nothing_but_summaries():
    with pytest.raises(TypeError, match="no summary"):
        codec._made([".job.job.Job"], {})
    with pytest.raises(TypeError, match="no summary"):
        codec._made(["os.system", "true"], {})


@pytest.mark.slow
def test_the_command_appends_on_beam_and_falls_back():
    flags = "--input", "in", "--output", "out", "--append", "--target", "sold"
    said = [command("build", *flags) for number in (0, 1, 0) if day(number)]
    assert [one.returncode for one in said] == [0, 0, 0]
    text = [" ".join((one.stdout + one.stderr).split()) for one in said]
    assert "no version yet" in text[0] and "one new file" in text[1] and "changed, went" in text[2]


def test_a_new_first_file_with_its_columns_in_another_order_builds_everything():
    code = write("f.py", "def f(row): return {'v': list(row.values())}") + ":f"
    write("in/b.csv", "p,q\n1,2\n")
    build("in", "out", append=True, transform=code)
    write("in/c.csv", "q,p\n4,3\n")
    appended(transform=code)
    write("in/a.csv", "q,p\n6,5\n")
    assert "another order or case" in why_not(transform=code)


def test_rot_in_a_shared_shard_costs_no_whole_version():
    first = build(days(2), "out", append=True)
    shard = next(Path(build(days(1, 2), "out", append=True, force=True).path).glob("train-*"))
    times = shard.stat()
    shard.write_bytes(shard.read_bytes()[::-1])
    os.utime(shard, ns=(times.st_atime_ns, times.st_mtime_ns))
    outcome = finish(start(days(1, 3), "out", append=True, keep=1))
    assert "damaged shard" in outcome.findings[-1].message and os.path.exists(first.path)
    build("in", "out", append=True, force=True, keep=1)
    assert call("verify", "out").returncode == 0 and len(os.listdir("out/versions")) == 1
