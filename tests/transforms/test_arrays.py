"""`.npy` and `.npz` files."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from schemas.fields import NUMBER_DTYPES
from tests.harness import build, column, invalid, read, rejects, same, write


def stacked(dataset, name, split="train"):
    return np.stack([record[name] for record in read(dataset, split)])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_dtype_is_kept_bit_for_bit(save):
    chance, arrays = np.random.default_rng(0), {}
    for dtype in sorted(set(NUMBER_DTYPES) - {"bfloat16"}):  # a .npy file cannot name bfloat16
        bits = np.frombuffer(chance.bytes(7 * 6 * np.dtype(dtype).itemsize), dtype)
        values = (bits.view(np.uint8) > 127 if dtype == "bool" else bits).reshape(7, 2, 3)
        arrays |= {dtype: values, f"{dtype} scalar": values[:, 0, 0]}
    save("a.npz", **arrays)
    dataset = build("a.npz", no_shuffle=True, chunk_bytes=1500, splits="train=1")
    records = read(dataset)
    for name, values in arrays.items():
        assert same(np.stack([record[name] for record in records]), values), name
    for name, batch in next(dataset.tf(batch_size=7).as_numpy_iterator()).items():
        assert same(batch, arrays[name])


@pytest.mark.parametrize("saved", [lambda a: a.astype(">i4"), np.asfortranarray])
def test_byte_order_and_memory_order_change_nothing(saved):
    values = np.arange(60, dtype=np.int32).reshape(5, 4, 3)
    write("in/x.npy", saved(values))
    assert same(stacked(build("in/x.npy", no_shuffle=True, chunk_bytes=100), "x"), values)
    assert same(read(build("in", array_records="files"))[0]["array"], values)


def test_arrays_are_joined_by_row():
    x = write("x.npy", np.eye(3, dtype="f4"))
    dataset = build([x, write("y.npy", np.array(["b", "a", "b"]))], target="y", no_shuffle=True)
    assert same(stacked(dataset, "x"), np.eye(3, dtype="f4"))
    assert column(dataset, "y") == [1, 0, 1]
    assert "equally long" in invalid([x, write("y.npy", np.arange(4))])


def test_each_split_may_have_its_own_files():
    for split, rows in [("train", 3), ("test", 2)]:
        write(f"x_{split}.npy", np.full((rows, 2), rows))
        write(f"y_{split}.npy", np.arange(rows))
    dataset = build(
        split_input={"train": "*_train.npy", "test": "*_test.npy"},
        array_records="rows",
        no_shuffle=True,
    )
    assert (column(dataset, "x", "test"), column(dataset, "y")) == ([[2, 2]] * 2, [0, 1, 2])


def test_a_folder_gives_a_record_for_each_file_with_its_own_shape():
    arrays = [np.full((n, 2, n + 1), n, "f2") for n in range(3)]
    for n, array in enumerate(arrays):
        write(f"in/{'ab'[n > 0]}/{n}.npy", array)
    dataset = build("in", no_shuffle=True)
    assert dataset.schema["array"].shape == (None, 2, None)
    assert all(same(r["array"], a) for r, a in zip(read(dataset), arrays, strict=True))
    assert column(dataset, "label") == [0, 1, 1]


def test_where_either_reading_is_possible_the_user_is_asked():
    files = [write(f"part-{n}.npy", np.full((2, 3), n)) for n in range(2)]
    assert "--array_records" in invalid(files)
    assert stacked(build(files, array_records="files"), "array").shape == (2, 2, 3)
    assert stacked(build(files, array_records="rows"), "part").shape == (4, 3)


class Bomb:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_bad_arrays_are_rejects_and_nothing_is_unpickled():
    for n in range(3):
        write(f"in/{n}.npy", np.arange(4))
    write("in/cut.npy", Path("in/0.npy").read_bytes()[:-3])
    write("in/objects.npy", np.array([Bomb()]))
    write("in/pickle.npy", pickle.dumps(Bomb()))
    write("in/zip.npz", b"PK no")
    found = [(r["source"], r["reason"]) for r in rejects(build("in", max_rejects=1))]
    assert found == [
        ("in/cut.npy", "bad_array"),
        ("in/objects.npy", "unsupported_array"),
        ("in/pickle.npy", "bad_array"),
        ("in/zip.npz", "bad_array"),
    ]
    assert "never unpickled" in invalid("in/objects.npy")
    assert not Path("unpickled").exists()


def test_two_dtypes_in_one_feature_name_both_files():
    write("a.npy", np.zeros(2, "f4"))
    write("b.npy", np.zeros(2, "f8"))
    message = invalid(write("t.csv", "x\na.npy\nb.npy\n"))
    assert "float32 (2,) at t.csv, line 2" in message and "float64 (2,) at t.csv, line 3" in message


def test_typed_columns_can_be_packed_and_declared():
    np.savez("a.npz", a=np.uint8([1, 2]), b=np.float32([0.1, 0.2]), y=np.int8([7, 5]))
    dataset = build("a.npz", pack="v=a,b", type="y=class", no_shuffle=True)
    assert same(stacked(dataset, "v"), np.float32([[1, 0.1], [2, 0.2]]))
    assert dataset.schema["y"].classes == ("5", "7")
