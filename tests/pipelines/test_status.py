"""`versions status` of local builds, and `--staging`."""

import json
from pathlib import Path

import pytest

from pipelines.history.liveness import running
from pipelines.history.status import statuses
from pipelines.runners.submitted import Submitted
from schemas import open_dataset
from tests.harness import build, call, command, start, write


def states(output):
    found = json.loads(call("versions", "status", output, "--json").stdout)
    return [(one["state"], one["outcome"]) for one in found]


def test_a_local_build_is_running_while_it_holds_its_lock_and_has_then_died():
    assert call("versions", "status", "out").returncode == 2
    build(write("t.csv", "n\n1\n"), "out")
    with running(job := start("t.csv", "out")):
        (job.staging / "a").write(b"")
        assert states("out") == [("over", "published"), ("running", None)]
    assert states("out") == [("over", "published"), ("died", None)]
    assert f"{job.version}  died" in call("versions", "status", "out").stdout


@pytest.mark.slow
def test_staging_may_lie_elsewhere_and_is_cleared():
    write("in/t.csv", "n\n1\n2\n")
    code = "from glob import glob\ndef step(r): return {'files': len(glob('s/.*/*/*/*/surv*/*'))}"
    flags = "--input", "in", "--transform", write("steps.py", code) + ":step"
    assert command("build", *flags, "--output", "out", "--staging", "s").returncode == 0
    assert [one["files"] for one in open_dataset("out").numpy()] == [1, 1]
    assert not [*Path("s").rglob("staging"), *Path("out").rglob("staging")]
    result = command("build", *flags, "--output", "other", "--staging", "s3://bucket/s")
    assert result.returncode == 2 and "stages on a disk" in result.stderr


def test_a_job_whose_launcher_never_learnt_its_id_is_unknown():
    job = start(write("t.csv", "n\n1\n"), "out")
    Submitted("flink", "http://127.0.0.1:1", "", "its console").write(job.layout, job.version)
    (status,) = statuses(job.layout)
    assert status.state == "unknown" and "Look at its console" in status.detail
