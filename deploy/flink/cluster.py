#!/usr/bin/env python3
"""Starts or stops a Flink cluster on this machine: a JobManager and TaskManagers on loopback.

Run it with the Python that has Shardsmith installed. The first start installs Flink and Beam's
runner, for which it needs Java and Maven.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import zipfile
from pathlib import Path

FLINK = "1.20.5"
HOME = Path(
    os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "shardsmith", f"flink-{FLINK}"
)
DISTRIBUTION, JOB_SERVER = HOME / "pyflink", HOME / "job-server.jar"
MANIFEST = """Manifest-Version: 1.0
Main-Class: org.apache.beam.runners.flink.FlinkJobServerDriver
Multi-Release: true
"""
SIGNATURE = re.compile(r"META-INF/[^/]+\.(SF|RSA|DSA|EC)")  # which holds only for its own jar


def install() -> None:
    if JOB_SERVER.exists():
        return
    for program in ("java", "mvn"):
        if not shutil.which(program):
            sys.exit(f"Installing Flink needs Java 11 or 17 and Maven, and there is no {program}.")
    print(f"Installing Flink in {HOME}; this takes a few minutes.", file=sys.stderr)
    packages = [f"apache-flink=={FLINK}", f"apache-flink-libraries=={FLINK}"]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--upgrade", "--no-deps", "--target"]
    subprocess.run([*pip, str(HOME), *packages], check=True, stdout=sys.stderr)
    maven = ["mvn", "-q", "-B", "-f", str(Path(__file__).with_name("pom.xml"))]
    copy = ["dependency:copy-dependencies", f"-DoutputDirectory={HOME / 'jars'}"]
    subprocess.run([*maven, *copy], check=True, stdout=sys.stderr)

    jars = sorted((HOME / "jars").glob("*.jar"))
    for jar in jars:  # with Beam in Flink's own class path, Python outlives a stage
        if not jar.name.startswith(("flink-", "slf4j-")):
            shutil.copy(jar, DISTRIBUTION / "lib")
    join_jars(jars, unfinished := HOME / "job-server.part")
    unfinished.rename(JOB_SERVER)


def join_jars(jars: list[Path], joined: Path) -> None:
    """Makes one jar, like the job server that Beam would download.

    A build uploads its class path to the cluster, and Flink pauses after each file.
    """
    services = collections.defaultdict[str, list[bytes]](list)
    with zipfile.ZipFile(joined, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("META-INF/MANIFEST.MF", MANIFEST)
        taken = set(archive.namelist())
        for jar in jars:
            with zipfile.ZipFile(jar) as source:
                for name in source.namelist():
                    if re.fullmatch("META-INF/services/.+", name):
                        services[name].append(source.read(name))
                    elif name not in taken and not SIGNATURE.fullmatch(name):
                        taken.add(name)  # the first wins, as on a class path
                        archive.writestr(name, source.read(name))
        for name, providers in services.items():
            archive.writestr(name, b"\n".join(providers))


def free_port() -> int:
    """One below the ephemeral ports, so that no connection takes it while Flink starts."""
    for port in random.SystemRandom().sample(range(20_000, 32_768), 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    sys.exit("There is no free port on 127.0.0.1.")


def start(state: Path, port: int, managers: int) -> None:
    install()
    if running(state):
        sys.exit(f"A cluster is running from {state}. Stop it first.")
    shutil.copytree(DISTRIBUTION / "conf", state / "conf", dirs_exist_ok=True)
    with open(state / "conf/config.yaml", "a") as config:
        config.write(Path(__file__).with_name("settings.yaml").read_text())
    hosts = ("jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host")
    hosts += ("taskmanager.host", "rest.bind-address", "rest.address")
    settings = {
        **dict.fromkeys(hosts, "127.0.0.1"),
        "rest.port": port,
        "jobmanager.rpc.port": free_port(),
        "io.tmp.dirs": state / "tmp",
        # Beam sends a task's input as fast as it reads it. What a worker has yet to take lies here.
        "taskmanager.memory.process.size": "4g",
        "taskmanager.memory.task.off-heap.size": "1g",
    }
    overrides = [word for key, value in settings.items() for word in ("-D", f"{key}={value}")]
    environment = {
        **os.environ,
        "FLINK_CONF_DIR": str(state / "conf"),
        "FLINK_LOG_DIR": str(state),
        "FLINK_PID_DIR": str(state),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for name in ("jobmanager", *(f"taskmanager-{n}" for n in range(managers))):
        script = DISTRIBUTION / "bin" / f"{name.partition('-')[0]}.sh"
        with open(state / f"{name}.out", "wb") as log:
            process = subprocess.Popen(
                ["bash", script, "start-foreground", *overrides],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=state,
                env=environment,
                start_new_session=True,
            )
        (state / f"{name}.group").write_text(str(process.pid))

    deadline = time.monotonic() + 180
    while task_managers(port) < managers:
        if time.monotonic() > deadline or len(running(state)) <= managers:
            stop(state)
            sys.exit(f"The cluster did not start. Its logs are in {state}.")
        time.sleep(0.5)
    jar = f"--flink_job_server_jar={JOB_SERVER}"
    print("Flink is running. Add these flags to a build:", file=sys.stderr)
    print(f"--runner=FlinkRunner --flink_master=127.0.0.1:{port} {jar}")


def task_managers(port: int) -> int:
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/overview", timeout=5) as answer:
            return int(json.load(answer)["taskmanagers"])
    except OSError:
        return 0


def running(state: Path) -> list[int]:
    """Our processes. An id may have been reused, so each must still work in the state folder."""
    found = []
    for file in state.glob("*.group"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{file.read_text()}/cwd") == str(state):
                found.append(int(file.read_text()))
    return found


def stop(state: Path) -> None:
    for group in running(state):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
    while running(state):
        time.sleep(0.1)
    shutil.rmtree(state / "tmp", ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("start", "stop", "install"))
    parser.add_argument("--port", type=int, default=8081, help="of the master (default 8081)")
    parser.add_argument(
        "--state", type=Path, default=HOME / "cluster", help="a folder for its logs"
    )
    parser.add_argument("--task_managers", type=int, default=2, help="of one slot (default 2)")
    options = parser.parse_args()
    if options.action == "start":
        start(options.state.resolve(), options.port, options.task_managers)
    elif options.action == "stop":
        stop(options.state.resolve())
    else:
        install()
        print(JOB_SERVER)


if __name__ == "__main__":
    main()
