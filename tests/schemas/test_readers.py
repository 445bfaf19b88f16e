"""The readers, parse.py, and the other files of a version."""

import ast
import itertools
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from schemas import DamagedShard, DatasetError, open_dataset
from tests.harness import build, column, image_bytes, noise, table, write
from tests.schemas.made import CLASSES, assert_same

ODD = "a \"b\"\n'''c/猫"


@pytest.fixture
def dataset():
    """Every kind, most of them optional."""
    lines = ['id,"a ""b""\n\'\'\'c/猫",exact,flag,tags,a,b,image,wave,label']
    for n in range(10):
        write(f"{n}.png", image_bytes(noise(4, 6, seed=n)))
        write(f"{n}.npy", np.arange(n, dtype="u8"))
        cells = f'text {n},{n}e9,true,"{list(range(n % 3))}",{n},0.5,{n}.png,{n}.npy'
        lines.append(f"{n},{cells if n != 4 else ',,,,4,0.5,,'},{'xy'[n % 2]}")
    return table("\n".join(lines), target="label", key="id", pack="v=a,b", num_shards=3)


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_numpy_is_a_sequence_with_origins(compression):
    records = table(
        "n\n" + "\n".join(map(str, range(10))), num_shards=3, compression=compression
    ).numpy()
    assert [records[n]["n"] for n in (9, 0, 3, -2, np.int64(6))] == [9, 0, 3, 8, 6]
    assert records[2:4] == list(pickle.loads(pickle.dumps(records)))[2:4] == [{"n": 2}, {"n": 3}]
    assert (records.origin(7).source, records.origin(7).line) == ("t.csv", 9)
    with pytest.raises(IndexError):
        records[10]


def test_missing_is_told_from_empty_in_every_reader(dataset):
    assert column(dataset, "tags")[3:5] == [[], None]
    assert [column(dataset, "wave")[n] for n in (0, 4)] == [[], None]
    batch = next(iter(dataset.tf(batch_size=6)))
    for name in (ODD, "exact", "flag", "tags", "image", "wave"):
        assert batch[f"{name}_present"].numpy().tolist() == [n != 4 for n in range(6)]
    assert batch["exact"].numpy().tolist() == [0, 1e9, 2e9, 3e9, 0, 5e9]
    assert batch["tags"].to_list() == [[], [0], [0, 1], [], [], [0, 1]]
    assert batch["wave"].row_lengths().numpy().tolist() == [0, 1, 2, 3, 0, 5]
    assert batch["image"].shape == (6, 4, 6, 3)


def test_supervised_leaves_out_targets_and_keys(dataset):
    inputs, labels = next(iter(dataset.tf(batch_size=4, supervised=True)))
    assert labels.numpy().tolist() == [0, 1, 0, 1]
    assert {"v", "image", "flag_present"} <= inputs.keys() and not {"id", "label"} & inputs.keys()


@pytest.mark.slow
def test_class_folders_go_straight_into_keras():
    for n in range(8):
        write(f"in/{n % 2}/{n}.png", image_bytes(noise(5 + n, 9) // 8 + n % 2 * 200))
    with pytest.raises(ValueError, match="--resize"):
        build("in").tf(batch_size=4)
    data = build("in", resize="4x4").tf(batch_size=8, shuffle=True, supervised=True)
    tf.keras.utils.set_random_seed(0)
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(2, "softmax")]
    )
    model.compile("sgd", "sparse_categorical_crossentropy")
    losses = model.fit(data, epochs=10, verbose=0, shuffle=False).history["loss"]
    assert losses[-1] < losses[0]


def test_shuffle_is_seeded_and_differs_by_epoch(dataset):
    def epochs():
        data = dataset.tf(shuffle=True, seed=1)
        assert len(data) == 10
        return [[int(record["id"]) for record in data] for _ in range(2)]

    first, second = epochs()
    assert sorted(first) == sorted(second) == list(range(10)) and first != second
    assert epochs() == [first, second]


@pytest.mark.slow
def test_parse_py_needs_only_tensorflow_and_a_copied_version(made):
    dataset, records = made
    shutil.copytree(dataset.path, "a copy [1]")
    program = """
import pickle, sys
sys.modules.update(schemas=None, transforms=None, pipelines=None, apache_beam=None, pydantic=None)
sys.path.insert(0, "a copy [1]")
import parse, tensorflow as tf
loaded = parse.load("train+test")
parsed = tf.data.TFRecordDataset("a copy [1]/train-00000-of-00002.tfrecord").map(parse.parse)
share = parse.load(batch_size=2, worker=(1, 3), features="tags", multi_hot=True)
assert len(share) == parse.steps_per_epoch(batch_size=2, worker=(1, 3)) == 1
results = [list(data.as_numpy_iterator()) for data in (loaded, parsed, share)]
pickle.dump((*results, parse.SPEC["classes"]["tags"]), open("records", "wb"))
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=100)
    loaded, parsed, (share,), classes = pickle.loads(Path("records").read_bytes())
    assert_same(loaded, records)
    assert_same(parsed, records[:3])
    assert share["tags"].tolist() == [[0, 0, 0, 0], [1, 1, 0, 0]] and classes == list(CLASSES)


def test_no_two_modules_of_parse_py_define_one_name(made):
    top = ast.parse(Path(made[0].path, "parse.py").read_text(encoding="utf-8")).body
    names = [node.name for node in top if hasattr(node, "name")]
    assigned = [node for node in top if isinstance(node, ast.Assign | ast.AnnAssign)]
    for node in itertools.chain.from_iterable(map(ast.walk, assigned)):
        names += [node.id] if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else []
    assert "SPEC" in names and len(names) == len(set(names))


def test_numpy_is_a_source_for_grain(numbers):
    import grain

    source = numbers["none"].numpy()
    batches = grain.MapDataset.source(source).shuffle(seed=0).batch(10).to_iter_dataset()
    seen = [n for batch in batches for n in batch["n"].tolist()]
    assert sorted(seen) == list(range(47)) != seen
    assert repr(source) == repr(pickle.loads(pickle.dumps(source)))


def test_the_index_gives_each_records_place(dataset):
    shard = Path(dataset.path, "train-00001-of-00003.tfrecord")
    lines = Path(dataset.path, "index/train-00001-of-00003.idx").read_text().splitlines()
    places = [tuple(map(int, line.split(" "))) for line in lines]
    payloads = [shard.read_bytes()[offset + 12 : offset + size - 4] for offset, size in places]
    assert payloads == list(tf.data.TFRecordDataset(str(shard)).as_numpy_iterator())


def test_schema_pbtxt_describes_the_stored_keys(dataset):
    text = Path(dataset.path, "schema.pbtxt").read_text()
    features = {f.name: f for f in text_format.Parse(text, schema_pb2.Schema()).feature}
    assert features.keys() == {key for field in dataset.schema.fields() for key in field.keys}
    assert (features["v"].type, features["v"].shape.dim[0].size) == (schema_pb2.FLOAT, 2)
    assert (
        features["exact"].type == schema_pb2.BYTES
        and "dtype=float64" in features["exact"].annotation.tag
    )
    assert not features[ODD].HasField("shape") and features[ODD].value_count.max == 1
    assert features["label"].int_domain.max == 1


def test_an_open_dataset_keeps_its_version():
    table("n\n1\n", output="out")
    opened = [open_dataset("out"), open_dataset("out/latest")]
    table("n\n2\n", output="out")
    assert [column(one, "n") for one in (*opened, open_dataset("out"))] == [[1], [1], [2]]


def test_a_damaged_record_is_never_returned():
    dataset = table("s\nhello\n")
    shard = next(Path(dataset.path).glob("*.tfrecord"))
    shard.write_bytes(shard.read_bytes().replace(b"hello", b"jello"))
    with pytest.raises(DamagedShard, match="offset 0"):
        dataset.numpy()[0]


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("latest/manifest.json", {"format_version": 2}, "Upgrade Shardsmith"),
        ("log/00000001.json", {"version": "../../elsewhere"}, "damaged"),
    ],
)
def test_a_document_that_cannot_be_trusted_is_an_error(file, change, said):
    table("n\n1\n", output="out")
    path = Path("out", file)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DatasetError, match=said):
        open_dataset("out")


def test_wrong_names_get_the_right_ones(dataset):
    with pytest.raises(DatasetError, match='Did you mean "train"'):
        dataset.numpy("trian")
    with pytest.raises(DatasetError, match="No published dataset"):
        open_dataset("nowhere")
