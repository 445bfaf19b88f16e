"""--shard_names gives the names that other code expects, and never one name to two files."""

import itertools
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.version import layout
from schemas.version.shard_names import ShardNames
from tests.harness import build, call, findings, invalid
from tests.shard_forms import by_tensorflow, by_tfds, damage, files, numbers, ours, viewed

DETECTION = "{split}.record-{index:05d}-of-{count:05d}"
IMAGENET = "{split}-{index:05d}-of-{count:05d}"
UNPADDED = "{split}_{index}.tfrec"


@pytest.mark.parametrize(
    ("pattern", "glob"),
    [(DETECTION, "train.record-?????-of-00012"), (IMAGENET, "train-*"), (UNPADDED, "*.tfrec")],
)
def test_a_glob_finds_the_shards_and_readers_keep_their_order(pattern, glob):
    dataset = build(numbers(0, 36), shard_names=pattern, num_shards=12, no_shuffle=True)
    expected = [pattern.format(split="train", index=n, count=12) for n in range(12)]
    assert [Path(file).name for file in files(dataset)] == expected
    assert sorted(tf.io.gfile.glob(f"{dataset.path}/{glob}")) == sorted(files(dataset))
    assert by_tensorflow(files(dataset)) == ours(dataset.numpy()) == list(range(36))
    assert ours([dataset.numpy()[31]]) == [31] and dataset.numpy().origin(31).line == 33
    assert viewed(dataset.path, feature="n", value="31") == [31]
    assert "36 records" in call("doctor", dataset.path).stdout
    assert not damage(dataset.path)
    strays = [f"{expected[0]}.old", pattern.format(split="train", index=12, count=12)]
    for name in strays:
        shutil.copy(files(dataset)[0], Path(dataset.path, name))
    assert {one.file for one in damage(dataset.path)} == set(strays)


@pytest.mark.parametrize("pattern", [DETECTION, UNPADDED])
def test_appending_keeps_the_pattern_and_pruning_keeps_the_shards(pattern):
    options = {"append": True, "shard_names": pattern, "num_shards": 10, "no_shuffle": True}
    numbers(0, 30)
    first = build("in", "out", **options)
    numbers(30, 40, "in/b.csv")
    dataset = build("in", "out", keep=1, **options)
    assert "appended" in findings(dataset) and not Path(first.path).exists()
    expected = [pattern.format(split="train", index=n, count=11) for n in range(11)]
    assert [Path(file).name for file in files(dataset)] == expected
    assert by_tensorflow(files(dataset)) == ours(dataset.numpy()) == list(range(40))
    assert dataset.numpy().origin(35).source == "in/b.csv" and not damage("out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "count"),
    [(DETECTION, 2), (IMAGENET, 2), ("pets.{index:05}.{split}", 2), ("{split}.record", 1)],
)
@pytest.mark.parametrize("container", ["tfrecord", "array_record"])
def test_tfds_follows_a_pattern(pattern, count, container, monkeypatch):
    options = {"shard_names": pattern, "num_shards": count, "container": container}
    dataset = build(numbers(0, 20), splits="train=0.5,test=0.5", **options)
    builder = by_tfds(dataset, monkeypatch)
    read = builder.as_dataset if container == "tfrecord" else builder.as_data_source
    assert sorted(ours(read("test"))) == sorted(ours(dataset.numpy("test")))
    assert "tfds_limit" not in findings(dataset)


def test_a_note_tells_of_a_pattern_that_tfds_cannot_follow():
    dataset = build(numbers(0, 4), shard_names=UNPADDED)
    assert "{index:05d}" in findings(dataset)["tfds_limit"]["message"]
    assert not Path(dataset.path, "dataset_info.json").exists()


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("{index}.tfrec", "Add {split}"),
        ("", "Add {split}"),
        ("{split}.record", "--num_shards 1"),
        ("{split}{index}", "run together"),
        ("{split}-{index}0{count}", "run together"),
        ("{split}-{index}-{split}", "twice"),
        ("{split.__class__}-{index}", "is not known"),
        ("{split}-{index:5d}", "is not known"),
        ("{split}-{index:0999d}", "is not known"),
        ("{split}-{shard", "is not known"),
        ("../{split}-{index}", 'cannot hold "/"'),
        ("{split}-%05d", 'cannot hold "%"'),
        (".{split}-{index}", "cannot start"),
        ("{split}.JSON", "manifest.json"),
        ("{split}", "which a version uses"),
        ("{split}-{index}.gz", "--compression gzip"),
        ("{split}-{index}" + "x" * 90, "Shorten"),
    ],
)
def test_a_bad_pattern_is_refused_with_a_remedy(pattern, said):
    assert said in invalid(numbers(0, 4), shard_names=pattern)


def test_names_that_would_collide_later_are_refused_at_the_start():
    source, single = numbers(0, 20), {"shard_names": "{split}.record", "num_shards": 1}
    assert "Add {index}" in invalid(source, append=True, **single)
    assert "{index}" in invalid(source, per_split={"train": {"num_shards": 2}}, **single)
    assert "only in case" in invalid(source, splits="train=0.5,Train=0.5", **single)
    assert Path(files(build(source, **single))[0]).name == "train.record"


def test_the_default_names_of_indexes_stay():
    for name in "train-00001-of-00008.tfrecord", "train-00001-of-00008.tfrecord.gz":
        assert layout.offsets_name(name) == "index/train-00001-of-00008.idx"
        assert layout.origins_name(name) == "index/train-00001-of-00008.origins.parquet"


_TEXTS = st.lists(st.sampled_from([*"1_-.a", ".tfrecord"]), max_size=2).map("".join)


@settings(max_examples=100)
@given(
    st.permutations(["{split}", "{index}", "{count:02d}"]), st.lists(_TEXTS, min_size=4, max_size=4)
)
def test_an_accepted_pattern_gives_each_file_its_own_name(blanks, texts):
    pattern = "".join(itertools.chain(*zip(texts, [*blanks, ""], strict=True)))
    try:
        names = ShardNames.parse(pattern)
    except ValueError as error:
        assert "run together" in str(error) or "cannot start" in str(error)
        return
    splits = "a", "a1", "a_1", "a_", "1", "11", "1_1", "_1", "1a", "tfrecord"
    shards = list(itertools.product(splits, (0, 1, 11, 111), (1, 11, 111)))
    found = [names.name(*shard) for shard in shards]
    assert found == [pattern.format(split=s, index=i, count=c) for s, i, c in shards]
    assert len({*found}) == len({*map(layout.offsets_name, found)}) == len(shards)
