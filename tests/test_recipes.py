"""Each recipe of the manual runs as it is written, and gives what it says."""

import json
import re
import shlex
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tokenizers

from pipelines.commands.flags import parse_flags
from schemas import open_dataset
from tests.harness import build, column, image_bytes, noise, read, rejects, write

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text()


def follow(title, blocks=None):
    """Saves the files of a recipe, builds with its flags, and gives its Python's variables."""
    (section,) = (part for part in PAGE.split("\n## ") if part.startswith(title))
    variables = {}
    for language, code in re.findall(r"(?s)```(\w+)\n(.*?)```", section)[:blocks]:
        if named := re.match(r"# (\w+\.\w+)\n", code):
            write(named[1], code)
        elif language == "sh":
            given, others = parse_flags(shlex.split(code.replace("\\\n", ""))[2:], "build")
            assert not others
            build(**given)
        else:
            exec(code, variables)
    return variables


def kaggle_files(tests):
    """A positive's image is bright. Returns the truth, in the order of test.csv."""
    truth = {f"{n * 7 % tests:03}": int(n % 3 == 0) for n in range(tests)}
    for split, labels in ("train", {f"{n:03}": int(n < 10) for n in range(60)}), ("test", truth):
        for name, label in labels.items():
            pixels = noise(9, 9, seed=int(name) + len(labels) * 9) // 4 + 190 * label
            write(f"{split}/{name}.jpg", image_bytes(pixels, "JPEG"))
    rows = "".join(f"{n:03},p{n // 2},{n % 9},nevus{n % 2},{int(n < 10)}\n" for n in range(60))
    write("train.csv", "image_name,patient_id,age,diagnosis,target\n" + rows)
    rows = "".join(f"{name},q{n},{n % 9}\n" for n, name in enumerate(truth))
    write("test.csv", "image_name,patient_id,age\n" + rows)
    return truth


@pytest.mark.slow
def test_a_kaggle_submission_is_right_row_by_row():
    truth = kaggle_files(tests=20)
    tf.keras.utils.set_random_seed(0)
    stored = column(follow("A Kaggle")["dataset"], "image_name", "test")
    assert [truth[name] for name in stored] != list(truth.values())  # so pasting would be wrong
    head, *rows = (line.split(",") for line in Path("submission.csv").read_text().splitlines())
    assert head == ["image_name", "target"]
    assert [(name, round(float(score))) for name, score in rows] == list(truth.items())


def test_a_kaggle_competition():
    kaggle_files(tests=4)
    found = follow("A Kaggle", blocks=3)
    assert sorted(found["inputs"]) == ["age", "image"]
    folds = [found["dataset"].numpy(f"fold_{n}") for n in range(5)]
    assert [(len(fold), sum(r["target"] for r in fold)) for fold in folds] == [(12, 2)] * 5
    assert sum(len({r["patient_id"] for r in fold}) for fold in folds) == 30
    assert sorted(column(found["dataset"], "image_name", "test")) == ["000", "001", "002", "003"]


def test_imagenet_style_records():
    for n in range(4):
        write(f"photos/n0{n % 2}/{n}.png", image_bytes(noise(8 + n, 8, seed=n)))
    records = follow("ImageNet")["records"]
    found = {int(r["image/height"]): int(r["image/class/label"]) for r in records}
    assert found == {8: 1, 9: 2, 10: 1, 11: 2}
    assert all(tf.io.is_jpeg(record["image/encoded"]) for record in records)


def test_price_windows(data):
    header, *rows = (data / "tables" / "vix_daily.csv").read_text().splitlines()
    years = {year: [row for row in rows if row.startswith(year)] for year in ("2019", "2020")}
    for year, own in years.items():
        write(f"prices/VIX/{year}.csv", "\n".join([header, *own]))
    follow("Price")
    for split, year in ("train", "2019"), ("test", "2020"):
        records = sorted(read(open_dataset("out/prices"), split), key=lambda r: r["date"])
        closes = np.float32([row.split(",")[-1] for row in years[year]])
        assert len(records) == len(closes) - 30 and records[0]["ticker"] == "VIX"
        assert np.array_equal(np.append(records[5]["past"], records[5]["next"]), closes[5:36])


def test_click_logs():
    write("clicks.tsv", "1\t5\t\t05db9164\tphone\n0\t-1\t99\t68fd1e64\t\n")
    follow("Click")
    record = max(read(open_dataset("out/clicks")), key=lambda r: r["clicked"])
    assert np.array_equal(record["counts"], np.float32([np.log(6), 0]))
    assert list(record["buckets"]) == [zlib.crc32(text) % 1000 for text in (b"05db9164", b"phone")]


def test_multi_label_text():
    write("posts.csv", "text,tags\nCats and dogs,cats|dogs\nDogs howl,dogs\n,cats\n")
    found = sorted((list(p["tokens"]), list(p["tags"])) for p in follow("Multi")["posts"])
    assert found == [([1, 2, 3], [1, 1]), ([3, 0], [0, 1])]
    assert rejects(open_dataset("out/posts"))[0]["message"] == "the post has no text"


def test_a_hugging_face_repository():
    features = {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    write("reviews/README.md", "# Reviews")
    write("reviews/data/.gitkeep", "")
    for split, ids in ("train", [1, 0, 1]), ("test", [-1]):
        rows = pa.table({"text": ["so so"] * len(ids), "label": ids}, metadata=metadata)
        pq.write_table(rows, f"reviews/data/{split}-00000-of-00001.parquet")
    follow("A Hugging")
    dataset = open_dataset("out/reviews")
    assert dataset.schema["label"].classes == ("neg", "pos")
    assert sorted(column(dataset, "label")) == [0, 1, 1] and column(dataset, "label", "test") == [
        None
    ]


def test_movielens():
    write("ml-1m/ratings.dat", "1::2::5::978300760\n2::1::3::978302109\n")
    write(
        "ml-1m/movies.dat",
        "1::Misérables, Les (1995)::Drama|Musical\n2::Heat (1995)::Action\n".encode("latin-1"),
    )
    write("ml-1m/users.dat", "1::F::1::10::48067\n2::M::56::16::02460\n")
    follow("MovieLens")
    found = {
        r["rating"]: (r["title"], list(r["genres"]), r["zip"])
        for r in read(open_dataset("out/movielens"))
    }
    assert found == {
        5: ("Heat (1995)", [0], "48067"),
        3: ("Misérables, Les (1995)", [1, 2], "02460"),
    }


def test_images_with_a_table_of_labels():
    for n, split in enumerate(["train", "train", "test"]):
        write(f"dogs/{split}/id{n}.jpg", image_bytes(noise(9, 9, seed=n), "JPEG"))
    write("dogs/labels.csv", "id,breed\nid1,beagle\nid0,pug\n")
    write("dogs/sample_submission.csv", "id,beagle,pug\nid2,0.5,0.5\n")
    follow("Images with")
    dataset = open_dataset("out/dogs")
    assert {r["id"]: r["breed"] for r in read(dataset)} == {"id0": 1, "id1": 0}
    assert column(dataset, "breed", "test") == [None]


def test_tokens(monkeypatch):
    texts = {"neg": "a dull film, and long", "pos": "a fine film"}
    words = {word: n for n, word in enumerate(["?", "a", "film", "fin", "##e", ","])}
    model = {"type": "WordPiece", "vocab": words, "unk_token": "?"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 20}
    document = {"version": "1.0", "model": model, "pre_tokenizer": {"type": "Whitespace"}}
    write("tokenizer.json", json.dumps(document | {"added_tokens": []}))
    for label, text in texts.items():
        write(f"reviews/{label}/1.txt", text)
    loads, real = [], tokenizers.Tokenizer
    counting = SimpleNamespace(from_file=lambda path: loads.append(path) or real.from_file(path))
    monkeypatch.setattr(tokenizers, "Tokenizer", counting)
    found = follow("Tokens")
    ids = {int(one["label"]): one["tokens"].tolist() for one in read(found["reviews"])}
    assert ids == {0: [1, 0, 2, 5, 0, 0], 1: [1, 3, 4, 2]}
    assert next(iter(found["batches"]))[0].shape == (2, 6)
    build("reviews", transform="subwords.py:encode", depends="tokenizer.json", chunk_bytes=1)
    assert len(loads) == 1


@pytest.mark.slow
def test_spoken_digits(data):
    Path("digits").symlink_to(data / "digits")
    tf.keras.utils.set_random_seed(0)
    assert follow("Spoken digits")["accuracy"] > 0.4  # four times chance


@pytest.mark.slow
def test_a_small_detector(data):
    Path("cells").symlink_to(data / "bccd")
    found = follow("A small detector")
    losses = found["history"].history["loss"]
    assert losses[-1] < losses[0] / 2
    boxes = tf.constant([[[0.5, 0.25, 0.1, 0.2], [-1.0] * 4]])
    grid = found["on_grid"](None, {"boxes": boxes, "labels": tf.constant([[2, -1]])})[1].numpy()
    assert np.allclose(grid[0, 3, 8], [0, 0, 1, 0.1, 0.2]) and np.count_nonzero(grid) == 3


@pytest.mark.slow
def test_a_small_segmenter():
    for n in range(24):
        ids = (noise(4, 4, 1, seed=n) % 3).repeat(8, 0).repeat(8, 1)
        write(f"scans/images/{n}.png", image_bytes(np.eye(3, dtype=np.uint8)[ids[..., 0]] * 200))
        ids[:2] = 255
        write(f"scans/masks/{n}.png", image_bytes(ids))
    losses = follow("A small segmenter")["history"].history["loss"]
    assert losses[-1] < losses[0]
