"""What a Dataflow job holds, and how it is launched. Nothing here submits one."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from apache_beam.internal import pickler
from apache_beam.options.pipeline_options import SetupOptions
from apache_beam.portability.api import beam_runner_api_pb2

from pipelines.commands.flags import parse_flags
from pipelines.options import BuildOptions, make_options
from pipelines.runners import dataflow
from pipelines.runners.run import Run
from pipelines.runners.wheel import write_wheel
from schemas.storage import locate
from tests.cluster.store import AWS_SECRET, AWS_TOKEN, GOOGLE_TOKEN
from tests.harness import command, start, write
from transforms.core.errors import InvalidInput
from transforms.core.provenance import code_digest, libraries

DEPLOY = Path(__file__).parents[2] / "deploy"
DRY_RUN = [
    "--runner=DataflowRunner",
    "--dry_run=True",
    "--project=a-project",
    "--region=us-central1",
]


def translated(source, output, *flags):
    job = start(source, output, on_cluster=True)
    return dataflow.submit(Run(job, [*DRY_RUN, *flags], False, None)).job


def test_the_job_translates_from_the_command_line(bucket_name, store):
    store.reset()
    paths = ["--input", f"gs://{bucket_name}/in", "--output", f"gs://{bucket_name}/out"]
    result = command("build", *DRY_RUN, *paths, "--label", "team=data", "--no_wait", "--json")
    assert (result.returncode, json.loads(result.stdout)["status"]) == (0, "checked"), result.stderr
    # It only looked at the output: listing the input and publishing are the job's.
    assert {(method, "prefix=out" in query) for method, _, query in store.requests} == {
        ("GET", True)
    }


def test_the_pipeline_holds_every_step_and_neither_files_nor_secrets(bucket_name):
    sizes = []
    for folder, count in ("a", 1), ("b", 300):
        for n in range(count):
            locate(f"gs://{bucket_name}/{folder}/{n}.csv").write(b"n\n1\n")
        job = translated(
            f"gs://{bucket_name}/{folder}", f"gs://{bucket_name}/out", "--temp_location=gs://temp/x"
        )
        sizes.append(job.proto_pipeline.ByteSize())
    assert abs(sizes[1] - sizes[0]) < sizes[0] / 100 and sizes[0] < 500_000
    names = {one.unique_name for one in job.proto_pipeline.components.transforms.values()}
    assert {"List", "Gate", "Assemble/group by part", "Commit"} <= names

    seen = repr(job.options.get_all_options()).encode() + job.proto_pipeline.SerializeToString()
    for one in job.proto_pipeline.components.transforms.values():
        if one.spec.urn == "beam:transform:pardo:v1":  # its function is compressed
            function = beam_runner_api_pb2.ParDoPayload.FromString(one.spec.payload).do_fn.payload
            seen += repr(vars(pickler.loads(function)[0])).encode() if function else b""
    assert bucket_name.encode() + b"/out" in seen
    assert not [
        s for s in (AWS_SECRET, AWS_TOKEN, GOOGLE_TOKEN, "PRIVATE KEY") if s.encode() in seen
    ]


def test_the_package_is_staged_unless_an_image_has_it(bucket_name):
    paths = f"gs://{bucket_name}/in", f"gs://{bucket_name}/out"
    for flags, staged in ([], True), (["--sdk_container_image=example.invalid/shardsmith"], False):
        job = translated(*paths, *flags)
        assert (b"-py3-none-any.whl" in job.proto_pipeline.SerializeToString()) == staged
        assert not job.options.view_as(SetupOptions).save_main_session


def test_the_staged_wheel_installs_and_is_the_same_code(tmp_path):
    wheel = write_wheel(tmp_path)
    needs = (
        zipfile.ZipFile(wheel)
        .read(f"{wheel.name.partition('-py3')[0]}.dist-info/METADATA")
        .decode()
    )
    assert "Requires-Dist: pyarrow==" in needs and "tensorflow==" not in needs
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--target",
        "site",
    ]
    subprocess.run([*pip, wheel], check=True, timeout=60)
    program = "import transforms.core.provenance as r; print(r.__file__, r.code_digest())"
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd="site", text=True, timeout=60
    )
    assert said.split() == [str(tmp_path / "site/transforms/core/provenance.py"), code_digest()]
    assert Path("site/pipelines/report/page.html").is_file()


def test_what_dataflow_cannot_use_is_refused_before_it_is_asked(bucket_name):
    with pytest.raises(InvalidInput, match=r"cannot see t\.csv"):
        translated("t.csv", f"gs://{bucket_name}/out")
    on_s3 = f"s3://{bucket_name}/in", f"s3://{bucket_name}/out"
    with pytest.raises(InvalidInput, match="no credentials for s3://"):
        translated(*on_s3)
    with pytest.raises(InvalidInput, match="--temp_location"):
        translated(*on_s3, "--sdk_container_image=example.invalid/shardsmith")


def test_a_shadowed_package_is_not_pinned_or_named(tmp_path, monkeypatch):
    write("old/numpy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: numpy\nVersion: 1.0\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "old")])
    with zipfile.ZipFile(wheel := write_wheel(tmp_path)) as packed:
        needs = packed.read(f"{wheel.name.partition('-py3')[0]}.dist-info/METADATA").decode()
    assert (
        re.findall(r"numpy==(.*)", needs) == [np.__version__] == [libraries.__wrapped__()["numpy"]]
    )


def test_the_flex_template_launches_with_its_own_parameters(bucket_name):
    parameters = json.loads((DEPLOY / "dataflow/metadata.json").read_text())["parameters"]
    assert {one["name"] for one in parameters} <= BuildOptions.flags_by_key().keys()
    locate(f"gs://{bucket_name}/etc/c.yaml").write(b"input: ../in\nno_shuffle: true\n")
    given = {"config": f"gs://{bucket_name}/etc/c.yaml", "output": f"gs://{bucket_name}/out"}
    assert all(
        re.fullmatch(p["regexes"][0], given[p["name"]]) for p in parameters if p["name"] in given
    )
    flags = [f"--{name}={value}" for name, value in given.items()]
    options, _ = make_options(parse_flags(flags, "build")[0])
    assert locate(options.input[0]).path == f"gs://{bucket_name}/in" and options.no_shuffle
    launcher = [sys.executable, DEPLOY / "dataflow/launcher.py", *DRY_RUN, *flags]
    subprocess.run([*launcher, "--template_location=gs://temp/job_object"], check=True, timeout=100)


def test_the_launch_script_passes_its_arguments_on_unchanged():
    recorder = write(
        "bin/gcloud",
        '#!/bin/sh\nprintf "%s\\n" "$@" >> calls\n[ $1 != builds ] || cp -r $3 context\n',
    )
    os.chmod(recorder, 0o755)
    environment = {**os.environ, "PATH": f"{os.path.abspath('bin')}:{os.environ['PATH']}"}
    environment |= {"PROJECT": "p", "REGION": "r", "BUCKET": "b"}
    for arguments in ["build"], ["run", "input=gs://b/my photos", "splits=train=0.8,test=0.2"]:
        subprocess.run(
            [DEPLOY / "dataflow/template.sh", *arguments], env=environment, check=True, timeout=30
        )
    calls = Path("calls").read_text().splitlines()
    assert calls.count("flex-template") == 2
    (config,) = (one.removeprefix("--config=") for one in calls if one.startswith("--config="))
    (step,) = yaml.safe_load(Path(config).read_text())["steps"]
    assert "--target=dataflow" in step["args"] and step["env"] == ["DOCKER_BUILDKIT=1"]
    recipe = Path("context/Dockerfile").read_text()
    copied = [
        name for line in re.findall(r"(?m)^COPY (?!--)(.*) ", recipe) for name in line.split()
    ]
    assert " AS dataflow\n" in recipe and all(Path("context", name).exists() for name in copied)
    assert calls[-1].endswith(":latest~~input=gs://b/my photos~~splits=train=0.8,test=0.2")
