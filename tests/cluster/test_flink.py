"""Builds on a real Flink, whose workers are processes that import the installed wheel."""

import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests

from deploy.flink.cluster import free_port
from pipelines.runners import flink, flink_master
from schemas import open_dataset
from schemas.storage import locate
from tests import annotated, nights
from tests.archives import pack_members
from tests.benchmarks import data as generated
from tests.cluster.launching import ended, launched, run, states, until
from tests.harness import build, column, command, image_bytes, noise, rejects, shard_bytes, write
from tests.sounds import sound, tone
from tests.workbooks import workbook
from transforms.errors import InvalidInput

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "deploy/flink/cluster.py"
TABLE = {"splits": "train=0.8,test=0.2", "num_shards": 3, "chunk_bytes": 500_000}

pytestmark = pytest.mark.timeout(420)


class Cluster:
    def __init__(self, folder):
        # The workers' environment has our wheel, and borrows only the libraries from this one.
        self.python, self.state, port = folder / "venv/bin/python", folder / "state", free_port()
        venv.create(folder / "venv")
        site = next(folder.glob("venv/lib/*/site-packages"))
        pip = [sys.executable, "-m", "pip", "-q"]
        subprocess.run(
            [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT], check=True
        )
        subprocess.run(
            [
                *pip,
                "--python",
                self.python,
                "install",
                "--no-deps",
                "--no-index",
                *folder.glob("*.whl"),
            ],
            check=True,
        )
        (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([sys.executable, SCRIPT, "install"], check=True)
        line = [self.python, SCRIPT, "start", "--port", str(port), "--state", self.state]
        self.flags = subprocess.check_output(line, text=True).split()
        self.url = f"http://127.0.0.1:{port}"

    def get(self, path):
        return requests.get(f"{self.url}/{path}", timeout=10).json()

    def process(self, name):
        return psutil.Process(int((self.state / f"{name}.group").read_text()))

    def job(self, name):
        return next((job for job in self.get("jobs/overview")["jobs"] if job["name"] == name), None)

    def vertex(self, name, step):
        """The subtasks that run a step of the named job; none before it is submitted."""
        job = self.job(name)
        vertices = self.get(f"jobs/{job['jid']}")["vertices"] if job else []
        ids = [vertex["id"] for vertex in vertices if re.search(step, vertex["name"])]
        return self.get(f"jobs/{job['jid']}/vertices/{ids[0]}")["subtasks"] if ids else []


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flink")
    try:
        yield Cluster(folder)
    finally:
        subprocess.run([sys.executable, SCRIPT, "stop", "--state", folder / "state"], check=True)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = generated.table(tmp_path_factory.mktemp("table"), 40_000)
    with open(path, "a") as file:
        file.write("ragged\n")
    return path


def photos():
    for n in range(40):
        write(f"photos/{n % 3}/{n}.jpg", image_bytes(noise(60, 40 + n, seed=n), "JPEG"))
    write("photos/0/bad.jpg", b"\xff\xd8\xff")
    return "photos"


def job_server():
    jar = subprocess.check_output([sys.executable, SCRIPT, "install"], text=True).strip()
    return "--runner=FlinkRunner", f"--flink_job_server_jar={jar}"


def test_the_embedded_cluster_gives_the_local_bytes():
    """A join's plan has many readers, and each takes network buffers."""
    join = os.path.abspath(write("j.csv", "id,rating\n1,5\n")), "stem=id"
    options = {"resize": "16x16", "join": [join], "splits": "train=0.8,test=0.2"}
    config = write("c.yaml", json.dumps(options | {"stratify": True, "deduplicate": True}))
    outcome = run("published", *job_server(), input=photos(), output="out", config=config)
    expected = build("photos", config=config)
    assert shard_bytes(open_dataset(outcome["path"])) == shard_bytes(expected)


def test_no_java_and_no_master_get_clear_messages():
    flags = ["--input", write("t.csv", "n\n1\n"), "--output", "out", "--runner=FlinkRunner"]
    result = command("build", *flags, env={**os.environ, "PATH": ""})
    assert result.returncode == 2 and "Flink needs Java" in result.stderr
    result = command("build", *flags, f"--flink_master=127.0.0.1:{free_port()}")
    assert result.returncode == 2 and "No Flink master answers" in result.stderr


def test_flinks_own_ports_are_on_loopback(cluster):
    for name in ("jobmanager", "taskmanager-0"):
        ports = [one for one in cluster.process(name).net_connections() if one.status == "LISTEN"]
        assert ports and {one.laddr.ip.removeprefix("::ffff:") for one in ports} == {"127.0.0.1"}


def test_a_table_agrees_with_a_local_build_and_both_task_managers_encode(cluster, table):
    rows = "".join(f"value2_{n},{n}\n" for n in range(50, 250))
    join = "--join", os.path.abspath(write("j.csv", "t2,joined\n" + rows)), "t2"
    join += "--join", os.path.abspath(write("k.csv", "joined,more\n50,a\n51,b\n")), "joined"
    local = run("published", *join, input=table, output="local", **TABLE)
    flags = *cluster.flags, *join
    outcome = run("published", *flags, input=table, output="out", job_name="table", **TABLE)
    assert {key for key in local if local[key] != outcome[key]} == {"path", "report"}
    datasets = open_dataset("out"), open_dataset("local")
    assert shard_bytes(datasets[0]) == shard_bytes(datasets[1])
    assert rejects(datasets[0]) == rejects(datasets[1]) != []
    left = sorted(path.name for path in Path("out/builds").glob("*/*"))
    assert left == ["decision.json", "job.json", "result.json"]

    def busy(step):
        return {
            s["taskmanager-id"]
            for s in cluster.vertex("table", step)
            if s["metrics"]["read-records"] > 3
        }

    assert len(busy(r"\bencode\b")) == len(busy("by part")) == 2


def test_images_on_a_store_are_published_after_the_launcher_has_gone(cluster, bucket_name):
    options = {"splits": "train=0.8,test=0.2", "resize": "16x16", "chunk_bytes": 50_000}
    code = "def step(row): return [row, {**row, 'image': row['image'].rotate(90)}]"
    options["transform"] = write("my steps.py", code) + ":step"
    rows = "".join(f"{n},{n % 5}\n" for n in range(40))
    join = os.path.abspath(write("j.csv", "id,rating\n" + rows)), "stem=id"
    expected = build(photos(), join=[join], **options)
    for path in Path("photos").rglob("*.jpg"):
        locate(f"gs://{bucket_name}/{path}").write(path.read_bytes())
    paths = {"input": f"gs://{bucket_name}/photos", "output": f"s3://{bucket_name}/out"}
    flags = *cluster.flags, "--no_wait", "--join", *join
    outcome = run("submitted", *flags, job_name="images", **paths, **options)
    assert not locate(f"{outcome['path']}/result.json").stat()
    os.unlink("my steps.py")  # the job has its text
    workers = until(cluster.process("taskmanager-0").children)
    assert any(str(cluster.python) in worker.cmdline() for worker in workers)
    assert until(lambda: {cluster.job("images")["state"]} & {"FINISHED", "FAILED"}) == {"FINISHED"}
    dataset = open_dataset(paths["output"])
    assert shard_bytes(dataset) == shard_bytes(expected)
    assert dataset.manifest.counts == expected.manifest.counts


def test_objects_with_masks_agree_with_a_local_build(cluster):
    scenes = {f"{n}": annotated.SCENES["abc"[n % 3]] for n in range(30)}
    document = annotated.coco_document(scenes, first=1 << 40)  # ids that must be issued anew
    for one in document["annotations"]:
        x, y, width, height = one["bbox"]
        one["segmentation"] = [[x, y, x + width, y, x, y + height]]
    document["annotations"][3]["bbox"][2] = 0
    source = annotated.coco(scenes, document=document)
    options = {"splits": "train=0.7,test=0.3", "stratify": "objects", "resize": "32x32"}
    options["chunk_bytes"] = 2000
    run("published", *cluster.flags, input=source, output="out", **options)
    found, expected = open_dataset("out"), build(source, **options)
    assert shard_bytes(found) == shard_bytes(expected)
    assert annotated.dropped(found) == annotated.dropped(expected) != []


def test_audio_in_a_compressed_tar_is_joined_to_a_workbook_in_a_zip(cluster):
    clips = {f"{n % 2}/{n}.wav": sound(tone(9000 + n, 1 + (n == 7))) for n in range(30)}
    source = pack_members("clips.tar.gz", clips | {"0/30.flac": sound(tone(), 16000, "FLAC")})
    book = Path(workbook("t.xlsx", [["id", "age"], *([n, 20 + n] for n in range(31))]))
    join = pack_members("t.zip", {"t.xlsx": book.read_bytes()}), "stem=id"
    options = {"splits": "train=0.7,test=0.3", "sample_rate": 8000, "chunk_bytes": 50_000}
    run("published", *cluster.flags, "--join", *join, input=source, output="out", **options)
    assert shard_bytes(open_dataset("out")) == shard_bytes(build(source, join=join, **options))


def test_documents_lines_and_a_webdataset_go_through_a_function(cluster):
    texts = {f"{n}.txt": f"This is document {n}, in which\nthere are two lines." for n in range(20)}
    samples = {name: text for n in "ab" for name, text in [(f"{n}.txt", n), (f"{n}.cls", "1")]}
    inputs = [{"path": pack_members("a.zip", texts)}, {"path": pack_members("c.tar", samples)}]
    inputs.append({"path": write("b.txt", "one line\n\n" * 500), "layout": "lines"})
    code = write("steps.py", "def step(row): return {'size': len(row['text'])}") + ":step"
    config = write("c.yaml", json.dumps({"input": inputs, "transform": code, "chunk_bytes": 900}))
    assert run("published", *cluster.flags, config=config, output="out")["written"] == 522
    assert shard_bytes(open_dataset("out")) == shard_bytes(build(config=config))


def test_every_source_and_way_to_split_agrees_with_a_local_build(cluster):
    rows = [{"n": n, "day": f"2026-01-{n % 28 + 1:02}"} for n in range(60)]
    pq.write_table(pa.Table.from_pylist(rows[:30]), "a.parquet", row_group_size=10)
    write("b.jsonl", "\n".join(map(json.dumps, rows[30:])))
    options = {"input": ["a.parquet", "b.jsonl"], "split_at": {"day": {"test": "2026-01-20"}}}
    options["type"] = {"day": "timestamp"}
    for n in range(12):
        write(f"d/{n}.png", image_bytes(noise(6, 6, seed=n)))
        write(f"masks/{n}.png", image_bytes(noise(6, 6, 1, seed=n) % 3))
    write(
        "d/metadata.csv",
        "file_name,mask,y\n" + "".join(f"{n}.png,../masks/{n}.png,{n % 2}\n" for n in range(12)),
    )
    described = {"input": "d", "type": {"mask": "mask"}, "folds": 3, "limit": 9, "target": "y"}
    described |= {"multi_hot": "y", "container": "array_record"}
    for number, given in enumerate([options, described]):
        config = write("c.yaml", json.dumps(given | {"chunk_bytes": 500}))
        run("published", *cluster.flags, config=config, output=f"out{number}")
        expected = build(config=config, output=f"local{number}")
        assert shard_bytes(open_dataset(f"out{number}")) == shard_bytes(expected)
        assert len(expected.splits) == number + 2


def test_a_night_is_appended(cluster):
    options = {"input": nights.days(3), "splits": "train=0.8,test=0.2", "vocabulary": "id"}
    for output in "out", "local":
        build(output=output, append=True, **options)
    nights.day(3)
    run("published", *cluster.flags, "--append", output="out", **options)
    found, expected = open_dataset("out"), build(output="local", append=True, **options)
    assert shard_bytes(found) == shard_bytes(expected) and found.manifest.appends == 1
    ids = [one.vocabulary("id").values() for one in (found, expected)]
    assert ids[0] == ids[1] and len(ids[0]) == found.splits["train"].num_records


_OWN_PIPELINE = """
import sys, apache_beam as beam, shardsmith
from apache_beam.options.pipeline_options import PipelineOptions
source, output, *flags = sys.argv[1:]
with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
    records = pipeline | shardsmith.ReadDataset(source, features=["n"])
    records | beam.Map(lambda one: {"twice": 2 * one["n"]}) | shardsmith.BuildDataset(output)
"""


def test_a_users_pipeline_reads_one_dataset_and_builds_another(cluster):
    source = build(write("t.csv", "n,s\n" + "".join(f"{n},x\n" for n in range(50))), num_shards=3)
    flags = "--flink_version=1.20", "--environment_type=PROCESS", "--environment_cache_millis=60000"
    flags += "--parallelism=2", '--environment_config={"command": "shardsmith-worker"}'
    line = [sys.executable, "-c", _OWN_PIPELINE, source.path, os.path.abspath("out")]
    subprocess.run([*line, *cluster.flags, *flags], check=True, timeout=300, capture_output=True)
    assert sorted(column(open_dataset("out"), "twice")) == list(range(0, 100, 2))


def test_a_reused_name_finds_its_own_job_whose_status_is_true(cluster, table):
    """An earlier test ran a job of this name."""
    build(write("t.csv", "n\n1\n"), "out")
    assert cluster.job("table")
    hold = Path(write("hold", "")).absolute()  # or the job may end before its status is asked
    step = write(
        "held.py",
        "import os, time\ndef step(row):\n"
        f"    while os.path.exists({str(hold)!r}): time.sleep(0.1)\n    return row",
    )
    options = {"input": table, "output": "out", "transform": f"{step}:step", "job_name": "table"}
    outcome = run("submitted", *cluster.flags, "--no_wait", **options)
    own = json.loads(Path(outcome["path"], "job.json").read_text())["id"]
    assert states("out") == [("over", "published"), ("running", None)]
    requests.patch(f"{cluster.url}/jobs/{own}?mode=cancel", timeout=10)  # as from the console
    until(lambda: cluster.get(f"jobs/{own}")["state"].startswith("CANCEL"))
    hold.unlink()
    until(lambda: cluster.get(f"jobs/{own}")["state"] == "CANCELED")
    assert states("out") == [("over", "published"), ("died", None)]


def test_another_version_of_flink_is_refused_by_name():
    overview = {"slots-total": 1, "taskmanagers": 1, "flink-version": "2.1.0"}
    with pytest.raises(InvalidInput, match=r"runs Flink 2\.1\.0, and Shardsmith runs on 1\.20"):
        flink._cluster_defaults(overview, "")
    assert "--flink_version=2.1" in flink._cluster_defaults(overview, "2.1")


def test_too_few_network_buffers_are_named_with_the_setting_that_we_ship():
    error = flink_master.explained("java.io.IOException: Insufficient number of network buffers")
    assert str(error).split("again: ")[1] in (ROOT / "deploy/flink/settings.yaml").read_text()


def test_a_refused_build_fails_the_job(cluster):
    source = write("t.csv", "a,b\n1,2\n3,4\n5,6\n7\n8\n")
    outcome = run("refused", *cluster.flags, input=source, output="out", job_name="refused")
    assert outcome["rejected"] == 2 and cluster.job("refused")["state"] == "FAILED"
    assert not Path("out/log").exists()


def test_a_worker_without_the_package_is_named(cluster, table):
    worker = cluster.python.with_name("shardsmith-worker")
    other = write("worker", f'#!/bin/sh\nexec {cluster.python} -S {worker} "$@"\n')
    os.chmod(other, 0o755)
    config = json.dumps({"command": os.path.abspath(other)})
    outcome = run("invalid", *cluster.flags, input=table, output="out", environment_config=config)
    assert "Install this version of Shardsmith" in outcome["message"]


def test_a_worker_of_another_version_is_named(cluster, table):
    installed = next(cluster.python.parents[1].glob("lib/*/site-packages/transforms"))
    (installed / "newer.py").write_text("CHANGE = 1")
    try:
        outcome = run("invalid", *cluster.flags, input=table, output="out")
    finally:
        (installed / "newer.py").unlink()
    assert "another version of Shardsmith" in outcome["message"]


def test_a_path_that_the_cluster_cannot_see_is_named(cluster):
    with open(write("t.csv", "n\n1\n")) as file:  # this name means something only to the launcher
        unseen = f"/proc/self/fd/{os.dup2(file.fileno(), 900)}"
    line = [
        sys.executable,
        "-m",
        "pipelines.build",
        *cluster.flags,
        "--input",
        unseen,
        "--output",
        "out",
    ]
    result = subprocess.run(line, pass_fds=[900], capture_output=True, text=True, timeout=300)
    os.close(900)
    assert result.returncode == 2 and f"cannot see {unseen}" in result.stderr, result.stderr


def test_ctrl_c_cancels_the_job(cluster, table):
    with launched(*cluster.flags, input=table, output="out", job_name="stopped") as launcher:
        until(lambda: (cluster.job("stopped") or {}).get("state") == "RUNNING")
        family = psutil.Process(launcher.pid).children(recursive=True)
        os.killpg(launcher.pid, signal.SIGINT)
        assert "Traceback" not in launcher.communicate(timeout=60)[1]
        assert launcher.returncode == 130 and not psutil.wait_procs(family, 10)[1]
    assert until(lambda: cluster.job("stopped")["state"] == "CANCELED")
    assert not Path("out/log").exists()


def test_the_job_outlives_a_task_manager(cluster, table):
    """It comes last, since it leaves the cluster with one."""
    with launched(
        *cluster.flags, input=table, output="out", job_name="killed", **TABLE
    ) as launcher:
        until(lambda: list(Path("out").glob("builds/*/staging/runs/*/0*")))
        assert not Path("out/log").exists()
        cluster.process("taskmanager-1").kill()
        ended(launcher, "published")
    failures = cluster.get(f"jobs/{cluster.job('killed')['jid']}/exceptions")["exceptionHistory"]
    assert failures["entries"] and cluster.get("overview")["taskmanagers"] == 1
    assert len(os.listdir("out/log")) == len(os.listdir("out/versions")) == 1
    assert shard_bytes(open_dataset("out")) == shard_bytes(build(table, **TABLE))
