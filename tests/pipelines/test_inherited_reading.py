"""A rebuild reads old rows as they were read before, or says that it does not."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from schemas import open_dataset
from tests import released_rebuilds as released
from tests.harness import build, findings, invalid, rejects, table, write

HALVES = "train=0.5,test=0.5"


def sides(dataset):
    return {int(one["n"]): split for split in dataset.splits for one in dataset.numpy(split)}


@pytest.mark.parametrize(("more", "options"), [("60,3.5\n", {}), ("", {"type": "x=float64"})])
def test_a_key_that_a_function_makes_from_another_type_is_said(more, options):
    write("steps.py", "def step(row): return {'n': row['n'], 'k': f\"store-{row['x']}\"}")
    text = "n,x\n" + "".join(f"{n},{n % 17}\n" for n in range(60))
    common = {"output": "out", "splits": HALVES, "group_by": "k", "transform": "steps.py:step"}
    first, second = table(text, **common), table(text + more, **common, **options)
    assert not sides(first).items() <= sides(second).items()
    assert "other types" in findings(second)["splits_changed"]["message"]


def test_one_cell_does_not_swap_the_day_and_month_of_the_others():
    first = table("n,day\n1,03/04/2026\n2,13/02/2026\n", output="out")
    source = write("t.csv", "n,day\n1,03/04/2026\n2,02/14/2026\n3,05/06/2026\n")
    assert 'line 3, column "day": "02/14/2026" is month first' in invalid(source, output="out")
    mended = build(source, "out", date_order="dmy", no_shuffle=True)
    assert mended.numpy()[0] == first.numpy()[0] and len(rejects(mended)) == 1


@pytest.mark.parametrize("odd", ["007", "1" * 25])
def test_a_padded_or_huge_number_in_a_rejected_row_leaves_integers(odd):
    assert table(f"x,y\n1,a\n2,b\n{odd},\n", target="y").schema["x"].dtype == "int64"
    assert table(f"x,y\n1,a\n2,b\n{odd},a\n", target="y").numpy()[2]["x"] == odd


def test_an_index_that_a_released_dataset_hashed_is_said_when_it_is_renumbered():
    shutil.copytree(Path(released.__file__).parent / "released/format-1-rebuilds/files", "out")
    options = {"output": "out", "splits": released.SPLITS, **released.CASES["files"]}
    released.make_input(range(48))
    first = build(**options)
    for part in Path("parts").iterdir():
        part.write_text(part.read_text().replace("\n", "\n1").removesuffix("1"))
    assert sides(build(**options)) != sides(first)
    assert "splits_changed" in findings(open_dataset("out"))


def test_compressing_files_moves_none_of_their_records():
    write("steps.py", "def step(rows): return rows")
    options = {"splits": HALVES, "transform": "steps.py:step", "transform_unit": "file"}
    for n in range(12):
        write(f"plain/{n}.csv", f"n\n{n}\n")
        write(f"packed/{n}.csv.gz", gzip.compress(f"n\n{n}\n".encode()))
    assert sides(build("plain", "out", **options)) == sides(build("packed", "out", **options))


def test_nan_in_place_of_an_object_is_missing():
    records = [{"u": {"a": "x"}}, {"u": float("nan")}]
    dataset = table("\n".join(map(json.dumps, records)), "t.jsonl")
    assert list(dataset.numpy()) == [{"u.a": "x"}, {"u.a": None}]
