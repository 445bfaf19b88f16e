"""A stand-in for the Dataflow service on loopback, which Beam's own client talks to.

It runs a job's staged pipeline in a process whose environment has Beam, as a worker's container
does, and otherwise only the staged wheels and what they require. With no package index in reach,
those libraries are linked from this environment, which must have the very versions that they pin.
"""

import datetime
import importlib.metadata
import json
import re
import subprocess
import threading
import venv
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from werkzeug import Request, Response
from werkzeug.serving import make_server

from schemas.storage import locate
from tests.cluster.store import GOOGLE_TOKEN

_WORKER = """
import sys, time, pathlib
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

while pathlib.Path("../hold").exists():
    time.sleep(0.1)
pipeline = beam_runner_api_pb2.Pipeline.FromString(pathlib.Path("pipeline.pb").read_bytes())
for environment in pipeline.components.environments.values():
    environment.urn, environment.payload = python_urns.EMBEDDED_PYTHON, b""
    del environment.dependencies[:]
FnApiRunner().run_via_runner_api(pipeline, PipelineOptions([]))
"""


class Job:
    def __init__(self, id, description, folder):
        self.id, self.description, self.folder = id, description, folder
        self.state, self.messages, self.process = "PENDING", [], None
        self.say("WARNING", "The workers have no external address.")
        self.thread = threading.Thread(target=self._run, daemon=True)

    def say(self, importance, text):
        time = datetime.datetime.now(datetime.UTC).isoformat().replace("+00:00", "Z")
        self.messages.append(
            {"time": time, "messageText": text, "messageImportance": f"JOB_MESSAGE_{importance}"}
        )

    def cancel(self):
        if self.state in ("PENDING", "RUNNING"):
            self.state = "CANCELLING"

    def _run(self):
        try:
            python = self._install()
        except LookupError as error:
            self.say("ERROR", f"The workers could not start: {error}")
            self.state = "FAILED"
            return
        with open(self.folder / "log", "w+") as log:
            line = [python, "-I", "-c", _WORKER]
            self.process = subprocess.Popen(line, cwd=self.folder, stdout=log, stderr=log)
            self.state = "RUNNING" if self.state == "PENDING" else self.state
            while self.process.poll() is None:
                if self.state == "CANCELLING":
                    self.process.kill()
                threading.Event().wait(0.1)
            log.seek(0)
            if self.state != "CANCELLING" and self.process.returncode:
                self.say("ERROR", log.read())
                self.say("ERROR", "Workflow failed. Causes: a work item has failed 4 times.")
        ended = "FAILED" if self.process.returncode else "DONE"
        self.state = "CANCELLED" if self.state == "CANCELLING" else ended

    def _install(self):
        environment = self.description["environment"]
        venv.create(self.folder / "venv")
        site = next(self.folder.glob("venv/lib/*/site-packages"))
        pipeline = locate(environment["sdkPipelineOptions"]["options"]["pipelineUrl"])
        (self.folder / "pipeline.pb").write_bytes(pipeline.read())
        needs = [Requirement("apache-beam")]
        for package in environment["workerPools"][0]["packages"]:
            if package["name"].endswith(".whl"):
                staged = locate(re.sub(r"^storage.googleapis.com/", "gs://", package["location"]))
                with staged.open() as file, zipfile.ZipFile(file) as wheel:
                    wheel.extractall(site)
        for one in importlib.metadata.distributions(path=[str(site)]):
            needs += map(Requirement, one.requires or ())
        _link(needs, site)
        return self.folder / "venv/bin/python"


def _link(needs, site):
    done = set()
    while needs:
        need = needs.pop()
        found = importlib.metadata.distribution(need.name)
        if not need.specifier.contains(found.version, prereleases=True):
            raise LookupError(f"{need} conflicts with {found.name} {found.version}")
        for extra in {"", *need.extras}:
            if (found.name, extra) not in done:
                done.add((found.name, extra))
                more = map(Requirement, found.requires or ())
                needs += [n for n in more if not n.marker or n.marker.evaluate({"extra": extra})]
        # A namespace such as `google` is shared, so its packages are linked one by one.
        for parts in {
            file.parts[: 2 + (file.parts[:2] == ("google", "cloud"))] for file in found.files
        }:
            link = site.joinpath(*(parts if parts[0] == "google" else parts[:1]))
            if parts[0] not in ("..", "__pycache__") and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(found.locate_file(link.relative_to(site)))


class Dataflow:
    def __init__(self, folder):
        self.folder, self.jobs, self.refusal = Path(folder), [], None  # a status for all requests
        self._server = make_server("127.0.0.1", 0, self._app, threaded=True)
        self.url = f"http://localhost:{self._server.port}"  # by that name, Beam takes REST
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def hold(self, is_held=True):
        """Keeps the workers from beginning."""
        (self.folder / "hold").touch() if is_held else (self.folder / "hold").unlink()

    def close(self):
        for job in self.jobs:
            job.cancel()
            job.thread.join(60)
        self._server.shutdown()

    def _app(self, environ, respond):
        request = Request(environ)
        is_known = request.headers.get("Authorization") == f"Bearer {GOOGLE_TOKEN}"
        status = self.refusal or (200 if is_known else 401)
        refused = {"error": {"code": status, "message": "Refused by the stand-in"}}
        content = json.dumps(self._answer(request) if status == 200 else refused)
        return Response(content, status, content_type="application/json")(environ, respond)

    def _answer(self, request):
        path = r"/v1b3/projects/[^/]+/locations/[^/]+/jobs(?:/job-(\d+))?(/messages)?"
        number, messages = re.fullmatch(path, request.path).groups()
        if request.method == "POST":
            (folder := self.folder / f"job-{len(self.jobs)}").mkdir()
            self.jobs.append(job := Job(folder.name, request.json, folder))
            job.thread.start()
        else:
            job = self.jobs[int(number)]
        if messages:  # one to a page
            since, at = request.args.get("startTime", ""), int(request.args.get("pageToken", 0))
            found = [one for one in job.messages if one["time"] >= since]
            more = {"nextPageToken": str(at + 1)} if at + 1 < len(found) else {}
            return {"jobMessages": found[at : at + 1], **more}
        if request.method == "PUT" and request.json["requestedState"] == "JOB_STATE_CANCELLED":
            job.cancel()
        return {
            "id": job.id,
            "name": job.description["name"],
            "currentState": f"JOB_STATE_{job.state}",
        }
