"""A client for a Flink master's REST API, by which the launcher follows and cancels a job."""

import contextlib
from dataclasses import dataclass
from typing import Any

import requests

from transforms.core.errors import InvalidInput

_TIMEOUT = 10


@dataclass(frozen=True)
class Master:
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
            return next(
                (job for job in self._get("jobs/overview")["jobs"] if job["name"] == name), None
            )
        return None

    def cancel(self, job: Any) -> None:
        """Asks for the job to be cancelled. Only its state says whether it was."""
        with contextlib.suppress(requests.RequestException):
            requests.patch(
                f"{self.url}/jobs/{job['jid']}", params={"mode": "cancel"}, timeout=_TIMEOUT
            )

    def last_error(self, job: Any) -> str:
        with contextlib.suppress(requests.RequestException, KeyError, IndexError):
            history = self._get(f"jobs/{job['jid']}/exceptions")["exceptionHistory"]
            return str(history["entries"][0]["stacktrace"])
        return ""

    def _get(self, path: str) -> Any:
        return requests.get(f"{self.url}/{path}", timeout=_TIMEOUT).json()
