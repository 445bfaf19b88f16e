"""Features as existing training code expects them."""

import gzip
import json

import numpy as np
import pytest

from tests.harness import (
    build,
    column,
    examples,
    findings,
    image_bytes,
    invalid,
    noise,
    read,
    rejects,
    same,
    table,
    write,
)


def test_a_renamed_feature_is_stored_under_its_new_key():
    dataset = table(
        "a,b,c,y\n1,2,3,no\n",
        rename=["a=x/1", "y=label", "v=w", "b=p"],
        target="label",
        pack="v=b,c",
    )
    assert sorted(examples(dataset)[0]) == ["label", "w", "x/1"]
    assert dataset.schema.targets == ("label",) and dataset.schema["w"].columns == ("p", "c")
    assert 'named "b"' in invalid("t.csv", rename="a=b")
    assert 'no column "z"' in invalid("t.csv", rename="z=b")


def test_a_class_list_gives_the_order_and_ids_may_start_at_one():
    classes = write("classes.txt", "\ufeffzebra\r\nant\r\n\r\nbee\r\n")
    options = {"classes": f"y={classes}", "first_id": 1, "output": "out"}
    dataset = table("y,n\nant,1\nzebra,2\nAnt,3\n", **options)
    assert dataset.schema["y"].classes == ("zebra", "ant", "bee") and column(dataset, "y") == [2, 1]
    assert (
        rejects(dataset)[0]["reason"] == "unknown_class"
        and 'mean "ant"' in rejects(dataset)[0]["message"]
    )
    write(classes, "zebra\nant\nbee\nAnt\n")
    assert column(build("t.csv", no_shuffle=True, **options), "y") == [2, 1, 4]
    assert "other ids" in invalid("t.csv", **{**options, "first_id": 0})
    write(classes, "ant\nzebra\nAnt\n")
    assert "other ids" in invalid("t.csv", **options)


def test_an_images_keys_are_those_of_the_stored_image():
    write("in/a.png", image_bytes(noise(4, 8)))
    dataset = build(
        "in", image_keys=True, rename="image=image/encoded", resize=2, resize_mode="shorter"
    )
    (record,) = read(dataset)
    assert [record[f"image/{key}"] for key in ("height", "width", "format")] == [2, 4, "png"]
    assert "image/height" in dataset.schema.identifiers


def test_a_fill_stands_for_what_is_missing():
    text = "n,x,s,y,p,q\n1,nan,a,no,1,\n,2.5,,,NA,4\n"
    fills = {"n": -1, "x": 0, "s": "", "y": "unknown", "p": 0, "q": 9}
    dataset = table(text, fill=fills, target="y", pack="v=p,q")
    assert not any(feature.optional for feature in dataset.schema.features)
    found = {name: column(dataset, name) for name in dataset.schema}
    assert found == {
        "n": [1, -1],
        "x": [0, 2.5],
        "s": ["a", ""],
        "y": [0, 1],
        "v": [[1, 9], [0, 4]],
    }
    assert '"0.5" is not an integer' in invalid("t.csv", fill="n=0.5")


def test_several_classes_in_a_cell_and_several_targets():
    text = "tags,size,n\ncat|dog,big,1\n dog | dog|,small,2\n,big,3\n\"['emu']\",big,4\n"
    dataset = table(text, multi_label="tags", target=["tags", "size"], fill="tags=")
    assert dataset.schema["tags"].classes == ("cat", "dog", "emu")
    assert column(dataset, "tags") == [[0, 1], [1], [], [2]] and dataset.schema.targets == (
        "tags",
        "size",
    )
    commas = table("tags;n\n4,27;1\n3;2\n", multi_label="tags=,", first_id=1)
    assert commas.schema["tags"].classes == ("3", "4", "27") and column(commas, "tags") == [
        [2, 3],
        [1],
    ]
    listed = table('{"y": ["b", "a"], "n": 1}\n{"y": [], "n": 2}', "t.jsonl", target="y")
    assert column(listed, "y") == [[1, 0], []]


def test_each_input_and_split_may_have_its_own_settings():
    write("etc/a.txt", "".join(f"{n}:x\n" for n in range(20)))
    write("etc/b.csv", "n,s\n" + "".join(f"{n},y\n" for n in range(20)))
    config = """
    input: [{path: a.txt, delimiter: ":", column-names: [n, s], split: test}, b.csv]
    per_split: {test: {shuffle: false, num_shards: 3}}
    """
    dataset = build(config=write("etc/c.yaml", config))
    assert column(dataset, "n", "test") == list(range(20)) != column(dataset, "n")
    assert [len(split.shards) for split in dataset.splits.values()] == [1, 3]
    assert 'no split "tset"' in invalid("etc/b.csv", per_split={"tset": {"shuffle": False}})
    assert "needs a class label" in invalid("etc/b.csv", target="n", first_id=1)
    message = invalid(config=write("etc/c.yaml", config.replace("shuffle", "shufle")))
    assert "per_split.test.shufle" in message and 'Did you mean "shuffle"' in message


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.jsonl"])
def test_limit_takes_the_first_inputs_and_reads_no_further(name):
    row = '{{"n": {}}}\n' if "json" in name else '{},"a\nb"\n'
    text = (
        "n,s\n" * ("csv" in name) + "".join(map(row.format, range(400_000)))
    ).encode() + b'"\xff'
    dataset = build(
        write(name, gzip.compress(text, 1) if "gz" in name else text),
        limit=5,
        no_shuffle=True,
        chunk_bytes=1 << 21,
    )
    assert column(dataset, "n") == [0, 1, 2, 3, 4] and dataset.manifest.counts.inputs == 5
    assert dataset.manifest.partial and "partial_dataset" in findings(dataset)


def test_limit_is_shared_by_the_inputs_own_splits():
    for n in range(12):
        write(f"in/{['train', 'test'][n % 2]}/c/{n}.png", image_bytes(noise(2, 2, seed=n)))
    assert {name: s.num_records for name, s in build("in", limit=5).splits.items()} == {
        "train": 3,
        "test": 2,
    }


def test_nothing_is_inherited_from_a_limited_version():
    text = "n,y\n007,z\n" + "".join(f"{n},a\n" for n in range(99))
    table(text, limit=4, target="y", splits="train=0.5,test=0.5", output="out")
    full = table(text.replace("007", "7"), target="y", splits="train=0.5,test=0.5", output="out")
    assert full.schema["n"].dtype == "int64" and full.schema["y"].classes == ("a", "z")
    assert full.splits["test"].num_records == 50 and not full.manifest.partial


def test_a_later_set_matches_a_saved_schema():
    write("a.png", image_bytes(noise(2, 2)))
    write("grey.png", image_bytes(noise(2, 2, 1)))
    write("wide.png", image_bytes(noise(2, 3)))
    text = "zip,x,p,q,age,photo,y\n00501,1.5,1,2.5,,a.png,cat\n7,2,3,4,9,a.png,dog\n"
    first = table(text, pack="v=p,q", target="y", image_keys=True)
    later = "Y,extra,q,p,x,zip,photo\ndog,1,1,2,3,12,grey.png\n"
    later += "emu,1,1,2,3,4,a.png\ncat,1,1,2,,4,a.png\ncat,1,1,2,3,4,wide.png\n"
    second = table(later, schema=f"{first.path}/schema.json", max_rejects=1)
    assert second.schema == first.schema
    (record,) = read(second)
    assert (record["zip"], record["y"], record["age"]) == ("12", 1, None) and same(
        record["v"], np.float32([2, 1])
    )
    assert [one["reason"] for one in rejects(second)] == [
        "unknown_class",
        "schema_mismatch",
        "schema_mismatch",
    ]
    assert '"extra"' in findings(second)["not_in_schema"]["message"]
    unlabelled = table("zip,x,p,q,photo\n1,2,3,4,a.png\n", schema=first.path)
    assert column(unlabelled, "y") == [None] and unlabelled.schema["y"].classes == ("cat", "dog")
    assert '--schema needs "x"' in invalid(write("u.csv", "zip,p,q\n1,2,3\n"), schema=first.path)


def test_an_edited_schema_is_followed():
    document = json.loads(table("n,m\n1,2\n").schema.to_json())
    document["features"][0]["dtype"] = "uint8"
    dataset = table("n,m\n255,2\n256,2\n", schema=write("s.json", json.dumps(document)))
    assert same(read(dataset)[0]["n"], np.uint8(255)) and rejects(dataset)[0]["line"] == 3
