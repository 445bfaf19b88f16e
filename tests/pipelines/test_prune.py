"""Prune keeps every version that may still be needed, and reports only what it did."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from pipelines import verify, versions
from schemas import open_dataset
from tests.harness import contents, finish, start, table, write

ROWS = "n\n" + "".join(f"{n}\n" for n in range(40))


def nights(count):
    return [table(f"n\n{n}\n", output="out").manifest.version for n in range(count)]


def stored():
    return sorted(os.listdir("out/versions"))


def prune(*flags):
    return versions.main(["prune", "out", "--keep=1", *flags])


def test_a_limit_build_does_not_cost_the_last_full_version(capsys):
    options = {"output": "out", "splits": "train=0.5,test=0.5", "keep": 1}
    full = table(ROWS, **options)
    tries = [table(ROWS, limit=limit, **options).manifest.version for limit in (10, 12)]
    assert stored() == [full.manifest.version, tries[1]]
    assert prune() == 0 and "it is the last full version" in capsys.readouterr().out
    again = table(ROWS + "40\n41\n", **options)
    assert again.manifest.cuts == full.manifest.cuts and stored() == [again.manifest.version]


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[-6] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: flip_a_bit(next(folder.glob("*.tfrecord"))),
        lambda folder: next(folder.glob("*.tfrecord")).unlink(),
        lambda folder: next(folder.glob("index/*.idx")).unlink(),
        lambda folder: (folder / "schema.json").write_text("{"),
        lambda folder: (folder / "manifest.json").write_text("{"),
        lambda folder: (folder / "manifest.json").unlink(),
        shutil.rmtree,
    ],
    ids=["bit", "shard", "index", "schema", "manifest", "no manifest", "folder"],
)
def test_the_last_good_version_stays_while_the_current_one_is_damaged(damage):
    ids = nights(3)
    damage(Path("out/versions", ids[2]))
    assert prune() == 0 and stored()[0] == ids[1]
    assert versions.main(["list", "out"]) == versions.main(["rollback", "out"]) == 0
    assert verify.main(["out"]) == 0 and open_dataset("out").numpy()[0]["n"] == 1


def test_nothing_is_deleted_if_no_version_is_whole():
    ids = nights(3)
    for shard in Path("out/versions").glob("*/*.tfrecord"):
        flip_a_bit(shard)
    assert prune() == 0 and stored() == ids


@pytest.mark.parametrize("number", [1, 2, 3])
def test_nothing_is_deleted_while_a_log_entry_is_lost(number, capsys):
    ids = nights(3)
    os.unlink(f"out/log/{number:08}.json")
    before = contents("out")
    assert prune() == 2 and "versions repair" in capsys.readouterr().err
    assert contents("out") == before
    assert versions.main(["repair", "out"]) == prune() == 0 and stored() == ids[2:]


def test_a_whole_version_stays_if_nothing_says_whether_it_was_published(capsys):
    ids = nights(2)
    for lost in ("log/00000002.json", "latest", f"builds/{ids[1]}/result.json"):
        os.unlink(f"out/{lost}")
    write(f"out/builds/{ids[1]}/lock", "")  # as a build that died leaves it
    assert prune() == 0 and stored() == ids
    assert "may have been published" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("option", "below"), [("baseline", ""), ("schema", ""), ("schema", "/schema.json")]
)
def test_a_version_that_the_command_names_stays(option, below):
    ids = nights(2)
    os.symlink(f"out/versions/{ids[0]}", "golden")
    for n in (5, 6):
        last = table(f"n\n{n}\n", output="out", keep=1, **{option: f"golden{below}"})
    assert stored() == [ids[0], last.manifest.version]


def forbid_deleting(patch, ending):
    real = os.unlink

    def unlink(path, **named):
        if os.fspath(path).endswith(ending):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        real(path, **named)

    patch.setattr(os, "unlink", unlink)


def test_only_what_is_gone_is_called_deleted(monkeypatch, capsys):
    ids = nights(3)
    write(f"out/versions/{ids[1]}/stuck", "")
    with monkeypatch.context() as patch:
        forbid_deleting(patch, "stuck")
        assert prune() == 1
        said = "".join(capsys.readouterr())
        (finding,) = finish(start("t.csv", "out", keep=1, force=True)).findings[-1:]
    assert [line.split()[3] for line in said.splitlines() if line.startswith("Deleted")] == [
        f"out/versions/{ids[0]}"
    ]
    assert f"{ids[1]}/stuck" in said and "Permission denied" in said
    assert finding.code == "not_pruned" and "stuck" in finding.message
    assert prune() == 0 and len(stored()) == 1


def test_a_version_that_could_not_be_deleted_can_still_be_rolled_back_to(monkeypatch):
    nights(2)
    with monkeypatch.context() as patch:
        forbid_deleting(patch, "manifest.json")
        assert prune() == 1
    assert versions.main(["rollback", "out"]) == verify.main(["out"]) == 0
