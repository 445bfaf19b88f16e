"""Which files are input, and what their folders say."""

import os

import pytest

from tests.harness import build, findings, image_bytes, invalid, noise, refused, rejects, write


def photos(*paths):
    for seed, path in enumerate(paths):
        write(path, image_bytes(noise(4, 4, seed=seed)))


def labels(dataset):
    classes = dataset.schema.classes().get("label")
    return {
        split: sorted(
            r.get("label") is not None and classes[r["label"]] for r in dataset.numpy(split)
        )
        for split in dataset.splits
    }


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["cat/a.png", "dog/b.PNG", "dog/pug/c.png"], {"train": ["cat", "dog", "dog"]}),
        (["x/y/cat/a.png", "x/y/dog/b.png"], {"train": ["cat", "dog"]}),
        (["cat/a.png"], {"train": ["cat"]}),
        (["cat/cat/a.png", "cat/dog/b.png"], {"train": ["cat", "dog"]}),
        (["2026/01/01/a.png", "2026/01/02/b.png"], {"train": ["01", "02"]}),
        (["2026/03/14/cat/a.png", "2026/03/15/dog/b.png"], {"train": ["cat", "dog"]}),
        (["x/2026/3/31/cat/a.png", "x/2026/4/1/dog/b.png"], {"train": ["cat", "dog"]}),
        (
            [
                "train/2026/03/31/cat/a.png",
                "train/2026/04/01/dog/b.png",
                "val/2027/01/01/cat/c.png",
            ],
            {"train": ["cat", "dog"], "val": ["cat"]},
        ),
        (["a.png", "b.png"], {"train": [False, False]}),
        (["bus/a.png", "train/b.png"], {"train": ["bus", "train"]}),
        (["Train/cat/a.png", "val/dog/b.png"], {"train": ["cat"], "val": ["dog"]}),
        (["train/cat/a.png", "test/b.png"], {"train": ["cat"], "test": [False]}),
        (["test/cat/a.png"], {"test": ["cat"]}),
        (["猫 [1]/x#1.png", "a*/b?.png"], {"train": ["a*", "猫 [1]"]}),
    ],
)
def test_folders_give_splits_and_classes(paths, expected):
    photos(*(f"in/{path}" for path in paths))
    assert labels(build("in")) == expected


def test_clutter_is_skipped_and_counted_and_never_a_class():
    photos("in/cat/a.png", "in/dog/b.png", "in/.git/c.png", "in/__MACOSX/cat/._a.png")
    write("in/cat/Thumbs.db", b"x")
    write("in/README.md", "x")
    write("in/notes.csv", "a\n1\n")
    dataset = build("in")
    assert labels(dataset) == {"train": ["cat", "dog"]}
    assert dataset.manifest.counts.skipped == 5
    assert "notes.csv" in findings(dataset)["other_data_skipped"]["message"]


def test_files_that_cannot_be_records_are_rejects():
    photos("in/cat/a.png", "in/dog/b.png", "in/stray.png", os.fsdecode(b"in/dog/\xff.png"))
    write("in/cat/phone.heic", b"\0\0\0\x18ftypheic")
    os.symlink("nowhere", "in/cat/link.png")
    os.symlink("..", "in/cat/loop")
    found = {r["source"]: r["reason"] for r in rejects(build("in", max_rejects=1))}
    assert found == {
        "in/cat/link.png": "missing_file",
        "in/cat/phone.heic": "unsupported_image",
        "in/dog/\\xff.png": "bad_name",
        "in/stray.png": "no_class",
    }


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("in/*.csv", [1]),
        ("in/**/*.csv", [1, 2, 4]),
        ("in/*/b.csv", [2]),
        ("in/*.txt", [3]),
        ("in/[x]/*", [4]),
    ],
)
def test_globs(pattern, expected):
    for n, path in enumerate(["a.csv", "sub/b.csv", "c.txt", "[x]/d.csv"], 1):
        write(f"in/{path}", f"n\n{n}\n")
    assert sorted(record["n"] for record in build(pattern).numpy()) == expected


def test_split_folders_can_be_given_one_by_one_and_training_divided():
    photos(*(f"in/train/cat/{n}.png" for n in range(4)), "in/test/cat/a.png")
    for inputs in ("in", ["in/train", "in/test"]):
        dataset = build(inputs, splits="train=0.75,val=0.25")
        assert labels(dataset) == {"train": ["cat"] * 3, "val": ["cat"], "test": ["cat"]}
    assert 'own "test" folder' in invalid("in", splits="train=0.5,test=0.5")


def test_an_empty_split_folder_is_refused():
    photos("in/train/cat/a.png")
    os.makedirs("in/val/cat")
    assert '"val" has no records' in refused("in").message


def test_an_output_inside_the_input_is_not_read():
    write("in/a.csv", "n\n1\n")
    build("in", "in/out")
    assert build("in", "in/out", force=True).manifest.counts.skipped == 0


@pytest.mark.parametrize(
    ("files", "inputs", "said"),
    [
        ([], "nope.csv", "There is no file or folder nope.csv"),
        (["in/a.csv"], "in/*.jpg", "matches no table, image, audio"),
        (["in/a.dat"], "in", "such as in/a.dat"),
        (["a.xlsb"], "a.xlsb", "Save it as .xlsx"),
        (["in/train.csv", "in/train/a.jpg", "in/train/b.jpg"], "in", "give only the table"),
        (["in/a.csv"], ["in", "in/a.csv"], "written twice"),
        (["in/train/a.csv", "in/test/a.csv", "in/extra/a.csv"], "in", "--split_input"),
    ],
)
def test_input_that_cannot_be_listed_says_why(files, inputs, said):
    for file in files:
        write(file, "n\n1\n")
    assert said in invalid(inputs)


def test_a_folders_label_can_be_dropped_and_a_photo_is_no_readme():
    photos("in/a/readme_1.png", "in/b/2.png")
    dataset = build("in", type="label=drop")
    assert (list(dataset.schema), len(dataset.numpy())) == (["image", "path"], 2)
