"""Only a file that is truly absent is absent. A disk that fails stops the build."""

import errno
import io
import os

import numpy as np
import pytest

from pipelines import versions
from schemas import open_dataset
from schemas.storage import DiskLocation, locate
from tests.harness import (
    build,
    contents,
    finish,
    image_bytes,
    noise,
    rejects,
    start,
    table,
    write,
)


def fail_stat(patch, ending, code):
    """Makes `stat` fail for paths with this ending. As root, no real mode would."""
    real = os.stat

    def stat(path, *args, **named):
        if str(path).endswith(ending):
            raise OSError(code, os.strerror(code), path)
        return real(path, *args, **named)

    patch.setattr(os, "stat", stat)


def named_images():
    for n in range(3):
        write(f"in/a/{n}.png", image_bytes(noise(2, 2, seed=n)))
    return write("t.csv", "image\nin/a/0.png\nin/a/1.png\nin/a/2.png\n")


@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE, errno.ENOTCONN])
@pytest.mark.parametrize("source", ["in", "t.csv"])
def test_an_io_error_on_an_image_fails_the_build_and_names_it(monkeypatch, source, code):
    named_images()
    with monkeypatch.context() as patch:
        fail_stat(patch, "a/1.png", code)
        with pytest.raises(OSError, match=rf"a/1\.png cannot be read: {os.strerror(code)}"):
            build(source, "out")
    assert not os.path.exists("out/log")
    assert build(source, "out").manifest.counts.written == 3


def test_a_file_in_a_forbidden_folder_is_unreadable_and_not_missing(monkeypatch):
    source = named_images()
    fail_stat(monkeypatch, "a/1.png", errno.EACCES)
    assert [one["reason"] for one in rejects(build(source, "out"))] == ["unreadable_file"]


@pytest.mark.parametrize("cell", ["gone.png", "t.csv/a.png", "loop.png", "n" * 300 + ".png"])
def test_a_name_that_no_file_has_is_a_reject(cell):
    named_images()
    os.symlink("loop.png", "loop.png")
    dataset = table(f"image\nin/a/0.png\nin/a/1.png\n{cell}\n", type="image=image")
    assert [one["reason"] for one in rejects(dataset)] == ["missing_file"]


@pytest.mark.skipif(not os.path.exists("/proc/self/mem"), reason="needs a file that gives EIO")
def test_a_read_that_fails_names_the_file():
    os.symlink("/proc/self/mem", "a.png")  # its first page is not mapped
    for stop in (None, 10):
        with pytest.raises(OSError, match=r"a\.png cannot be read: Input/output error"):
            locate("a.png").read(0, stop)


def test_an_io_error_in_a_zip_file_is_not_taken_for_damage(monkeypatch):
    os.mkdir("in")
    for n in range(3):
        np.savez(f"in/{n}.npz", x=np.ones(2))

    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError(errno.EIO, "Input/output error", "in/1.npz")

    real = DiskLocation.open
    monkeypatch.setattr(
        DiskLocation,
        "open",
        lambda file: Failing(bytes(99)) if file.name == "1.npz" else real(file),
    )
    with pytest.raises(OSError, match=r"in/1\.npz"):
        finish(start("in", "out", array_records="files"))


def test_a_log_that_cannot_be_read_is_not_an_empty_log(monkeypatch):
    table("n\n1\n", output="out")
    fail_stat(monkeypatch, "out/log", errno.ESTALE)
    for action in (lambda: open_dataset("out"), lambda: start("t.csv", "out")):
        with pytest.raises(OSError, match="out/log cannot be read"):
            action()


def test_prune_deletes_nothing_while_a_kept_version_cannot_be_read(monkeypatch, capsys):
    built = [table(f"n\n{n}\n", output="out") for n in range(3)]
    before = contents("out")
    with monkeypatch.context() as patch:
        fail_stat(patch, f"{built[1].path}/manifest.json", errno.EIO)
        assert versions.main(["prune", "out", "--keep=2"]) == 1
    assert "manifest.json cannot be read" in capsys.readouterr().err
    assert contents("out") == before
