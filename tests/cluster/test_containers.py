"""zlib and ArrayRecord shards, and a pattern for their names, on S3 and GCS."""

import multiprocessing

import pytest
from torch.utils.data import DataLoader

from pipelines.history.diff import diff
from schemas import DamagedShard
from tests.harness import build, findings
from tests.shard_forms import damage, numbers, ours, viewed

FORMS = {
    "zlib": {"compression": "zlib", "shard_names": "{split}_{index}.tfrec"},
    "array_record": {"container": "array_record"},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_store_holds_the_same_shards_and_every_reader_gets_them(bucket, form):
    options = {"append": True, "num_shards": 2, "no_shuffle": True, **FORMS[form]}
    for start, name in (0, "in/a.csv"), (20, "in/b.csv"):
        numbers(start, start + 20, name)
        local = build("in", "out", **options)
        dataset = build("in", f"{bucket}/out", on_cluster=True, **options)
    assert "appended" in findings(local) and dataset.manifest.appends == 1
    assert dataset.splits == local.splits and not damage(dataset.path)
    assert ours(dataset.numpy()) == list(range(40)) and ours([dataset.numpy()[27]]) == [27]
    assert ours(dataset.tf(worker=(1, 8)).as_numpy_iterator()) == list(range(5, 10))
    fork = multiprocessing.get_context("fork")
    loader = DataLoader(dataset.torch(shuffle=True), 5, num_workers=1, multiprocessing_context=fork)
    assert sorted(n for batch in loader for n in batch["n"].tolist()) == list(range(40))
    assert diff(local, dataset)["same"] == 40
    assert viewed(dataset.path, feature="n", value="33") == [33]

    file = dataset.folder / dataset.splits["train"].shards[0].name
    content = bytearray(file.read())
    content[70] ^= 1
    for harmed in bytes(content), bytes(content[:60]):
        file.write(harmed)
        with pytest.raises(DamagedShard):
            list(dataset.numpy())
        assert [one.file for one in damage(dataset.path)] == [file.name]
