"""However a build is stopped, its exit status, message and result agree with the log.

A runner is replaced by one that leaves its job at a chosen point, as a real one can.
"""

import errno
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from pipelines import build, verify, versions
from pipelines.child import build_in_child
from pipelines.commands.progress import Silent
from pipelines.commit import NotPublished, commit
from pipelines.runners import dataflow, flink, follow, local
from pipelines.runners.run import RunFailed
from pipelines.runners.submitted import ClusterJob, Submitted
from schemas import open_dataset
from schemas.storage import DiskLocation
from schemas.version import log
from tests.harness import finish, start, table, until_commit, write
from transforms.job.outcome import recorded, stopped


class Died(BaseException):
    pass


@pytest.fixture
def run(capsys):
    """Runs the command. Gives its exit status, the status that it printed, and its messages."""
    write("t.csv", "n\n1\n")
    handler = signal.getsignal(signal.SIGTERM)

    def run(*flags):
        code = build.main(["--input=t.csv", "--output=out", "--json", *flags])
        printed = capsys.readouterr()
        return code, json.loads(printed.out)["status"] if printed.out else None, printed.err

    yield run
    signal.signal(signal.SIGTERM, handler)


def commit_until(name, job, ready):
    """Runs a commit as far as its call of this function of the log."""

    def die(*args):
        raise Died

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Died):
        patch.setattr(log, name, die)
        commit(*ready, job)


def result():
    (file,) = Path("out/builds").glob("*/result.json")
    return json.loads(file.read_text())["status"]


def test_a_job_that_is_reported_failed_in_the_middle_of_its_commit_does_not_publish(monkeypatch):
    job = start(write("t.csv", "n\n1\n"), "out")
    ready, real = until_commit(job), DiskLocation.move_to

    def move_then_give_up(folder, target):
        real(folder, target)
        assert stopped("failed", "Cancelled.", job).record(job).status == "failed"

    monkeypatch.setattr(DiskLocation, "move_to", move_then_give_up)
    with pytest.raises(NotPublished, match="Cancelled"):
        commit(*ready, job)
    assert not os.path.exists("out/log") and not os.listdir("out/versions")


@pytest.mark.parametrize("point", ["append", "link_latest"])
@pytest.mark.parametrize("ending", [KeyboardInterrupt(), RunFailed("Lost"), OSError("Lost")])
def test_a_launcher_that_stops_too_late_reports_the_version(run, monkeypatch, point, ending):
    jobs = []

    def runner(request):
        jobs.append((until_commit(request.job), request.job))
        commit_until(point, request.job, jobs[0][0])
        raise ending

    monkeypatch.setattr(local, "run", runner)
    assert run()[:2] == (0, "published") and result() == "published"
    assert verify.main(["out/latest"]) == 0
    ready, job = jobs[0]
    assert commit(*ready, job).status == "published"
    assert os.listdir("out/log") == ["00000001.json"]


@pytest.mark.slow
def test_an_interrupted_call_says_that_it_had_published(monkeypatch):
    send = subprocess.Popen.send_signal

    def too_late(child, number):
        while not os.path.exists("out/log/00000001.json"):
            time.sleep(0.01)
        send(child, number)

    class Interrupting(Silent):
        def advance(self, step, cost):
            raise KeyboardInterrupt

    monkeypatch.setattr(subprocess.Popen, "send_signal", too_late)
    with pytest.raises(KeyboardInterrupt) as caught:
        build_in_child({"input": write("t.csv", "n\n1\n"), "output": "out"}, Interrupting())
    assert open_dataset("out").path in caught.value.__notes__[0]


@pytest.mark.parametrize(("ending", "code"), [(KeyboardInterrupt(), 130), (RunFailed("Lost"), 1)])
def test_a_job_that_outlives_its_launcher_cannot_publish_even_after_a_prune(
    run, monkeypatch, ending, code
):
    jobs = []

    def runner(request):
        jobs.append(request.job)
        raise ending

    monkeypatch.setattr(flink, "run", runner)
    assert run("--runner=FlinkRunner")[0] == code and result() == "failed"
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert versions.main(["prune", "out", "--keep=1"]) == 0
    assert finish(jobs[0]).status == "failed" and not os.path.exists("out/log")


def test_a_launcher_that_finishes_a_commit_can_find_a_conflict():
    job = start(write("a.csv", "n\n1\n"), "out")
    commit_until("append", job, until_commit(job))
    winner = table("n\n2\n", output="out")
    assert stopped("failed", "Cancelled.", job).record(job).status == "conflict"
    assert open_dataset("out").path == winner.path


def test_a_second_commit_in_the_middle_of_the_first_gives_one_outcome(monkeypatch):
    job = start(write("t.csv", "n\n1\n"), "out")
    ready, real, outcomes = until_commit(job), log.append, []

    def append(*args):
        monkeypatch.setattr(log, "append", real)
        outcomes.append(commit(*ready, job))
        return real(*args)

    monkeypatch.setattr(log, "append", append)
    assert commit(*ready, job) == outcomes[0] == recorded(job)
    assert outcomes[0].status == "published" and verify.main(["out"]) == 0


def test_a_version_that_lost_a_shard_before_its_commit_is_not_published():
    job = start(write("t.csv", "n\n1\n"), "out")
    ready = until_commit(job)
    next(Path(job.draft.path).glob("*.tfrecord")).unlink()
    with pytest.raises(OSError, match="lost files"):
        commit(*ready, job)
    assert not os.path.exists("out/log")


@pytest.mark.parametrize(
    ("module", "flags", "ending", "expected"),
    [
        (flink, ["--runner=FlinkRunner"], RunFailed("Lost"), (1, "unknown")),
        (flink, ["--runner=FlinkRunner"], KeyboardInterrupt(), (130, None)),
        (local, [], RunFailed("Full"), (1, "failed")),
    ],
)
def test_a_launcher_that_cannot_stop_its_job_says_so(
    run, monkeypatch, module, flags, ending, expected
):
    def full(file, data):
        raise OSError(errno.ENOSPC, "No space left on device", file.path)

    def runner(request):
        monkeypatch.setattr(DiskLocation, "create", full)
        raise ending

    monkeypatch.setattr(module, "run", runner)
    code, status, said = run(*flags)
    assert (code, status) == expected
    assert ("It is not known whether" in said) == (module is flink)


class Unreachable(ClusterJob):
    """A job whose service gives no answer, until it is asked to cancel if `obeys`."""

    title, submitted = "Job 1", Submitted("flink", "http://127.0.0.1:1", "1", "its console")

    def __init__(self, first_error, obeys=False):
        self.errors, self.obeys, self.is_cancelled = [first_error], obeys, False

    def state(self):
        if self.errors or not self.obeys:
            raise self.errors.pop() if self.errors else ConnectionError("offline")
        return "cancelled" if self.is_cancelled else "running"

    def cancel(self):
        self.is_cancelled = True

    def news(self):
        return iter(())

    def failure(self):
        raise ConnectionError("offline")


def follow_as_dataflow(monkeypatch, remote, publishes=False):
    def runner(request):
        ready = until_commit(request.job)
        if publishes:
            commit(*ready, request.job)
        return follow.follow(request, remote, 0.01)

    monkeypatch.setattr(follow, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(follow, "CANCEL_SECONDS", 0.5)
    monkeypatch.setattr(dataflow, "run", runner)


@pytest.mark.parametrize("publishes", [True, False])
def test_a_job_is_reported_truly_when_contact_is_lost(run, monkeypatch, publishes):
    follow_as_dataflow(monkeypatch, Unreachable(ConnectionError("offline")), publishes)
    code, status, said = run("--runner=DataflowRunner")
    assert (code, status) == ((0, "published") if publishes else (1, "unknown"))
    assert ("It may still run" in said) == (not publishes)
    assert bool(list(Path("out").glob("builds/*/staging"))) == (not publishes)
    assert bool(list(Path("out").glob("builds/*/decision.json"))) == publishes


@pytest.mark.parametrize("obeys", [True, False])
def test_ctrl_c_deletes_nothing_until_the_job_has_ended(run, monkeypatch, obeys):
    follow_as_dataflow(monkeypatch, Unreachable(KeyboardInterrupt(), obeys))
    code, _, said = run("--runner=DataflowRunner")
    assert code == 130 and ("could not be cancelled" in said) == (not obeys)
    left = {path.name for path in Path("out").glob("builds/*/*")}
    assert left == {"decision.json", "job.json", "result.json" if obeys else "staging"}
