"""--vocabulary lists the training split's exact values, in an order that rebuilds keep."""

import json
import shutil
from collections import Counter
from pathlib import Path

import keras
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines import verify
from schemas import DamagedFile, DatasetError, open_dataset
from tests.harness import build, command, examples, findings, invalid, shard_bytes, table, write
from transforms.core import limits, work_sizes

SPLITS = {"splits": "train=0.7,test=0.3", "key": "n"}


def lines(values, name="in/t.jsonl", first=0):
    rows = (json.dumps({"n": n, "x": value}) for n, value in enumerate(values, first))
    return write(name, "\n".join(rows))


def counted(dataset, *splits, name="x"):
    """By TensorFlow's reader."""
    own = [record[name] for split in splits or ["train"] for record in examples(dataset, split)]
    texts = (value.decode() for one in own for value in one.bytes_list.value)
    return Counter([*texts, *(value for one in own for value in one.int64_list.value)])


def listing(dataset, name="x"):
    own = dataset.vocabulary(name)
    assert Path(own.path).read_bytes().decode() == "".join(f"{x}\n" for x in own.values())
    assert len(own) == len(own.values())
    return list(zip(own.values(), own.counts(), strict=True))


def commonest(counts):
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def files_of(dataset):
    return {file.name: file.read_bytes() for file in Path(dataset.path, "vocabularies").iterdir()}


@pytest.mark.parametrize("spell", [int, "u{}é".format, lambda n: [f"w{n}", "the"], lambda n: [n]])
def test_the_counts_are_exact_on_every_runner_and_the_records_stay(spell, monkeypatch):
    source = lines(None if n % 11 == 0 else spell(n * n % 97 - 3) for n in range(600))
    plain, whole = build(source, **SPLITS), build(source, vocabulary="X", **SPLITS)
    assert listing(whole) == commonest(counted(whole))
    assert shard_bytes(whole) == shard_bytes(plain) and verify.main([whole.path]) == 0
    monkeypatch.setattr(work_sizes, "COUNTED_BYTES", 6000)
    for on_cluster in False, True:
        cut = build(source, vocabulary="x", chunk_bytes=3000, on_cluster=on_cluster, **SPLITS)
        assert files_of(cut) == files_of(whole)


@settings(max_examples=12)
@given(
    st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=60), min_size=1, max_size=3),
    st.integers(1, 3),
    st.integers(1, 45),
    st.booleans(),
)
def test_each_night_keeps_the_order_and_adds_at_the_end(monkeypatch, nights, least, most, append):
    monkeypatch.setattr(work_sizes, "COUNTED_BYTES", 900)
    for folder in "in", "out":
        shutil.rmtree(folder, ignore_errors=True)
    order, counts = [], Counter()
    options = {"vocabulary_min_count": least, "vocabulary_max_size": f"x={most}", "append": append}
    for number, values in enumerate(nights):
        lines([f"v{value}" for value in values], f"in/{number}.jsonl", number * 100)
        counts.update(f"v{value}" for value in values)
        new = [value for value, n in commonest(counts) if n >= least and value not in order]
        order = [*order, *new][:most]
        dataset = build("in", "out", vocabulary="x", **options)
        assert listing(dataset) == [(value, counts[value]) for value in order]
        assert dataset.manifest.appends == number * append
        assert ("vocabulary_empty" in findings(dataset)) == (not order)


def test_keras_gives_each_value_its_line_also_after_saving():
    odd = [f"a{letter}b" for letter in "\n\r\0\v\f\x1c\x85\u2028"] + ["long" * 1025]
    texts = ["[UNK]", "\ufeffbom", " a\tb ", "é", '"q"', *odd, "last"]
    rows = ({"s": text, "i": [-1, 0, 2**63 - 1, -(2**63)][n % 4]} for n, text in enumerate(texts))
    dataset = build(write("t.jsonl", "\n".join(map(json.dumps, rows))), vocabulary=["s", "i"])
    assert len(dataset.vocabulary("s")) == 6
    assert "9 cells of the training split, the first at t.jsonl, line 6" in str(findings(dataset))
    for name, layer in ("s", keras.layers.StringLookup), ("i", keras.layers.IntegerLookup):
        own, batch = dataset.vocabulary(name), next(iter(dataset.tf(batch_size=99)))[name]
        places = {value: n + 1 for n, value in enumerate(own.values())}
        expected = [places.get(record[name], 0) for record in dataset.numpy()]
        start = keras.Input((), dtype=batch.dtype.name)
        model = keras.Model(start, layer(vocabulary=own.path)(start))
        model.save("m.keras")
        for one in model, keras.saving.load_model("m.keras"):
            assert one(batch).numpy().tolist() == expected


def rebuilt(values, **options):
    return build(lines(values), "out", **{"vocabulary": "x", "force": True, **options})


def test_the_order_outlives_lost_values_a_rename_a_quick_try_and_a_build_without():
    rebuilt("aabbbc")
    rebuilt("zzzzzz", limit=3)
    assert (
        "makes none" in findings(rebuilt("yyyyyc", vocabulary=[]))["vocabulary_changed"]["message"]
    )
    renamed = rebuilt("cccddd", rename="x=word", accept="schema_change")
    assert listing(renamed, "word") == [("b", 0), ("a", 0), ("c", 3), ("d", 3)]


def test_ids_that_cannot_be_kept_are_a_finding():
    rebuilt(["3", "3", "1", "a", "b"])
    cut = rebuilt(["3", "3", "1", "a", "b"], vocabulary_max_size=2)
    assert listing(cut) == [("3", 2), ("1", 1)]
    assert "had 4 values" in findings(cut)["vocabulary_changed"]["message"]
    assert "takes 2 more" in findings(cut)["vocabulary_full"]["message"]
    numbers = rebuilt([1, 1, 3, 3, 3], type="x=int64", accept="schema_change")
    assert "numbered anew" in findings(numbers)["vocabulary_changed"]["message"]
    texts = rebuilt(["1", "1", "1", "3", "x"], type="x=string", accept="schema_change")
    assert listing(texts) == [("3", 1), ("1", 3), ("x", 1)]


def test_damage_is_never_read():
    first = build(lines("aab"), "out", vocabulary="x", append=True)
    write(f"{first.path}/index/vocabularies/x.parquet", "damaged")
    lines("bbc", "in/u.jsonl", 9)
    second = build("in", "out", vocabulary="x", append=True)
    assert listing(second) == [("a", 2), ("b", 3), ("c", 1)] and not second.manifest.appends
    write(f"{second.path}/vocabularies/x.counts.parquet", "damaged")
    with pytest.raises(DamagedFile):
        second.vocabulary("x").values()
    lines("d", "in/v.jsonl", 19)
    assert "--force" in invalid("in", output="out", vocabulary="x")
    assert "vocabulary_changed" in findings(build("in", "out", vocabulary="x", force=True))


def test_the_folds_together_are_the_training_split():
    source = lines(f"v{n % 37}" for n in range(200))
    dataset = build(source, vocabulary="x", folds=2, **SPLITS)
    assert listing(dataset) == commonest(counted(dataset, "fold_0", "fold_1"))
    other = build(source, vocabulary="x", splits="a=0.5,b=0.5")
    assert listing(other) == [] and "vocabulary_empty" in findings(other)


def test_a_name_stays_text():
    names = ["../a", "A", "a.tfrecord", "é" * 300]
    dataset = table(",".join(names) + "\nw,x,y,z\nw,x,y,z\n", vocabulary=names, header="yes")
    assert [dataset.vocabulary(name).values() for name in names] == [["w"], ["x"], ["y"], ["z"]]
    assert len({name.lower() for name in files_of(dataset)}) == 8
    assert verify.main([dataset.path]) == 0


def test_what_can_have_none_is_refused_with_a_remedy(monkeypatch):
    source = write("t.csv", "price,day,sold,shop\n1.5,2026-01-02,yes,a\n2.5,2026-01-03,no,b\n")
    for name in "price", "day", "sold":
        assert f"--type {name}=string" in invalid(source, vocabulary=name, target="sold")
        dataset = build(source, vocabulary=name, target="sold", type=f"{name}=string")
        assert len(dataset.vocabulary(name)) == 2
    assert 'Did you mean "shop"' in invalid(source, vocabulary="shops")
    assert "needs --vocabulary" in invalid(source, vocabulary_min_count=2)
    assert "--vocabulary too" in invalid(source, vocabulary="shop", vocabulary_max_size="day=2")
    with pytest.raises(DatasetError, match="Build with --vocabulary"):
        dataset.vocabulary("shop")
    monkeypatch.setattr(limits, "MAX_VOCABULARY_BYTES", 30)
    assert "hash it" in invalid(source, vocabulary="shop")


@pytest.mark.slow
def test_it_runs_on_beam_and_appends():
    flags = "--input in --output out --append --vocabulary x n --vocabulary_min_count 2 n=1"
    for number, values in enumerate(["aab", "bbcdd"]):
        lines(values, f"in/{number}.jsonl", number * 3)
        assert command("build", *flags.split()).returncode == 0
    dataset = open_dataset("out")
    assert listing(dataset) == [("a", 2), ("b", 3), ("d", 2)] and dataset.manifest.appends == 1
    assert dataset.vocabulary("n").values() == list(range(8))
