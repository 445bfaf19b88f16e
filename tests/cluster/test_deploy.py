"""No Docker engine or Kubernetes runs in these tests, so they check what files can show."""

import importlib.metadata
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from pipelines.commands.flags import parse_flags

ROOT = Path(__file__).parents[2]


def test_the_image_copies_what_exists_and_has_the_beam_that_we_test():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    copied = [
        name
        for line in re.findall(r"(?m)^COPY (?!--)(.*)", dockerfile)
        for name in line.split()[:-1]
    ]
    used = re.findall(r"deploy/\S+\.\w+", dockerfile)
    assert len(copied) > 4 and all((ROOT / name).exists() for name in copied + used)
    pinned = re.search(r"ARG BEAM=(\d+)\.(\d+)", dockerfile).groups()
    least = re.search(
        r"apache-beam\S*>=(\d+)\.(\d+)", " ".join(importlib.metadata.requires("shardsmith"))
    )
    assert pinned == least.groups()


@pytest.mark.parametrize("name", ["compose.yaml", "kubernetes.yaml"])
def test_manifests_parse_and_name_only_flinks_own_settings(name):
    text = (ROOT / "deploy/flink" / name).read_text()
    assert all(yaml.safe_load_all(text))
    jar = subprocess.check_output(
        [sys.executable, ROOT / "deploy/flink/cluster.py", "install"], text=True
    )
    with zipfile.ZipFile(
        next(Path(jar.strip()).parent.glob("pyflink/lib/flink-dist*.jar"))
    ) as flink:
        options = [
            one for one in flink.namelist() if re.search(r"/configuration/\w+Options\.class$", one)
        ]
        known = b"".join(map(flink.read, options))
    settings = re.findall(r"-D ([\w.-]+)=", text)
    assert len(settings) > 5 and not [key for key in settings if key.encode() not in known]


def test_the_schedulers_give_flags_and_parameters_that_exist():
    texts = {
        path.name: path.read_text()
        for path in (ROOT / "deploy/schedule").iterdir()
        if path.is_file()
    }
    job = yaml.safe_load(texts["cronjob.yaml"])["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    commands = [
        line.split() for line in re.findall(r'shardsmith build[^"\n]*', "".join(texts.values()))
    ]
    assert len(commands) == 2
    for words in (*commands, job["containers"][0]["command"]):
        given, unknown = parse_flags(words[2:], "build")
        assert given["keep"] == "7" and not unknown
    body = json.loads(re.search(r"(?s)<<JSON\n(.*)\nJSON", texts["cloud_scheduler.sh"])[1])
    known = json.loads((ROOT / "deploy/dataflow/metadata.json").read_text())["parameters"]
    given = body["launchParameter"]["parameters"].keys() - {"sdk_container_image"}
    assert (
        {one["name"] for one in known if not one["isOptional"]}
        <= given
        <= {one["name"] for one in known}
    )


def test_the_images_pin_every_dependency_within_what_we_declare():
    lines = (ROOT / "deploy/constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, importlib.metadata.requires("shardsmith")):
        assert needed.marker or pins[needed.name] in needed.specifier
    assert f"ARG BEAM={pins['apache-beam']}\n" in (ROOT / "deploy/Dockerfile").read_text()
