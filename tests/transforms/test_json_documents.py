"""JSON documents that hold a table, with pandas as the writer."""

import gzip
import json
import tracemalloc

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.storage import locate
from tests.harness import build, column, findings, invalid, rejects, table, write
from transforms.core.errors import InvalidInput
from transforms.sources import InputFile, json_documents
from transforms.sources.json_cursor import Cursor

FRAME = pd.DataFrame({"n": [5, 6, 7], "x": [0.5, None, 2.0], "s": ["a", "]\n,", "é"]})
VALUES = {"n": [5, 6, 7], "x": [0.5, None, 2.0], "s": ["a", "]\n,", "é"]}


def values(dataset):
    return {name: column(dataset, name) for name in dataset.schema}


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["records", "split", "columns", "index", "table"])
def test_each_of_pandas_shapes_is_the_table(orient, indent):
    text = FRAME.to_json(
        orient=orient, indent=indent, **({"index": False} if orient == "table" else {})
    )
    assert values(table(text, "t.json", chunk_bytes=20)) == VALUES


@pytest.mark.parametrize("orient", ["split", "columns", "index"])
def test_an_index_that_is_no_row_count_is_kept(orient):
    text = FRAME.set_axis([10, 3, 44]).to_json(orient=orient)
    assert values(table(text, "t.json")) == {"index": [10, 3, 44], **VALUES}


def test_an_index_beside_a_column_of_that_name():
    text = pd.DataFrame({"index": [7, 8]}, [4, 2]).to_json()
    assert values(table(text, "t.json")) == {"level_0": [4, 2], "index": [7, 8]}


def test_keys_that_could_be_rows_or_columns_are_a_question():
    text = FRAME.set_axis(["p", "q", "r"]).to_json(orient="index")
    assert "--orient index" in invalid(write("t.json", text))
    assert values(table(text, "t.json", orient="index")) == {"index": ["p", "q", "r"], **VALUES}


def test_lists_of_columns_and_of_rows():
    assert values(table(json.dumps(VALUES), "t.json")) == VALUES
    assert values(table(FRAME.to_json(orient="values"), "t.json", column_names="n,x,s")) == VALUES
    source = write("t.json", '[["a", "b"], [1, 2]]')
    assert "--header yes" in invalid(source)
    assert values(build(source, header="yes")) == {"a": [1], "b": [2]}


def test_an_object_with_one_array_says_what_it_leaves_out():
    text = json.dumps({"v": 1, "rows": [{"a": 1}, 7, {"a": 3}], "tags": ["x"]})
    dataset = build(
        write("t.json.gz", gzip.compress(text.encode())), no_shuffle=True, max_rejects=1
    )
    assert column(dataset, "a") == [1, 3] and rejects(dataset)[0]["line"] == 1
    assert '"rows". Left out: "v", "tags"' in findings(dataset)["json_shape"]["message"]
    assert column(table(text, "t.json", limit=1), "a") == [1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"a": 1, "b": 2}', "not a table"),
        ('{"images": [{"a": 1}], "annotations": [{"b": 1}]}', "several arrays of objects"),
        ('{"db": {"host": "x"}, "log": {"level": 3}}', "not a table"),
        ("[1, 2, 3]", "not a table"),
        ('[\n{"a": 1},\n{"a": 2', "line 3: this is not valid JSON"),
        ('[{"a": 1}]\n[{"a": 2}]', "line 2: this is not valid JSON"),
        ('{"a":' * 200 + "1" + "}" * 200, "not a table"),
        ("[" * 100_000, "nested too deep"),
        ('[{"page": 1}, [{"a": 1}]]', "item 1 is an array"),
        ('{"data": [], "errors": [{"code": 1}]}', "not a table"),
        ('{"2019": {"US": 1}, "2020": {"US": 2}}', "--orient columns"),
    ],
    ids=range(11),
)
def test_any_other_document_is_refused_by_name(text, said):
    message = invalid(write("t.json", text))
    assert "t.json" in message and said in message


def test_json_lines_may_be_named_json_even_where_a_part_has_one_row():
    write("d/part-00000.json", '{"a": 1, "b": [{"c": 1}]}\n')
    write("d/part-00001.json", '{"a": 2, "b": [{"c": 1}]}\n{"a": 3, "b": [{"c": 1}]}\n')
    assert column(build("d", no_shuffle=True), "a") == [1, 2, 3]


@given(
    st.lists(
        st.recursive(
            st.integers() | st.floats(allow_nan=False) | st.text() | st.none(),
            st.lists,
            max_leaves=4,
        )
    ),
    st.integers(1, 9) | st.integers(10, 500),
)
def test_the_cursor_agrees_with_pythons_parser_wherever_blocks_end(items, size):
    text = json.dumps(items, indent=1)
    cursor = Cursor((text[at : at + size] for at in range(0, len(text), size)), "t.json")
    assert [(value, json.loads(own)) for value, own in cursor.values()] == [(x, x) for x in items]
    cursor.require_end()


@pytest.mark.parametrize("end", [",]", ",,{}]", " {}]", ",{", ","])
def test_the_cursor_refuses_a_list_with_a_wrong_comma(end):
    with pytest.raises(InvalidInput, match=r"t\.json, line 2: this is not valid"):
        list(Cursor(iter(["[{},{},\n{}" + end]), "t.json").values())


@pytest.mark.slow
@pytest.mark.parametrize("orient", ["records", "columns"])
def test_a_document_is_not_held_whole(orient):
    peaks = []
    for rows in 60_000, 120_000:
        frame = pd.DataFrame({"a": ["x" * 200] * rows, "b": ["y" * 200] * rows})
        file = locate(write("t.json", frame.to_json(orient=orient)))
        tracemalloc.start()
        _, records = json_documents.records_of(
            InputFile(file, "t.json", "t.json", file.stat().size)
        )
        assert sum(1 for _ in records) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] * 1.3
