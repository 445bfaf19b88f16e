"""The user's own function."""

import datetime
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pipelines import Reject
from tests.harness import (
    build,
    column,
    examples,
    finish,
    image_bytes,
    invalid,
    noise,
    read,
    rejects,
    same,
    shard_bytes,
    start,
    table,
    until_commit,
    write,
)
from transforms.job.outcome import recorded
from transforms.job.user_code import TransformFailed

TABLE = "zip,n,x,at\n00501,1,0.1,2024-01-31\n12345,2,,2024-02-01\n99999,3,2.5,2024-02-02\n"


def test_it_gets_typed_values_and_its_own_are_inferred():
    def step(row):
        assert type(row["zip"]) is str and type(row["n"]) is int and row["x"] in (0.1, None, 2.5)
        assert type(row["at"]) is datetime.datetime
        return {
            **row,
            "small": np.int8(row["n"]),
            "mixed": np.float64(0.1) if row["n"] > 1 else 0,
            "grid": np.full((row["n"], 2), 0.5, ">f2"),
            "words": ["a"] * row["n"],
            "raw": b"\xff",
            "more": {"flag": row["n"] > 1},
        }

    for chunk_bytes in 1, 1 << 20:
        dataset = table(TABLE, transform=step, chunk_bytes=chunk_bytes)
        second = read(dataset)[1]
        assert (second["zip"], second["x"], second["raw"], second["more.flag"]) == (
            "12345",
            None,
            b"\xff",
            True,
        )
        assert same(second["small"], np.int8(2)) and same(
            second["grid"], np.full((2, 2), 0.5, "f2")
        )
        assert column(dataset, "mixed") == [0, 0.1, 0.1] and list(second["words"]) == ["a", "a"]
        assert dataset.schema["at"].kind == "timestamp" and dataset.schema["x"].dtype == "float32"


def test_every_input_is_counted_whatever_it_returns():
    def step(row):
        if row["n"] == 4:
            raise Reject("four is unlucky")
        return [{"n": row["n"], "copy": copy} for copy in range(row["n"])] or None

    text = "n,m\n0,1\n1,1\n3,1\n4,1\nx,1\n2,1\n"
    dataset, cut = (table(text, transform=step, max_rejects=1, chunk_bytes=n) for n in (99, 1))
    assert [(r["n"], r["copy"]) for r in read(dataset)] == [
        (1, 0),
        (3, 0),
        (3, 1),
        (3, 2),
        (2, 0),
        (2, 1),
    ]
    counts = dataset.manifest.counts
    assert (counts.inputs, counts.added, counts.written, counts.rejected, counts.dropped) == (
        6,
        3,
        6,
        2,
        1,
    )
    assert [(r["line"], r["reason"]) for r in rejects(dataset)] == [
        (5, "rejected_by_transform"),
        (6, "wrong_type"),
    ]
    assert (
        rejects(dataset)[0]["message"] == "four is unlucky" and dataset.numpy().origin(3).line == 4
    )
    assert shard_bytes(cut) == shard_bytes(dataset)


def test_what_one_input_makes_stays_in_the_split_that_it_had():
    source = write("t.csv", "n,y\n" + "".join(f"{n},{n % 2}\n" for n in range(50)))
    options = {"splits": "train=0.5,test=0.5", "target": "y"}
    plain = build(source, **options)
    twice = build(source, transform=lambda row: ({**row, "k": k} for k in (0, 1)), **options)
    for split in plain.splits:
        assert column(twice, "n", split) == np.repeat(column(plain, "n", split), 2).tolist()
        assert column(twice, "k", split) == [0, 1] * 25


def test_images_are_upright_and_loaded_only_when_touched():
    exif = Image.Exif()
    exif[274] = 6
    files = {
        name: image_bytes(noise(16, 32, seed=n), "JPEG")
        for n, name in enumerate(["kept", "seen", "drawn", "made"])
    }
    files |= {
        "turned": image_bytes(noise(16, 32), "JPEG", exif=exif),
        "unread": b"",
        "broken": b"x",
    }
    for name, content in files.items():
        write(f"in/{'ab'[len(name) % 2]}/{name}.jpg", content)

    def step(row):
        name, image = row["path"][2:-4], row["image"]
        assert isinstance(image, Image.Image) and row["label"] in "ab"
        if name == "drawn":
            ImageDraw.Draw(image).point((0, 0), (1, 2, 3))
        if name in ("seen", "turned", "broken"):
            assert image.size == ((16, 32) if name == "turned" else (32, 16))
        return (
            None
            if name == "unread"
            else {**row, "image": image.crop((0, 0, 4, 2)) if name == "made" else image}
        )

    dataset = build("in", "out", transform=step)
    stored = {
        e["path"].bytes_list.value[0][2:-4].decode(): e["image"].bytes_list.value[0]
        for e in examples(dataset)
    }
    assert (stored["kept"], stored["seen"]) == (files["kept"], files["seen"])
    opened = {name: Image.open(io.BytesIO(content)) for name, content in stored.items()}
    assert opened["drawn"].getpixel((0, 0)) == (1, 2, 3)
    assert (opened["made"].size, opened["turned"].size) == ((4, 2), (16, 32))
    assert [one["source"] for one in rejects(dataset)] == ["in/a/broken.jpg"]
    assert dataset.schema.targets == ("label",) and dataset.schema.identifiers == ("path",)


@pytest.mark.parametrize("chunk_bytes", [5, 1 << 20])
def test_it_may_have_a_whole_files_rows(chunk_bytes):
    write("in/a.csv", "n\n" + "".join(f"{n}\n" for n in range(6)))
    write("in/b.csv", "n\n10\n11\n12\n")

    def windows(rows):
        values = np.int16([row["n"] for row in rows])
        return ({"w": values[n : n + 3]} for n in range(len(values) - 2))

    dataset = build(
        "in", transform=windows, transform_unit="file", no_shuffle=True, chunk_bytes=chunk_bytes
    )
    assert column(dataset, "w") == [[0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [10, 11, 12]]
    assert dataset.manifest.counts.dropped == 4 and dataset.numpy().origin(4).source == "in/b.csv"


def test_old_tfrecords_give_it_lists():
    old = table("n,s\n1,a\n2,b\n")
    dataset = build(
        f"{old.path}/*.tfrecord",
        transform=lambda row: {"n": row["n"][0] * 2, "s": row["s"][0]},
        no_shuffle=True,
    )
    assert read(dataset) == [{"n": 2, "s": b"a"}, {"n": 4, "s": b"b"}]


@pytest.mark.parametrize("name", ["json.py", "transforms.py", "my step.txt"])
def test_a_file_of_any_name_works_and_an_edit_is_never_unchanged(name):
    code = "import json\nfrom transforms import Reject\n"
    code += "def step(row):\n    return {'n': json.loads('1')}\n"
    options = {"transform": f"{write(f'code/{name}', code)}:step"}
    assert column(table(TABLE, output="out", **options), "n") == [1, 1, 1]
    assert finish(start("t.csv", "out", no_shuffle=True, **options)).status == "unchanged"
    write(f"code/{name}", code.replace("'1'", "'2'"))
    assert column(build("t.csv", "out", no_shuffle=True, **options), "n") == [2, 2, 2]


def test_an_error_gives_the_users_traceback_and_the_record():
    write("steps.py", "def step(row):\n    return {'x': row['x'] * 2}\n")
    job = start(write("t.csv", TABLE), transform="steps.py:step")
    with pytest.raises(TransformFailed):
        until_commit(job)
    outcome = recorded(job)
    assert outcome.exit_code == 1 and outcome.message.startswith("step failed on t.csv, line 3:")
    assert "row['x'] * 2" in outcome.message and outcome.message.count('File "') == 1


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def step(row): pass", "returned nothing for every record"),
        ("def step(row): return 5", "t.csv, line 2, the function returned a int"),
        ("def step(row): return {'a': {1}}", '"a" is a set'),
        ("def step(row): return {'a': b'' if row['x'] else 1}", "bytes in some records"),
        ("def stop(row): pass", 'Did you mean "stop"'),
        ("def step(row)", "not valid Python"),
    ],
)
def test_a_function_that_cannot_work_is_told_why(code, said):
    assert said in invalid(write("t.csv", TABLE), transform=f"{write('s.py', code)}:step")
