"""`.tf()`: its workers and epochs, its options, and Keras."""

import shutil
from pathlib import Path

import keras
import numpy as np
import psutil
import pytest
import tensorflow as tf

from schemas import DamagedFile, DatasetError, open_dataset
from schemas.readers.streamed import tensorflow_opens
from schemas.storage import locate
from schemas.version.index import read_offsets
from tests.harness import build, image_bytes, noise, same, table, write
from tests.schemas.made import MISSING, assert_same

BOTH = "train+test"


def ids(data):
    return [n for batch in data.as_numpy_iterator() for n in batch["n"].tolist()]


def first(data):
    return next(iter(data))


@pytest.mark.slow
@pytest.mark.parametrize(("form", "stream"), [("none", False), ("gzip", False), ("gzip", True)])
def test_training_workers_are_disjoint_and_drop_others_each_epoch(numbers, form, stream):
    options = {"batch_size": 5, "shuffle": True}
    workers = [numbers[form].tf(**options, worker=(n, 2), stream=stream) for n in range(2)]
    assert numbers[form].steps_per_epoch(**options, worker=(0, 2)) == 4
    assert [(len(w), w.element_spec["n"].shape) for w in workers] == [(4, [5])] * 2
    dropped = [set(range(47)).difference(*map(ids, workers)) for _ in range(2)]
    assert list(map(len, dropped)) == [7, 7] and not dropped[0] & dropped[1]


@pytest.mark.parametrize(("count", "stream"), [(4, False), (2, True)])
def test_evaluation_workers_count_each_record_once(numbers, count, stream):
    seen = []
    for index in range(count):
        context = tf.distribute.InputContext(count, index, count)
        data = numbers["none"].tf(batch_size=4, worker=context, stream=stream)
        batches = list(data.as_numpy_iterator())
        assert [len(batch["n"]) for batch in batches] == [4] * len(data) == [4] * (12 // count)
        seen += [n for batch in batches for n in batch["n"][batch["_valid"]]]
    assert seen == list(range(47))


def test_a_worker_with_no_record_of_a_tiny_split_still_takes_its_step(made):
    options = {"batch_size": 2, "features": ["id", "mask"], "resize": (2, 2)}
    batches = [b for n in range(3) for b in made[0].tf("test", worker=(n, 3), **options)]
    assert [b["id"][b["_valid"]].numpy().tolist() for b in batches] == [[], [5], [6]]
    assert not list(made[0].tf("test", worker=(0, 3), remainder="keep", **options))


def test_a_job_resumes_at_an_epoch_whatever_its_global_seed(numbers):
    options = {"batch_size": 4, "shuffle": True, "worker": (1, 2)}
    tf.random.set_seed(1)
    data = numbers["none"].tf(seed=0, **options)
    epochs = [ids(data) for _ in range(3)]
    tf.random.set_seed(2)
    assert ids(numbers["none"].tf(seed=0, epoch=1, **options).repeat(2)) == epochs[1] + epochs[2]
    assert ids(numbers["none"].tf(seed=1, **options)) != epochs[0] != sorted(epochs[0])
    unseeded = numbers["none"].tf(batch_size=47, shuffle=True)
    assert ids(unseeded) != ids(unseeded)


def test_auto_sharding_leaves_a_workers_share_whole(numbers):
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    def sharded(**options):
        return ids(auto_shard_dataset(numbers["none"].tf(batch_size=8, **options), 2, 1))

    assert sharded(worker=(0, 2), remainder="keep") == list(range(23))
    assert sharded() == [n for n in range(47) if n // 8 % 2]


@pytest.mark.slow
@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts the bytes that a process reads")
def test_a_worker_reads_about_its_own_share_of_one_shard():
    dataset = build(write("a.npy", np.zeros((400, 25_000), "u1")), array_records="rows")
    (shard,), process = dataset.splits["train"].shards, psutil.Process()
    for stream in (False, True):
        data = dataset.tf(batch_size=8, shuffle=True, worker=(2, 4), stream=stream)
        before = process.io_counters().read_chars
        assert len(list(data)) == 12
        assert 0.24 < (process.io_counters().read_chars - before) / shard.num_bytes < 0.3


def test_only_native_ops_run_where_tensorflow_opens_the_files(numbers, monkeypatch):
    def calls_python(**options):
        data = numbers["none"].tf(batch_size=2, worker=(1, 2), **options)
        return b"PyFunc" in data._as_serialized_graph().numpy()

    assert not calls_python() and calls_python(stream=True)
    monkeypatch.delenv("GOOGLE_BASE_URL", raising=False)
    assert tensorflow_opens(locate("gs://b/x")) and not tensorflow_opens(locate("s3://b/x"))
    monkeypatch.setenv("GOOGLE_BASE_URL", "http://127.0.0.1:1")
    assert not tensorflow_opens(locate("gs://b/x"))


def test_a_short_shard_or_a_wrong_index_is_an_error(numbers):
    dataset = open_dataset(shutil.copytree(numbers["none"].path, "copy"))
    shard = dataset.splits["train"].shards[1].name
    with open(f"copy/{shard}", "r+b") as file:
        file.truncate(read_offsets(dataset.folder, shard)[-1, 0])
    for options in {}, {"worker": (0, 1), "shuffle": True}:
        with pytest.raises(tf.errors.InvalidArgumentError, match="shardsmith verify"):
            first(dataset.tf(batch_size=5, **options))
    index = Path("copy/index/train-00001-of-00003.idx")
    index.write_text(index.read_text().partition("\n")[2])
    for attempt in lambda: dataset.tf(worker=(1, 2)), lambda: dataset.numpy()[20]:
        with pytest.raises(DamagedFile, match="SHA-256"):
            attempt()


def test_every_kind_is_read_as_it_was_written(made):
    dataset, records = made
    assert_same(dataset.numpy(["train", "test"]), records)
    data = dataset.tf(BOTH)
    assert_same(data.as_numpy_iterator(), records)
    assert data.element_spec["image/encoded"].shape.as_list() == [None, None, 3]


def test_options_give_the_same_values_without_tensorflow(made):
    dataset, records = made
    options = {"resize": (11, 6), "multi_hot": True, "unpack": "v"}
    ours = dataset.numpy(BOTH, **options)
    assert_same(dataset.tf(BOTH, **options).as_numpy_iterator(), ours)
    assert (ours[3]["tags"].tolist(), ours[3]["v 1"], "v" in ours[3]) == ([0, 1, 1, 0], 3, False)
    assert set(ours[3]["mask"].flat) == {0, 100, 200} and ours[3]["deep"].dtype == np.uint16
    smooth = tf.image.resize(records[3]["image"], (11, 6)).numpy()
    assert np.abs(ours[3]["image"] - smooth).max() <= 0.5


def test_features_and_columns_are_selected_and_images_left_encoded(made):
    options = {"features": ["image/encoded", "photo?", "w2"], "decode_images": False}
    batch, ours = first(made[0].tf(batch_size=5, **options)), made[0].numpy(**options)
    assert batch.keys() == {"image/encoded", "photo?", "photo?_present", "w2", "w?_present"}
    assert batch["image/encoded"].numpy().tolist() == [record["image/encoded"] for record in ours]
    assert ours[0]["image/encoded"][:2] == b"\xff\xd8"
    assert [record["w2"] for record in ours] == [0, -1, None, -3, -4]
    assert (batch["photo?"][MISSING], batch["w2"][3]) == (b"", -3)


@pytest.mark.parametrize(
    "features", [["tags", "words"], ["tags", "words", "image", "wave", "mask"]]
)
def test_what_varies_is_padded_or_ragged(made, features):
    dataset, records = made
    padded = first(dataset.tf(batch_size=5, features=features, varying="pad"))
    ragged = first(dataset.tf(batch_size=5, features=features, varying="ragged"))
    for name in features:
        for row, record in enumerate(records[:5]):
            own = tuple(map(slice, padded[f"{name}_shape"][row].numpy()))
            assert same(padded[name].numpy()[row][own], record[name])
            values = ragged[name][row]
            values = values.flat_values if isinstance(values, tf.RaggedTensor) else values
            assert same(values.numpy().ravel(), record[name].ravel())
    assert padded["tags"].numpy()[2].tolist() == [1, 2, -1, -1]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"batch_size": 2}, r'"image/encoded" has the shape \[\?, \?, 3\].*resize=.*varying="pad"'),
        ({"batch_size": 0}, "batch_size must be a whole number from 1"),
        ({"features": ["wen"]}, 'Did you mean "when"'),
        ({"features": []}, "No feature is left"),
        ({"unpack": ["id"]}, 'No packed vector "id"'),
        ({"resize": "big"}, r"\(height, width\)"),
        ({"resize": (8, 8), "decode_images": False}, "must be decoded"),
        ({"resize": (8, 8), "features": "id"}, "none is read"),
        ({"varying": "padded"}, '"ragged" or "pad"'),
        ({"remainder": "mask"}, '"keep", "drop" or "pad"'),
        ({"epoch": -1}, "epoch must be"),
        ({"split": "test+test"}, "once"),
    ],
)
def test_a_wrong_request_is_an_error_at_once(made, options, said):
    with pytest.raises(DatasetError, match=said):
        made[0].tf(**options)


def test_the_mask_hides_no_feature():
    with pytest.raises(DatasetError, match='needs the key "_valid"'):
        table("_valid\n1\n").tf(worker=(0, 2))


def test_several_targets_are_a_dict_and_padding_is_a_sample_weight(made):
    options = {"features": "image/encoded", "resize": (4, 4), "multi_hot": True}
    data = made[0].tf(batch_size=4, worker=(1, 2), supervised=True, **options)
    images, targets, weights = first(data)
    assert images.shape == (4, 4, 4, 3) and same(weights.numpy(), np.float32([1, 1, 1, 0]))
    assert {k: v.shape for k, v in targets.items()} == {"image_class_label": [4], "tags": [4, 4]}


@pytest.mark.slow
def test_a_table_with_gaps_and_awkward_names_trains_exports_and_predicts():
    head = "km/h,km h,猫,class,a.b,a-b,p,q"
    rows = [f"{n % 2},{n if n % 3 else ''},1,2,3,4,0.5,{'' if n == 1 else 1.5}" for n in range(8)]
    labelled = "\n".join([f"{head},y", *(f"{row},{row[0]}" for row in rows)])
    inputs = {"train": write("a.csv", labelled), "test": write("b.csv", "\n".join([head, *rows]))}
    dataset = build(split_input=inputs, target="y", pack="v=p,q", no_shuffle=True)
    names = list(dataset.keras_names().values())
    assert names[:6] == ["km_h", "km_h_2", "feature", "class_", "a.b", "a_b_2"]

    data = dataset.tf(batch_size=8, supervised=True)
    batch, _ = first(data)
    assert batch["v"][1].numpy().tolist() == [0.5, 0]
    assert batch["v_present"][1].numpy().tolist() == [True, False]
    assert batch["km_h_2_present"].numpy().tolist() == [n % 3 > 0 for n in range(8)]
    keras.utils.set_random_seed(0)
    inputs = {k: keras.Input(v.shape[1:], name=k) for k, v in data.element_spec[0].items()}
    joined = keras.layers.Concatenate()([keras.layers.Reshape([-1])(x) for x in inputs.values()])
    model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(joined))
    model.compile("sgd", "binary_crossentropy")
    losses = model.fit(data, epochs=3, verbose=0, shuffle=False).history["loss"]
    assert losses[-1] < losses[0]
    model.export("model", verbose=False)
    unlabelled = dataset.tf("test", batch_size=8, supervised="inputs")
    assert same(model.predict(unlabelled, verbose=0), model.predict(data, verbose=0))


def test_large_records_are_masked_and_resized_like_small_ones():
    for n in range(3):
        write(f"in/{n}/a.png", image_bytes(noise(120 + n, 130, seed=n)))
    dataset = build("in", no_shuffle=True)
    data = dataset.tf(batch_size=2, worker=(0, 1), resize=(37, 200), supervised=True)
    images, labels, weights = map(np.concatenate, zip(*data.as_numpy_iterator(), strict=True))
    assert (labels.tolist(), weights.tolist()) == ([0, 1, 2, 0], [1, 1, 1, 0])
    assert same(images[:3], np.stack([r["image"] for r in dataset.numpy(resize=(37, 200))]))
