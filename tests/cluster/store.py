"""An object store on loopback: moto's S3, behind a front that counts, breaks, and speaks GCS.

No GCS emulator takes writes through the XML API, so the GCS part is our own mock. As the services'
documents say, GCS answers 404 to a delete of nothing and unpacks gzip unless that is accepted, and
S3 sends a request for another region's bucket away.
"""

import contextlib
import gzip
import io
import json
import logging
import socket
import threading
import time
from urllib.parse import quote, unquote

from moto.server import create_backend_app
from werkzeug.serving import make_server
from werkzeug.test import Client

from tests.cluster.json_api import JsonApi

AWS_KEY, AWS_SECRET, AWS_TOKEN = "AKIAPROFILE", "secret-of-the-profile", "token-of-the-session"
GOOGLE_TOKEN = "token-from-google"
_FOR_MOTO = "AWS4-HMAC-SHA256 Credential=g/0/us-east-1/s3/aws4_request"


class Store:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        self._moto = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._front, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self._lock = threading.Lock()
        self._json_api = JsonApi(self)
        self.reset()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.requests = []  # (method, path, query)
        self.fault = lambda method, path: None  # a status; or "drop", "cut" or "lost"
        self.uploaded = []  # (path, bytes)
        self.upload_rate = None  # in bytes a second
        self.regions = {}  # by bucket, if not us-east-1
        self.public = set()  # the buckets that anyone may use
        self._company, self.overlapped = None, False

    def expect_at_once(self, count, after=0, listings=False):
        """Holds back reads, or listings, until this many are under way; then sets `overlapped`.

        The first `after` pass.
        """
        self._passing, self._listings = after, listings
        self._company = threading.Barrier(count, self._release, timeout=30)

    def _release(self):
        self.overlapped, self._company = True, None

    def _wait_for_company(self):
        with self._lock:
            self._passing -= 1
            if self._passing >= 0:
                return
        with contextlib.suppress(threading.BrokenBarrierError):
            if company := self._company:
                company.wait()
                company.abort()  # lets go of any that came too late to be counted

    def close(self):
        self._server.shutdown()

    def ask(self, method, path, data=None):
        """A request to moto itself."""
        with self._lock:
            return Client(self._moto).open(
                path, method=method, data=data, headers={"Authorization": _FOR_MOTO}
            )

    def _body(self, environ):
        left, blocks = int(environ.get("CONTENT_LENGTH") or 0), []
        while left and (block := environ["wsgi.input"].read(min(left, 1 << 16))):
            blocks.append(block)
            left -= len(block)
            time.sleep(len(block) / self.upload_rate if self.upload_rate else 0)
        return b"".join(blocks)

    def _front(self, environ, respond):
        method, path = environ["REQUEST_METHOD"], unquote(environ["RAW_URI"].partition("?")[0])
        environ["wsgi.input"] = io.BytesIO(sent := self._body(environ))
        query = f"?{environ['QUERY_STRING']}".rstrip("?")
        environ["RAW_URI"] = environ["REQUEST_URI"] = quote(path) + query  # GCS escapes more
        if path == "/token":
            respond("200 OK", [("Content-Type", "application/json")])
            return [json.dumps({"access_token": GOOGLE_TOKEN, "expires_in": 3600}).encode()]
        with self._lock:
            self.requests.append((method, path, environ["QUERY_STRING"]))
            self.uploaded += [(path, len(sent))] * (method == "PUT")
            fault = self.fault(method, path)
        if self._company and method == "GET" and bool(query) == self._listings:
            self._wait_for_company()

        signed, bucket = environ.get("HTTP_AUTHORIZATION", ""), path.split("/")[1]
        is_google = signed == f"Bearer {GOOGLE_TOKEN}"
        is_google |= bucket in self.public and not signed.startswith("AWS")
        if path.startswith(("/storage/v1/", "/upload/storage/v1/")):
            return self._json_api(environ, respond, fault if is_google else 401)
        region = self.regions.get(bucket, "us-east-1")
        if is_google:
            environ["HTTP_AUTHORIZATION"] = _FOR_MOTO
            if source := environ.get("HTTP_X_GOOG_COPY_SOURCE"):
                environ["HTTP_X_AMZ_COPY_SOURCE"] = source
            if environ.get("HTTP_X_GOOG_IF_GENERATION_MATCH") == "0":
                environ["HTTP_IF_NONE_MATCH"] = "*"
            if (
                method == "DELETE"
                and not query
                and self.ask("HEAD", quote(path)).status_code == 404
            ):
                fault = fault or 404
        elif bucket in self.regions and f"/{region}/s3/" not in signed:
            respond("301 Moved Permanently", [("x-amz-bucket-region", region)])
            return [b"<Error><Code>PermanentRedirect</Code></Error>"]
        elif f"Credential={AWS_KEY}/" not in signed:
            fault = 403
        if isinstance(fault, int):  # like S3, it repeats the request in its complaint
            respond(f"{fault} Injected", [("Content-Type", "application/xml")])
            echo = f"{signed} {environ.get('HTTP_X_AMZ_SECURITY_TOKEN')}"
            return [f"<Error><Code>Injected</Code><Request>{echo}</Request></Error>".encode()]
        if fault == "drop":
            return self._hang_up(environ, respond)
        with self._lock:  # moto's own state is not safe among threads
            answer = []
            body = b"".join(self._moto(environ, lambda *head: answer.extend(head[:2])))
        if fault == "lost":  # done, but the client never hears of it
            respond("503 Injected", [])
            return []
        is_packed = ("content-encoding", "gzip") in [(k.lower(), v) for k, v in answer[1]]
        if is_google and is_packed and "gzip" not in environ.get("HTTP_ACCEPT_ENCODING", ""):
            respond("200 OK", [one for one in answer[1] if "content-" not in one[0].lower()])
            return iter([gzip.decompress(self.ask("GET", quote(path)).data)])  # with no length
        respond(*answer)
        return [body[: len(body) // 2] if fault == "cut" else body]

    @staticmethod
    def _hang_up(environ, respond):
        with contextlib.suppress(OSError):
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        respond("500 Dropped", [])
        return []
