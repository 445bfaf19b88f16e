"""Runs a build with FlinkRunner: on an embedded cluster, or on the one at `--flink_master`."""

import contextlib
import json
import os
import shutil
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import loky

from schemas.storage import locate
from transforms.core.archives import outermost_archive
from transforms.core.errors import InvalidInput
from transforms.core.provenance import code_digest
from transforms.job.job import Job
from transforms.job.outcome import Outcome, Status
from transforms.listing.inputs import resolve_inputs, resolve_joined

from ..history.liveness import running
from .beam_flags import beam_options, peek
from .beam_names import JAVA_FLAGS
from .flink_master import FEWER_BUFFERS, WORKER, FlinkJob, Master, explained
from .flink_worker import CODE_EXPERIMENT
from .follow import cancel, follow
from .quiet import quiet
from .run import Run, RunFailed
from .stop import stop_build
from .submitted import Submitted

VERSIONS = ("1.20",)  # the only one that is tested. 2.1 stalled when it lost a TaskManager
_ENDED = ("DONE", "FAILED", "CANCELLED")
_DEFAULTS = (
    "--flink_version=1.20",
    "--environment_cache_millis=60000",  # else Python starts anew for every stage
    "--execution_mode_for_batch=BATCH_FORCED",  # recovery then needs no spare slot
    "--job_server_jvm_property=-XX:TieredStopAtLevel=1",  # for the reason in settings.yaml
)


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
        worker = shutil.which(WORKER, path=sysconfig.get_path("scripts")) or WORKER
    else:
        master = Master(address if "://" in address else f"http://{address}")
        defaults += _cluster_defaults(master.overview(), peek(flags, "flink_version", ""))
        worker = WORKER
    if not peek(flags, "environment_type", ""):
        defaults.append("--environment_type=PROCESS")
        if not any(flag.startswith("--environment_option") for flag in flags):
            defaults.append(f"--environment_config={json.dumps({'command': worker})}")

    # Flink may run again only the steps whose results it has lost, and those need their input.
    frees_early = master is None or master.restarts_whole_jobs()
    job = request.for_cluster(_local_paths(request.job), frees_early=frees_early)
    defaults.append(f"--experiments={CODE_EXPERIMENT}{code_digest()}")
    with quiet():
        options = beam_options(flags, defaults=defaults, also=JAVA_FLAGS)
        request.say(f"Submitting {name} to {master.url if master else 'an embedded Flink'}")
        if master is None:
            return _run_embedded(job, options)
        remote = _submit(request, job, options, master, name)
    return remote if isinstance(remote, Outcome) else follow(request, remote, 0.5)


def _run_embedded(job: Job, options: Any) -> Outcome | None:
    try:
        with running(job), _embedded_settings(), _started(job, options) as result:
            while _state(result) not in _ENDED:
                time.sleep(0.5)
            _raise_failure(result)
    except InvalidInput as error:
        return stop_build(job, "invalid", str(error))
    return None


@contextlib.contextmanager
def _embedded_settings() -> Iterator[None]:
    """The job server inherits the variable. A user's own folder comes first."""
    with tempfile.TemporaryDirectory() as folder:
        locate(f"{folder}/config.yaml").write(FEWER_BUFFERS.encode(), durable=False)
        try:
            os.environ.setdefault("FLINK_CONF_DIR", folder)
            yield
        finally:
            if os.environ["FLINK_CONF_DIR"] == folder:
                del os.environ["FLINK_CONF_DIR"]


def _submit(request: Run, job: Job, options: Any, master: Master, name: str) -> FlinkJob | Outcome:
    """Beam does not tell a job's id, so ours is the one of its name that was not there before."""
    earlier, found = master.ids_of(name), set[str]()
    try:
        with contextlib.suppress(OSError):  # a trace, should this process be killed meanwhile
            Submitted("flink", master.url, "", master.url).write(job.layout, job.version)
        with _started(job, options) as result:
            while not found:
                has_ended = _state(result) in _ENDED
                with contextlib.suppress(OSError):
                    jobs = master.jobs()
                    found = {id for id, one in jobs.items() if one["name"] == name} - earlier
                    found = {id for id in found if jobs[id]["state"] != "INITIALIZING"}
                if has_ended and not found:
                    _raise_failure(result)
                    raise RunFailed(f"{master.url} does not list the job.")
                time.sleep(0.2)
    except BaseException as error:
        status: Status = "invalid" if isinstance(error, InvalidInput) else "failed"
        message = str(error).rstrip() or "Interrupted."
        stop_build(job, status, message, may_run=True)
        deadline = time.monotonic() + 3  # one that was being submitted may yet appear
        while not found and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                found = master.ids_of(name) - earlier
            time.sleep(0.3)
        if found:
            outcome = cancel(request, FlinkJob(master.url, min(found)), status, message)
        else:
            outcome = stop_build(job, status, message)
        if isinstance(error, InvalidInput):
            return outcome
        raise
    return FlinkJob(master.url, min(found))


def _cluster_defaults(overview: Any, asked: str) -> list[str]:
    slots, managers = overview["slots-total"], overview["taskmanagers"]
    if (version := ".".join(overview["flink-version"].split(".")[:2])) not in (*VERSIONS, asked):
        raise InvalidInput(
            f"The cluster runs Flink {overview['flink-version']}, and Shardsmith runs on "
            f"{' and '.join(VERSIONS)}.\nStart that, as deploy/flink/cluster.py does. To try "
            f"yours all the same, give --flink_version={version}."
        )
    defaults = [f"--flink_version={version}"]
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
    for layout in dict.fromkeys((job.layout, job.work)):
        if not layout.root.is_remote:
            os.makedirs(layout.build(job.version).path)
            paths.append(layout.build(job.version).path)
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


def _raise_failure(result: Any) -> None:
    """Call it once the job has ended: its thread prints a traceback if we leave first."""
    try:
        result.wait_until_finish()
    except RuntimeError as failure:
        raise explained(str(failure)) from None


def _state(result: Any) -> str:
    import grpc

    try:
        return str(result.state)
    except grpc.RpcError:
        raise RunFailed("Beam's job server has ended, so the job cannot be followed.") from None
