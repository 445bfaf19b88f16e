"""What a build says that it understood, what it spares the user, and whether its advice works."""

import json
import re
import shlex
from collections import Counter

import pytest

from pipelines.commands.flags import parse_flags
from pipelines.commands.summary import closing_summary
from tests.harness import (
    build,
    column,
    findings,
    finish,
    image_bytes,
    invalid,
    noise,
    start,
    table,
    write,
)


def said(source, **options):
    outcome = finish(start(source, "out", **options))
    return closing_summary(outcome, 1, False, "shardsmith build"), outcome


def understood(text):
    return [
        " ".join(line.split())
        for line in text.split("Understood:\n")[1].split("\n\n")[0].splitlines()
    ]


def photos(**counts):
    for folder, count in counts.items():
        for n in range(count):
            write(f"in/{folder.replace('_', '/')}/{n:02}.png", image_bytes(noise(4, 4, seed=n)))
    return "in"


def test_it_says_where_splits_and_classes_came_from():
    text, outcome = said(photos(train_cat=3, train_dog=2, test_cat=1))
    assert understood(text) == [
        "Input 6 images, such as in/test/cat/00.png",
        "Splits from the names of folders or files, as in in",
        "Features label (target: class label, 2 classes); image (image uint8 [4, 4, 3]); "
        "path (string)",
        'Classes label, from the folders\' names: "cat" 4, "dog" 2',
    ]
    shown = json.loads(json.dumps(outcome.to_json()))["understood"]
    assert shown["classes"]["label"]["counts"] == {"cat": 4, "dog": 2}
    assert shown["features"]["path"] == "string"
    again = finish(start("in", "out"))
    assert (again.status, again.understood) == ("unchanged", outcome.understood)


def test_it_says_how_a_table_was_read():
    source = write("t.csv", "Sales\nid;x\n" + "".join(f"{n};{n},5\n" for n in range(9)))
    assert understood(said(source, splits="train=0.5,test=0.5", key="id")[0])[:2] == [
        'Input 1 table: t.csv; separated by ";"; a title above the header; decimal commas',
        'Splits by a hash of "id"',
    ]


def test_it_takes_a_dozen_lines_at_most_and_a_users_text_stays_text():
    names = [f"c{n}\x1b[2J" for n in range(300)]
    rows = [[f"v{row % (n + 1)}" for n in range(300)] for row in range(300)]
    source = write("t.csv", "\n".join(map(",".join, [names, *rows])))
    text = said(source, type=dict.fromkeys(names, "class"), header="yes")[0]
    assert len(understood(text)) == 11 and max(map(len, understood(text))) < 170
    assert "\x1b" not in text


def test_the_terminal_is_spared_what_says_nothing():
    source = write("t.tsv", "a\tb\tc\n0.123456789\t0.223456789\t0.323456789\n")
    text, outcome = said(source, compression="gzip")
    assert Counter(one.code for one in outcome.findings) == {"precision_lost": 3, "tfds_limit": 1}
    (line,) = re.findall(r".*note \[.*", text)
    assert '[precision_lost] "a"' in line and line.endswith('So too "b", "c".')
    assert "delimiter" in findings(table("a;b\n1;2\n", "u.tsv"))


@pytest.mark.parametrize(
    ("limit", "expected"), [(7, [3, 1, 3]), (2, [1, 1]), (30, [15, 1, 14]), (99, [20, 1, 20])]
)
def test_a_limit_takes_from_every_class(limit, expected):
    labels = Counter(column(build(photos(a=20, b=1, c=20), limit=limit), "label"))
    assert [labels[n] for n in sorted(labels)] == expected


@pytest.mark.parametrize(("split", "severity"), [("test", "note"), ("val", "warning")])
def test_only_a_test_split_may_quietly_lack_labels(split, severity):
    dataset = build(photos(train_a=2, train_b=2, **{split: 2}))
    assert findings(dataset)["unlabelled_split"]["severity"] == severity


def cells(odd, every, usual="{n}"):
    rows = (f"{n};{odd if n % every == 0 else usual.format(n=n)}\n" for n in range(1, 401))
    return write("t.csv", "id;x\n" + "".join(rows))


def advice(message):
    """The flags of each remedy in a message."""
    flags = re.findall(
        r"--\w+ (?:'[^']*'|[^\s,;]*[^\s.,;]|[.,])(?: --max_rejects [\d.]*\d)?", message
    )
    return [parse_flags(shlex.split(one), "")[0] for one in flags]


@pytest.mark.parametrize(
    ("odd", "every", "usual", "types"),
    [
        ("A/5 21171", 4, "{n}", ["string"]),
        ("oops", 20, "{n}", ["string", "int64"]),
        ("oops", 20, "{n}.5", ["string", "float32"]),
        ("oops", 20, "{n}00000000.5", ["string", "float64"]),
        ("soon", 20, "2026-01-01", ["string", "timestamp"]),
        ("[1, x", 20, "[{n}, 2]", ["string", "int64"]),
        ("007", 2, "{n}", ["int64"]),
        ("007", 2, "{n}.5", ["float32"]),
    ],
)
def test_each_remedy_for_a_column_of_text_publishes(odd, every, usual, types):
    (finding,) = (
        f for f in findings(build(cells(odd, every, usual))).values() if "text" in f["code"]
    )
    remedies = advice(finding["message"])
    assert [options["type"] for options in remedies] == [[f"x={name}"] for name in types]
    for options in remedies:
        assert build("t.csv", **options).manifest.counts.written >= 380


@pytest.mark.parametrize(("last", "dtype"), [("7", "int64"), ("7.5", "float64")])
def test_numbers_in_quotes_are_offered_a_type_that_holds_them(last, dtype):
    source = write("t.jsonl", f'{{"x": "16777217"}}\n{{"x": "{last}"}}\n')
    (options,) = advice(findings(build(source))["numbers_as_text"]["message"])
    dataset = build(source, no_shuffle=True, **options)
    assert (dataset.schema["x"].dtype, column(dataset, "x")) == (dtype, [16777217, float(last)])


def test_tags_with_commas_are_offered_only_what_works():
    source = write("t.csv", 'id,x\n1,"4,27"\n2,3\n3,"1,8"\n')
    built = [build(source, **options).schema["x"].describe() for options in advice(invalid(source))]
    assert built == ["list of class labels, 5 classes", "float32", "string"]


@pytest.mark.parametrize(
    ("options", "origin"),
    [
        ({"transform": lambda row: {**row, "label": "pet"}}, "the function's results"),
        ({"path_pattern": "{label}/*.png"}, "the files' paths"),
    ],
)
def test_it_does_not_credit_folders_with_classes_from_elsewhere(options, origin):
    _, outcome = said(photos(cat=2, dog=2), **options)
    assert outcome.understood.classes["label"].origin == origin


def test_a_limit_is_shared_by_the_classes_of_a_pattern_and_names_a_split_that_it_empties():
    source = photos(train_cat=3, train_dog=3, val_cat=1, test_cat=1)
    _, outcome = said(f"{source}/train", path_pattern="{label}/*.png", limit=2)
    assert outcome.understood.classes["label"].counts == {"cat": 1, "dog": 1}
    assert outcome.understood.input.endswith("at most 2 inputs taken")
    message = findings(build(source, limit=2))["empty_split"]["message"]
    assert message == 'The split "val" has no records. Raise --limit.'


def test_advice_on_splits_names_the_true_cause():
    small = photos(cat=10, dog=1)
    found = findings(build(small, splits="train=0.9,test=0.1", stratify=True, key="path"))
    assert "--stratify" not in found["class_missing_from_split"]["message"]
    rows = "".join(f"{n},c{n // 3}\n" for n in range(90))
    built = table(f"n,y\n{rows}", target="y", splits="train=0.8,test=0.2", stratify=True)
    assert "some are small" in findings(built)["split_size_off"]["message"]
    source = write("own.csv", "n,part\n1,a\n2,b\n")
    text, _ = said(source, split_column="part", splits="train=0.5,val=0.5")
    assert 'the records that have "train" in "part", and none has' in text


def test_a_function_does_not_double_the_note_on_a_column_of_text():
    source = write("t.csv", "zip\n0012\n0013\n")
    _, outcome = said(source, transform=lambda row: row)
    (note,) = (one for one in outcome.findings if one.code == "numbers_as_text")
    assert "zero-padded" in note.message
