"""A damaged log stops every command with one remedy, and that remedy loses nothing."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from pipelines import build_dataset, verify, versions
from pipelines.api import BuildError
from schemas import DatasetError, open_dataset
from schemas.storage import locate
from schemas.version import log
from schemas.version.layout import Layout
from tests.harness import contents, finish, start, table

OPTIONS = {"output": "out", "target": "y", "splits": "train=0.5,test=0.5"}
DAMAGE = {
    "garbage": lambda file: file.write_bytes(b"\xff\x00 not json"),
    "empty": lambda file: file.write_bytes(b""),
    "missing": lambda file: file.unlink(),
}


def night(labels, **options):
    rows = "".join(f"{n},{labels[n % len(labels)]}\n" for n in range(40))
    return table("x,y\n" + rows, **OPTIONS, **options)


def entry(number):
    return Path(f"out/log/{number:08}.json")


def history():
    return [(one.version, one.action) for one in log.entries(Layout(locate("out")))]


def follow(message, version=None):
    """Runs the command that the message gives."""
    (line,) = re.findall(r"`shardsmith versions (repair .*?)`", message)
    return versions.main(shlex.split(line.replace("VERSION", version or "")))


@pytest.mark.slow
@pytest.mark.parametrize("builds_kept", [True, False], ids=["with builds", "without builds"])
@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_repair_keeps_history_class_ids_and_cuts(damage, number, builds_kept, capsys):
    cuts = [night(labels).manifest.cuts for labels in ("m", "mz", "mk")]
    before = history()
    if not builds_kept:
        shutil.rmtree("out/builds")
        os.unlink("out/latest")
    DAMAGE[damage](entry(number))
    for action in ("list", "rollback"):
        assert versions.main([action, "out"]) == 2
        assert entry(number).name in (said := capsys.readouterr().err)
    assert follow(said) == 0 and history() == before
    rebuilt = night("am")
    assert rebuilt.schema["y"].classes == ("m", "z", "k", "a")
    assert rebuilt.manifest.cuts == cuts[0]


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_builds_and_readers_stop_at_a_lost_last_entry(damage, capsys):
    night("m")
    last = night("mz")
    DAMAGE[damage](entry(2))
    for force in (False, True):
        with pytest.raises(BuildError, match="versions repair") as refusal:
            build_dataset("t.csv", **OPTIONS, force=force)
        assert refusal.value.outcome.exit_code == 2
    assert verify.main(["out"]) == 3 and "versions repair" in capsys.readouterr().out
    with pytest.raises(DatasetError) as caught:
        open_dataset("out")
    assert follow(str(caught.value)) == 0 and open_dataset("out").path == last.path


@pytest.mark.parametrize("damage", DAMAGE)
def test_force_does_not_lose_the_cuts_behind_a_damaged_entry(damage):
    full = night("mz")
    night("mz", limit=20)
    DAMAGE[damage](entry(1))
    with pytest.raises(DatasetError) as caught:
        night("mz", force=True)
    assert follow(str(caught.value)) == 0
    assert night("mz", force=True).manifest.cuts == full.manifest.cuts


def test_a_whole_lost_log_is_written_again():
    night("m")
    night("mz")
    versions.main(["rollback", "out"])
    before = history()
    shutil.rmtree("out/log")
    with pytest.raises(DatasetError) as caught:
        night("a")
    assert follow(str(caught.value)) == 0 and history() == before
    assert night("a").schema["y"].classes == ("m", "z", "a")


@pytest.mark.parametrize("linked", [True, False])
def test_a_lost_rollback_is_taken_from_latest_or_asked_for(linked, capsys):
    first = night("m").manifest.version
    night("mz")
    versions.main(["rollback", "out"])
    before = history()
    entry(3).write_text("garbage")
    if not linked:
        os.unlink("out/latest")
    assert versions.main(["repair", "out"]) == (0 if linked else 2)
    assert linked or follow(capsys.readouterr().err, first) == 0
    assert history() == before and Path("out/log/00000003.damaged").read_text() == "garbage"
    assert night("a").schema["y"].classes == ("m", "z", "a")


def test_a_lost_publish_is_not_put_in_the_place_of_a_lost_rollback():
    night("m")
    night("mz")
    for number in ("1", "2"):
        versions.main(["rollback", "out", number])
    last = night("mk")
    entry(3).unlink()
    entry(5).unlink()
    assert versions.main(["repair", "out"]) == 0 and open_dataset("out").path == last.path
    assert night("a").schema["y"].classes == ("m", "z", "k", "a")


def test_the_entry_of_a_pruned_version_is_marked_lost():
    night("mz")
    last = night("m", keep=1).manifest.version
    entry(1).write_text("")
    assert versions.main(["repair", "out"]) == 0
    assert history() == [(last, "lost"), (last, "publish")]
    assert night("a").schema["y"].classes == ("m", "z", "a")


def test_a_repair_that_cannot_know_the_class_ids_writes_nothing(capsys):
    night("m")
    Path(night("mz").path, "schema.json").write_text("")
    shutil.rmtree("out/builds")
    entry(2).write_text("")
    before = contents("out")
    assert versions.main(["repair", "out"]) == 2 and "class ids" in capsys.readouterr().err
    assert contents("out") == before


def test_a_whole_log_is_left_as_it_is():
    night("m")
    night("mz")
    versions.main(["rollback", "out"])
    before = contents("out")
    assert versions.main(["repair", "out"]) == 0 and contents("out") == before


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_released_dataset_can_be_repaired(damage):
    shutil.copytree(Path(__file__).parents[1] / "released/format-1", "out")
    root = Layout(locate("out"))
    before = log.current_entry(root)
    DAMAGE[damage](entry(1))
    with pytest.raises(DatasetError) as caught:
        open_dataset("out")
    assert follow(str(caught.value)) == 0
    after = log.current_entry(root)
    assert (after.version, after.classes) == (before.version, before.classes)


@pytest.mark.slow
def test_a_latest_that_is_a_folder_is_reported_and_left_alone(capsys):
    night("m")
    os.rename("out", "original")
    shutil.copytree("original", "out")  # as cp -rL does
    copy = contents("out/latest")
    outcome = finish(start("t.csv", **OPTIONS, force=True))
    (warning,) = [one.message for one in outcome.findings if one.code == "stale_latest"]
    unchanged = build_dataset("t.csv", **OPTIONS)
    assert (unchanged.status, unchanged.findings[0].message) == ("unchanged", warning)
    assert versions.main(["rollback", "out"]) == 0 and warning in capsys.readouterr().err
    assert contents("out/latest") == copy
    shutil.rmtree("out/latest")
    assert follow(warning) == 0 and open_dataset("out/latest").path == open_dataset("out").path
