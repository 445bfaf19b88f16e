"""The `versions` command."""

import json
import os
import time
from pathlib import Path

import pytest

from pipelines import verify, versions
from pipelines.commit import commit
from pipelines.history import liveness
from pipelines.history import prune as pruning
from pipelines.history import rollback as rolling
from schemas import open_dataset
from schemas.storage import locate
from schemas.version import layout, log
from tests.harness import (
    build,
    call,
    column,
    contents,
    finish,
    image_bytes,
    noise,
    refused,
    start,
    table,
    until_commit,
    write,
)
from transforms.media.cache import index_of


@pytest.fixture
def run(capsys):
    def run(action, *arguments):
        capsys.readouterr()
        assert versions.main([action, "out", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def nights(count):
    return [table(f"n\n{n}\n", output="out").manifest.version for n in range(count)]


def stored():
    return sorted(os.listdir("out/versions"))


def test_list_path_and_rollback(run):
    ids = nights(3)
    assert [run("rollback")["version"] for _ in range(2)] == [ids[1], ids[0]]
    assert column(open_dataset("out"), "n") == column(open_dataset("out/latest"), "n") == [0]
    run("rollback", 3)
    assert call("versions", "path", "out").stdout == f"{Path.cwd()}/out/versions/{ids[2]}\n"
    listed = [(row["version"], row["action"], row["state"]) for row in run("list")]
    assert listed[2:] == [
        (ids[2], "publish", "kept"),
        (ids[1], "rollback", "kept"),
        (ids[0], "rollback", "kept"),
        (ids[2], "rollback", "current"),
    ]


def test_a_rollback_frees_no_class_id_and_a_running_build_then_conflicts(run):
    for labels in ("a", "b"):
        table(f"x,y\n1,{labels}\n", output="out", target="y")
    job = start(write("other.csv", "x\n1\n"), "out", accept="schema_change")
    run("rollback")
    assert finish(job).status == "conflict"
    assert table("x,y\n1,c\n", output="out", target="y").schema["y"].classes == ("a", "b", "c")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["rollback", "out"], "none before"),
        (["diff", "out", "7"], 'no version "7"'),
        (["list", "x"], "No published"),
    ],
)
def test_what_cannot_be_done_exits_2(arguments, said, capsys):
    nights(1)
    assert versions.main(arguments) == 2 and said in capsys.readouterr().err


def test_diff_names_records_by_source_and_line(run, capsys):
    table(
        "id,size,pet\n1,10,cat\n2,20,cat\n3,30,dog\n4,40,dog\n",
        output="out",
        key="id",
        target="pet",
    )
    table(
        "id,size,pet\n5,50,eel\n3,30,dog\n1,12,cat\n4,40,dog\n",
        output="out",
        key="id",
        target="pet",
    )
    found = run("diff", 1, 2)
    assert found["same"] == 2
    assert [[one["line"] for one in found[kind]] for kind in ("added", "removed", "changed")] == [
        [2],
        [3],
        [4],
    ]
    assert (found["changed"][0]["features"], found["changed"][0]["was"]["line"]) == (["size"], 2)
    assert [(one["feature"], one["new_classes"]) for one in found["schema"]] == [("pet", ["eel"])]
    assert {
        "feature": "size",
        "split": "train",
        "figure": "mean",
        "before": 25,
        "after": 33,
    } in found["statistics"]
    versions.main(["diff", "out"])
    printed = capsys.readouterr().out
    assert (
        "1 added, 1 removed, 1 changed, 2 the same" in printed
        and 't.csv, line 4 (train): "size"' in printed
    )


def test_diff_counts_copies_and_follows_a_relabelled_image(run):
    table("n\n1\n1\n1\n", output="out")
    table("n\n1\n1\n", output="out")
    assert (run("diff")["same"], len(run("diff")["removed"])) == (2, 1)
    for n, folder in enumerate("aab"):
        write(f"in/{folder}/{n}.png", image_bytes(noise(2, 2, seed=n)))
    build("in", "out", accept="schema_change")
    os.rename("in/a/0.png", "in/b/0.png")
    build("in", "out")
    (changed,) = run("diff")["changed"]
    assert (changed["was"]["source"], changed["source"]) == ("in/a/0.png", "in/b/0.png")
    assert changed["features"] == ["label", "path"]


def test_prune_keeps_the_versions_that_were_current_last(run, capsys):
    ids = nights(4)
    run("rollback", 1)
    write("out/versions/mine/a", "mine")
    before = contents("out")
    assert run("prune", "--keep=1", "--min_age=1h") == []
    assert len(run("prune", "--keep=2", "--dry_run")) == 2 and contents("out") == before
    run("prune", "--keep=2")
    assert stored() == [ids[0], ids[3], "mine"] and sorted(os.listdir("out/builds")) == [
        ids[0],
        ids[3],
    ]
    assert [row["state"] for row in run("list")] == ["kept", "pruned", "pruned", "kept", "current"]
    assert versions.main(["rollback", "out", "2"]) == 2 and "pruned" in capsys.readouterr().err


def test_prune_clears_dead_builds_and_spares_running_ones(run, monkeypatch):
    nights(1)
    live, dead, remote = (start(write(f"{n}.csv", f"n\n{n}\n"), "out") for n in range(3))
    with liveness.running(dead):
        until_commit(dead)
        write(f"out/versions/{dead.version}/half", "orphan")
    until_commit(remote)  # as on a cluster, with no lock
    with liveness.running(live):
        ready = until_commit(live)
        run("prune", "--keep=1")
        assert dead.version not in os.listdir("out/builds") + stored()
        assert remote.staging.is_folder()
        assert commit(*ready, live).status == "published"
    later = time.time() + liveness.IDLE_SECONDS + 60
    monkeypatch.setattr(time, "time", lambda: later)
    run("prune", "--keep=1")
    assert os.listdir("out/builds") == stored() == [live.version]


def test_prune_keeps_the_latest_refusals_report(run, monkeypatch):
    nights(1)
    outcomes = [refused(write("bad.csv", "a,b\n1,2\n1,2\n1,2\n3\n4\n"), "out") for _ in range(3)]
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    run("prune", "--keep=1")
    assert [os.path.exists(outcome.report) for outcome in outcomes] == [False, False, True]


@pytest.mark.parametrize("first", ["prune", "rollback"])
def test_a_rollback_that_races_a_prune_never_leaves_the_dataset_without_a_version(
    first, monkeypatch
):
    ids, root = nights(2), start("t.csv", "out").layout
    if first == "prune":  # it deletes after the rollback has looked, and before it appends
        real = log.append

        def append(*args):
            monkeypatch.setattr(log, "append", real)
            list(pruning.carry_out(pruning.plan_prune(root, 1, 0), root))
            return log.append(*args)

        monkeypatch.setattr(log, "append", append)
        assert versions.main(["rollback", "out"]) == 4
    else:  # it appends after the prune has chosen, and before that deletes
        plan = pruning.plan_prune(root, 1, 0)
        rolling.roll_back(root, None)
        assert plan.versions and list(pruning.carry_out(plan, root)) == []
    assert open_dataset("out").manifest.version == ids[first == "prune"]
    assert verify.main(["out"]) == 0


@pytest.mark.slow
def test_disk_use_stays_bounded_over_30_rebuilds():
    sizes = []
    for night in range(30):
        for n in range(night * 3, night * 3 + 9):
            if not os.path.exists(name := f"in/{n % 2}/{n:03}.png"):
                write(name, image_bytes(noise(20, 20, seed=n)))
        for gone in sorted(Path("in").glob("*/*"), key=lambda path: path.name)[:-9]:
            gone.unlink()
        build("in", "out", resize=16 + night // 15, keep=2, accept="schema_change")
        sizes.append(
            sum(map(len, contents("out").values())) - sum(map(len, contents("out/log").values()))
        )
    (folder,) = (locate("out/cache") / name for name in os.listdir("out/cache"))
    assert len(stored()) == 2 and 9 <= len(index_of(folder)) < 18
    assert max(sizes) < sizes[2] * 1.15


def test_ids_sort_by_time():
    ids = [time.sleep(0.001) or layout.new_version() for _ in range(20)]
    assert ids == sorted(ids) and abs(layout.started_at(ids[0]) - time.time()) < 60


def test_diff_takes_no_group_for_a_key(run):
    options = {"output": "out", "group_by": "g", "folds": 2}
    table("g,n\na,1\nb,2\nc,3\n", **options)
    table("g,n\nb,2\nc,3\na,9\n", **options)
    found = run("diff")
    assert (len(found["changed"]), len(found["added"]), len(found["removed"])) == (0, 1, 1)
