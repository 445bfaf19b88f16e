"""`.torch()`: the values of `.tf()`, and equal steps under any DataLoader."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from schemas import DatasetError
from schemas.dtypes import numpy_dtype
from schemas.readers import torch as reader
from tests.harness import same, table, write


def as_numpy(value):
    if not isinstance(value, torch.Tensor):
        return np.array(value, object)
    if value.dtype == torch.bfloat16:
        return value.view(torch.int16).numpy().view(numpy_dtype("bfloat16"))
    return value.numpy()


def ids(batches):
    return [n for batch in batches for n in batch["n"].tolist()]


@pytest.mark.parametrize("options", [{}, {"resize": (3, 7), "multi_hot": True, "unpack": True}])
def test_every_kind_and_every_fill_is_as_in_tensorflow(made, options):
    tensors = made[0].tf(**options).as_numpy_iterator()
    for record, other in zip(made[0].torch(**options), tensors, strict=True):
        assert record.keys() == other.keys()
        assert not [name for name in record if not same(as_numpy(record[name]), other[name])]


def test_supervised_records_pass_through_the_function_first():
    dataset = table("a,b,y\n1.5,,p\n2.5,3.5,q\n", pack="v=a,b", target="y")
    data = dataset.torch(
        "train",
        lambda r: r | {"a": r["a"] * 2},
        batch_size=3,
        worker=(0, 1),
        supervised=True,
        unpack=True,
    )
    ((inputs, labels, weights),) = DataLoader(data, batch_size=3)
    assert (labels.tolist(), weights.tolist()) == ([0, 1, 0], [1, 1, 0])
    assert (inputs["a"].tolist(), inputs["b"].tolist()) == ([3, 5, 3], [0, 3.5, 0])
    assert inputs["b_present"].tolist() == [False, True, False]


@pytest.mark.parametrize("form", ["none", "gzip"])
@pytest.mark.parametrize("count", [2, 5, 50])
def test_ranks_count_each_record_once_in_equal_steps(numbers, form, count):
    ranks = [numbers[form].torch(batch_size=4, worker=(n, count)) for n in range(count)]
    assert isinstance(ranks[0], IterableDataset) == (form == "gzip")
    steps = numbers[form].steps_per_epoch(batch_size=4, worker=(0, count))
    batches = [list(DataLoader(data, batch_size=4)) for data in ranks]
    assert {tuple(len(batch["n"]) for batch in own) for own in batches} == {(4,) * steps}
    assert [n for own in batches for b in own for n in b["n"][b["_valid"]]] == list(range(47))


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("stream", [False, True])
def test_forked_loaders_that_persist_follow_the_epoch(numbers, stream, monkeypatch):
    monkeypatch.setattr(reader, "SHUFFLE_BYTES", 600)  # a window of three records
    options = {"batch_size": 5, "shuffle": True, "seed": 1, "stream": stream}
    loading = {"num_workers": 3, "multiprocessing_context": "fork", "timeout": 60}
    seen = [[], []]
    for rank in range(2):
        data = numbers["none"].torch(worker=(rank, 2), **options)
        loader = DataLoader(data, 5, persistent_workers=True, **loading)
        for epoch in range(2):
            data.set_epoch(epoch)
            batches = list(loader)
            assert [len(batch["n"]) for batch in batches] == [5] * len(loader) == [5] * 4
            seen[epoch] += ids(batches)
    dropped = [set(range(47)) - set(epoch) for epoch in seen]
    assert list(map(len, dropped)) == [7, 7] and not dropped[0] & dropped[1]
    resumed = numbers["none"].torch(worker=(1, 2), epoch=1, **options)
    assert ids(DataLoader(resumed, 5, **loading)) == seen[1][20:] != sorted(seen[1][20:])


@pytest.mark.slow
def test_spawned_loaders_import_neither_tensorflow_nor_beam(numbers):
    program = """
import json, sys
import schemas

def checked(record):
    assert not {"tensorflow", "apache_beam"} & sys.modules.keys()
    return record | {"n": record["n"] + 100}

if __name__ == "__main__":
    dataset = schemas.open_dataset(sys.argv[1])
    assert len(list(dataset.numpy())) == 47 and "torch" not in sys.modules
    from torch.utils.data import DataLoader

    data = dataset.torch("train", checked, batch_size=5, shuffle=True, worker=(1, 2))
    loader = DataLoader(
        data, 5, num_workers=2, multiprocessing_context="spawn", persistent_workers=True
    )
    for epoch in range(2):
        data.set_epoch(epoch)
        print(json.dumps([batch["n"].tolist() for batch in loader]))
    checked({"n": 0})
"""
    line = [sys.executable, write("train.py", program), numbers["gzip"].path]
    output = subprocess.run(line, check=True, timeout=100, stdout=subprocess.PIPE).stdout
    for epoch, batches in enumerate(map(json.loads, output.splitlines())):
        assert list(map(len, batches)) == [5] * 4
        dropped = set(range(123, 147)).difference(*batches)
        assert dropped == set(range(123 + 4 * epoch, 127 + 4 * epoch))
    assert epoch == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_shuffled_record_is_traced_to_its_line(numbers, stream):
    data = numbers["none"].torch(shuffle=True, worker=(1, 3), positions=True, stream=stream)
    places = {int(record["n"]): data.origin(record["_position"]) for record in data}
    assert len(places) == 15
    assert all(o.source.endswith("t.csv") and o.line == n + 2 for n, o in places.items())


def test_without_pytorch_the_error_names_the_extra(numbers, monkeypatch):
    monkeypatch.delitem(sys.modules, reader.__name__)
    monkeypatch.delattr("schemas.readers.torch")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(DatasetError, match="torch extra"):
        numbers["none"].torch()


@pytest.mark.parametrize("made_early", [False, True])
def test_ranks_that_a_sampler_divides_agree_on_a_seed(numbers, monkeypatch, made_early):
    seen = []
    for rank in range(47):
        monkeypatch.setenv("WORLD_SIZE", "1" if made_early else "47")
        with pytest.warns(UserWarning, match="seed=0"):
            data = numbers["none"].torch(shuffle=True)
            monkeypatch.setenv("WORLD_SIZE", "47")
            seen += ids(DataLoader(data, sampler=DistributedSampler(data, 47, rank)))
    assert sorted(seen) == list(range(47))
