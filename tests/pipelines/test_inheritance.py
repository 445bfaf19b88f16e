"""A rebuild keeps each record's split and each class's id, or says that it may not have."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from schemas import open_dataset
from tests import released_rebuilds as released
from tests.harness import (
    build,
    findings,
    finish,
    image_bytes,
    noise,
    shard_bytes,
    start,
    until_commit,
    write,
)

HALVES = "train=0.5,test=0.5"
PASS_ON = "def step(row): return row"


def rows(header, row, numbers=range(60), name="t.csv"):
    return write(name, "\n".join([header, *map(row, numbers)]) + "\n")


def by_number(dataset, feature=None):
    """Each record's split, or else this feature of it."""
    return {
        int(record["n"]): int(record[feature]) if feature else split
        for split in dataset.splits
        for record in dataset.numpy(split)
    }


def moved(before, after, feature=None):
    old, new = by_number(before, feature), by_number(after, feature)
    return [n for n in old.keys() & new.keys() if old[n] != new[n]]


def assert_kept(before, after):
    assert not moved(before, after) and "splits_changed" not in findings(after)


def test_the_order_of_shares_and_keys_plays_no_part_once_cuts_exist():
    source = rows("n,m", lambda n: f"{n},{n % 7}")
    first = build(source, "out", splits="train=0.8,val=0.1,test=0.1", key=["n", "m"])
    rows("n,m", lambda n: f"{n},{n % 7}", range(61))
    assert_kept(first, build(source, "out", splits="test=0.1,val=0.1,train=0.8", key=["m", "n"]))


@pytest.mark.parametrize("other_at_first", [False, True])
def test_numeric_labels_keep_their_ids_when_a_word_comes_or_goes(other_at_first):
    def night(with_other):
        numbers = range(40 if with_other else 30)
        source = rows("n,y", lambda n: f"{n},{f'{n % 3 + 1}.0' if n < 30 else 'other'}", numbers)
        return build(source, "out", target="y", type="y=class")

    nights = [night(other_at_first), night(not other_at_first), night(other_at_first)]
    for dataset in nights:
        assert [by_number(dataset, "y")[n] for n in range(3)] == [0, 1, 2]
    assert nights[-1].schema["y"].num_classes == 4


def test_text_labels_that_look_like_numbers_stay_apart():
    options = {"target": "y", "type": "y=class"}
    build(write("t.csv", "n,y\n0,1.1\n1,v2\n"), "out", **options)
    dataset = build(write("t.csv", "n,y\n0,1.1\n1,1.10\n"), "out", **options)
    assert by_number(dataset, "y") == {0: 0, 1: 2}


def test_a_renamed_label_keeps_its_ids():
    build(write("t.csv", "n,y\n0,b\n1,c\n"), "out", target="y")
    source = write("t.csv", "n,y\n0,b\n1,c\n2,a\n")
    dataset = build(source, "out", target="y", rename="y=label", accept="schema_change")
    assert by_number(dataset, "label") == {0: 0, 1: 1, 2: 2}


@pytest.mark.parametrize("gap_at_first", [False, True])
@pytest.mark.parametrize("transform", [None, "steps.py:step"])
def test_an_index_is_decided_once_and_picks_no_split(gap_at_first, transform):
    def night(has_gap):
        numbers = [n for n in range(60) if n != 7] if has_gap else range(60)
        source = rows(",n", lambda n: f"{n if has_gap else 59 - n},{n}", numbers)
        return build(source, "out", splits=HALVES, transform=transform)

    write("steps.py", PASS_ON)
    first, second = night(gap_at_first), night(not gap_at_first)
    assert_kept(first, second)
    assert second.schema == first.schema
    assert ("column_1" in first.schema) == bool(gap_at_first or transform)


def test_a_target_that_is_renamed_after_a_function_picks_no_split():
    write("steps.py", PASS_ON)
    options = {"transform": "steps.py:step", "rename": "y=label", "target": "label"}
    first = build(rows("n,y", lambda n: f"{n},{'ab'[n % 2]}"), "out", splits=HALVES, **options)
    second = build(rows("n,y", lambda n: f"{n},{'ba'[n % 2]}"), "out", splits=HALVES, **options)
    assert_kept(first, second)
    assert "target_may_pick_split" not in findings(second)


def test_a_target_that_a_function_makes_gets_a_note_whose_remedy_works():
    write("steps.py", "def step(row): return {'n': row['n'], 'label': row['y'].upper()}")
    options = {"transform": "steps.py:step", "target": "label", "splits": HALVES}
    source = rows("n,y", lambda n: f"{n},{'ab'[n % 2]}")
    assert "--key" in findings(build(source, **options))["target_may_pick_split"]["message"]
    first = build(source, "out", key="n", **options)
    second = build(rows("n,y", lambda n: f"{n},{'ba'[n % 2]}"), "out", key="n", **options)
    assert_kept(first, second)
    assert "target_may_pick_split" not in findings(second)


def test_a_new_column_or_a_former_target_moves_nothing():
    first = build(rows("n,y", lambda n: f"{n},{n % 2}"), "out", splits=HALVES, target="y")
    write("a.png", image_bytes(noise(2, 2)))
    assert_kept(first, build(rows("n,y,a", lambda n: f"{n},{n % 2},a.png"), "out", splits=HALVES))


def test_only_the_image_counts_where_every_record_has_one():
    for n in range(20):
        write(f"{n}.png", image_bytes(noise(2, 2, seed=n)))
    source = rows("n,x,image", lambda n: f"{n},{n},{n}.png", range(20))
    first = build(source, "out", splits=HALVES)
    rows("n,image", lambda n: f"{n},{n}.png" if n < 20 else f"{n},", range(60))
    second = build(source, "out", splits=HALVES, accept="schema_change")
    assert_kept(first, second)
    assert {by_number(second)[n] for n in range(20, 60)} == {"train", "test"}


@pytest.mark.parametrize(
    ("header", "options", "cause"),
    [
        ("n,z,y", {}, '"x", which helped to pick the split, is gone'),
        ("n,x,y", {"type": "x=drop"}, '"x", which helped to pick the split, is gone'),
        ("n,x,y", {"target": "y"}, '"y" is a target now'),
        ("n,x,y", {"null": "-"}, "options for reading tables"),
        ("n,x,y", {"key": "n"}, "options for splits"),
    ],
)
def test_what_cannot_be_inherited_is_said(header, options, cause):
    def row(n):
        return f"{n},{['NA', 'a'][n % 2]},{n % 3}"

    first = build(rows("n,x,y", row), "out", splits=HALVES)
    second = build(rows(header, row), "out", splits=HALVES, accept="schema_change", **options)
    assert moved(first, second) and cause in findings(second)["splits_changed"]["message"]


def test_an_option_that_changes_no_cell_raises_no_alarm():
    source = rows("n;x", lambda n: f"{n};{n},5")
    first = build(source, "out", splits=HALVES)
    assert_kept(first, build(source, "out", splits=HALVES, decimal=",", delimiter=";"))


def test_a_function_that_makes_another_key_is_said():
    source, options = rows("n", str), {"splits": HALVES, "key": "k", "transform": "steps.py:step"}
    write("steps.py", "def step(row): return {**row, 'k': row['n']}")
    first = build(source, "out", **options)
    write("steps.py", "def step(row): return {**row, 'k': row['n'], 'more': 1}")
    assert_kept(first, build(source, "out", **options))
    write("steps.py", "def step(row): return {**row, 'k': -row['n'], 'more': 1}")
    assert "--transform" in findings(build(source, "out", **options))["splits_changed"]["message"]


def test_an_input_that_goes_to_another_split_is_said():
    a, b = rows("n", str, range(30), "a.csv"), rows("n", str, range(30, 40), "b.csv")
    build([a, b], "out")
    assert "splits_changed" in findings(build(a, "out", split_input={"test": [b]}))


def test_a_files_records_stay_when_its_first_row_goes():
    def night(first_row):
        for part in range(12):
            numbers = range(part * 10 + first_row, part * 10 + 5)
            rows("n", str, numbers, f"in/{part}.csv")
        options = {"transform": "steps.py:step", "transform_unit": "file"}
        return build(os.path.abspath("in") if first_row else "in", "out", splits=HALVES, **options)

    write("steps.py", PASS_ON)
    assert_kept(night(0), night(1))


def test_under_stratify_neither_a_label_nor_a_growing_group_moves_a_record():
    options = {"splits": HALVES, "stratify": "y", "group_by": "g"}
    first = build(rows("n,g,y", lambda n: f"{n},{n},c{n % 15}"), "out", **options)
    grown = rows("n,g,y", lambda n: f"{n},{n % 60},c{(n + n // 60 + 1) % 15}", range(180))
    assert_kept(first, build(grown, "out", **options))


def test_force_past_a_damaged_version_keeps_the_cuts_before_it_and_says_so():
    first = build(rows("n", str), "out", splits=HALVES)
    second = build(rows("n", str, range(70)), "out", splits=HALVES)
    write(Path(second.path, "manifest.json"), "{")
    third = build(rows("n", str, range(90)), "out", splits=HALVES, force=True)
    assert not moved(first, third) and "damaged" in findings(third)["splits_changed"]["message"]


def stored(case):
    shutil.copytree(Path(released.__file__).parent / "released/format-1-rebuilds" / case, "out")
    return open_dataset("out"), {"output": "out", "splits": released.SPLITS, **released.CASES[case]}


@pytest.mark.parametrize("case", released.CASES)
def test_a_released_dataset_that_grows_keeps_its_splits(case):
    old, options = stored(case)
    for count in (60, 72):
        released.make_input(range(count))
        assert_kept(old, build(**options | {"splits": "test=0.25,val=0.25,train=0.5"}))


def test_a_released_dataset_is_appended_to_after_one_full_build():
    old, options = stored("files")
    released.make_input(range(48))
    assert "not_appended" in findings(build(**options, append=True))
    write("parts/new.csv", ",n,x,y\n48,48,12.0,1.0\n")
    new = build(**options, append=True)
    assert "appended" in findings(new), findings(new)["not_appended"]
    assert new.manifest.counts.written == 49
    assert_kept(old, new)


def test_a_released_dataset_keeps_its_ids_and_its_index_out():
    old, options = stored("index")
    numbers = [n for n in range(60) if n != 7]
    released.make_input(numbers, lambda n: f"{n % 3 + 1}.0" if n < 48 else "other")
    new = build(**options)
    assert_kept(old, new)
    assert list(new.schema) == list(old.schema) and not moved(old, new, "y")


@pytest.mark.parametrize("case", ["stratified", "renamed"])
def test_labels_that_move_a_released_datasets_records_are_said(case):
    old, options = stored(case)
    released.make_input(range(48), lambda n: f"{(n + 1) % 3 + 1}.0")
    new = build(**options)
    assert moved(old, new) and "splits_changed" in findings(new)


def status(*inputs, **options):
    return finish(start(*inputs, **options)).status


@pytest.mark.parametrize("how", ["path_root", "link"])
def test_the_same_words_in_another_folder_are_a_change(how, monkeypatch):
    table, output = os.path.abspath(write("t.csv", "image\n0.png\n")), os.path.abspath("out")
    for seed, folder in enumerate(map(os.path.abspath, "ab")):
        write(f"{folder}/0.png", image_bytes(noise(2, 2, seed=seed)))
        monkeypatch.chdir(folder)
        os.symlink(table, "t.csv")
        options = {"input": table, "path_root": "."} if how == "path_root" else {"input": "t.csv"}
        assert [status(output=output, **options) for _ in "12"] == ["published", "unchanged"]
        assert (open_dataset(output).numpy()[0]["image"] == noise(2, 2, seed=seed)).all()


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"0 1\n")])
@pytest.mark.parametrize("name", ["index/*.idx", "index/*.parquet", "parse.py"])
def test_a_version_that_lost_a_file_is_built_again(name, harm):
    source = rows("n", str)
    harm(next(Path(build(source, "out").path).glob(name)))
    assert [status(source, "out") for _ in "12"] == ["published", "unchanged"]


CALLABLE = """
import dataclasses, json, sys
from transforms.job.user_code import UserCode

WORDS = {"a", "b", "c", "d", sys.argv[1], frozenset("pqrs")}

@dataclasses.dataclass
class Rule:
    least: int

def step(row):
    return row if row["x"] in WORDS or row["y"] in {"k", "l", "m"} or Rule(1).least else None

print(json.dumps(UserCode.of(step).digest))
"""


def test_a_callable_with_sets_and_classes_is_the_same_in_every_process():
    def digest(seed, word):
        line = [sys.executable, write("job.py", CALLABLE), word]
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        return json.loads(subprocess.check_output(line, env=environment, timeout=60))

    assert digest("1", "e") == digest("2", "e") != digest("2", "f")


def test_a_cluster_takes_over_nothing_that_only_points_into_the_input():
    source = write("x.npy", np.arange(4 * 8192, dtype="f4").reshape(4, -1))
    until_commit(start(source, "out"))
    assert shard_bytes(build(source, "out", on_cluster=True)) == shard_bytes(build(source))
