"""The stored datasets with objects, audio, multi-hot labels, vocabularies and other shards."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pipelines import verify
from schemas import open_dataset
from tests.harness import build
from tests.released_kinds import CASES, SPLITS

RELEASED = Path(__file__).parent / "released/format-1-kinds"


def assert_holds(found, expected):
    for name, value in expected.items():
        if isinstance(value, dict):
            assert_holds(found[name], value)
        elif isinstance(value, str):
            assert found[name] in (value, value.encode())
        else:
            np.testing.assert_allclose(np.ravel(found[name]), np.ravel(value), atol=1e-4)


def splits_of(dataset, expected):
    """Each record's split. NumPy and TensorFlow must both give its values."""
    found, options = {}, {"masks": True} if dataset.schema.objects() else {}
    for split in dataset.splits:
        tensors = dataset.tf(split, **options).as_numpy_iterator()
        for record, other in zip(dataset.numpy(split, **options), tensors, strict=True):
            key = int(record["n"]) if "n" in record else Path(record["path"]).name
            for one in record, other:
                assert_holds(one, expected[key])
            found[key] = split
    return found


@pytest.mark.parametrize("name", CASES)
def test_it_opens_whole_and_a_rebuild_keeps_its_splits_and_ids(name):
    old, (make, options) = open_dataset(shutil.copytree(RELEASED / name, "out")), CASES[name]
    expected = make(16)
    before = splits_of(old, expected)
    assert len(before) == 8 and len(old.splits) == 2 and verify.main(["out"]) == 0
    new = build("in", "out", splits=SPLITS, **options)
    after = splits_of(new, expected)
    assert new.schema == old.schema and before.items() < after.items() and len(after) == 16
    for feature in old.manifest.vocabularies:
        values = old.vocabulary(feature).values()
        assert values and new.vocabulary(feature).values()[: len(values)] == values
