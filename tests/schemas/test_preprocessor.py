"""`Dataset.preprocessor` gives the vector that NumPy would, and needs no Shardsmith to serve."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from schemas import DatasetError, open_dataset
from tests.harness import build, call, table, write

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore:The (preprocessor leaves|structure of)")


def vectors(dataset, model, split="train", **options):
    """Each of the vector's places by its name, for all records."""
    (batch,) = dataset.tf(split, batch_size=10_000, supervised="inputs", **options)
    found = model(batch).numpy()
    assert found.dtype == np.float32 and np.isfinite(found).all()
    return dict(zip(model.columns, found.T, strict=True))


def record(n):
    return {
        "part": "test" if n % 5 == 0 else "train",
        "age (years)": None if n % 4 == 0 else 20.5 + n % 30 + 100 * (n % 5 == 0),
        "day": 1_700_000_000_000 + n % 3,
        "same": 7 + (n == 5),
        "a": None if n % 3 == 0 else n / 4,
        "b": n % 7,
        "ok": n % 2 == 0,
        "shop": None if n % 9 == 0 else "new" if n == 5 else f"s{n % 60}",
        "zone": n % 3 - 1,
        "size": "XL" if n == 10 else "SM"[n % 2] * 2,
        "user": f"u{n // 2}",
        "tags": ["p", "q", "r"][: n % 4],
        "words": [f"w{n}", "the"][: n % 3],
        "pair": [n, -n],
        "note": f"a text of its own, {n}",
        "when": f"2026-01-{n % 28 + 1:02}",
        "sold": n % 2,
    }


@pytest.fixture
def sales():
    source = write("t.jsonl", "\n".join(json.dumps(record(n)) for n in range(800)))
    options = {"vocabulary": ["zone", "user", "words"], "type": "size=class", "pack": "ab=a,b"}
    return build(source, target="sold", split_column="part", no_shuffle=True, **options)


def test_every_sort_of_input_gives_what_numpy_would(sales):
    with pytest.warns(UserWarning, match='(?s)"note": free text.*"when": a timestamp'):
        model = sales.preprocessor(embedding_size=4)
    assert model.left_out.keys() == {"note", "when"}
    train, test = (
        [r for r in map(record, range(800)) if r["part"] == x] for x in ("train", "test")
    )
    found = vectors(sales, model, "test")
    for name in "age (years)", "day", "same", "a", "b":
        known, own = (np.array([r[name] for r in rows], float) for rows in (train, test))
        scaled = (own - np.nanmean(known)) / (np.nanstd(known) or 1)
        assert found[name] == pytest.approx(np.nan_to_num(scaled), abs=1e-3)
    for name in "age (years)", "a", "shop":
        assert found[f"{name}_present"].tolist() == [r[name] is not None for r in test]
    assert found["ok"].tolist() == [r["ok"] for r in test]
    for name in "shop", "zone", "size", "tags":
        known, own = ([np.atleast_1d(r[name]).tolist() for r in rows] for rows in (train, test))
        seen = {value for values in known for value in values} - {None}
        for value in seen:
            assert found[f"{name}={value}"].tolist() == [value in values for values in own]
        assert found[f"{name}=?"].tolist() == [not seen.issuperset(values) for values in own]
    assert not any(name.startswith(("sold", "part")) for name in found)

    tables = {len(x): x for x in model.get_weights()}
    users, words = (sales.vocabulary(name).values() for name in ("user", "words"))
    expected = [tables[len(users) + 1][users.index(r["user"]) + 1, 0] for r in test]
    assert found["user[0]"].tolist() == expected
    unknown, the = tables[len(words) + 2][[1, words.index("the") + 2], 0]
    expected = [[0, unknown, (unknown + the) / 2][len(r["words"])] for r in test]
    assert found["words[0]"] == pytest.approx(expected)

    model.save("m.keras")
    loaded = keras.saving.load_model("m.keras")
    loaded.columns = model.columns
    np.testing.assert_equal(vectors(sales, loaded, "test", varying="pad"), found)


def test_it_takes_the_readers_options(sales):
    whole = vectors(sales, sales.preprocessor())
    for options in {"features": ["a", "ok", "sold"]}, {"features": "ab", "unpack": True}:
        own = vectors(sales, sales.preprocessor(**options), **options)
        assert {"a", "a_present"} < own.keys()
        np.testing.assert_equal(own, {name: whole[name] for name in own})
    alone = sales.preprocessor(features="zone")
    assert alone(tf.constant([-1, 5], tf.int64)).numpy().argmax(1).tolist()[1] == 0
    assert vectors(sales, alone, features="zone")["zone=-1"].sum() == whole["zone=-1"].sum() > 0
    with pytest.raises(DatasetError, match=r"no input(.|\n)*--vocabulary"):
        sales.preprocessor(features="note")


def test_nan_and_infinity_count_as_missing():
    model = table("x\n1.5\nNA\n3.5\n").preprocessor()
    raw = {
        "x": tf.constant([np.nan, np.inf, 3.5, 9]),
        "x_present": tf.constant([True] * 3 + [False]),
    }
    assert model(raw).numpy().tolist() == [[0, 0], [0, 0], [1, 1], [0, 0]]


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.filterwarnings("ignore:When providing")
def test_an_export_takes_padded_lists_and_names_that_keras_uses():
    names = ["concatenate", "dense", "dense_input", "self", "Age", "age", "cast_1"]
    rows = (
        {name: n**power for power, name in enumerate(names, 1)}
        | {"ids": [0, 1, 2][: n % 3 + 1], "tags": ["p", "q"][: n % 3]}
        for n in range(9)
    )
    dataset = build(write("t.jsonl", "\n".join(map(json.dumps, rows))), vocabulary="ids")
    prepare = dataset.preprocessor()
    model = keras.Model(prepare.input, keras.layers.Dense(1, name="dense")(prepare.output))
    model.export("served", verbose=False)
    (batch,) = dataset.tf(batch_size=9, supervised="inputs")
    dense = batch | {name: batch[name].to_tensor(fill) for name, fill in prepare.padding.items()}
    assert prepare.padding == {"ids": -(2**63), "tags": ""}
    served, found = tf.saved_model.load("served"), vectors(dataset, prepare)
    np.testing.assert_allclose(served.serve(dense), model(batch), atol=1e-6)
    for name in names:
        own = batch[name].numpy()
        assert found[name] == pytest.approx((own - own.mean()) / own.std(), abs=1e-5)


def test_folds_are_scaled_together_or_as_asked():
    text = "x\n" + "\n".join(str(n * n) for n in range(90))
    dataset = table(text, folds=3)
    for split in None, "fold_0+fold_2":
        own = vectors(dataset, dataset.preprocessor(split), split or list(dataset.splits))["x"]
        assert (own.mean(), own.std()) == pytest.approx((0, 1), abs=1e-5)
    with pytest.raises(DatasetError, match="split="):
        table(text, splits="a=0.5,b=0.5").preprocessor()


@pytest.mark.parametrize("multi_hot", [False, True])
def test_a_released_dataset_has_one(multi_hot):
    dataset = open_dataset(ROOT / "tests/released/format-1")
    options = {"features": list(dataset.schema), "multi_hot": multi_hot}
    model = dataset.preprocessor(**options)
    assert model.left_out.keys() == {"text", "blob", "day", "list", "tensor", "image", "mask"}
    assert vectors(dataset, model, varying="pad", **options)["exact"].std() == pytest.approx(1)


@pytest.mark.slow
def test_the_manual_trains_titanic_and_serves_it_without_shardsmith(data):
    shutil.copy(data / "tables/titanic_train.csv", "titanic.csv")
    page = (ROOT / "docs/serving.md").read_text()
    for line in re.findall(r"(?s)```sh\nshardsmith build (.*?)```", page):
        assert call("build", *line.replace("\\\n", "").split()).returncode == 0
    *examples, serve = re.findall(r"(?s)```python\n(.*?)```", page)
    keras.utils.set_random_seed(0)
    names = {}
    for example in examples:
        exec(example, names)
    assert names["accuracy"] >= 0.75

    absent = "import sys; sys.modules.update(shardsmith=None, schemas=None)\n"
    again = """
import keras
batch = {name: tf.constant(values) for name, values in passengers.items()}
print([chances.numpy().tolist(), keras.saving.load_model("titanic.keras")(batch).numpy().tolist()])
"""
    line = [sys.executable, "-c", absent + serve + again]
    done = subprocess.run(line, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    exec(serve, names)
    expected = names["model"]({k: tf.constant(v) for k, v in names["passengers"].items()}).numpy()
    assert expected[0] > 0.5 > expected[1]
    for served in json.loads(done.stdout.splitlines()[-1]):
        np.testing.assert_allclose(served, expected, atol=1e-6)
