"""Tables as people save them."""

import bz2
import csv
import gzip
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import build, column, findings, invalid, read, rejects, shard_bytes, table, write
from transforms.sources.csv.scanner import Scanner, Syntax

CLEAN = 'name,size,price\nAnn,3,1.5\n"Bo, Jr.",14,2.25\nCy,,1000.5\nDi,7,4\n'
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no last line end": CLEAN.rstrip(),
    "tabs": "name\tsize\tprice\nAnn\t3\t1.5\nBo, Jr.\t14\t2.25\nCy\t\t1000.5\nDi\t7\t4\n",
    "pipes": "name|size|price\nAnn|3|1.5\nBo, Jr.|14|2.25\nCy||1000.5\nDi|7|4\n",
    "decimal commas": "name;size;price\nAnn;3;1,5\nBo, Jr.;14;2,25\nCy;;1.000,5\nDi;7;4\n",
    "thousands": CLEAN.replace("1000.5", '"1,000.5"'),
    "sep line": "sep=,\n" + CLEAN,
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,\nExported by,Ann,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nCy", '\n\n,,\n  \n"","",""\nCy') + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "spaces": 'name , size, price\n Ann, 3, 1.5 \n "Bo, Jr." , 14, 2.25\nCy, , 1000.5\nDi, 7, 4\n',
    "all quoted": '"name","size","price"\n"Ann","3","1.5"\n"Bo, Jr.","14","2.25"\n'
    '"Cy","","1000.5"\n"Di","7","4"',
    "column order": 'price,name,size\n1.5,Ann,3\n2.25,"Bo, Jr.",14\n1000.5,Cy,\n4,Di,7\n',
    "pandas index": ',name,size,price\n0,Ann,3,1.5\n1,"Bo, Jr.",14,2.25\n2,Cy,,1000.5\n3,Di,7,4\n',
    "number spellings": CLEAN.replace("1.5", "+1.50")
    .replace("Cy,", "Cy,NA")
    .replace(",4\n", ",4.0\n"),
}


@pytest.mark.parametrize("chunk_bytes", [9, 1 << 20])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_it_was_saved_gives_the_clean_files_shards(form, chunk_bytes):
    options = {"splits": "train=0.5,test=0.5", "chunk_bytes": chunk_bytes}
    clean = shard_bytes(build(write("t.csv", CLEAN), **options))
    assert shard_bytes(build(write("t.csv", SAVED[form]), **options)) == clean


def test_the_clean_file_reads_back():
    assert read(table(CLEAN))[1:3] == [
        {"name": "Bo, Jr.", "size": 14, "price": 2.25},
        {"name": "Cy", "size": None, "price": 1000.5},
    ]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        (".gz", gzip.compress),
        (".bz2", bz2.compress),
        (".zst", lambda b: pa.compress(b, "zstd", True)),
    ],
)
def test_compressed_tables_are_read_whole_or_not_at_all(suffix, compress):
    packed = compress(("n\n" + "".join(f"{n * n}\n" for n in range(3000))).encode())
    assert column(table(packed, f"t.csv{suffix}", chunk_bytes=5000), "n") == [
        n * n for n in range(3000)
    ]
    assert "cut off" in invalid(write(f"cut.csv{suffix}", packed[: len(packed) // 2]))


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_asked_for_and_never_guessed(encoding, chunk_bytes):
    source = write("t.csv", "name,n\nZoë,1\nÅsa,2\n".encode(encoding))
    message = invalid(source, chunk_bytes=chunk_bytes)
    assert "t.csv" in message and "--encoding" in message
    dataset = build(source, encoding=encoding, no_shuffle=True, chunk_bytes=chunk_bytes)
    assert column(dataset, "name") == ["Zoë", "Åsa"]


def python_records(text):
    """The line on which each record that is not blank starts, and its cells."""
    reader, line, found = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True), 0, []
    for row in reader:
        if any(row):
            found.append((line, row))
        line = reader.line_num
    return found


@pytest.mark.slow
@settings(max_examples=1500)
@given(
    st.lists(st.sampled_from(['"', '"', ",", "\n", "\r", "\r\n", "a", " a", ' "a']), max_size=14)
)
def test_the_scanner_agrees_with_pythons_csv_at_every_cut(pieces):
    data, syntax = "".join(pieces).encode(), Syntax(",", '"')
    whole = Scanner(data, syntax).records()
    if not whole.ends_inside:
        assert whole.lines.tolist() == [line for line, _ in python_records(data.decode())]
    lines = data.splitlines(keepends=True)
    for cut in range(1, len(lines)):
        first = Scanner(b"".join(lines[:cut]), syntax).records()
        second = Scanner(b"".join(lines[cut:]), syntax).records(first.ends_inside)
        assert [*first.lines, *(second.lines + first.num_lines)] == whole.lines.tolist()
        assert second.ends_inside == whole.ends_inside


@pytest.mark.slow
@given(
    st.lists(st.text('ab,"\r\n é\ufeff', min_size=1, max_size=6), min_size=1, max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_quoted_cells_survive_any_chunk_size(cells, line_end, chunk_bytes):
    text = io.StringIO()
    rows = [["text", "n"], *([cell, n] for n, cell in enumerate(cells))]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end).writerows(rows)
    records = table(text.getvalue(), chunk_bytes=chunk_bytes, quote='"').numpy()
    assert [record["text"] for record in records] == cells
    lines = [line + 1 for line, _ in python_records(text.getvalue())[1:]]
    assert [records.origin(n).line for n in range(len(cells))] == lines


@pytest.mark.parametrize("chunk_bytes", [5, 1 << 20])
def test_bad_rows_are_rejects_with_their_true_lines(chunk_bytes):
    text = 'a,b\n1,"two\nlines"\n\n2\n3,5" pipe\n4,x,y\n5,"q" r\n6,n\0l\n7,z\n'
    dataset = table(text, max_rejects=1, chunk_bytes=chunk_bytes)
    assert column(dataset, "b") == ["two\nlines", '5" pipe', "z"]
    assert [(r["source"], r["line"], r["reason"]) for r in rejects(dataset)] == [
        ("t.csv", 5, "ragged_row"),
        ("t.csv", 7, "ragged_row"),
        ("t.csv", 8, "stray_quote"),
        ("t.csv", 9, "nul_byte"),
    ]
    assert dataset.manifest.counts.inputs == 7


@pytest.mark.parametrize("chunk_bytes", [5, 1 << 20])
@pytest.mark.parametrize("rest", ["3,c\n4,d\n", '3,c\n4,"d"\n5,e\n'])
def test_an_unclosed_quote_names_its_line(rest, chunk_bytes):
    message = invalid(write("t.csv", 'n,s\n1,a\n2,"b\n' + rest), chunk_bytes=chunk_bytes)
    assert "t.csv, line 3" in message and "--quote none" in message


def test_quotes_that_are_only_text_never_merge_rows():
    sentences = ['"Hello," he said', '"An open one', "plain", 'a closing one"']
    text = "text\tn\n" + "".join(f"{s}\t{n}\n" for n, s in enumerate(sentences))
    assert column(table(text, "t.tsv"), "text") == sentences
    ditto = write("t.csv", 'n,town\n1,Oslo\n2,"\n3,"\n')
    assert "line 3" in invalid(ditto)
    assert column(build(ditto, quote="none", no_shuffle=True), "town") == ["Oslo", '"', '"']


def test_a_table_without_a_header_keeps_its_first_row():
    dataset = table("5.1,a\n4.9,b\n")
    assert column(dataset, "column_2") == ["a", "b"]
    assert "--column_names" in findings(dataset)["no_header"]["message"]
    assert column(table("x,a\ny,b\n", column_names="p,q"), "p") == ["x", "y"]
    assert column(table("old,name\n1,b\n", column_names="p,q"), "p") == [1]


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021"])
def test_numbers_can_be_a_header(header):
    assert list(table(f"{header}\n5.5,6.5,7.5\n8.5,9.5,3.5\n").schema) == header.split(",")


@pytest.mark.parametrize("text", ["0,1,2\n2,0,1\n1,1,0\n", "good,pos\nbad,neg\nfine,pos\n"])
def test_a_first_row_that_could_be_either_is_asked_about(text):
    assert "--header" in invalid(write("t.csv", text))
    assert [len(table(text, header=answer).numpy()) for answer in ("yes", "no")] == [2, 3]


def test_blank_and_repeated_names_keep_their_columns():
    assert read(table("id,,id,ID\n1,2,3,4\n")) == [{"id": 1, "column_2": 2, "id_2": 3, "ID": 4}]


def test_files_are_matched_by_name_whatever_the_order_or_case():
    write("in/a.csv", "Size,name\n1,x\n")
    write("in/b.csv", "NAME;size;extra\ny;2,5;7\n")
    write("in/c.csv", "")
    dataset = build("in", no_shuffle=True, target="SIZE")
    assert read(dataset) == [
        {"Size": 1, "name": "x", "extra": None},
        {"Size": 2.5, "name": "y", "extra": 7},
    ]
    assert {"column_in_some_files", "empty_file"} <= findings(dataset).keys()


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("n;x\n1;1,234\n2;5,678\n", ".", [1234, 5678]),
        ('n,x\n1,"4,25"\n2,"1,5"\n', ",", [4.25, 1.5]),
    ],
)
def test_a_decimal_mark_that_the_file_does_not_settle_is_asked_for(text, decimal, expected):
    message = invalid(write("t.csv", text))
    assert 'line 2, column "x"' in message and "--decimal" in message
    assert column(table(text, decimal=decimal), "x") == expected


def test_tags_stay_text():
    assert column(table("n;tags\n1;4,27\n2;1,2,3\n3;8,9,10\n4;5"), "tags") == [
        "4,27",
        "1,2,3",
        "8,9,10",
        "5",
    ]


@pytest.mark.parametrize("text", ["", "\n\n", "a,b\n"])
def test_no_records_is_an_error(text):
    assert "no records" in invalid(write("t.csv", text))


def test_a_row_with_a_stray_word_is_not_taken_for_the_header():
    rows = "".join(f"{n},{n}.5,{n}\n" for n in range(1, 9))
    for first in ("0,oops,7", "0,oops,oops"):
        dataset = table(f",a,b\n{first}\n{rows}")
        assert list(dataset.schema) == ["a", "b"]
        assert [reject["line"] for reject in rejects(dataset)] == [2]


@pytest.mark.parametrize("chunk_bytes", [3, 1 << 20])
def test_a_row_of_totals_is_a_reject(chunk_bytes):
    dataset = table("item,n\nsum,1\npen,2\nTotal,3\n\n\n", chunk_bytes=chunk_bytes)
    assert [(one["reason"], one["line"]) for one in rejects(dataset)] == [("totals_row", 4)]
    assert column(dataset, "item") == ["sum", "pen"]
    assert column(table("word\nadd\nsum\n"), "word") == ["add", "sum"]


def test_numbers_above_booleans_are_a_header():
    assert list(table("id,100022,31\na,TRUE,FALSE\nb,TRUE,TRUE\n").schema) == ["id", "100022", "31"]
