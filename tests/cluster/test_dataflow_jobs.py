"""Jobs that Beam's own client submits to our stand-in for Dataflow. The service was never run."""

import json
import os
import signal
from pathlib import Path

import pytest

from pipelines.runners import dataflow, follow
from pipelines.runners.run import Run
from schemas import open_dataset
from schemas.storage import locate
from tests.cluster.dataflow_service import Dataflow
from tests.cluster.launching import ended, launched, run, states, until
from tests.harness import build, image_bytes, noise, shard_bytes, start, write
from tests.sounds import sound, tone

pytestmark = pytest.mark.timeout(300)


@pytest.fixture
def service(tmp_path):
    (tmp_path / "service").mkdir()
    service = Dataflow(tmp_path / "service")
    service.flags = ["--runner=DataflowRunner", "--project=a-project", "--region=us-central1"]
    service.flags.append(f"--dataflow_endpoint={service.url}")
    yield service
    service.close()


@pytest.fixture
def paths(bucket_name):
    for n in range(12):
        write(f"in/{n}.png", image_bytes(noise(9, 9, seed=n)))
        write(f"in/{n}.flac", sound(tone(50 + n), form="FLAC"))
    write("in/t.csv", "image,audio,y\n" + "".join(f"{n}.png,{n}.flac,{n % 3}\n" for n in range(12)))
    for path in Path("in").iterdir():
        locate(f"gs://{bucket_name}/{path}").write(path.read_bytes())
    return {"input": f"gs://{bucket_name}/in/t.csv", "output": f"gs://{bucket_name}/out"}


def staged(output):
    return [one.path for one in locate(output).walk() if "/staging/" in one.path]


def test_a_job_is_waited_for_and_gives_the_local_bytes(service, paths):
    options = {"splits": "train=0.7,test=0.3", "resize": "4x4", "chunk_bytes": 2000}
    with launched(*service.flags, **paths, **options) as launcher:
        ended(launcher, "published")
    assert "console.cloud.google.com/dataflow/jobs/us-central1/job-0?project=a" in launcher.said
    assert launcher.said.count("Dataflow warns: The workers have no external address.") == 1
    assert "has soft delete" in launcher.said
    assert shard_bytes(open_dataset(paths["output"])) == shard_bytes(build("in/t.csv", **options))
    assert states(paths["output"]) == [("over", "published")] and not staged(paths["output"])
    (job,) = service.jobs
    assert not list(job.folder.glob("venv/lib/*/site-packages/tensorflow"))
    assert not job.description["environment"]["workerPools"][0].get("numThreadsPerWorker")


def test_a_failed_job_says_why(service, paths):
    code = write("steps.py", "import a_package_that_workers_lack\ndef step(row): return row")
    outcome = run("failed", *service.flags, transform=f"{code}:step", **paths)
    assert "a_package_that_workers_lack" in outcome["message"]
    assert service.jobs[0].state == "FAILED" and not staged(paths["output"])


def test_ctrl_c_cancels_the_job(service, paths):
    service.hold()
    with launched(*service.flags, **paths) as launcher:
        until(lambda: service.jobs and service.jobs[0].state == "RUNNING")
        until(lambda: any("job.json" in one.path for one in locate(paths["output"]).walk()))
        os.kill(launcher.pid, signal.SIGINT)
        assert launcher.wait(60) == 130
    assert service.jobs[0].state == "CANCELLED"
    assert states(paths["output"]) == [("over", "failed")]


def test_after_no_wait_the_status_says_running_unknown_and_died(service, paths):
    service.hold()
    outcome = run("submitted", *service.flags, "--no_wait", **paths)
    assert "job-0" in outcome["message"] and states(paths["output"]) == [("running", None)]
    service.refusal = 503
    assert states(paths["output"]) == [("unknown", None)]
    service.refusal = None
    service.jobs[0].cancel()  # as from the console
    service.jobs[0].thread.join(100)
    assert states(paths["output"]) == [("died", None)]
    named = locate(outcome["path"]) / "job.json"
    named.write(json.dumps(json.loads(named.read()) | {"address": "file:///x"}).encode())
    assert states(paths["output"]) == [("unknown", None)]


def test_a_launcher_that_loses_contact_leaves_the_job_to_publish(service, paths, monkeypatch):
    monkeypatch.setattr(follow, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(dataflow, "POLL_SECONDS", 0.2)
    job = start(paths["input"], paths["output"], on_cluster=True)
    (job.staging / "kept").write(b"")
    service.hold()

    def following(*given):
        service.refusal = 403
        return follow.follow(*given)

    monkeypatch.setattr(dataflow, "follow", following)
    outcome = dataflow.run(Run(job, service.flags, True, None))
    assert (outcome.status, outcome.exit_code) == ("unknown", 1) and staged(paths["output"])
    service.refusal = None
    service.hold(False)
    service.jobs[0].thread.join(200)
    assert states(paths["output"]) == [("over", "published")]


def test_missing_access_is_named_at_once_with_the_roles(service, paths, store):
    store.fault = lambda method, path: 403 if path.startswith("/storage/v1/") else None
    message = run("invalid", *service.flags, **paths)["message"]
    assert "storage.buckets.get" in message and "roles/dataflow.worker" in message
    assert not service.jobs
