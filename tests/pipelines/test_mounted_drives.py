"""Disks that lack links, locks or syncs, as Google Drive, gcsfuse, SMB and exFAT do."""

import errno
import fcntl
import os
import resource
import subprocess
import sys

import pytest

from pipelines import verify
from schemas import open_dataset
from tests.harness import build, call, column, finish, shard_bytes, start, write


def of_a_folder(first, *_):
    return os.path.isdir(first)  # it takes a descriptor too


CALLS = {
    "link": (os, "link", errno.EPERM, None),
    "link on Drive": (os, "link", errno.ENOSYS, None),
    "symlink": (os, "symlink", errno.EOPNOTSUPP, None),
    "flock": (fcntl, "flock", errno.ENOLCK, None),
    "sync of a folder": (os, "fsync", errno.EINVAL, of_a_folder),
    "any sync": (os, "fsync", errno.ENOTSUP, None),
    "rename of a folder": (os, "rename", errno.EMFILE, of_a_folder),
    "chmod": (os, "chmod", errno.EPERM, None),
}


def take_away(monkeypatch, owner, name, number, when):
    real = getattr(owner, name)

    def failing(*given, **named):
        if when is None or when(*given):
            raise OSError(number, os.strerror(number))
        return real(*given, **named)

    monkeypatch.setattr(owner, name, failing)


@pytest.fixture(params=[*CALLS, "all"])
def drive(request, monkeypatch):
    for name in CALLS if request.param == "all" else [request.param]:
        take_away(monkeypatch, *CALLS[name])


def test_it_publishes_rebuilds_rolls_back_and_prunes(drive):
    first = build(write("t.csv", "n\n1\n2\n"), "out", no_shuffle=True)
    assert finish(start("t.csv", "out", no_shuffle=True)).status == "unchanged"
    old = shard_bytes(first)
    assert column(build(write("t.csv", "n\n1\n2\n3\n"), "out", no_shuffle=True), "n") == [1, 2, 3]
    assert call("versions", "rollback", "out").returncode == 0
    assert shard_bytes(open_dataset("out")) == old and verify.main(["out"]) == 0
    build("t.csv", "out", keep=1)
    assert len(os.listdir("out/versions")) == 1 and verify.main(["out"]) == 0


def test_of_two_builds_at_once_only_one_publishes(drive):
    early, late = (start(write("t.csv", "n\n1\n"), "out") for _ in range(2))
    assert [finish(early).status, finish(late).status] == ["published", "conflict"]
    assert open_dataset("out").manifest.version == early.version


def test_a_disk_that_fails_is_not_taken_for_one_that_lacks_the_call(monkeypatch):
    take_away(monkeypatch, os, "fsync", errno.EIO, of_a_folder)
    with pytest.raises(OSError, match="Input/output"):
        build(write("t.csv", "n\n1\n"), "out")
    assert not os.path.exists("out/log")


@pytest.mark.slow
def test_a_full_temporary_folder_is_named():
    program = "import shardsmith; shardsmith.build_dataset([{'s': 'x' * 2_000_000}], 'out')"
    done = subprocess.run(
        [sys.executable, "-c", program],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert "BuildError: The records are first saved" in done.stderr and "TMPDIR" in done.stderr
