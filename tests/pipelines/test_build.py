"""The build command, as a user runs it: real processes, and real Beam."""

import contextlib
import fcntl
import functools
import json
import os
import pty
import re
import resource
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pipelines.commands import progress
from schemas import open_dataset
from tests.benchmarks import data as generated
from tests.harness import build, call, command, read, rejects, shard_bytes, write


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return generated.table(tmp_path_factory.mktemp("large"), 60_000)


def test_the_demo_builds_says_so_and_shows_how_to_load_it():
    result = command("build", "--runner=DirectRunner")
    assert (result.returncode, result.stdout) == (0, "")
    assert "303 inputs: 300 written, 3 rejected" in result.stderr
    assert "demo" in result.stderr and "--input YOUR_FILES" in result.stderr
    assert not re.search(r"WARNING|INFO|Warning|apache_beam|tensorflow|\r|\x1b", result.stderr)
    assert '"hexagon" 103' in result.stderr
    assert Path(re.search(r"Report: (.*)", result.stderr)[1]).is_file()
    names = {}
    exec(
        "\n".join(line.strip() for line in result.stderr.split("Load it:\n")[1].splitlines()[:2]),
        names,
    )
    assert sum(1 for _ in names["data"]) == 240
    dataset = open_dataset("shardsmith-demo/dataset")
    assert len(read(dataset, "test")) == 60
    assert [r["reason"] for r in rejects(dataset)] == ["wrong_type", "bad_image", "missing_file"]


@pytest.mark.slow
def test_no_byte_depends_on_the_workers_the_chunks_or_the_run(large):
    expected = build(large, splits="train=0.9,test=0.1", num_shards=3)
    for workers, chunk_bytes in [(1, 3_000_000), (3, 400_000)]:
        flags = ["--input", large, "--output", f"w{workers}", "--splits=train=0.9,test=0.1"]
        flags += ["--direct_num_workers", workers, "--chunk_bytes", chunk_bytes, "--num_shards=3"]
        outcome = json.loads(call("build", *flags, "--json").stdout)
        counts = outcome["inputs"], outcome["written"]
        assert (outcome["status"], *counts) == ("published", 60_000, 60_000)
        assert shard_bytes(open_dataset(outcome["path"])) == shard_bytes(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "flags", "code", "status", "said"),
    [
        ("a,b\n1,2\n", ["--input", "none/*.csv"], 2, "invalid", "matches no"),
        ("a,b\n", [], 2, "invalid", "no records"),
        ('a,b\n1,"x\n2,y\n', [], 2, "invalid", "line 2"),
        ("a,b\n1,2\n", ["--tagret", "a"], 2, "invalid", "--target?"),
        ("a,b\n1,2\n3,4\n5,6\n7\n8\n", [], 3, "refused", "--max_rejects 0.4"),
    ],
)
def test_bad_input_gets_its_status_a_remedy_and_no_traceback(text, flags, code, status, said):
    result = call("build", "--input", write("t.csv", text), "--output", "out", "--json", *flags)
    assert (result.returncode, json.loads(result.stdout)["status"]) == (code, status)
    assert said in result.stderr and "Traceback" not in result.stderr
    assert not list(Path("out").rglob("*.tfrecord")) and not Path("out/log").exists()


def test_an_output_that_cannot_be_written_is_a_plain_failure():
    result = call("build", "--input", write("t.csv", "a\n1\n"), "--output", "t.csv/out")
    assert result.returncode == 1
    assert "t.csv/out" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.slow
def test_building_imports_no_tensorflow_and_workers_no_beam():
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    log = command("build", "--direct_num_workers=2", env=environment).stderr
    imported = re.findall(r"\|\s+(\S+)$", log, re.MULTILINE)
    assert imported.count("transforms.stages.survey") == 2  # the workers share theirs
    assert imported.count("apache_beam") == 1 and "tensorflow" not in imported


@pytest.mark.parametrize("subcommand", ["build", "show", "verify"])
def test_help_loads_nothing_heavy(subcommand):
    program = Path(sys.executable).with_name("shardsmith")
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(
        [program, subcommand, "--help"], env=environment, capture_output=True, text=True
    )
    assert (
        result.stdout.startswith(f"usage: shardsmith {subcommand}") and "argparse" in result.stderr
    )
    assert not re.search(
        r"\| +(numpy|pyarrow|apache_beam|tensorflow)$", result.stderr, re.MULTILINE
    )


@contextlib.contextmanager
def running(source):
    """A build in the middle of its work, and all its other processes."""
    line = [sys.executable, "-m", "pipelines.build", "--input", source, "--output", "out"]
    line += ["--chunk_bytes=60000", "--direct_num_workers=2"]
    with psutil.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as driver:
        try:
            while not list(Path("out").glob("builds/*/staging/surveyed/0*")):
                assert driver.poll() is None
                time.sleep(0.01)
            yield driver, driver.children(recursive=True)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)


def said_so_far(driver):
    is_waiting = select.select([driver.stderr], [], [], 0)[0]
    return os.read(driver.stderr.fileno(), 65536).decode() if is_waiting else ""


def assert_all_end(processes):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while any(map(alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_a_dead_worker_ends_the_run_and_no_port_is_open(large):
    with running(large) as (driver, family):
        assert not [port for one in (driver, *family) for port in one.net_connections("inet")]
        workers = [one for one in family if one.ppid() != driver.pid]
        assert len(workers) == 2
        workers[0].kill()
        message = driver.communicate(timeout=30)[1]
        assert driver.returncode == 1
        assert "died, with exit status 137" in message and "Traceback" not in message
        assert_all_end(family)
    assert not Path("out/log").exists()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ctrl-c", "terminate", "kill"])
def test_a_stopped_build_leaves_no_process_behind(large, how):
    with running(large) as (driver, family):
        # A step that is over has printed a line of progress, if it took a second or more.
        assert re.fullmatch(r"(List[^:\n]*: \d+% of .* left\n)*", said_so_far(driver))
        os.killpg(driver.pid, signal.SIGINT) if how == "ctrl-c" else getattr(driver, how)()
        message = driver.communicate(timeout=30)[1]
        assert_all_end(family)
    assert not Path("out/log").exists()
    if how != "kill":
        assert (driver.returncode, message.strip()) == (130, "Interrupted.")
        assert not list(Path("out").glob("builds/*/staging/*"))


@pytest.mark.slow
def test_a_terminal_gets_a_bar_with_rate_and_time_left(large):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    line = [
        sys.executable,
        "-m",
        "pipelines.build",
        "--input",
        large,
        "--output",
        "out",
        "--chunk_bytes=200000",
    ]
    screen = b""
    with subprocess.Popen(line, stderr=theirs), contextlib.suppress(OSError):
        os.close(theirs)
        while block := os.read(ours, 65536):
            screen += block
    os.close(ours)
    assert re.search(r"\r\w+: +\d+%\|.*\[\d\d:\d\d<\d\d:\d\d, +[\d.]+[kM]B/s\]", screen.decode())


@pytest.mark.slow
def test_after_kill_9_the_same_command_publishes_and_clears_what_was_left(large):
    with running(large) as (driver, family):
        driver.kill()
        assert_all_end(family)
    assert call("build", "--input", large, "--output", "out").returncode == 0
    assert shard_bytes(open_dataset("out")) == shard_bytes(build(large))
    assert not list(Path("out").glob("builds/*/staging"))


@pytest.mark.slow
def test_a_full_disk_is_a_plain_failure_that_keeps_the_last_version(large):
    old = shard_bytes(build(write("t.csv", "n\n1\n"), "out"))
    flags = ["--input", large, "--output", "out", "--chunk_bytes=500000"]
    flags += ["--accept", "schema_change"]
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))
    result = command("build", *flags, preexec_fn=limit)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "Make room" in result.stderr
    assert shard_bytes(open_dataset("out")) == old
    assert not list(Path("out").glob("builds/*/staging/*"))
    again = build(large, "out", chunk_bytes=500000, accept="schema_change")
    assert shard_bytes(again) == shard_bytes(build(large))


@pytest.mark.slow
def test_ctrl_c_while_the_workers_start_is_quiet(large):
    line = [sys.executable, "-m", "pipelines.build", "--input", large, "--output", "out"]
    with psutil.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as driver:
        while not (family := driver.children()):
            time.sleep(0.01)
        time.sleep(0.05)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.communicate(timeout=60)[1].strip() == "Interrupted."
        assert_all_end(family)


def test_a_log_gets_a_line_only_for_a_step_that_takes_time(monkeypatch, capsys):
    clock = iter([0, 0.2, 1, 3])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.for_stderr() as shown:
        for step in "List", "Encode":
            shown.expect(step, 4000), shown.advance(step, 0), shown.advance(step, 4000)
    assert capsys.readouterr().err == "Encode: 100% of 4.00kB in 00:02, 2.00kB/s, 00:00 left\n"
