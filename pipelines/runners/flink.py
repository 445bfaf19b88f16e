"""Runs a build with FlinkRunner: on an embedded cluster, or on the one at `--flink_master`."""

import contextlib
import json
import os
import re
import shutil
import sysconfig
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import loky
import requests

from transforms.core.archives import outermost_archive
from transforms.core.errors import InvalidInput
from transforms.core.provenance import code_digest
from transforms.job.job import Job
from transforms.job.outcome import Outcome, Status, stopped
from transforms.listing.inputs import resolve_inputs, resolve_joined

from .beam_flags import beam_options, peek
from .beam_names import JAVA_FLAGS
from .flink_worker import CODE_EXPERIMENT, OTHER_VERSION
from .quiet import quiet
from .run import Run, RunFailed, cluster_failure
from .stop import stop_build

_WORKER = "shardsmith-worker"
_DEFAULTS = (
    "--flink_version=1.20",
    "--environment_cache_millis=60000",  # else Python starts anew for every stage
    "--execution_mode_for_batch=BATCH_FORCED",  # recovery then needs no spare slot
)
_NO_WORKER = re.compile(r"Cannot run program|Process died with exit code|No module named")
_TIMEOUT = 10


@dataclass(frozen=True)
class Master:
    """A Flink master's REST API, by which the launcher follows and cancels a job."""

    url: str

    def overview(self) -> Any:
        """Returns the cluster's overview, or fails at once where Beam would take over a minute."""
        try:
            overview = self._get("overview")
            overview["slots-total"] = int(overview["slots-total"])  # another server has none
        except (requests.RequestException, KeyError, TypeError, ValueError) as error:
            raise InvalidInput(
                f"No Flink master answers at {self.url} ({type(error).__name__}).\nGive "
                "--flink_master the address of its web interface, whose port is usually 8081."
            ) from None
        return overview

    def job(self, name: str) -> Any:
        """The state of the job with this name. None if there is none, or no answer just now."""
        with contextlib.suppress(requests.RequestException):
            jobs = self._get("jobs/overview")["jobs"]
            return next((job for job in jobs if job["name"] == name), None)
        return None

    def cancel(self, job: Any) -> None:
        """Asks for the job to be cancelled. Only its state says whether it was."""
        with contextlib.suppress(requests.RequestException):
            requests.patch(f"{self.url}/jobs/{job['jid']}?mode=cancel", timeout=_TIMEOUT)

    def last_error(self, job: Any) -> str:
        with contextlib.suppress(requests.RequestException, KeyError, IndexError):
            history = self._get(f"jobs/{job['jid']}/exceptions")["exceptionHistory"]
            return str(history["entries"][0]["stacktrace"])
        return ""

    def _get(self, path: str) -> Any:
        return requests.get(f"{self.url}/{path}", timeout=_TIMEOUT).json()


def run(request: Run) -> Outcome | None:
    flags = request.flags
    name = peek(flags, "job_name", f"shardsmith-{request.job.version}")
    address, master = peek(flags, "flink_master", "[local]").rstrip("/"), None
    java = peek(flags, "job_server_java_launcher", "java")
    if not shutil.which(java):
        raise InvalidInput(
            f"Flink needs Java 11 or 17, and there is no {java} command. Install it."
        )
    defaults = [*_DEFAULTS, f"--job_name={name}", "--flink_master=[local]"]
    if address in ("[local]", "[auto]"):
        if not request.wait:
            raise InvalidInput("--no_wait needs --flink_master: an embedded cluster ends with us.")
        cores = loky.cpu_count()
        defaults += [f"--parallelism={cores}", f"--sdk_worker_parallelism={cores}"]
        worker = shutil.which(_WORKER, path=sysconfig.get_path("scripts")) or _WORKER
    else:
        master = Master(address if "://" in address else f"http://{address}")
        defaults += _cluster_defaults(master.overview())
        worker = _WORKER
    if not peek(flags, "environment_type", ""):
        defaults.append("--environment_type=PROCESS")
        if not any(flag.startswith("--environment_option") for flag in flags):
            defaults.append(f"--environment_config={json.dumps({'command': worker})}")

    job = request.for_cluster(_local_paths(request.job))
    defaults.append(f"--experiments={CODE_EXPERIMENT}{code_digest()}")
    with quiet():
        options = beam_options(flags, defaults=defaults, also=JAVA_FLAGS)
        request.say(f"Submitting {name} to {master.url if master else 'an embedded Flink'}")
        try:
            with _started(job, options) as result:
                return _follow(request, result, master, name)
        except BaseException as error:
            # First, since the job cannot publish after this even if it cannot be cancelled.
            status: Status = "invalid" if isinstance(error, InvalidInput) else "failed"
            outcome = stop_build(job, status, str(error).rstrip() or "Interrupted.")
            if outcome.exit_code:
                _cancel(master, name)
            if isinstance(error, InvalidInput):
                return outcome
            raise


def _cluster_defaults(overview: Any) -> list[str]:
    slots, managers = overview["slots-total"], overview["taskmanagers"]
    defaults = ["--flink_version=" + ".".join(overview["flink-version"].split(".")[:2])]
    if slots:  # a cluster that starts its TaskManagers on demand has none yet
        defaults += [f"--parallelism={slots}", f"--sdk_worker_parallelism={-(-slots // managers)}"]
    return defaults


def _local_paths(job: Job) -> list[str]:
    """Returns the paths that workers must see. The new build folder proves the disk is shared."""
    given = (outermost_archive(job.locate(path)) for path in job.settings.all_inputs)
    places = list(filter(None, given))  # a worker opens these, and so checks the other paths
    for one in () if places else (*resolve_joined(job), *resolve_inputs(job)):
        places.append(one.root / one.file.path if one.file else one.root)
    paths = [place.path for place in places if not place.is_remote][:100]
    if not job.layout.root.is_remote:
        os.makedirs(job.layout.build(job.version).path)
        paths.append(job.layout.build(job.version).path)
    return paths


@contextlib.contextmanager
def _started(job: Job, options: Any) -> Iterator[Any]:
    """Submits the job through a job server, which ends with the block."""
    import apache_beam as beam
    from apache_beam.runners.portability import flink_runner, job_server

    from transforms.execution.ptransforms import BeamFlow

    from ..graph import add_build

    servers: list[Any] = []

    class Runner(flink_runner.FlinkRunner):  # type: ignore[misc]
        def default_job_server(self, options: Any) -> Any:
            server = super().default_job_server(options)
            if isinstance(server, job_server.StopOnExitJobServer):
                # That wrapper would keep the server until exit, and take over Ctrl-C.
                server = flink_runner.FlinkJarJobServer(options)
            servers.append(server)
            return server

    pipeline = beam.Pipeline(Runner(), options)
    add_build(BeamFlow(job), pipeline)
    try:
        try:
            result = pipeline.run()
        except Exception as error:
            raise RunFailed(
                f"Beam's job server for Flink did not take the job: {error}\nBeam downloads its "
                "jar on first use; where it cannot, give --flink_job_server_jar."
            ) from None
        yield result
    finally:
        for server in servers:
            with contextlib.suppress(AttributeError):  # it never started
                server.stop()


def _follow(request: Run, result: Any, master: Master | None, name: str) -> Outcome | None:
    job, shown, shown_at = request.job, "", 0.0
    while _state(result) not in ("DONE", "FAILED", "CANCELLED"):
        time.sleep(0.5)
        state = master.job(name) if master else None
        if master is None or state is None:
            continue
        if not request.wait and state["state"] != "INITIALIZING":
            where = f"Its outcome will be in {job.layout.result(job.version)}"
            return stopped("submitted", f"Submitted Flink job {state['jid']}. {where}", job)
        # No restart can mend a worker that is set up wrongly, so do not wait for them all.
        if isinstance(error := _explained(master.last_error(state)), InvalidInput):
            raise error
        tasks = state["tasks"]
        done = f"{tasks['finished']} of {tasks['total']} tasks done"
        line = f"Flink job {state['jid']}: {state['state']}, {done}"
        if line != shown and time.monotonic() > shown_at + 5:
            request.say(line)
            shown, shown_at = line, time.monotonic()
    try:
        result.wait_until_finish()  # only now: its thread prints a traceback if we leave first
    except RuntimeError as failure:
        state = master.job(name) if master else None
        text = (master.last_error(state) if master and state else "") or str(failure)
        raise _explained(text) from None
    return None


def _state(result: Any) -> str:
    import grpc

    try:
        return str(result.state)
    except grpc.RpcError:
        raise RunFailed("Beam's job server has ended, so the job cannot be followed.") from None


def _explained(text: str) -> Exception:
    if f"Process died with exit code {OTHER_VERSION}" in text:
        return InvalidInput(
            "A TaskManager has another version of Shardsmith than the launcher.\n"
            "Install the same on both."
        )
    if found := _NO_WORKER.search(text):
        said = text[found.start() :].splitlines()[0]
        return InvalidInput(
            f"A TaskManager could not start Shardsmith's Python worker ({said}).\nInstall this "
            f"version of Shardsmith on each, with {_WORKER} on the TaskManager's PATH."
        )
    return cluster_failure(text)


def _cancel(master: Master | None, name: str) -> None:
    """Cancels the job. Waits a little for it, since one that was being submitted may yet appear."""
    started = time.monotonic()
    deadline = started + 3
    while master and time.monotonic() < deadline:
        state = master.job(name)
        if state and state["state"] in ("FINISHED", "FAILED", "CANCELED"):
            break
        if state and state["state"] != "CANCELLING":
            master.cancel(state)
            deadline = started + 23
        time.sleep(0.3)
