"""Folders of documents, files of lines, and `--type COLUMN=file`."""

import gzip
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import (
    build,
    column,
    findings,
    finish,
    invalid,
    read,
    rejects,
    shard_bytes,
    start,
    write,
)

REVIEWS = {
    "neg/1.txt": "Dull, slow, and far too long for me.\r\nI left, and so did my friend.\r\n",
    "neg/2.md": "# No\n\n| a | b |\n| 1 | 2 |\n",
    "pos/3.txt": 'She said "wonderful", and it was so for all of us.',
    "pos/4.TXT": "007",
}


def reviews(folder="d"):
    for path, text in REVIEWS.items():
        write(f"{folder}/{path}", text)


def test_class_folders_give_each_files_text_label_and_path():
    reviews()
    write("d/LICENSE.txt", "Use it.")
    write("d/README.md", "Reviews.")
    dataset = build("d", no_shuffle=True)
    wanted = [{"text": t, "label": int(p[0] == "p"), "path": p} for p, t in REVIEWS.items()]
    assert read(dataset) == wanted
    assert (dataset.schema.targets, dataset.manifest.counts.skipped) == (("label",), 2)
    assert dataset.schema["label"].classes == ("neg", "pos")


def test_the_speeches_are_whole(data):
    texts = column(build(data / "speeches"), "text")
    assert (len(texts), sum(len(text.encode()) for text in texts)) == (24, 450_732)
    assert shard_bytes(build(data / "speeches/*.txt")) == shard_bytes(build(data / "speeches"))


def test_another_encoding_is_a_reject_until_it_is_named_and_a_blank_file_is_reported():
    write("d/a.txt", "café".encode("cp1252"))
    write("d/b.txt", "\ufeffplain words")
    write("d/c.txt", "")
    write("d/d.txt", "wide".encode("utf-16-le"))
    dataset = build("d", max_rejects=0.5, no_shuffle=True)
    assert column(dataset, "text") == ["plain words", ""]
    assert [one["reason"] for one in rejects(dataset)] == ["bad_text"] * 2
    assert "d/c.txt" in findings(dataset)["empty_text"]["message"]
    assert column(build("d/a.txt", layout="text", encoding="cp1252"), "text") == ["café"]


@settings(max_examples=20)
@given(
    st.lists(st.text('ab ,"é\u2028', max_size=6), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([5, 1000]),
    st.booleans(),
)
def test_each_line_that_is_not_blank_is_a_record(lines, end, chunk_bytes, packed):
    data = end.join([*lines, "last"]).encode()
    name = write("t.txt.gz", gzip.compress(data)) if packed else write("t.log", data)
    dataset = build(name, layout="lines", no_shuffle=True, chunk_bytes=chunk_bytes)
    wanted = [(n, line) for n, line in enumerate([*lines, "last"], 1) if line.strip(" ")]
    records = dataset.numpy("train")
    assert [(records.origin(n).line, one["text"]) for n, one in enumerate(records)] == wanted
    assert ("blank_lines" in findings(dataset)) == (len(wanted) <= len(lines))


def test_lines_keep_their_classes_and_splits():
    for path in "train/a/1", "train/b/2", "test/a/3":
        write(f"d/{path}.txt", f"{path}\nmore of {path}\n")
    dataset = build("d", layout="lines", no_shuffle=True)
    assert column(dataset, "label") == [0, 0, 1, 1]
    assert column(dataset, "path", "test") == ["test/a/3.txt"] * 2
    assert list(build("d", layout="lines/flat").schema) == ["text", "path"]
    assert build("d", layout="lines", limit=3).manifest.counts.written == 3


@pytest.mark.parametrize(
    "text", ["a\tb\n1\tgood, fine\n0\tbad\n", "a,b\n1,2\n3,4\n", "a b\n1 2\n3 4\n"]
)
@pytest.mark.parametrize("given", ["d", "d/*.txt"])
def test_files_that_are_plainly_tables_stay_tables(text, given):
    write("d/1.txt", text)
    write("d/2.txt", text)
    dataset = build(given)
    assert (list(dataset.schema), dataset.manifest.counts.written) == (["a", "b"], 4)


def test_doubtful_files_ask_and_each_answer_works():
    for name in "12":
        write(f"d/{name}.txt", f"name, town\nAda, Leeds\nBob, Hull {name}\n")
    assert "d/1.txt could be text or a table" in invalid("d")
    answers = {"layout": "text"}, {"layout": "lines"}, {"header": "yes"}
    assert [build("d", **answer).manifest.counts.written for answer in answers] == [2, 6, 4]


def test_one_file_of_prose_asks_and_a_column_under_a_header_is_a_table():
    prose = "It was late, and we were all very tired.\nNobody had a word to say about it.\n"
    assert "--layout lines" in invalid(write("a.txt", prose))
    sentences = "text\n" + "one more line that has many words\n" * 3
    assert build(write("b.txt", sentences)).manifest.counts.written == 3


def test_a_rebuild_reads_files_as_the_previous_version_did():
    reviews()
    build("d", "out")
    for n in range(9):
        write(f"d/neg/0{n}.txt", f"{n},2\n3,4\n")
    assert "could be text or a table" in invalid("d")
    assert build("d", "out").manifest.counts.written == 13


def test_text_beside_a_table_is_skipped_and_much_of_it_is_a_warning():
    reviews()
    write("d/labels.csv", "id,stars\n1,2\n3,5\n")
    assert "other_data_skipped" not in findings(build("d"))
    for n in range(10, 20):
        write(f"d/neg/{n}.txt", f"Not good, and this is review {n}.")
    assert "other_data_skipped" in findings(build("d"))
    joined = build("d", join=("d/labels.csv", "stem=id"), no_shuffle=True)
    assert {one["path"]: one["stars"] for one in read(joined) if one["stars"]} == {
        "neg/1.txt": 2,
        "pos/3.txt": 5,
    }


def test_a_text_keeps_its_split_when_it_is_moved_and_goes_through_a_function():
    for n in range(30):
        write(f"d/{'ab'[n % 2]}/{n}.txt", f"This is the text of number {n} here.")
    options = {"splits": "train=0.5,test=0.5", "transform": lambda r: r | {"n": len(r["text"])}}
    before = sorted(column(build("d", "out", **options), "text", "test"))
    Path("d/a/0.txt").rename("d/b/moved.txt")
    after = build("d", "out", **options)
    assert sorted(column(after, "text", "test")) == before
    assert column(after, "n") == list(map(len, column(after, "text")))


def test_type_file_stores_the_bytes_that_a_cell_names():
    write("docs/a.pdf", b"%PDF\0\xff")
    write("docs/b", b"")
    write("t.csv", "doc,y\ndocs/a.pdf,1\ndocs/b,2\n,3\ndocs/lost,4\n")
    options = {"type": "doc=file", "no_shuffle": True, "max_rejects": 0.5}
    dataset = build("t.csv", "out", **options)
    assert column(dataset, "doc") == [b"%PDF\0\xff", b"", None]
    assert [(one["line"], one["reason"]) for one in rejects(dataset)] == [(5, "missing_file")]
    assert shard_bytes(build("t.csv", schema="out", **options)) == shard_bytes(dataset)
    assert finish(start("t.csv", "out", **options)).status == "unchanged"
    write("docs/b", b"new")
    assert column(build("t.csv", "out", **options), "doc")[1] == b"new"
    sized = build("t.csv", transform=lambda r: {"n": len(r["doc"] or b"")}, **options)
    assert column(sized, "n") == [6, 3, 0]
    ids = build(write("u.csv", "doc\na\n"), type="doc=file", path_template="docs/{}.pdf")
    assert column(ids, "doc") == [b"%PDF\0\xff"]


def test_posts_with_no_suffix_ask_and_are_then_text():
    for n in range(4):
        write(
            f"d/{'ab'[n % 2]}/5106{n}", "From: someone at some place\n\nI have one thing to say.\n"
        )
    write("d/a/notice.txt", "This document is a record too.")
    assert "--layout text" in invalid("d/*/5*")
    assert sorted(column(build("d", layout="text"), "label")) == [0, 0, 0, 1, 1]
