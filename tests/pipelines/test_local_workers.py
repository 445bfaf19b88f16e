"""Work that a local build moves between its driver and its workers, with the real processes."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from schemas import open_dataset
from tests.annotated import photo, voc
from tests.harness import build, call, column, write
from transforms.execution.local_pool import Pool

pytestmark = pytest.mark.slow


def classes():
    for n in range(8):
        photo(f"in/c{n % 2}/{n}.png", 100, 100)  # large enough to stay in its file
    return "in"


def pictures(output):
    return re.findall('data:image/jpeg[^"]*', Path(output, "latest/report.html").read_text())


@pytest.mark.parametrize(
    "make",
    [
        classes,
        lambda: shutil.make_archive("packed", "gztar", classes()),
        lambda: voc({f"p{n}": [("cat", 3, 4, 30, 20 + n)] for n in range(8)}),
    ],
)
def test_workers_draw_the_same_pictures_as_one_process(monkeypatch, make):
    build(source := make(), "inline", chunk_bytes=1000)
    sent, real = [], Pool.submit
    monkeypatch.setattr(Pool, "submit", lambda p, f, *a, **k: sent.append(f) or real(p, f, *a, **k))
    assert call("build", "--input", source, "--output=out", "--chunk_bytes=1000").returncode == 0
    assert "pipelines.report.thumbnails" in {function.__module__ for function in sent}
    assert pictures("out") == pictures("inline") != []


@pytest.mark.parametrize("name", ["train-00001-of-00002.tfrecord", "index/train-00001*"])
def test_a_shard_that_the_disk_cannot_keep_is_not_published(monkeypatch, name):
    build(write("t.csv", "n\n1\n"), "out")

    def sync(descriptor):
        doomed = Path("out").glob(f"**/draft/{name}")
        if any(os.path.samestat(os.fstat(descriptor), file.stat()) for file in doomed):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    flags = "--input", write("t.csv", "n\n2\n3\n"), "--output=out", "--num_shards=2"
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        done = call("build", *flags)
    assert done.returncode == 1 and "No space left on device" in done.stderr
    assert column(open_dataset("out"), "n") == [1]
    assert call("build", *flags).returncode == 0
    assert sorted(column(open_dataset("out"), "n")) == [2, 3]
