"""A workbook gives what the same table gives as CSV."""

import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.archives import pack_members
from tests.harness import build, column, findings, finish, invalid, read, rejects, start, write
from tests.workbooks import workbook

SORTS = ("xlsx", "xls", "ods")


def values(dataset):
    return [
        {k: getattr(v, "tolist", lambda v=v: v)() for k, v in one.items()} for one in read(dataset)
    ]


HEADER = ["id", "code", "price", "sold", "when", "remark"]
ROWS = [
    [1, "00501", 2.5, True, datetime.datetime(2026, 1, 31, 13, 45), 'two\nlines, "so"'],
    [2, "00502", "#N/A", False, datetime.datetime(1999, 12, 31), None],
    [3, "00503", "#DIV/0!", False, datetime.datetime(2000, 1, 1), "x"],
    [12345678901, "00504", 3, True, datetime.datetime(2026, 2, 1), "é"],
]
AS_CSV = """id,code,price,sold,when,remark
1,00501,2.5,TRUE,2026-01-31 13:45,"two\nlines, ""so""\"
2,00502,#N/A,FALSE,1999-12-31,
3,00503,#DIV/0!,FALSE,2000-01-01,x
12345678901,00504,3,TRUE,2026-02-01,é
"""


@pytest.mark.parametrize("since_1904", [False, True])
@pytest.mark.parametrize("sort", SORTS)
def test_a_sheet_with_notes_dates_and_errors_gives_what_its_csv_gives(sort, since_1904):
    rows = [["Sales, 2026"], [], HEADER, *ROWS[:2], [], *ROWS[2:], [], ["Checked by", 2], ["Fine"]]
    options = {"no_shuffle": True, "max_rejects": 0.5}
    dataset = build(workbook(f"t.{sort}", rows, since_1904), **options)
    plain = build(write("t.csv", AS_CSV), **options)
    assert (dataset.schema, values(dataset)) == (plain.schema, values(plain))
    assert column(dataset, "id") == [1, 2, 12345678901]
    assert [(one["line"], '"#DIV/0!"' in one["message"]) for one in rejects(dataset)] == [(7, True)]
    assert "line 10: 2 rows" in findings(dataset)["notes_skipped"]["message"]


@settings(max_examples=12)
@given(
    st.sampled_from(SORTS),
    st.lists(st.tuples(st.integers(-(10**15), 10**15), st.floats(-1e30, 1e30)), min_size=1),
)
def test_numbers_are_kept(sort, rows):
    rows = [(whole, float(f"{decimal:.15g}")) for whole, decimal in rows]
    dataset = build(workbook(f"t.{sort}", [["a", "b"], *rows]), type="b=float64", no_shuffle=True)
    assert list(zip(column(dataset, "a"), column(dataset, "b"), strict=True)) == rows


def test_a_sparse_last_record_is_no_note_and_cells_say_where_a_table_lies():
    rows = [["name", "age"], ["Ada", 36], ["Bob", 41], ["Cy"]]
    assert column(build(workbook("a.xlsx", rows), no_shuffle=True), "name") == ["Ada", "Bob", "Cy"]
    noted = workbook("b.xlsx", [*rows[:3], ["Source: a census"]])
    assert build(noted).manifest.counts.written == 2
    assert build(noted, cells="A1:B4").manifest.counts.written == 3
    beside = [["x"], ["a remark", None, "a", "b"], [None, None, 1, 2], [9, None, 3, 4]]
    dataset = build(workbook("c.xlsx", beside), cells="c2:d", no_shuffle=True)
    assert values(dataset) == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


@pytest.mark.parametrize("sort", SORTS)
def test_several_tables_ask_for_a_sheet_and_one_beside_notes_is_taken(sort):
    sheets = {"Read me": [["About"], ["Some words"]], "Empty": [], "Data": [["a"], [1], [2]]}
    dataset = build(workbook(f"a.{sort}", sheets))
    assert '"Data"' in findings(dataset)["sheet_chosen"]["message"]
    name = workbook(f"b.{sort}", sheets | {"More": [["b", "c"], [3, 4]]})
    assert '"Data", "More".\nName one with --sheet' in invalid(name)
    assert column(build(name, sheet="more"), "b") == column(build(name, sheet=4), "b") == [3]
    assert 'no sheet "Mor"' in invalid(name, sheet="Mor")


def test_the_real_workbooks(data):
    folder = data / "excel"
    for sheet, size in {"mtcars": (32, 11), "chickwts": (71, 2), "quakes": (1000, 5)}.items():
        dataset = build(folder / "datasets.xlsx", sheet=sheet)
        assert (dataset.manifest.counts.written, len(dataset.schema.features)) == size
    for sheet, first in {"arts": "David Bowie", "other": "Vera Rubin"}.items():
        new, old = (
            build(folder / name, sheet=sheet, no_shuffle=True)
            for name in ("deaths.xlsx", "deaths.xls")
        )
        assert values(new) == values(old) and new.manifest.counts.inputs == 10
        assert column(new, "Name")[0] == first
        assert [one.describe()[:4] for one in new.schema.features][2:] == [
            "int6",
            "bool",
            "time",
            "time",
        ]
    dated = build(folder / "type-me.xlsx", sheet="date_coercion", no_shuffle=True, header="yes")
    assert column(dated, "maybe a datetime?")[1:3] == ["2016-05-23", "2016-04-28 11:30:00"]


def test_workbooks_are_splits_joined_tables_and_members_and_a_rebuild_sees_an_edit():
    for name, number in {"train": 1, "test": 2}.items():
        workbook(f"d/{name}.xlsx", [["id", "a"], [number, 5]])
    more = workbook("more.ods", [["id", "b"], [1, 10], [2, 20]])
    archive = pack_members("d.zip", {one.name: one.read_bytes() for one in Path("d").iterdir()})
    dataset = build(archive, "out", join=(more, "id"))
    assert (column(dataset, "b"), column(dataset, "b", "test")) == ([10], [20])
    assert finish(start(archive, "out", join=(more, "id"))).status == "unchanged"
    workbook(more, [["id", "b"], [1, 11], [2, 20]])
    assert column(build(archive, "out", join=(more, "id")), "b") == [11]


def test_a_workbook_beside_tables_is_skipped_with_a_warning():
    write("d/jan.csv", "a\n1\n")
    workbook("d/feb.xlsx", [["a"], [2]])
    assert "feb.xlsx" in findings(build("d"))["other_data_skipped"]["message"]


@pytest.mark.parametrize("sort", SORTS)
def test_a_damaged_workbook_is_refused(sort):
    data = Path(workbook(f"t.{sort}", [["a"], [1]])).read_bytes()
    assert "is a damaged workbook" in invalid(write(f"a.{sort}", data[: len(data) // 3]))
    assert "end its name in .csv" in invalid(write(f"b.{sort}", "a\tb\n1\t2\n"))


def test_a_formula_with_no_value_and_a_stray_far_cell_are_refused():
    assert "line 2 has a formula" in invalid(workbook("a.xlsx", [["a", "b"], [1, "=A2*2"], [1, 3]]))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("b.xlsx")
    assert "1,048,576 rows and 16,384 columns" in invalid("b.xlsx")


def test_the_ranges_that_messages_give_lose_no_row():
    rows = [["Title"], ["name", "n"], *([f"r{n}", n] for n in range(120)), [], ["A note"]]
    message = findings(build(workbook("a.xlsx", rows)))["notes_skipped"]["message"]
    assert message.endswith("--cells A2:B.")
    assert build("a.xlsx", cells="A2:B").manifest.counts.written == 121
    assert "line 100" in findings(build("a.xlsx", cells="A2:B99"))["rows_beyond_cells"]["message"]
    stacked = workbook("b.xlsx", [*rows[1:4], [], ["town", "size"], ["Rome", 3]])
    assert "--cells A1:B4;" in invalid(stacked)
    assert column(build(stacked, cells="A1:B4", no_shuffle=True), "n") == [0, 1]


def test_errors_among_text_are_named_and_a_workbook_for_a_split_is_not_passed_over():
    name = workbook("d/train.xlsx", [["a", "b"], [1, "#N/A"], [2, "x"]])
    assert '"#N/A" at d/train.xlsx, line 2' in findings(build(name))["error_cells"]["message"]
    assert column(build(name, null="#N/A", no_shuffle=True), "b") == [None, "x"]
    write("d/test.csv", "a,b\n3,y\n")
    assert "--split_input" in invalid("d")
    dataset = build(split_input={"train": name, "test": "d/test.csv"})
    assert column(dataset, "a", "test") == [3]
