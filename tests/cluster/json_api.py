"""The part of GCS's JSON API that Beam stages a job with, over the same objects as the XML API."""

import base64
import json
import re
from urllib.parse import quote, unquote

import google_crc32c
from werkzeug import Request, Response


class JsonApi:
    def __init__(self, store):
        self._store, self._uploads = store, []

    def __call__(self, environ, respond, fault):
        status, content, headers = (fault, None, {}) if fault else self._answer(Request(environ))
        content = content or {"error": {"code": status, "message": "Refused by the mock"}}
        return Response(json.dumps(content), status, headers, "application/json")(environ, respond)

    def _answer(self, request):
        bucket, name = re.search(r"/b/([^/]+)(?:/o/?(.*))?", request.path).groups()
        if self._store.ask("HEAD", f"/{bucket}").status_code == 404:
            return 404, None, {}
        if name is None:  # a new bucket keeps what is deleted for seven days
            kept = {"retentionDurationSeconds": "604800"}
            return 200, {"name": bucket, "softDeletePolicy": kept}, {}
        if request.method == "GET":
            found = self._store.ask("GET", quote(f"/{bucket}/{unquote(name)}"))
            is_there = found.status_code == 200
            return found.status_code, is_there and _described(bucket, name, found.data), {}
        if request.method == "POST":
            self._uploads.append((request.args.get("name") or request.json["name"], bytearray()))
            address = f"{request.base_url}?upload_id={len(self._uploads) - 1}"
            return 200, {"kind": "upload"}, {"Location": address}
        name, data = self._uploads[int(request.args["upload_id"])]
        data += request.get_data()
        if request.headers["Content-Range"].endswith("/*"):
            return 308, {"kind": "upload"}, {"Range": f"bytes=0-{len(data) - 1}"}
        self._store.ask("PUT", quote(f"/{bucket}/{name}"), bytes(data))
        return 200, _described(bucket, name, bytes(data)), {}


def _described(bucket, name, data):
    checksum = base64.b64encode(google_crc32c.value(data).to_bytes(4)).decode()
    return {"bucket": bucket, "name": name, "size": str(len(data)), "crc32c": checksum}
