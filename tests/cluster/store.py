"""An object store on loopback: moto's S3, behind a front that counts, breaks, and speaks GCS.

No GCS emulator takes writes through the XML API, so the GCS part is our own mock. It differs from
S3 only in its token and in its header for create-if-absent.
"""

import contextlib
import io
import json
import logging
import socket
import threading
from urllib.parse import quote, unquote

from moto.server import create_backend_app
from werkzeug.serving import make_server

AWS_KEY, AWS_SECRET, AWS_TOKEN = "AKIAPROFILE", "secret-of-the-profile", "token-of-the-session"
GOOGLE_TOKEN = "token-from-google"


class Store:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        self._moto = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._front, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self._lock = threading.Lock()
        self.reset()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.requests = []  # (method, path, query)
        self.fault = lambda method, path: None  # a status; or "drop", "cut" or "lost"
        self._company, self.overlapped = None, False

    def expect_at_once(self, count, after=0):
        """Holds back reads until this many are under way, and then sets `overlapped`.

        The first `after` reads pass.
        """
        self._passing = after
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

    def _front(self, environ, respond):
        method, path = environ["REQUEST_METHOD"], unquote(environ["RAW_URI"].partition("?")[0])
        environ["wsgi.input"] = io.BytesIO(
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        )
        query = f"?{environ['QUERY_STRING']}".rstrip("?")
        environ["RAW_URI"] = environ["REQUEST_URI"] = quote(path) + query  # GCS escapes more
        if path == "/token":
            respond("200 OK", [("Content-Type", "application/json")])
            return [json.dumps({"access_token": GOOGLE_TOKEN, "expires_in": 3600}).encode()]
        with self._lock:
            self.requests.append((method, path, environ["QUERY_STRING"]))
            fault = self.fault(method, path)
        if self._company and method == "GET" and not environ["QUERY_STRING"]:
            self._wait_for_company()

        signed = environ.get("HTTP_AUTHORIZATION", "")
        if signed == f"Bearer {GOOGLE_TOKEN}":
            environ["HTTP_AUTHORIZATION"] = (
                "AWS4-HMAC-SHA256 Credential=g/0/us-east-1/s3/aws4_request"
            )
            if environ.get("HTTP_X_GOOG_IF_GENERATION_MATCH") == "0":
                environ["HTTP_IF_NONE_MATCH"] = "*"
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
        respond(*answer)
        return [body[: len(body) // 2] if fault == "cut" else body]

    @staticmethod
    def _hang_up(environ, respond):
        with contextlib.suppress(OSError):
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        respond("500 Dropped", [])
        return []
