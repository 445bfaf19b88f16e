"""Asks Google's services about a Dataflow job and its buckets.

Beam's own client tries again in silence for many minutes, and then raises an AssertionError.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from schemas.errors import escaped
from transforms.core.errors import InvalidInput

from .run import cluster_failure
from .submitted import REQUEST_SECONDS, ClusterJob, State, Submitted

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
# A token goes nowhere else, whatever a job.json says.
_TRUSTED = re.compile(r"(https://[\w.-]+\.googleapis\.com|http://(localhost|127\.0\.0\.1):\d+)/")
_ENDS: dict[str, State] = {
    "JOB_STATE_DONE": "finished",
    "JOB_STATE_FAILED": "failed",
    **dict.fromkeys(("JOB_STATE_CANCELLED", "JOB_STATE_DRAINED", "JOB_STATE_UPDATED"), "cancelled"),
}
_ROLES = (
    "Whoever launches needs roles/dataflow.developer; roles/iam.serviceAccountUser on the workers' "
    "account; roles/storage.objectAdmin on the output and --temp_location; and "
    "roles/storage.legacyBucketReader on the bucket of --temp_location.\nThe workers' account "
    "needs roles/dataflow.worker, roles/storage.objectAdmin on the output, --staging and "
    "--temp_location, and roles/storage.objectViewer on the input."
)


class Google:
    """`account` is that of --impersonate_service_account, after any that delegate to it."""

    def __init__(self, account: str = "") -> None:
        self._account = account
        self._session: Any = None

    def ask(self, method: str, url: str, **options: Any) -> Any:
        """Raises OSError unless the answer is a success, or says 403 or 404."""
        import google.auth
        from google.auth import impersonated_credentials
        from google.auth.transport.requests import AuthorizedSession

        try:
            if self._session is None:
                credentials, _ = google.auth.default(_SCOPES)
                if self._account:
                    *delegates, target = self._account.split(",")
                    credentials = impersonated_credentials.Credentials(
                        credentials, target, _SCOPES, delegates
                    )
                self._session = AuthorizedSession(credentials)
            answer = self._session.request(method, url, timeout=REQUEST_SECONDS, **options)
        except google.auth.exceptions.GoogleAuthError as error:
            raise OSError(f"Google gave no credentials: {type(error).__name__}") from None
        if answer.status_code not in (403, 404):
            answer.raise_for_status()
        return answer

    def bucket(self, path: str) -> dict[str, Any] | None:
        """What GCS says of the bucket that a path is in; None if it may not say."""
        name = path.removeprefix("gs://").partition("/")[0]
        host = os.environ.get("STORAGE_EMULATOR_HOST", "https://storage.googleapis.com")
        answer = self.ask("GET", f"{host}/storage/v1/b/{name}")
        if answer.status_code == 404:
            raise InvalidInput(f"There is no bucket gs://{name}. Check its name, or create it.")
        return dict(answer.json()) if answer.ok else None

    def require_bucket(self, path: str) -> None:
        if self.bucket(path) is None:
            raise InvalidInput(
                f"Beam stages the job in {path}, for which you lack storage.buckets.get on its "
                f"bucket.\n{_ROLES}"
            )


def refusal(error: Exception) -> str:
    is_denied = getattr(error, "code", None) == 403 or "403" in str(error)
    return f"Dataflow did not take the job: {error}" + (f"\n{_ROLES}" if is_denied else "")


class DataflowJob(ClusterJob):
    def __init__(self, submitted: Submitted, google: Google) -> None:
        self.title, self.submitted = f"Dataflow job {escaped(submitted.id)}", submitted
        self._google, self._url = google, f"{submitted.address}/{submitted.id}"
        self._seen: set[str] = set()
        self._since: str | None = None
        self._errors: list[str] = []

    @classmethod
    def of(
        cls, id: str, google: Google, project: str, region: str, dataflow_endpoint: str
    ) -> "DataflowJob":
        endpoint = dataflow_endpoint.rstrip("/") or "dataflow.googleapis.com"
        endpoint = endpoint if "://" in endpoint else f"https://{endpoint}"
        console = f"https://console.cloud.google.com/dataflow/jobs/{region}/{id}?project={project}"
        address = f"{endpoint}/v1b3/projects/{project}/locations/{region}/jobs"
        return cls(Submitted("dataflow", address, id, console), google)

    def state(self) -> State:
        found = self._ask("GET", "")
        return _ENDS.get(found.get("currentState", ""), "running")

    def cancel(self) -> None:
        self._ask("PUT", "", json={"requestedState": "JOB_STATE_CANCELLED"})

    def news(self) -> Iterator[str]:
        query = {"minimumImportance": "JOB_MESSAGE_WARNING", "startTime": self._since}
        while True:
            page = self._ask("GET", "/messages", params=query)
            for one in page.get("jobMessages", ()):
                text, self._since = one.get("messageText", ""), one.get("time")
                if text in self._seen:
                    continue
                self._seen.add(text)
                if one.get("messageImportance") == "JOB_MESSAGE_ERROR":
                    self._errors.append(text)
                else:
                    yield f"Dataflow warns: {text}"
            if not (token := page.get("nextPageToken")):
                return
            query = query | {"pageToken": token}

    def failure(self) -> Exception:
        """A worker's traceback says more than the service's summary, which comes last."""
        traces = [text for text in self._errors if "Traceback" in text]
        return cluster_failure("\n".join(traces[-1:] or self._errors or [f"{self.title} failed."]))

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        if not _TRUSTED.match(self._url):
            raise OSError("its address is not Google's")
        answer = self._google.ask(method, self._url + path, **options)
        answer.raise_for_status()  # a new job may be unknown for a moment
        return answer.json()
