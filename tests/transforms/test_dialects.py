"""Tables as Spark, R, NumPy and older tools write them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import build, column, findings, invalid, read, rejects, table, write


def values(dataset):
    return {name: column(dataset, name) for name in dataset.schema}


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("n::x::s\n1::0.5::a\n2::1.5::b\n3::2.5::c\n", "delimiter"),
        ("n|~|x|~|s\r\n1|~|0.5|~|a\r\n2|~|1.5|~|b\r\n3|~|2.5|~|c\r\n", "delimiter"),
        ("  n    x s\n  1  0.5 a \n\n  2  1.5\tb\n  3  2.5 c", "delimiter"),
        ("# n x s\n1 0.5 a\n2 1.5 b\n3 2.5 c\n", "delimiter"),
        ("n,x,s\n1,0.5,'a'\n2,1.5,'b'\n3,2.5,'c'\n", "single_quotes"),
        ("# by me, you, and them\n#a,b,c\nn,x,s\n1,0.5,a\n2,1.5,b\n3,2.5,c\n", "comments_skipped"),
        ("# it's \"odd\n\nn;x;s\n1;0.5;a\n2;1.5;b\n3;2.5;c\n", "comments_skipped"),
        ('"n" "x" "s"\n"1" 1 0.5 "a"\n"5" 2 1.5 "b"\n"9" 3 2.5 "c"\n', "index_column_dropped"),
        ('"","n","x","s"\n"4",1,0.5,"a"\n"2",2,1.5,"b"\n"9",3,2.5,"c"\n', "index_column_dropped"),
        ("n\tx\ts\n1\t1\t0.5\ta\n2\t2\t1.5\tb\n3\t3\t2.5\tc\n", "index_column_dropped"),
    ],
)
def test_each_way_of_writing_gives_the_same_table(text, note, chunk_bytes):
    dataset = table(text, "t.dat", chunk_bytes=chunk_bytes)
    assert values(dataset) == {"n": [1, 2, 3], "x": [0.5, 1.5, 2.5], "s": ["a", "b", "c"]}
    assert note in findings(dataset)


@settings(max_examples=25)
@given(
    st.lists(st.text('a :"\\\n,', min_size=1, max_size=6), min_size=1, max_size=4),
    st.sampled_from([",", "::", "spaces"]),
    st.booleans(),
    st.sampled_from([9, 1 << 20]),
)
def test_quoted_cells_survive_every_notation(cells, separator, backslash, chunk_bytes):
    def enclosed(cell):
        inside = cell.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{inside if backslash else cell.replace(chr(34), chr(34) * 2)}"'

    between = "  " if separator == "spaces" else separator
    rows = [["n", "s", "t"], *([str(n), enclosed(c), enclosed(c)] for n, c in enumerate(cells))]
    options = {"delimiter": separator, "escape": "backslash" if backslash else "quote"}
    text = "".join(between.join(row) + "\n" for row in rows)
    records = table(text, chunk_bytes=chunk_bytes, quote='"', **options).numpy()
    assert [(record["s"], record["t"]) for record in records] == [(cell, cell) for cell in cells]


def test_sparks_escapes_are_detected_and_a_path_that_ends_in_a_backslash_is_not_one():
    text = 'n,s\n1,"say \\"hi\\", twice"\n2,"a \\\\ b, c"\n3,C:\\d\n'
    assert column(table(text), "s") == ['say "hi", twice', "a \\ b, c", "C:\\d"]
    assert column(table('n,s\n1,"C:\\d\\"\n2,"x"\n'), "s") == ["C:\\d\\", "x"]


def test_movielens_titles_keep_their_commas_colons_and_quotes():
    titles = ["Toy Story (1995)", "Godfather: Part II, The (1974)", '"Great" Cats (1998)']
    text = "".join(f"{n}::{title}::Drama|Crime\n" for n, title in enumerate(titles))
    assert column(table(text, "movies.dat", column_names="id,title,genres"), "title") == titles


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("s,n\nstd::vector,1\nstd::map,2\n", ["std::vector", "std::map"]),
        ("s,n\n'Tis so,1\nthe dogs',2\n", ["'Tis so", "the dogs'"]),
        (
            "s\nAda Lovelace\nAlan Turing\nGrace Hopper\n",
            ["Ada Lovelace", "Alan Turing", "Grace Hopper"],
        ),
        ("s,n\n#ff0000,1\n#00ff00,2\n", ["#ff0000", "#00ff00"]),
        ('"s","n"\nNA,1\nDE,2\n', ["NA", "DE"]),
    ],
)
def test_text_that_only_looks_like_a_dialect_stays_text(text, cells):
    assert column(table(text), "s") == cells


def test_a_header_may_start_with_a_hash():
    assert values(table("# made today\n#id,x\n1,2\n3,4\n")) == {"#id": [1, 3], "x": [2, 4]}
    text = "# name,city\nada,rome\nbob,oslo\n"
    assert "--skip_lines 1 if it is a comment" in invalid(write("t.csv", text))
    assert values(table(text, skip_lines=1)) == {"ada": ["bob"], "rome": ["oslo"]}
    assert column(table(text, skip_lines=0), "city") == ["rome", "oslo"]


def test_rs_bare_na_is_missing_and_a_quoted_one_is_text():
    text = '"","x","g"\n"1",1,"a"\n"2",2,NA\n"3",NA,"NA"\n"7",4,""\n'
    assert values(table(text)) == {"x": [1, 2, None, 4], "g": ["a", None, "NA", None]}
    named = table('"mpg" "cyl"\n"Fiat 128" 32.5 4\n"Valiant" 18 6\n')
    assert column(named, "column_1") == ["Fiat 128", "Valiant"]
    assert named.schema.identifiers == ("column_1",) and column(named, "cyl") == [4, 6]


def test_some_single_quotes_get_a_warning_whose_remedy_works():
    text = "n,s\n1,'no checking'\n2,none\n3,'a lot'\n"
    assert '--quote "\'"' in findings(table(text))["single_quotes_kept"]["message"]
    assert column(table(text, quote="'"), "s") == ["no checking", "none", "a lot"]


@pytest.mark.parametrize(
    ("mark", "flag"), [(":", ":"), ("~", "'~'"), (" ", "spaces"), ("\x01", "'\\x01'")]
)
def test_one_column_that_splits_evenly_is_a_question(mark, flag):
    text = "a b\nx y\nz w\n".replace(" ", mark)
    assert f"give --delimiter {flag}." in invalid(write("t.csv", text))
    assert values(table(text, delimiter=flag.strip("'"))) == {"a": ["x", "z"], "b": ["y", "w"]}
    assert len(table(text, delimiter=",").schema.features) == 1


def test_numbers_with_spaces_between_them_are_a_list_if_a_type_asks():
    text = "y,pixels\n0,178 189 213\n1,3 0 12\n2,7 7 x\n3,\n"
    dataset = table(text, type="pixels=int64", max_rejects=1)
    assert column(dataset, "pixels") == [[178, 189, 213], [3, 0, 12], None]
    assert [one["line"] for one in rejects(dataset)] == [4]
    again = table(text, schema=dataset.path, max_rejects=1)
    assert column(again, "pixels") == column(dataset, "pixels")


@pytest.mark.parametrize("marks", [1, 5, 60])
def test_a_repeated_mark_names_null(marks):
    text = "n,x\n" + "".join(f"{n},{'*****' if n < marks else n}\n" for n in range(100))
    dataset = table(text, header="yes")
    said = rejects(dataset)[0] if marks == 1 else findings(dataset)["numbers_as_text"]
    assert "--null='*****'" in said["message"]
    assert column(table(text, null="*****"), "x") == [None] * marks + list(range(marks, 100))


def test_a_list_of_classes_names_integer_labels():
    source, names = write("t.csv", "n,y\n0,2\n1,0\n2,2\n"), {"y": write("c.txt", "a\nb\nc\n")}
    dataset = build(source, target="y", classes=names, no_shuffle=True)
    assert dataset.schema["y"].classes == ("a", "b", "c")
    assert [record["y"] for record in read(dataset)] == [2, 0, 2]
    write("t.csv", "n,y\n0,3\n1,1\n")
    assert "--first_id 1" in invalid(source, target="y", classes=names)
    assert column(build(source, classes=names, first_id=1, no_shuffle=True), "y") == [3, 1]
    write("c.txt", "3\n1\n")  # the labels themselves
    assert column(build(source, classes=names, no_shuffle=True), "y") == [0, 1]
    write("c.txt", "a\n\nc\nd\ne\n")
    assert "blank line" in invalid(source, classes=names)


@pytest.mark.parametrize("count", [1, 300])  # Arrow reads the longer JSON
def test_a_number_that_marks_missing_values_does_so_in_any_spelling(count):
    rows = [("-999", "-999.00"), ("1", "0.5")] * count
    as_json = "".join(f'{{"n": {n}, "x": {x}}}\n' for n, x in rows)
    as_csv = "n,x\n" + "".join(f"{n},{x}\n" for n, x in rows)
    for text, name in (as_json, "t.jsonl"), (as_csv, "t.csv"):
        found = values(table(text, name, null="-999"))
        assert found == {"n": [None, 1] * count, "x": [None, 0.5] * count}


@pytest.mark.parametrize("chunk_bytes", [4, 1 << 20])
def test_pandas_empty_cell_in_a_table_of_one_column_is_a_record(chunk_bytes):
    text = 'x\n""\n1.5\n\n""\n2.5\n'
    assert column(table(text, chunk_bytes=chunk_bytes), "x") == [None, 1.5, None, 2.5]


def test_wekas_escapes_and_late_quotes_get_the_warning():
    text = "n,s\n" + "0,cat\n" * 300 + "1,'it\\'s'\n"
    assert "single_quotes_kept" in findings(table(text))
    assert column(table(text, quote="'"), "s")[-1] == "it's"


def test_names_from_a_comment_are_shown():
    said = findings(table("# simulation results\n0 0.5\n1 1.5\n"))["header_in_comment"]
    assert '"simulation results"' in said["message"]


def test_rs_row_names_of_text():
    genes = {"column_1": ["g0", "g1"], "a": [1, 2], "b": [0.5, 1.5]}
    assert values(table("a\tb\ng0\t1\t0.5\ng1\t2\t1.5\n")) == genes
    assert column(table('"a" "b"\n"r0" "x 0" "y"\n"r1" "x 1" "z"\n'), "a") == ["x 0", "x 1"]


def test_a_list_that_reads_as_thousands_is_a_warning_unless_another_cell_settles_it():
    text = "y,p\n" + "0,100 200\n" * 200
    assert findings(table(text, type="p=int64"))["thousands_marked"]["severity"] == "warning"
    assert column(table(text + "1,1 2 3\n", type="p=int64"), "p")[-2:] == [[100, 200], [1, 2, 3]]
