"""`tests/released/` has a dataset for each format version, which all later code must honour.

Never build one again. For a new version of the format, add another with `make_input` and `OPTIONS`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from pipelines import verify, versions
from schemas import DamagedFile, DatasetError, open_dataset
from tests.harness import build, contents, image_bytes, read, same, write

RELEASED = sorted((Path(__file__).parent / "released").glob("format-[0-9]"))
OPTIONS = {
    "target": ["label", "tags"],
    "multi_label": "tags",
    "type": ["mask=mask", "exact=float64", "blob=bytes"],
    "pack": "pair=a,b",
    "splits": "train=0.75,test=0.25",
    "key": "n",
    "first_id": 1,
}


def expected(n):
    return {
        "n": np.int64(n),
        "x": None if n == 2 else np.float32(n / 4),
        "exact": np.float64(n + 0.1),
        "flag": np.bool_(n % 2),
        "text": f"é{n}",
        "blob": f"b{n}".encode(),
        "day": np.int64(n * 86_400_000_000),
        "label": np.int64(n % 2 + 1),
        "tags": np.int64([1, 2][: n % 2 + 1]),
        "pair": np.float32([n, 0.5]),
        "list": np.arange(n % 3),
        "words": np.array(["w"] * (n % 2 + 1), object),
        "tensor": np.full((n % 2 + 1, n % 3 + 1), n, "i2"),
        "image": np.full((2, n + 1, 3), n * 9, "u1"),
        "mask": np.full((2, n + 1, 1), n, "u1"),
    }


def make_input(count):
    rows = ["n,x,exact,flag,text,blob,day,label,tags,a,b,list,words,tensor,image,mask"]
    for n in range(count):
        own = expected(n)
        files = [write(f"in/{n}.npy", own["tensor"])]
        files += [write(f"in/{name}{n}.png", image_bytes(own[name])) for name in ("image", "mask")]
        cells = [n, "" if n == 2 else n / 4, n + 0.1, n % 2 == 1, f"é{n}", f"b{n}"]
        cells += [f"1970-01-{n + 1:02}", ["cat", "dog"][n % 2], ["p", "p|q"][n % 2], n, 0.5]
        cells += [f'"{own[name].tolist()}"' for name in ("list", "words")]
        rows.append(",".join(map(str, [*cells, *(name[3:] for name in files)])))
    return write("in/t.csv", "\n".join(rows))


def numbers(dataset):
    found = {}
    for split in dataset.splits:
        for record in read(dataset, split):
            assert record.keys() == (own := expected(int(record["n"]))).keys()
            assert all(same(record[name], value) for name, value in own.items()), record
            found[int(record["n"])] = split
    return found


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def root(request):
    return Path(shutil.copytree(request.param, "out"))


def test_it_opens_whole_and_a_rebuild_moves_no_record(root):
    old = open_dataset(root)
    kinds = {
        "scalar",
        "timestamp",
        "label",
        "label_list",
        "vector",
        "list",
        "tensor",
        "image",
        "mask",
    }
    assert {feature.kind for feature in old.schema.features} == kinds
    before = numbers(old)
    assert sorted(before) == list(range(8)) and verify.main([str(root)]) == 0
    new = build(make_input(20), root, **OPTIONS)
    assert new.schema == old.schema and before.items() <= numbers(new).items()


def edit(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def test_a_newer_format_asks_for_an_upgrade(root):
    edit(next(root.glob("versions/*/manifest.json")), lambda found: found.update(format_version=99))
    with pytest.raises(DatasetError, match=r"format version 99.*Upgrade Shardsmith"):
        open_dataset(root)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("log/*.json", lambda found: found.update(version="../../mine")),
        ("versions/*/manifest.json", lambda found: found["files"].update({"../../../mine/a": "0"})),
        (
            "versions/*/manifest.json",
            lambda found: found["splits"]["test"]["shards"][0].update(name="/a"),
        ),
    ],
)
def test_no_document_leads_out_of_the_dataset(root, name, change):
    write("mine/a", "kept")
    edit(next(root.glob(name)), change)
    with pytest.raises(DamagedFile):
        open_dataset(root)
    versions.main(["prune", str(root), "--keep", "1"])
    assert contents("mine") == {"a": b"kept"}


def test_opening_and_reading_run_no_code_of_the_datasets(root):
    next(root.glob("versions/*/parse.py")).write_text("raise SystemExit('it ran')")
    assert len(numbers(open_dataset(root))) == 8
