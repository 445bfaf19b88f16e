"""`--join`, with a dict as the oracle."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import open_dataset
from tests.harness import (
    build,
    column,
    command,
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
from transforms.core import limits, work_sizes


def photos(*paths):
    for number, path in enumerate(paths):
        write(f"photos/{path}", image_bytes(noise(2, 2, seed=number)))
    return "photos"


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 12) | st.none(), max_size=30),
    st.dictionaries(st.integers(1, 12), st.integers(-5, 5) | st.none()),
    st.sampled_from([30, 1 << 20]),
    st.sampled_from([300, 64 << 20]),
    st.booleans(),
)
def test_a_join_gives_what_a_dict_gives_however_the_work_is_cut(
    keys, rows, chunk_bytes, held, on_cluster
):
    keys, rows = [0, *keys], {0: 9, **rows}

    def text(header, pairs):
        return header + "".join(f"{a},{b}\n" for a, b in pairs).replace("None", "")

    source = write("t.csv", text("n,k\n", enumerate(keys)))
    join = [(write("j.csv", text("k,v\n", rows.items())), "k")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(work_sizes, "JOINED_BYTES", held)
        dataset = build(source, join=join, chunk_bytes=chunk_bytes, on_cluster=on_cluster)
    found = {record["n"]: record["v"] for record in read(dataset)}
    assert found == {n: rows.get(key) for n, key in enumerate(keys)}
    assert shard_bytes(dataset) == shard_bytes(build(source, join=join))
    said = findings(dataset)
    for code, count in (
        ("no_partner", sum(k not in rows for k in keys)),
        ("rows_unused", len(rows.keys() - keys)),
    ):
        assert f" {count} r" in said[code]["message"] if count else code not in said


@pytest.mark.parametrize(
    ("part", "cell"), [("stem", "{}"), ("name", "{}.png"), ("path", ".\\{}.png")]
)
def test_files_get_their_labels_from_a_table_that_may_lie_among_them(part, cell):
    rows = "".join(f"{cell.format(name)},{breed}\n" for name, breed in ["bx", "ay", "zy"])
    join = write("photos/labels.csv", "id,breed\n" + rows), f"{part}=id"
    dataset = build(photos("a.png", "b.png", "c.png"), join=join, target="breed", max_rejects=1)
    assert {r["path"]: r["breed"] for r in read(dataset)} == {"a.png": 1, "b.png": 0}
    assert dataset.schema.identifiers == ("path", "id") and dataset.schema["id"].dtype == "string"
    assert [one["source"] for one in rejects(dataset)] == ["photos/c.png"]
    assert findings(dataset)["rows_unused"]["severity"] == "warning"


def test_class_folders_for_training_beside_a_flat_folder_with_a_table():
    photos("train/a/0.png", "train/b/1.png", "val/images/2.png", "val/images/3.png", "test/4.png")
    join = write("val.txt", "2.png\tb\n3.png\ta\n"), "name=file"
    dataset = build("photos", join=join, column_names="file,label", no_shuffle=True)
    found = {split: column(dataset, "label", split) for split in dataset.splits}
    assert found == {"train": [0, 1], "val": [1, 0], "test": [None]}
    write("val.txt", "0.png\tb\n")
    assert "labels_replaced" in findings(build("photos", join=join, column_names="file,label"))


def test_each_table_keeps_its_own_spelling_paths_and_types():
    write("other/p/a.png", image_bytes(noise(2, 2)))
    write("other/j.csv", "k;price;photo;n\n1;1.234,5;p/a.png;7\n2;0,25;p/a.png;8\n")
    pq.write_table(pa.table({"N": pa.array([7, 8], pa.uint8()), "v": [[1.5], []]}), "k.parquet")
    write("l.json", json.dumps([{"k": 1, "code": "12"}, {"k": 2, "code": "13"}]))
    join = [("other/j.csv", "k"), ("k.parquet", "j.n=n"), ("l.json", "k")]
    dataset = table("n,k,x\n0,2,1.5\n1,1,2.5\n", join=join)
    found = {name: column(dataset, name) for name in ("x", "price", "j.n", "v", "code")}
    assert found == {
        "x": [1.5, 2.5],
        "price": [0.25, 1234.5],
        "j.n": [8, 7],
        "v": [[], [1.5]],
        "code": ["13", "12"],
    }
    assert dataset.schema["photo"].kind == "image" and "columns_renamed" in findings(dataset)


def test_a_repeated_key_names_both_lines():
    join = write("j.csv", "k,v\n1,a\n2,b\n\n1,c\n"), "k"
    assert "j.csv, line 2 and line 5" in invalid(write("t.csv", "k,n\n2,0\n"), join=join)


def test_numbers_match_in_any_spelling_and_say_so_but_two_spellings_stay_apart():
    join = write("j.csv", "k,v\n7,a\n08,b\n8,c\n"), "k"
    dataset = table("n,k\n0,007\n1,7.0\n2,08\n3,8\n4,008\n", join=join)
    assert column(dataset, "v") == ["a", "a", "b", "c", None]
    assert '"007" and "7"' in findings(dataset)["keys_respelt"]["message"]
    assert '"008"' in findings(dataset)["no_partner"]["message"]


def test_mistakes_are_named():
    source, other = write("t.csv", "k,n\na,0\n"), write("j.csv", "id,v\nA,1\nb\nC,2\n")
    assert 'j.csv has no column "k"' in invalid(source, join=(other, "k"))
    assert 'like "a", and the table\'s are like "A"' in invalid(source, join=(other, "k=id"))
    assert "there is no file" in invalid(source, join=("nothing.csv", "k"))
    assert (
        "line 3"
        in findings(table("k,n\nA,0\n", join=(other, "k=id")))["rows_unreadable"]["message"]
    )
    assert refused(write("t.jsonl", "x\n"), join=(other, "k=id")).counts.rejected == 1


def test_an_edit_to_the_table_gives_a_new_version_and_moves_no_record():
    source = write("t.csv", "k,n\n" + "".join(f"{n % 5},{n}\n" for n in range(40)))
    options = {"join": ("j.csv", "k"), "splits": "train=0.5,test=0.5", "output": "out"}
    tests = []
    for word in "old", "new":
        write("j.csv", "k,v\n" + "".join(f"{k},{word}{k}\n" for k in range(5)))
        tests.append(column(build(source, **options), "n", "test"))
        assert finish(start(source, **options)).status == "unchanged"
    assert tests[0] == tests[1] and column(open_dataset("out"), "v")[0].startswith("new")


def test_a_function_gets_the_joined_columns_from_a_config_file():
    write("c/t.csv", "k,n\n1,2\n")
    write("c/j.dat", "1::5\n")
    write("c/f.py", "def f(row):\n    return {'sum': row['n'] + row['v']}\n")
    config = "input: t.csv\ntransform: f.py:f\njoin: {path: j.dat, key: k, column_names: [k, v]}\n"
    assert column(build(config=write("c/c.yaml", config)), "sum") == [7]


@pytest.mark.slow
def test_the_command_joins_twice_on_beam():
    write("t.csv", "k,n\n1,2\n2,3\n")
    joins = (
        "--join",
        write("a.csv", "k,m\n2,4\n1,5\n"),
        "k",
        "--join",
        write("b.csv", "m,s\n5,x\n"),
        "m",
    )
    done = command("build", "--input", "t.csv", "--output", "out", "--no_shuffle", *joins)
    assert done.returncode == 0, done.stderr
    assert column(open_dataset("out"), "s") == ["x", None]


def test_files_of_one_name_in_two_splits_get_a_warning():
    join = write("j.csv", "id,y\n1,a\n2,b\n"), "stem=id"
    dataset = build(photos("train/1.png", "train/2.png", "test/1.png"), join=join)
    assert "j.csv, line 2" in findings(dataset)["row_shared"]["message"]


def test_parquets_times_match_those_in_text():
    days = pa.array([0, 86_400 + 3600], pa.timestamp("s")).cast(pa.timestamp("us"))
    pq.write_table(pa.table({"k": days}), "t.parquet")
    join = write("j.csv", "k,v\n1970-01-02 01:00:00,2\n1970-01-01,1\n"), "k"
    assert column(build("t.parquet", join=join, no_shuffle=True), "v") == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_large_metadata_gives_the_bytes_that_small_metadata_gives(name, on_cluster, monkeypatch):
    photos("train/a.png", "train/b.png", "train/c.png", "train/m.png", "test/a.png")
    rows = [
        ("b.png", 1, "m.png"),
        ("a.png", 2, "m.png"),
        ("gone.png", 3, "m.png"),
        ("a.png", 4, ""),
    ]
    for split, own in ("train", rows), ("test", [("a.png", 5, "")]):
        frame = pd.DataFrame(own, columns=["file_name", "n", "mask_file_name"]).replace("", None)
        as_json = frame.to_json(orient="records", lines=True)
        write(f"photos/{split}/{name}", frame.to_csv(index=False) if "csv" in name else as_json)
    small = build("photos", max_rejects=1)
    monkeypatch.setattr(limits, "HELD_METADATA_BYTES", 0)
    large = build("photos", max_rejects=1, chunk_bytes=40, on_cluster=on_cluster)
    assert shard_bytes(large) == shard_bytes(small) and large.schema == small.schema
    assert rejects(large) == rejects(small) and large.manifest.counts == small.manifest.counts
    assert {*column(large, "n")} == {1, 2, 4, None} and "not_in_metadata" in findings(large)


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("is_table_json", [False, True])
def test_json_decimals_as_keys_are_noted_and_quotes_keep_them(is_table_json, quote):
    lines = write("j.jsonl", f'{{"k": {quote}3.10{quote}, "j": 1}}\n')
    cells = write("c.csv", "k,c\n3.1,1\n3.10,2\n")
    source, table = (cells, lines) if is_table_json else (lines, cells)
    dataset = build(source, join={"path": table, "key": "k"})
    assert ("decimals_respelt" in findings(dataset)) == (not quote)
    if quote:
        assert [record["c"] for record in dataset.numpy() if record.get("j")] == [2]
    else:
        assert "j.jsonl, line 1" in findings(dataset)["decimals_respelt"]["message"]
