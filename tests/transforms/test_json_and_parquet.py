"""JSON Lines and Parquet, with lists and nested fields."""

import datetime
import decimal
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import (
    build,
    column,
    findings,
    image_bytes,
    invalid,
    noise,
    read,
    rejects,
    report,
    same,
    shard_bytes,
    table,
    write,
)

NESTED = [
    {
        "id": 1,
        "user": {"name": "Ann", "home": {"zip": "00501"}},
        "tags": ["a", "b,c"],
        "xs": [1, 2],
        "boxes": [{"at": [1, 2, 3, 4], "sort": "cat"}, {"at": [5, 6, 7, 8], "sort": "dog"}],
    },
    {"id": 2**53 + 1, "user": None, "tags": [], "xs": None, "boxes": []},
    {
        "id": 3,
        "user": {"name": "", "home": {"zip": "12"}},
        "tags": None,
        "xs": [],
        "boxes": [{"at": [0, 0, 1, 1], "sort": "it's"}],
    },
]
FLAT = {
    "id": [1, 2**53 + 1, 3],
    "user.name": ["Ann", None, ""],
    "user.home.zip": ["00501", None, "12"],
    "tags": [["a", "b,c"], [], None],
    "xs": [[1, 2], None, []],
    "boxes.at": [[[1, 2, 3, 4], [5, 6, 7, 8]], [], [[0, 0, 1, 1]]],
    "boxes.sort": [["cat", "dog"], [], ["it's"]],
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(columns, name="t.parquet", **options):
    write(name, "")
    pq.write_table(columns if isinstance(columns, pa.Table) else pa.table(columns), name, **options)
    return name


@pytest.mark.parametrize("chunk_bytes", [1, 1 << 20])
@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_nested_records_become_flat_features(form, chunk_bytes):
    source = (
        write("t.jsonl", lines(NESTED))
        if form == "jsonl"
        else parquet(pyarrow.json.read_json(write("t.jsonl", lines(NESTED))), row_group_size=1)
    )
    dataset = build(source, no_shuffle=True, chunk_bytes=chunk_bytes)
    assert {name: column(dataset, name) for name in dataset.schema} == FLAT
    assert list(dataset.schema) == list(FLAT)
    assert dataset.schema["boxes.at"].shape == (None, 4)


def test_json_as_it_was_saved_gives_the_shards_of_the_same_csv():
    rows = [
        {"n": n, "x": n / 4, "ok": n > 1, "at": f"2024-01-0{n + 1}", "s": "é"} for n in range(4)
    ]
    csv = "n,x,ok,at,s\n" + "".join(",".join(map(str, row.values())) + "\n" for row in rows)
    expected, text = shard_bytes(table(csv)), lines(rows)
    for name, content, options in [
        ("a.jsonl", text, {}),
        ("b.NDJSON", "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip(), {"chunk_bytes": 7}),
        ("c.jsonl.gz", gzip.compress(text.encode()), {}),
        ("d.json", text.encode("utf-16"), {"encoding": "utf-16"}),
    ]:
        assert shard_bytes(build(write(name, content), no_shuffle=True, **options)) == expected


def test_quoted_json_values_stay_text():
    records = [{"a": "12", "b": "true", "c": "[1]", "d": "\0x", "e": "NA"}] * 2
    dataset = table(lines(records), "t.jsonl")
    assert read(dataset) == records and findings(dataset)["numbers_as_text"]["feature"] == "a"
    assert column(build("t.jsonl", type="a=int64"), "a") == [12, 12]


@pytest.mark.parametrize("chunk_bytes", [10, 1 << 20])
def test_bad_lines_are_rejects_with_their_lines(chunk_bytes):
    bad = ['{"n": ', "7", '{"n": 1, "n": 2}', '{"n":' * 70 + "1" + "}" * 70, '{"n":' + "[" * 9999]
    bad += ['{"n": 1e999}', '{"s": "\\ud83d"}', '{"n": "many"}']
    text = '{"n": 1}\n\n{"N": 2}\n' + "\n".join(bad)
    dataset = table(text, "t.jsonl", max_rejects=1, chunk_bytes=chunk_bytes)
    reasons = (
        ["bad_json"] * 2 + ["repeated_key"] + ["too_deep"] * 2 + ["bad_json"] * 2 + ["wrong_type"]
    )
    assert [(one["line"], one["reason"]) for one in rejects(dataset)] == list(enumerate(reasons, 4))
    assert read(dataset) == [{"n": 1}, {"n": 2}]


@settings(max_examples=12)
@given(
    st.lists(
        st.fixed_dictionaries(
            {"id": st.just(0)},
            optional={
                "n": st.none() | st.integers(-(2**63), 2**63 - 1),
                "s": st.text('a1.[]"\0 '),
                "l": st.lists(st.text("a'\"\\, "), min_size=1, max_size=2),
            },
        ),
        min_size=1,
        max_size=5,
    )
)
def test_json_values_read_back_at_any_chunk_size(records):
    whole, cut = (table(lines(records), "t.jsonl", chunk_bytes=n) for n in (1 << 20, 1))
    assert (whole.schema, shard_bytes(whole)) == (cut.schema, shard_bytes(cut))
    for record, found in zip(records, whole.numpy(), strict=True):
        found = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in found.items()}
        assert found == {name: record.get(name) for name in whole.schema}


def test_cells_of_a_csv_may_hold_lists():
    dataset = table(
        'v,t,g\n"[0.1, 0.2]","[\'a\', \'b\']","[[1 2]\n [3 4]]"\n"[1, 2]",[],"[[5, 6], [7, 8]]"\n'
    )
    assert same(read(dataset)[0]["v"], np.float32([0.1, 0.2]))
    assert column(dataset, "t") == [["a", "b"], []]
    assert column(dataset, "g") == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    uneven = table('g,n\n"[[1], [2]]",1\n"[[1], [2, 3]]",1\n"[[4], [5]]",1\n')
    assert [one["line"] for one in rejects(uneven)] == [3]


def test_parquet_values_keep_their_types_bit_for_bit():
    numbers = {d: np.array([1, 100], d) for d in ("int8", "uint32", "uint64", "float16", "float32")}
    numbers["float64"] = np.array([0.1, np.nan])
    others = {
        "text": pa.array(["12", "2024-01-01"]).dictionary_encode(),
        "bytes": [b"\xff", b""],
        "at": pa.array([1, None], pa.timestamp("ns", "Asia/Tokyo")),
        "day": [datetime.date(1970, 1, 2)] * 2,
        "price": [decimal.Decimal("1.50")] * 2,
        "vector": pa.array([[0.1, 0.2]] * 2, pa.list_(pa.float64(), 2)),
        "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 3), "i2")),
    }
    dataset = build(parquet({**numbers, **others}), no_shuffle=True)
    first, second = read(dataset)
    for name, values in numbers.items():
        assert same(np.array([first[name], second[name]]), values)
    assert (first["text"], second["text"], first["bytes"], second["bytes"]) == (
        "12",
        "2024-01-01",
        b"\xff",
        b"",
    )
    assert (first["at"], second["at"], dataset.schema["at"].unit) == (1, None, "ns")
    assert (first["day"], first["price"]) == (86_400_000_000, 1.5)
    assert same(first["vector"], np.array([0.1, 0.2])) and same(
        first["tensor"], np.ones((2, 3), "i2")
    )
    assert same(first["map.value"], np.int32([1])) and list(first["map.key"]) == ["k"]


def test_parquet_files_that_differ_get_a_dtype_that_holds_both():
    parquet({"n": pa.array([1], "int32")}, "in/a.parquet")
    parquet({"n": [2.5]}, "in/b.parquet")
    dataset = build("in", no_shuffle=True)
    assert column(dataset, "n") == [1, 2.5] and "dtype_widened" in findings(dataset)
    parquet({"n": [2**60]}, "in/a.parquet")
    assert "int64 in in/a.parquet, and float64 in in/b.parquet" in invalid("in")


def test_parquet_holds_images_or_their_paths():
    pixels = noise(4, 5)
    write("a.png", image_bytes(pixels))
    source = parquet({"own": [{"bytes": image_bytes(pixels), "path": None}], "file": ["a.png"]})
    (record,) = read(build(source))
    assert same(record["own"], pixels) and same(record["file"], pixels)


def test_a_gap_in_a_list_is_a_reject_and_an_odd_type_can_be_dropped():
    columns = {"xs": [[1], [None], [2]], "odd": [[["a"]]] * 3}
    assert "--type odd=drop" in invalid(parquet(columns))
    dataset = build("t.parquet", type="odd=drop", no_shuffle=True)
    assert column(dataset, "xs") == [[1], [2]] and rejects(dataset)[0]["line"] == 1


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("t.parquet", b"PAR1" + b"\0" * 50, "cut off, damaged or not Parquet"),
        ("t.jsonl", '[\n {"a": 1}\n]', "End its name in .json."),
        ("t.xlsx", b"PK\x03\x04", "workbook"),
        ("t.csv", b"PK\x03\x04\x14\0", "workbook"),
        ("t.csv", gzip.compress(b"a,b\n1,2\n", mtime=0), "End its name in .gz"),
    ],
)
def test_a_file_that_is_something_else_is_refused_by_name(name, content, said):
    message = invalid(write(name, content))
    assert name in message and said in message


def test_lists_that_stay_text_are_pointed_out_and_empty_ones_bind_no_rebuild():
    records = [{"uneven": [[1], [2, n]], "said": "[deleted]", "none": []} for n in range(2)]
    dataset = table(lines(records), "t.jsonl", output="out")
    assert column(dataset, "uneven")[0] == "[[1], [2, 0]]"
    warned = [
        one["feature"] for one in report(dataset)["findings"] if one["code"] == "kept_as_text"
    ]
    assert warned == ["uneven"] and "kept_as_text" not in findings(table("a,b\n[gone],1\n[x],2\n"))
    later = table(lines([*records, {"none": [1]}]), "t.jsonl", output="out", accept="schema_change")
    assert column(later, "none") == [[], [], [1]]


@pytest.mark.parametrize(
    ("usual", "odd", "read_as"),
    [(1, "007", 7), (1, "1,234", 1234), (1, "", None), (True, "false", False), ([1], "[3]", [3])],
)
def test_stray_text_that_is_read_as_a_value_is_a_warning(usual, odd, read_as):
    lines = "".join(json.dumps({"x": x}) + "\n" for x in (usual, usual, odd))
    dataset = table(lines, "t.jsonl")
    assert np.asarray(read(dataset)[2]["x"]).tolist() == read_as
    assert "t.jsonl, line 3" in findings(dataset)["quotes_ignored"]["message"]
    as_text = table(lines, "t.jsonl", type="x=string")
    assert column(as_text, "x")[2] == odd and "quotes_ignored" not in findings(as_text)


def test_decimals_that_become_text_say_that_they_are_respelt():
    dataset = table('{"v": 3.10}\n{"v": "3.10"}\n', "t.jsonl", type="v=string")
    assert column(dataset, "v") == ["3.1", "3.10"] and "decimals_respelt" in findings(dataset)


def test_json_lines_are_never_cut_at_commas_or_skipped_quietly():
    assert column(build(write("l.log", '{"a": 1, "b": 2}\n' * 3)), "b") == [2] * 3
    for name in "a.jsonl", "a.jsonl.1", "b.jsonl.xz", "a.jsonl.md5":
        write(f"logs/{name}", '{"a": 1}\n')
    assert "2 files, such as logs/a.jsonl.1" in findings(build("logs"))["table_skipped"]["message"]
