"""Splits by a column, by time, by group and by class."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness import build, call, column, findings, invalid, refused, rejects, table, write
from transforms.core import work_sizes
from transforms.inference import split_rules
from transforms.splitting import strata


def rows(header, make, count):
    return write("t.csv", header + "\n" + "".join(f"{make(n)}\n" for n in range(count)))


def by_split(dataset, name):
    return {split: [r[name] for r in dataset.numpy(split)] for split in dataset.splits}


def test_a_column_names_each_records_split():
    text = "n,part,y\n1,Train,a\n2,val,b\n3,TEST,\n4,no good,a\n5,,a\n6,train,\n"
    dataset = table(text, split_column="part", target="y", max_rejects=1)
    assert by_split(dataset, "n") == {"train": [1], "test": [3], "val": [2]}
    assert [one["reason"] for one in rejects(dataset)] == [
        "bad_split",
        "missing_key",
        "missing_target",
    ]
    assert dataset.schema.identifiers == ("part",)
    source = rows("n,part", lambda n: f"{n},{'test' if n < 5 else 'train'}", 25)
    divided = build(source, split_column="part", splits="train=0.75,val=0.25", type="part=drop")
    assert {s: len(ns) for s, ns in by_split(divided, "n").items()} == {
        "train": 15,
        "test": 5,
        "val": 5,
    }
    assert "--group_by" in invalid(rows("n,m", lambda n: f"{n},1", 200), split_column="n")


def test_the_future_never_leaks_into_training():
    source = rows("day,n", lambda n: f"{n + 1}/1/2024,{n + 1}", 30)
    dataset = build(
        source, split_at=["day", "test=2024-01-25", "val=2024-01-20"], no_shuffle=True, output="out"
    )
    assert by_split(dataset, "n") == {
        "train": [*range(1, 20)],
        "test": [*range(25, 31)],
        "val": [*range(20, 25)],
    }
    moved = build(source, split_at="n=20", no_shuffle=True, output="out")
    assert by_split(moved, "n")["test"] == [*range(20, 31)] and "splits_changed" in findings(moved)
    assert '"soon" is not a date' in invalid(source, split_at="day=soon")
    assert refused(source, split_at="n=99").findings[0].code == "empty_split"


def test_folds_divide_what_is_for_training_and_keep_groups_whole():
    source = rows("patient,n", lambda n: f"p{n // 4},{n}", 400)
    dataset = build(source, folds=4, splits="train=0.8,test=0.2", group_by="patient")
    patients = by_split(dataset, "patient")
    assert {s: len(ps) for s, ps in patients.items()} == dict.fromkeys(
        ["fold_0", "fold_1", "fold_2", "fold_3", "test"], 80
    )
    assert sum(len(set(ps)) for ps in patients.values()) == 100


@pytest.mark.parametrize("chunk_bytes", [700, 1 << 20])
def test_stratifying_gives_a_rare_class_its_shares_and_rebuilds_move_nothing(
    chunk_bytes, monkeypatch
):
    monkeypatch.setattr(work_sizes, "STRATA_ROWS", chunk_bytes // 4)
    options = {
        "target": "y",
        "folds": 5,
        "stratify": True,
        "output": "out",
        "chunk_bytes": chunk_bytes,
    }
    first = build(rows("n,y", lambda n: f"{n},{int(n % 50 == 0)}", 500), **options)
    assert [Counter(ys) for ys in by_split(first, "y").values()] == [{0: 98, 1: 2}] * 5
    grown = build(
        rows("n,y", lambda n: f"{n},{int(n % 50 == 0) if n < 550 else 2}", 600), **options
    )
    before, after = by_split(first, "n"), by_split(grown, "n")
    assert all({*before[fold]} <= {*after[fold]} for fold in before)
    assert [Counter(ys)[2] for ys in by_split(grown, "y").values()] == [10] * 5


@pytest.mark.parametrize("options", [{"key": "n"}, {"group_by": "n"}, {"append": True}])
def test_a_record_that_was_away_for_a_version_comes_back_to_its_split(options, monkeypatch):
    monkeypatch.setattr(work_sizes, "STRATA_ROWS", 30)
    options = options | {"target": "y", "stratify": True, "splits": "train=0.5,test=0.5"}

    def places(make, count):
        dataset = build(rows("n,y", make, count), "out", **options)
        return {n: split for split, ns in by_split(dataset, "n").items() for n in ns}

    first = places(lambda n: f"{n},c{n % 20}", 100)
    assert places(lambda n: f"{n},c{n % 20}", 60).items() < first.items()
    assert places(lambda n: f"{n},c{(n + (n >= 60)) % 20}", 100) == first


@pytest.mark.parametrize("stratify", [True, False])
def test_a_stratified_build_after_a_rollback_says_that_undone_records_may_move(stratify):
    options = {"key": "n", "target": "y", "stratify": stratify, "splits": "train=0.5,test=0.5"}

    def said(count):
        dataset = build(rows("n,y", lambda n: f"{n},c{n // 50}", count), "out", **options)
        return findings(dataset).get("splits_changed", {}).get("severity")

    assert said(100) is None and said(110) is None
    assert call("versions", "rollback", "out").returncode == 0
    assert said(130) == ("note" if stratify else None)
    assert said(140) is None


@pytest.mark.parametrize("other", ["x", "007"])  # the second leaves number or text open at first
@pytest.mark.parametrize("options", [{"target": "y"}, {}, {"type": "y=drop"}])
def test_classes_that_would_be_one_number_each_get_their_shares(other, options):
    names = [f"{n}.{tail}" for n in range(1, 9) for tail in ("1", "10")] + ["5", "+5", other]
    options = options | {"stratify": "y", "splits": "train=0.8,val=0.1,test=0.1", "output": "out"}
    for _ in range(2):  # a rebuild inherits the type
        dataset = build(rows("n,y", lambda n: f"{n},{names[n % 19]}", 190), force=True, **options)
        assert {s: Counter(n % 19 for n in ns) for s, ns in by_split(dataset, "n").items()} == {
            split: dict.fromkeys(range(19), each)
            for split, each in [("train", 8), ("val", 1), ("test", 1)]
        }


def test_cuts_that_were_made_for_plain_cells_stay_so_in_a_rebuild(monkeypatch):
    options = {"target": "y", "stratify": True, "splits": "train=0.5,test=0.5", "output": "out"}
    source = rows("n,y", lambda n: f"{n},{['3.1', '3.10', 'x'][n % 3]}", 90)
    with monkeypatch.context() as earlier:
        earlier.setattr(split_rules, "_goes_as_stored", lambda *_: False)
        first = by_split(build(source, **options), "n")
    next(Path("out").glob("versions/*/index/strata.parquet")).unlink()
    rebuilt = build(source, force=True, **options)
    assert sorted(rebuilt.manifest.cuts.classes) == ["3.1", "x"]
    assert by_split(rebuilt, "n") == first


def test_a_group_takes_its_commonest_classes_cuts_and_is_never_divided():
    source = rows("g,y,n", lambda n: f"{n // 3},{'ab'[(n < 30) == (n % 3 > 0)]},{n}", 120)
    dataset = build(
        source, stratify="y", group_by="g", splits="train=0.8,test=0.2", chunk_bytes=100
    )
    groups = {split: set(found) for split, found in by_split(dataset, "g").items()}
    assert not groups["train"] & groups["test"]
    assert Counter(group < 10 for group in groups["test"]) == {True: 2, False: 6}


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abc"), st.integers(1, 3)), min_size=1)
)
def test_a_digest_gets_its_commonest_class_and_the_first_by_name_in_a_tie(counted):
    schema = pa.schema({"digest": pa.uint64(), "stratum": pa.string(), "count_all": pa.int64()})
    table = pa.concat_tables(pa.table([[one] for one in row], schema=schema) for row in counted)
    classes = {digest: Counter() for digest, _, _ in sorted(counted)}
    for digest, name, count in counted:
        classes[digest][name] += count
    assert list(zip(*(x.tolist() for x in strata._by_digest(table)), strict=True)) == [
        (digest, own.total(), max(sorted(own), key=own.get), len(own) > 1)
        for digest, own in classes.items()
    ]


def test_many_small_classes_still_give_the_shares():
    source = rows("n,y", lambda n: f"{n},c{n // 7}", 700)
    dataset = build(source, target="y", stratify=True, splits="train=0.8,test=0.2")
    tested = Counter(by_split(dataset, "y")["test"])
    assert len(tested) == 100 and abs(tested.total() - 140) <= 2
    assert "needs classes" in invalid(
        rows("n,y", lambda n: f"{n},{n}.5", 9), target="y", stratify=True, folds=2
    )


@pytest.mark.parametrize("copies", [0, 1])
def test_each_split_gets_a_record_of_a_small_class_and_the_finding_says_so(copies):
    source = rows("n,y", lambda n: f"{n % 100},c{n % 20}", 100 + copies)
    dataset = build(source, target="y", stratify=True, splits="train=0.8,val=0.1,test=0.1")
    assert all(len(set(ys)) == 20 for ys in by_split(dataset, "y").values())
    assert "drop --stratify" in findings(dataset)["split_size_off"]["message"]
    plain = build(source, target="y", splits="train=0.8,val=0.1,test=0.1")
    assert "split_size_off" not in findings(plain)


def test_shares_that_cannot_be_met_are_a_finding():
    dataset = build(rows("a,b", lambda n: f"{n % 2},1", 100), splits="train=0.8,test=0.2")
    assert "--key" in findings(dataset)["split_size_off"]["message"]


def test_an_unlabelled_test_input_leaves_the_target_required_in_training():
    train = write("train.csv", "x,only,y\n1,5,a\n2,6,\n3,7,b\n")
    for test in "x\n4\n", "x,y\n4,\n":
        dataset = build(
            split_input={"train": train, "test": write("test.csv", test)},
            target="y",
            no_shuffle=True,
        )
        assert [one["line"] for one in rejects(dataset)] == [3] and column(
            dataset, "y", "test"
        ) == [None]
        assert [(int(x), int(y)) for x, y in dataset.tf("train", supervised=True)] == [
            (1, 0),
            (3, 1),
        ]
    assert (
        rejects(refused([train, "test.csv"], target="y", layout="flat"))[0]["source"] == "test.csv"
    )
