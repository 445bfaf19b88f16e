"""Input that reads as something plausible and wrong gives the right value, or a message."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines import build as build_command
from pipelines import build_dataset, show, verify, versions
from schemas import open_dataset
from tests.harness import build, findings, image_bytes, invalid, noise, rejects, table, write


def values(dataset, name):
    found = (record[name] for record in dataset.numpy())
    return [one.tolist() if isinstance(one, np.ndarray | np.generic) else one for one in found]


def lines(*records, name="t.jsonl"):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize(
    "first",
    ["1,A5,0", "1,unknown,0", "1,A/5 21171,0", "A5,112,0"],
)
@pytest.mark.parametrize("names", [None, "id,ticket,y"])
def test_a_first_record_with_one_word_is_no_header(first, names):
    dataset = table(f"{first}\n2,113,1\n3,114,0\n4,115,1\n5,116,0\n", column_names=names)
    assert dataset.manifest.counts.inputs == 5
    assert ("no_header" in findings(dataset)) == (names is None)


@pytest.mark.parametrize("header", ["a,b,c", "name,age,n", "name,x1,x2"])
def test_with_column_names_a_plain_header_is_skipped_and_quoted(header):
    dataset = table(f"{header}\nAda,36,1\nBob,41,2\n", column_names="a,b,c")
    assert values(dataset, "b") == [36, 41]
    assert f'"{header}"' in findings(dataset)["header_skipped"]["message"]


def test_with_column_names_a_doubtful_header_is_asked_about():
    source = write("t.csv", "Ada,A5\nBob,113\nCy,114\nDi,115\n")
    assert "--header no" in invalid(source, column_names="a,b")
    assert build(source, column_names="a,b", header="no").manifest.counts.written == 4


@pytest.mark.parametrize("form", ["jsonl", "parquet", "csv"])
def test_a_sequence_of_tags_keeps_its_order_and_repeats(form):
    tags = [["O", "O", "B-PER", "O"], ["B-PER", "", "O"]]
    lines(*({"tags": one} for one in tags))
    pq.write_table(pa.table({"tags": tags}), "t.parquet")
    write("t.csv", "n,tags\n" + "".join(f'1,"{one}"\n' for one in tags))
    options = {"target": "tags", "no_shuffle": True}
    dataset = build(f"t.{form}", **options)
    assert dataset.schema["tags"].classes == ("", "B-PER", "O")
    assert values(dataset, "tags") == [[2, 2, 1, 2], [1, 0, 2]]
    assert values(build(f"t.{form}", schema=dataset.path, **options), "tags")[0] == [2, 2, 1, 2]
    assert values(build(f"t.{form}", multi_label="tags", **options), "tags") == [[1, 0], [0, 1]]
    hot = [[0, 1, 1], [1, 1, 1]]
    assert [one["tags"].tolist() for one in dataset.numpy(multi_hot=True)] == hot
    assert [one["tags"].tolist() for one in dataset.tf(multi_hot=True).as_numpy_iterator()] == hot


@pytest.mark.parametrize("key", ["path", "file"])
@pytest.mark.parametrize("folder", ["in", "in/cat"])
def test_a_path_that_a_function_passes_on_stays_text(key, folder):
    write(f"{folder}/0.png", image_bytes(noise(2, 2)))
    write("steps.py", f"def step(row): return {{'image': row['image'], '{key}': row['path']}}")
    dataset = build("in", transform="steps.py:step")
    assert values(dataset, key) == [f"{folder}/0.png"[3:]] and not findings(dataset)


@pytest.mark.parametrize(
    ("cells", "kind", "body", "expected"),
    [
        (["01/02/2026", "03/04/2026"], "string", "len(row['x'])", [10, 10]),
        (["007", "012"], "int64", "row['x'] + 1", [8, 13]),
        (["007", "012"], "int64", "row['x'] * 2", [14, 24]),
        (["20260131", "20270131"], "timestamp", "row['x'].year", [2026, 2027]),
        (["1", "2"], "drop", "row['x']", [1, 2]),
    ],
)
def test_a_type_applies_to_a_column_that_a_function_consumes(cells, kind, body, expected):
    write("steps.py", f"def step(row): return {{'y': {body}}}")
    text = "n,x\n" + "".join(f"1,{cell}\n" for cell in cells)
    assert values(table(text, transform="steps.py:step", type={"x": kind}), "y") == expected


def test_a_type_applies_only_to_the_result_where_a_function_returns_the_column():
    write("steps.py", "def step(row): return {'x': int(row['x'].removesuffix(' pcs'))}")
    dataset = table("x\n12 pcs\n3 pcs\n", transform="steps.py:step", type="x=float32")
    assert values(dataset, "x") == [12.0, 3.0]
    assert 'no column "z"' in invalid("t.csv", transform="steps.py:step", type="z=string")


@pytest.mark.parametrize("chunk_bytes", [8, 1 << 20])
def test_keys_that_differ_in_case_are_apart_if_any_record_has_both(chunk_bytes):
    options = {"no_shuffle": True, "chunk_bytes": chunk_bytes}
    dataset = build(lines({"T": 320}, {"t": 2}, {"T": 300, "t": 1}, {"T": 310}), **options)
    assert (values(dataset, "T"), values(dataset, "t")) == (
        [320, None, 300, 310],
        [None, 2, 1, None],
    )
    dataset = build(lines({"Age": 1}, {"age": 2.5}, {"AGE": 3}), **options)
    assert list(dataset.schema) == ["Age"] and values(dataset, "Age") == [1, 2.5, 3]


def test_so_are_the_columns_of_tables():
    write("in/a.csv", "T,t\n300,1\n")
    write("in/b.csv", "T\n320\n")
    dataset = build("in", no_shuffle=True)
    assert (values(dataset, "T"), values(dataset, "t")) == ([300, 320], [1, None])


def test_nan_in_json_is_a_gap_in_all_but_decimals():
    nan = float("nan")
    write("a.png", image_bytes(noise(2, 2)))
    source = lines(
        {"s": "nan", "y": "cat", "x": 0.5, "image": "a.png"},
        {"s": nan, "y": nan, "x": nan, "image": nan},
    )
    dataset = build(source, no_shuffle=True, type="y=class")
    assert (values(dataset, "s"), values(dataset, "y")) == (["nan", None], [0, None])
    assert np.isnan(values(dataset, "x")[1]) and values(dataset, "image")[1] is None


@pytest.mark.parametrize(
    ("comma", "doubtful"),
    [
        ("id;p\n1;1,5\n", "id;p\n4;1.234\n"),
        ("id;p\n1;1,5\n", "id;p\n" + "4;7\n" * 300 + "4;1.234\n"),
        ("id;q\n1;1,5\n", "id;p\n4;1.234\n"),
        ('id,p\n1,"1.234,5"\n', "id,p\n4,1.234\n"),
    ],
)
def test_a_doubtful_decimal_mark_beside_a_comma_is_asked_about(comma, doubtful):
    write("in/a.csv", comma)
    write("in/b.csv", doubtful)
    assert re.search(r'b\.csv, line \d+, column "p".*"1\.234".*\n.*--decimal', invalid("in"))
    assert values(build("in", decimal=",", no_shuffle=True), "p")[-1] == 1234


def test_a_doubtful_decimal_mark_is_shown_and_is_asked_about_after_a_comma():
    assert "decimal_point_assumed" in findings(table("id;p\n4;1.234\n"))
    assert "decimal_point_assumed" not in findings(table("id;p\n4;1.234\n5;0.5\n"))
    table("id;p\n1;1,5\n", output="out")
    assert "--decimal" in invalid(write("t.csv", "id;p\n4;1.234\n"), output="out")


def invoices(odd, header="invoice,y", y="1"):
    rows = [f"{odd},{y}" if n in (50, 150) else f"{7000 + n},1" for n in range(300)]
    return "\n".join([header, *rows])


@pytest.mark.parametrize("code", ["C536379", "85123A", "PC 17599", "12-345", "a7"])
def test_codes_among_integers_make_the_column_text(code):
    dataset = table(invoices(code))
    assert values(dataset, "invoice")[49:51] == ["7049", code] and not rejects(dataset)
    assert f'"{code}"' in findings(dataset)["numbers_as_text"]["message"]


@pytest.mark.parametrize("mark", ["#DIV/0!", "Err:502", "unknown", "12 pcs", "about 12"])
def test_other_odd_cells_stay_rejects(mark):
    dataset = table(invoices(mark))
    assert dataset.schema["invoice"].dtype == "int64" and len(rejects(dataset)) == 2


@pytest.mark.parametrize("transform", [None, "steps.py:step"])
def test_a_rebuild_keeps_its_type_when_a_code_turns_up(transform):
    write("steps.py", "def step(row): return {'invoice': row['invoice'] + 1}")
    first = table(invoices("1"), output="out", transform=transform)
    second = table(invoices("C536379"), output="out", transform=transform)
    assert second.schema == first.schema and len(rejects(second)) == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (invoices("C536379", y=""), {"target": "y"}),
        (invoices("C536379", y="#REF!"), {}),
        (invoices("C536379", y="9"), {"expect": {"y": {"max": 5}}}),
        (invoices("C536379", y="#REF!"), {"target": "invoice"}),
        (invoices("x1", "x1,x2", "x2"), {}),
        ("x,y\n7000,1\nsee below,\n7001,1\nor here,\n7002,1\n", {"target": "y", "max_rejects": 1}),
    ],
)
def test_odd_cells_in_rows_that_are_rejected_anyway_leave_numbers(text, options):
    dataset = table(text, output="out", **options)
    assert values(dataset, next(iter(dataset.schema)))[:2] == [7000, 7001]
    assert len(rejects(dataset)) == 2 and "numbers_as_text" not in findings(dataset)
    assert table(text + "\n", output="out", **options).schema == dataset.schema


@pytest.mark.parametrize(
    ("name", "cell", "options", "warns"),
    [
        ("boxes", "[[1, 2, 3, 4]]", {"resize": 4}, True),
        ("faceLandmarks", "[1, 2]", {"resize": 4}, True),
        ("xmin", "3", {"resize": 4}, True),
        ("bbox", "[0.1, 0.5]", {"resize": 4, "resize_mode": "crop"}, True),
        ("bbox", "[0.1, 0.5]", {"resize": 4}, False),
        ("boxes", "[[1, 2, 3, 4]]", {}, False),
        ("inbox", "[1, 2]", {"resize": 4}, False),
    ],
)
def test_coordinates_beside_a_resized_image_get_a_warning(name, cell, options, warns):
    write("a.png", image_bytes(noise(8, 8)))
    dataset = table(f'image,{name}\na.png,"{cell}"\n', **options)
    assert ("coordinates_not_resized" in findings(dataset)) == warns


def test_paths_that_are_stored_as_bytes_get_a_warning():
    assert not findings(table("n,sound\n1,a.wav\n", type="sound=bytes"))
    write("a.wav", b"RIFF")
    message = findings(build("t.csv", type="sound=bytes"))["paths_as_bytes"]["message"]
    assert '"a.wav"' in message and not findings(build("t.csv", type="sound=string"))


def test_a_separator_that_occurs_nowhere_gets_a_warning_whose_remedy_works():
    dataset = table("n,tags\n1,cat dog\n2,cat\n", multi_label="tags")
    message = findings(dataset)["separator_not_found"]["message"]
    (flag,) = shlex.split(message.partition("--multi_label")[2].rstrip("."))
    mended = build("t.csv", multi_label=flag)
    assert mended.schema["tags"].classes == ("cat", "dog") and not findings(mended)


def test_integer_tags_that_get_other_ids_get_a_warning_whose_remedy_works():
    assert "ids_differ" not in findings(table("n,tags\n1,0|2\n2,1\n", multi_label="tags"))
    dataset = table("n,tags\n1,0|5\n2,2\n", multi_label="tags")
    assert "every number from 0 to 5" in findings(dataset)["ids_differ"]["message"]
    classes = {"tags": write("ids.txt", "\n".join("012345"))}
    mended = build("t.csv", multi_label="tags", classes=classes, no_shuffle=True)
    assert values(mended, "tags") == [[0, 5], [2]] and "ids_differ" not in findings(mended)


@pytest.mark.slow
def test_ordered_categories_that_get_other_ids_get_a_warning():
    sizes = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"n": range(3), "size": sizes})
    frame.to_parquet("t.parquet")
    for dataset in (
        build("t.parquet", target="size"),
        open_dataset(build_dataset(frame.assign(n=[[1]] * 3), "frame", target="size").path),
    ):
        assert '"high" gets the id 0, and not 2' in findings(dataset)["ids_differ"]["message"]
    classes = {"size": write("sizes.txt", "low\nmid\nhigh")}
    mended = build("t.parquet", target="size", classes=classes, no_shuffle=True)
    assert values(mended, "size") == list(sizes.codes) and "ids_differ" not in findings(mended)


@pytest.mark.parametrize("chunk_bytes", [1 << 18, 8 << 20])
def test_too_many_different_keys_are_refused_before_any_is_staged(chunk_bytes, tmp_path):
    source = lines(*({f"k{n}": 1} for n in range(110_000)))
    assert "over 100,000 columns" in invalid(source, output="out", chunk_bytes=chunk_bytes)
    assert not list(tmp_path.glob("out/builds/*/staging/surveyed/*"))


def test_no_command_passes_escape_codes_to_the_terminal(capsys):
    name = "\x1b[2J\x9b\u202e"
    write(f"in/{name}.csv", "a,b\n1,2\n")
    write("in/z.csv", "a\n1\n")
    assert build_command.main(["--input", f"no{name}", "--output", "out"]) == 2
    assert name not in invalid("in", target="c")
    assert name not in str(findings(build("in", name))["column_in_some_files"]["message"])
    assert show.main([name]) == verify.main([name]) == versions.main(["list", name]) == 0
    assert show.main([f"no{name}"]) == 2
    said = "".join(capsys.readouterr())
    assert said.count(r"\x1b[2J") >= 5 and said.replace("\n", "").isprintable()
