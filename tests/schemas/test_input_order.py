"""`order="input"` and `ids=`: each prediction can be put beside the row that it is for."""

import pickle
import runpy
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from schemas import DamagedFile, DatasetError, open_dataset
from schemas.readers import payloads, reordered
from schemas.readers.partition import select
from schemas.version import index
from tests.harness import build, image_bytes, noise, table, write

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
LENIENT = {"max_rejects": 0.5}


def rows(numbers, head="n"):
    return f"{head}\n" + "".join(f"{n}\n" for n in numbers)


def values(dataset, split="train", name="n", **options):
    return [record[name] for record in dataset.numpy(split, order="input", **options)]


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    """By compression: `test` has n from 0 to 29 and no target, in three shuffled shards."""
    folder = tmp_path_factory.mktemp("shuffled")
    labelled = (f"k{n},{n},{n / 2},{n % 2}" for n in range(100, 110))
    inputs = {
        "train": write(folder / "train.csv", rows(labelled, "key,n,x,y")),
        "test": write(
            folder / "test.csv", rows((f"k{n},{n},{n / 2}" for n in range(30)), "key,n,x")
        ),
    }
    options = {"split_input": inputs, "target": "y", "key": "key", "num_shards": 3}
    return {f: build(None, str(folder / f), compression=f, **options) for f in ("none", "gzip")}


@pytest.mark.parametrize("form", [pytest.param("none", marks=pytest.mark.slow), "gzip"])
@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_every_reader_gives_the_inputs_order(shuffled, form):
    dataset, options = shuffled[form], {"order": "input", "batch_size": 4}
    assert [r["n"] for r in dataset.numpy("test")] != values(dataset, "test") == list(range(30))
    records = dataset.numpy("test", order="input")
    assert (records[-2]["n"], records.origin(7).line, records[3:5][1]["n"]) == (28, 9, 4)
    assert pickle.loads(pickle.dumps(records))[11]["n"] == 11
    assert repr(records) != repr(dataset.numpy("test"))

    batches = dataset.tf("test", worker=(1, 2), start_step=1, **options).as_numpy_iterator()
    assert [n for b in batches for n in b["n"][b["_valid"]]] == list(range(19, 30))

    data = dataset.torch("test", positions=True, **options)
    loader = DataLoader(data, 4, num_workers=2, multiprocessing_context="fork", timeout=60)
    assert [int(n) for batch in loader for n in batch["n"]] == list(range(30))
    assert data.origin(data[5]["_position"]).line == 7


@settings(max_examples=30)
@given(st.permutations(range(30)), st.integers(0, 29), st.integers(1, 30), st.booleans())
def test_any_order_is_read_from_a_copy_or_in_place(shuffled, order, start, count, in_place):
    dataset, owned = shuffled["none"], range(30)[start : start + count]
    stored = payloads.Payloads(dataset.folder, select(dataset.description(), "test"))
    sizes = {"_OPENED_BYTES": 0 if in_place else 1000, "_WRITTEN_BYTES": 99, "_LISTED_RECORDS": 4}
    with mock.patch.multiple(reordered, **sizes):
        own = reordered.Reordered(stored, np.array(order), owned)
        expected = [stored.at(order[rank]) for rank in owned]
        assert list(own.within(owned)) == list(map(own.at, owned)) == expected


@pytest.mark.parametrize("form", ["none", "gzip"])
def test_each_shard_is_read_once(shuffled, form):
    reader = payloads.Payloads
    with (
        mock.patch.object(reader, "run", autospec=True, side_effect=reader.run) as run,
        mock.patch.object(reader, "at", side_effect=AssertionError),
    ):
        assert values(shuffled[form], "test") == list(range(30))
    assert run.call_count == 3


def test_a_compressed_shard_that_is_in_order_is_not_searched_for_each_record():
    dataset = build(write("t.csv", rows(range(9))), no_shuffle=True, compression="gzip")
    with mock.patch.object(payloads.Payloads, "at", side_effect=AssertionError):
        assert [int(record["n"]) for record in dataset.torch(order="input")] == list(range(9))


def test_files_go_by_argument_and_then_by_path():
    names = ["z.csv", "old/a.csv", "old/b.csv", "new/a.csv", "new/b/c.csv", "g1.csv", "g2.csv"]
    for number, name in enumerate(names):
        write(name, rows(range(3 * number, 3 * number + 3)))
    dataset = build(["./z.csv", "old/", {"path": "new"}, "g*.csv"], num_shards=2)
    assert values(dataset) == list(range(21))


def test_several_splits_of_one_file_are_merged_as_they_were():
    dataset = build(write("t.csv", rows(range(40))), splits="train=0.5,test=0.5")
    assert values(dataset, "test+train") == list(range(40))


def test_an_appended_file_takes_its_place_by_name():
    for day in 0, 2, 1:
        write(f"in/{day}.csv", rows(range(5 * day, 5 * day + 5)))
        dataset = build("in", "out", append=True)
    assert dataset.manifest.appends == 2 and values(dataset) == list(range(15))


def test_a_stored_dataset_of_format_1():
    records = open_dataset(RELEASED).numpy("train+test", order="input", ids="n")
    assert [records.origin(n).line for n in range(8)] == list(range(2, 10))
    assert [one for _, one in records] == sorted(record["n"] for record, _ in records)


def test_records_made_from_one_row_keep_their_order_and_from_one_file_are_refused():
    code = "def each(row): return [{'n': row['n'] * 5 + k} for k in range(5)]\n"
    write("made.py", code + "def whole(rows): return rows\n")
    source = write("t.csv", rows(range(9)))
    assert values(build(source, transform="made.py:each", num_shards=4)) == list(range(45))
    options = {"transform": "made.py:whole", "transform_unit": "file"}
    with pytest.raises(DatasetError, match=r'"t\.csv".*order is lost.*--no_shuffle'):
        values(build(source, **options))
    assert values(build(source, no_shuffle=True, **options)) == list(range(9))


def test_a_reject_in_the_split_is_an_error_and_in_another_is_none():
    inputs = {
        "train": write("train.csv", rows((f"{n},a" for n in range(5)), "n,s")),
        "test": write("test.csv", rows(["0,a", "1,a", "2,a,b", "4,a"], "n,s")),
    }
    dataset = build(split_input=inputs, **LENIENT)
    assert values(dataset) == list(range(5))
    said = r'1 of the inputs of "test", such as test.csv, line 4.*rejects.jsonl'
    for read in dataset.numpy, dataset.tf, dataset.torch:
        with pytest.raises(DatasetError, match=f"{said}.*ids=.*allow_missing=True"):
            read("test", order="input")
    assert values(dataset, "test", allow_missing=True) == [0, 1, 4]
    with pytest.warns(UserWarning, match=said) as warned:
        assert [n for _, n in dataset.numpy("test", order="input", ids="n")] == [0, 1, 4]
    assert warned[0].filename == __file__


def test_images_go_by_path_and_a_rejected_one_counts_against_its_own_split():
    paths = [f"{split}/{n % 2}/{n}.png" for split in ("train", "test") for n in range(5)]
    for n, path in enumerate(paths):
        write(f"in/{path}", image_bytes(noise(4, 4, seed=n)))
    write("in/train/1/bad.png", b"no image")
    dataset = build("in", **LENIENT)
    data = dataset.torch("test", order="input", supervised="inputs", ids="path")
    assert [path for _, path in data] == sorted(paths[5:])
    assert np.array_equal(data[1][0], noise(4, 4, seed=7))
    with pytest.raises(DatasetError, match=r"in/train/1/bad\.png"):
        dataset.numpy(order="input")


def test_a_tables_image_paths_are_ids_once_they_are_kept():
    paths = [write(f"{n}.png", image_bytes(noise(4, 4, seed=n))) for n in (2, 0, 1)]
    source = write("t.csv", rows((f"{path},1" for path in paths), "file,n"))
    with pytest.raises(DatasetError, match="--type COLUMN=string and --path_template"):
        build(source).numpy(ids="file")
    dataset = build(source, type="file=string", path_template="image={file}")
    records = dataset.numpy(ids="file", order="input")
    assert [path for _, path in records] == paths
    assert np.array_equal(records[0][0]["image"], noise(4, 4, seed=2))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"deduplicate": True}, "line 4.*duplicates.jsonl"),
        ({"transform": "keep.py:odd"}, "dropped 1 of its inputs"),
        ({"limit": 2}, "--limit"),
    ],
)
def test_dropped_rows_are_an_error_too(options, said):
    write("keep.py", "def odd(row): return row if row['n'] % 2 else None\n")
    with pytest.raises(DatasetError, match=said):
        values(build(write("t.csv", rows([1, 2, 1, 3])), **options))


def test_ids_stand_beside_inputs_that_they_do_not_change(shuffled):
    dataset = shuffled["none"]
    options = {"batch_size": 30, "supervised": "inputs", "ids": ["key", "n"]}
    load = runpy.run_path(f"{dataset.path}/parse.py")["load"]
    data = dataset.torch("test", **options)
    for batches in load("test", **options), DataLoader(data, 30, collate_fn=data.collate_padded):
        ((inputs, ids),) = batches
        assert inputs.keys() == {"n", "x"} and ids.keys() == {"key", "n"}
        keys = [int(key[1:]) for key in np.asarray(ids["key"]).tolist()]
        assert keys == np.asarray(ids["n"]).tolist() == (np.asarray(inputs["x"]) * 2).tolist()
    assert dataset.numpy("test", features="x", ids="key", order="input")[3] == ({"x": 1.5}, "k3")
    with pytest.raises(ValueError, match="Give ids= here"):
        load("test", order="input")


def test_ids_are_never_where_keras_looks_for_weights(made):
    options = {"features": "mask", "varying": "pad", "multi_hot": True, "supervised": True}
    data = made[0].tf(batch_size=4, worker=(1, 2), ids="id", **options)
    (masks, targets, weights), ids = next(data.as_numpy_iterator())
    assert (masks.shape[0], len(targets), ids[weights > 0].tolist()) == (4, 2, [2, 3, 4])


def test_an_id_that_only_another_split_lacks_adds_no_input(made):
    record, age = made[0].torch("test", features="id", ids="age?")[0]
    assert (record.keys(), age) == ({"id"}, 5)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"order": "file"}, '"stored" or "input"'),
        ({"order": "input", "shuffle": True}, "cannot go with shuffle"),
        ({"order": "input", "remainder": "drop"}, "leaves rows out"),
        ({"order": "input", "stream": True}, "mix their parts"),
        ({"ids": "idd"}, 'Did you mean "id"'),
        ({"ids": True}, 'one or several of: "id"'),
        ({"ids": "v2"}, "not stored as one value"),
        ({"ids": "age?"}, 'split "train" lack "age\\?"'),
    ],
)
def test_a_wrong_request_is_an_error_at_once(made, options, said):
    with pytest.raises(DatasetError, match=said):
        made[0].torch(**options)


def test_wrong_origins_or_no_room_are_errors(shuffled, monkeypatch):
    dataset = open_dataset(shutil.copytree(shuffled["none"].path, "copy"))
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "nowhere")
        with pytest.raises(DatasetError, match="TMPDIR"):
            values(dataset, "test")
    first, second, _ = sorted(Path("copy/index").glob("test-*.parquet"))
    shutil.copy(first, second)
    with pytest.raises(DamagedFile, match="SHA-256"):
        values(dataset, "test")


def test_a_shards_origins_are_read_once_however_many_are_asked_for(monkeypatch):
    rows, read = table("n\n" + "7\n" * 50, num_shards=2).numpy(), []
    whole = index.read_all_origins
    monkeypatch.setattr(index, "read_all_origins", lambda *one: read.append(one) or whole(*one))
    assert [rows.origin(n).line for n in range(50)] == list(range(2, 52)) and len(read) == 2
