"""From cells to typed features."""

import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import (
    build,
    column,
    examples,
    findings,
    invalid,
    read,
    rejects,
    same,
    table,
    write,
)
from transforms.core.batch import Spelling
from transforms.parsing.forms import Form, classify
from transforms.parsing.plain import plain_text
from transforms.parsing.values import convert


def cells(*values, **options):
    return table("n,x\n" + "".join(f'{n},"{v}"\n' for n, v in enumerate(values)), **options)


@pytest.mark.parametrize("chunk_bytes", [4, 1 << 20])
@pytest.mark.parametrize(
    ("written", "dtype", "expected"),
    [
        (["1", "-2", "+5", "0"], "int64", [1, -2, 5, 0]),
        ([2**63 - 1, -(2**63), 2**53 + 1, ""], "int64", [2**63 - 1, -(2**63), 2**53 + 1, None]),
        ([2**63, 1], "string", [str(2**63), "1"]),
        (["1", "NA", "?", "null", "nan"], "int64", [1, None, None, None, None]),
        (["1", "2.5", "1e3", ".5", "-inf"], "float32", [1, 2.5, 1000, 0.5, -math.inf]),
        (["16777216", "0.5"], "float32", [16777216, 0.5]),
        (["16777217", "0.1"], "float64", [16777217, 0.1]),
        (["1e39", "1"], "float64", [1e39, 1]),
        (["\u22121.5", "2"], "float32", [-1.5, 2]),
        (["TRUE", "false", "True", ""], "bool", [True, False, True, None]),
        (["1", "2", "3", "00501"], "string", ["1", "2", "3", "00501"]),
        (["0x10", "0x11"], "string", ["0x10", "0x11"]),
        (["NA", "DE", " x "], "string", ["NA", "DE", " x "]),
        (["2020-01-02", "1-2"], "string", ["2020-01-02", "1-2"]),
        (["", ""], "string", [None, None]),
        (["[1, 2]", "[]", "", "[3]"], "int64", [[1, 2], [], None, [3]]),
        (["[0.5, 2]", "[1 3.5]"], "float32", [[0.5, 2], [1, 3.5]]),
        (["[0.1, 1e9]", "[]", ""], "float64", [[0.1, 1e9], [], None]),
        (["[a]", "[b]"], "string", ["[a]", "[b]"]),
    ],
)
def test_a_columns_type_suits_all_its_cells(written, dtype, expected, chunk_bytes):
    dataset = cells(*written, chunk_bytes=chunk_bytes)
    assert dataset.schema["x"].dtype == dtype
    assert column(dataset, "x") == expected


def test_the_last_row_counts_as_much_as_the_first():
    assert column(cells(*range(5000), 0.5, chunk_bytes=2000), "x")[-2:] == [4999, 0.5]


def test_a_few_words_among_numbers_are_rejects_and_more_make_text():
    dataset = cells(*range(198), "12 pcs", "#DIV/0!")
    assert dataset.schema["x"].dtype == "int64"
    assert rejects(dataset)[0] == {
        "source": "t.csv",
        "line": 200,
        "reason": "wrong_type",
        "message": 'Column "x": "12 pcs" is not an integer. Fix the cell, or read the column as '
        "text with --type x=string.",
    }
    dataset = cells(*range(197), "a", "b", "c")
    assert dataset.schema["x"].dtype == "string"
    assert "line 199" in findings(dataset)["numbers_as_text"]["message"]


def test_float32_is_rounded_once_and_lost_digits_are_noted():
    dataset = cells("0.5", "1.00000005960464477539062500001")
    assert column(dataset, "x")[1] == np.nextafter(np.float32(1), np.float32(2))
    message = findings(dataset)["precision_lost"]["message"]
    assert "line 3" in message and "--type x=float64" in message
    assert "precision_lost" not in findings(cells("17.240000", "1234.567", "0.1", "nan"))
    assert "precision_lost" in findings(cells("1e-50", "0.5"))
    assert "integer_rounded" in findings(cells(2**53 + 1, "0.5"))


@pytest.mark.parametrize(
    ("declared", "written", "expected", "rejected"),
    [
        ("int64", ["007", "3.0", "3.5", 2**63], [7, 3], 2),
        ("float32", ["1", "1e39", "inf"], [1, math.inf], 1),
        ("float64", ["0.1", "x", "y"], [0.1], 2),
        ("bool", ["1", "0", "TRUE", "2"], [True, False, True], 1),
        ("string", ["1.50", "NA"], ["1.50", "NA"], 0),
        ("bytes", ["é", ""], ["é".encode(), None], 0),
        ("float64", ["[0.1]", "[2, 3]", "[x]"], [[0.1], [2, 3]], 1),
    ],
)
def test_a_declared_type_rejects_what_it_cannot_hold(declared, written, expected, rejected):
    dataset = cells(*written, type={"x": declared}, max_rejects=1)
    assert column(dataset, "x") == expected
    assert len(rejects(dataset)) == rejected


def test_null_replaces_the_usual_words_in_every_column():
    dataset = table("n,s\n1,NA\n-999,-999\n3,x\n", null="-999")
    assert [list(record.values()) for record in read(dataset)] == [
        [1, "NA"],
        [None, None],
        [3, "x"],
    ]


def test_a_missing_value_is_an_absent_key():
    assert ["x" in stored for stored in examples(cells("0", ""))] == [True, False]


def test_classes_are_sorted_and_come_only_from_written_records():
    dataset = table("v,y\n1,b\n2,10\n3,9\n4,a\noops,ghost\n", target="y")
    assert dataset.schema["y"].classes == ("9", "10", "a", "b")
    assert column(dataset, "y") == [3, 1, 0, 2]
    assert cells("10", "2", "2.0", "NA", type={"x": "class"}).schema["x"].classes == ("2", "10")


@pytest.mark.parametrize(
    ("values", "classes"), [([2, 0, 1, 0], 3), ([1, 2, 3], None), ([0, 2], None)]
)
def test_a_numeric_target_keeps_its_values(values, classes):
    dataset = cells(*values, target="x")
    assert (column(dataset, "x"), dataset.schema["x"].num_classes) == (values, classes)


def test_a_record_without_its_target_is_a_reject():
    dataset = cells("a", "", "b", target="x")
    assert [(r["line"], r["reason"]) for r in rejects(dataset)] == [(3, "missing_target")]
    assert not dataset.schema["x"].optional


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (f"{2**60 + 1},true", np.int64([2**60 + 1, 1])),
        ("1,0.1", np.float32([1, 0.1])),
        ("16777217,0.1", np.float64([16777217, 0.1])),
    ],
)
def test_a_pack_takes_the_first_type_that_suits(row, expected):
    assert same(read(table(f"a,b\n{row}\n", pack="v=a,b"))[0]["v"], expected)


def test_a_gap_in_a_pack_is_nan_and_a_finding():
    dataset = table("a,b\n1,\n2,3\n", pack="v=b,a")
    np.testing.assert_array_equal(column(dataset, "v"), [[np.nan, 1], [3, 2]])
    assert '"b" at t.csv, line 2' in findings(dataset)["missing_in_pack"]["message"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            {"target": "prise"},
            'no column "prise". Did you mean "price"?\nUse one of: "id", "price"',
        ),
        ({"type": "nope=int64"}, '--type: t.csv has no column "nope"'),
        ({"key": "nope"}, '--key: t.csv has no column "nope"'),
        ({"pack": "v=id,nope"}, '--pack: t.csv has no column "nope"'),
        ({"pack": "v=id,price"}, "no one type holds"),
        ({"pack": "v=price..id"}, "runs backwards"),
        ({"pack": "v=price,name"}, 'line 2 has "a"'),
        ({"pack": "v=price", "target": "price"}, "Leave it out of the pack"),
        ({"pack": "name=price"}, 'Two features would be named "name"'),
        ({"target": "id", "type": "id=drop"}, "is dropped"),
        ({"resize": "8x8"}, "the input has none"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(options, said):
    assert said in invalid(write("t.csv", f"id,price,name\n{2**60},0.5,a\n"), **options)


def test_a_name_that_collides_with_a_key_of_ours_is_an_error():
    assert '"age_present"' in invalid(write("t.csv", "age,age_present\n1,1\n,0\n"))


CELLS = st.text("0123456789-+.,eE ", min_size=1, max_size=5) | st.sampled_from(
    ["NA", "true", "inf", "x.jpg", "[1]", "9" * 19, "1e999", "-0", "0", "0.0", "1.50"]
)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.lists(st.none() | CELLS, min_size=1, max_size=5), st.sampled_from([".", ",", ""]))
def test_a_cell_means_the_same_whatever_its_neighbours(written, decimal):
    def meaning(values):
        array, spelling = pa.array(values, pa.string()), Spelling(decimal)
        converted = [convert(array, dtype, spelling) for dtype in ("int64", "float32", "float64")]
        columns = [
            plain_text(array, spelling),
            *(one.values.cast(pa.string()) for one in converted),
        ]
        numbers = classify(array, spelling).where(Form.INTEGER, Form.HUGE, Form.DECIMAL)
        return list(zip(numbers, *(one.to_pylist() for one in columns), strict=True))

    assert meaning(written) == [meaning([cell])[0] for cell in written]


@settings(max_examples=200)
@given(st.floats(-1e7, 1e7), st.integers(1, 12))
def test_lost_digits_are_noted_exactly_when_printing_differs(value, digits):
    text = f"{value:.{digits}g}"
    lost = float(str(np.float32(text))) != float(text)
    assert (convert(pa.array([text]), "float32", Spelling()).rounded == 0) == lost


def test_a_class_that_loses_a_zero_is_noted_and_a_list_keeps_it():
    source = write("t.csv", "n,y\n1,3.1\n2,10\n3,3.10\n")
    merged = build(source, type="y=class")
    assert merged.schema["y"].classes == ("3.1", "10")
    said = findings(merged)["classes_as_numbers"]["message"]
    assert '"3.10" is the class "3.1" at t.csv, line 4' in said
    kept = build(source, type="y=class", classes={"y": write("y.txt", "3.1\n3.10\n10\n")})
    assert [record["y"] for record in sorted(kept.numpy(), key=lambda x: x["n"])] == [0, 2, 1]
    assert "classes_as_numbers" not in findings(kept)
    assert "classes_as_numbers" not in findings(table("y\n1.0\n10.0\n0.5\n", type="y=class"))


def test_classes_with_decimal_commas_can_be_listed_as_they_are_spelt():
    source = write("t.csv", "n;y\n1;3,1\n2;10\n3;3,10\n")
    assert "classes_as_numbers" in findings(build(source, type="y=class"))
    kept = build(source, type="y=class", classes={"y": write("y.txt", "3,1\n3,10\n10\n")})
    assert [record["y"] for record in sorted(kept.numpy(), key=lambda x: x["n"])] == [0, 2, 1]


@pytest.mark.parametrize("value", ["{}", "[{}]"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_classes_that_are_json_decimals_are_noted_and_quotes_keep_them(value, quote):
    cells = (value.format(quote + name + quote) for name in ("3.1", "3.10"))
    source = write("t.jsonl", "".join(f'{{"y": {cell}}}\n' for cell in cells))
    dataset = build(source, type="y=class")
    assert dataset.schema["y"].classes == (("3.1", "3.10") if quote else ("3.1",))
    assert ("decimals_respelt" in findings(dataset)) == (not quote)


def test_a_note_on_a_joined_cell_names_its_table():
    left = write("l.csv", "id,n\na,1\nb,2\n")
    right = write(
        "r.csv", "id,y,when\nb,3.10,2026-01-02 03:04:05.1234567\na,3.2,2026-01-03 00:00\n"
    )
    found = findings(build(left, join={"path": right, "key": "id"}, type="y=class"))
    for code in "classes_as_numbers", "time_rounded":
        assert "r.csv, in the row joined to l.csv, line 3" in found[code]["message"]
