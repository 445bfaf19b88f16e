"""A version appears whole or not at all."""

import itertools
import json
import os
from pathlib import Path

import pytest

from pipelines.commands.progress import Silent
from pipelines.commit import commit
from schemas import open_dataset
from schemas.version.integrity import check_version
from tests.harness import build, column, finish, refused, rejects, start, until_commit, write


def test_a_version_has_every_file_and_the_build_leaves_only_its_outcome():
    dataset = build(write("t.csv", "n\n1\n"), "out")
    version = dataset.manifest.version
    files = {str(path.relative_to("out")) for path in Path("out").rglob("*") if path.is_file()}
    stored = (
        "manifest.json schema.json schema.pbtxt parse.py report.json report.html rejects.jsonl "
    )
    stored += "train-00000-of-00001.tfrecord index/train-00000-of-00001.idx "
    stored += "index/train-00000-of-00001.origins.parquet index/followed.jsonl statistics.pb"
    stored += " dataset_info.json features.json"
    outside = {
        "log/00000001.json",
        f"builds/{version}/result.json",
        f"builds/{version}/decision.json",
    }
    assert files == outside | {f"versions/{version}/{name}" for name in stored.split()}
    assert os.readlink("out/latest") == f"versions/{version}"


def test_of_two_builds_that_start_together_the_later_is_a_conflict():
    jobs = [start(write(f"{n}.csv", f"n\n{n}\n"), "out") for n in (1, 2)]
    assert [finish(job).exit_code for job in jobs] == [0, 4]
    assert column(open_dataset("out"), "n") == [1]
    assert os.listdir("out/versions") == [jobs[0].version]


@pytest.mark.slow
def test_a_failure_at_any_write_leaves_the_last_version_and_a_retry_publishes_once(monkeypatch):
    source, real_sync = write("t.csv", "n\n1\n"), os.fsync
    for failing in itertools.count():
        output = f"o{failing}"
        build(write("old.csv", "n\n0\n"), output)
        job = start(source, output)
        ready, calls = until_commit(job), itertools.count()

        def sync(descriptor, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(28, "No space left on device")
            real_sync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", sync)
            try:
                commit(*ready, job)
                break
            except OSError:
                pass
        published = len(list(Path(output, "log").glob("*.json"))) - 1
        assert open_dataset(output).numpy()[0]["n"] == published
        assert all(
            not check_version(str(one), Silent())[1] for one in Path(output, "versions").iterdir()
        )
        assert commit(*ready, job).status == "published"
        assert sorted(os.listdir(f"{output}/log")) == ["00000001.json", "00000002.json"]
        assert open_dataset(output).numpy()[0]["n"] == 1
    assert failing > 10


@pytest.mark.parametrize(
    ("bad", "max_rejects", "allowed"),
    [(1, None, True), (2, None, False), (1, 0, False), (2, 0.1, True), (3, 0.1, False)],
)
def test_max_rejects(bad, max_rejects, allowed):
    source = write("t.csv", "a,b\n" + "1,2\n" * (20 - bad) + "ragged\n" * bad)
    outcome = finish(start(source, "out", max_rejects=max_rejects))
    assert outcome.status == ("published" if allowed else "refused")
    assert (outcome.counts.written, len(rejects(outcome))) == (20 - bad, bad)
    assert os.path.exists("out/log") == os.path.exists("out/versions") == allowed
    assert json.loads(Path(outcome.path, "report.json").read_text())["counts"]["rejected"] == bad


@pytest.mark.parametrize(("name", "content"), [("in/a.jpg", "no image"), ("in/a.npy", "no array")])
def test_a_build_whose_every_record_is_rejected_is_refused(name, content):
    write(name, content)
    assert refused("in", max_rejects=1, array_records="files").counts.rejected == 1
