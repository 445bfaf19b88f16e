"""One client for each bucket in a process, with the credentials that the user already has.

A client holds secrets, so it is never pickled: each worker finds its own credentials.
"""

import contextlib
import datetime
import functools
import os
import re
import threading
from typing import Any

from obstore.store import GCSStore, S3Store

# Of 429, 5xx and dropped connections: about a minute in all, after which the step fails.
RETRIES: Any = {
    "max_retries": 10,
    "retry_timeout": datetime.timedelta(minutes=3),
    "backoff": {
        "init_backoff": datetime.timedelta(milliseconds=100),
        "max_backoff": datetime.timedelta(seconds=15),
        "base": 2,
    },
}
READ_SECONDS = 60
_LOCK = threading.Lock()
_REGIONS: dict[str, str] = {}  # of the buckets that are not in the user's own


def client(scheme: str, bucket: str, for_uploads: bool = False) -> Any:
    with _LOCK:
        return _connect(
            scheme, bucket, for_uploads, _REGIONS.get(bucket) if scheme == "s3" else None
        )


def find_region(bucket: str) -> None:
    """After S3 has said that a bucket is elsewhere. It names the region to anyone who asks."""
    import requests

    config = _s3_config()
    address = config.get("endpoint") or f"https://s3.{config['region']}.amazonaws.com"
    with contextlib.suppress(requests.RequestException):
        answer = requests.head(f"{address}/{bucket}", timeout=READ_SECONDS)
        if re.fullmatch(r"[a-z0-9-]+", region := answer.headers.get("x-amz-bucket-region", "")):
            _REGIONS[bucket] = region


@functools.cache
def _connect(scheme: str, bucket: str, for_uploads: bool, region: str | None) -> Any:
    config = _s3_config(region) if scheme == "s3" else _gcs_config()
    endpoint = config.get("endpoint") or config.get("base_url") or ""
    # The default allows 30 s for a whole request, which a large object on a slow link exceeds.
    options: dict[str, Any] = {"allow_http": endpoint.startswith("http://"), "timeout": "1h"}
    if not for_uploads:  # this clock also runs while a body is being sent
        options["read_timeout"] = f"{READ_SECONDS}s"
    if scheme == "gs":  # or it unpacks what was stored as gzip, and gives no length and no range
        options["default_headers"] = {"Accept-Encoding": "gzip"}
    store: Any = S3Store if scheme == "s3" else GCSStore
    return store(bucket, client_options=options, retry_config=RETRIES, **config)


def _anonymous(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true")


def _s3_config(region: str | None = None) -> dict[str, Any]:
    import boto3
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = boto3.Session(region_name=region or os.environ.get("AWS_REGION"))
        config: dict[str, Any] = {"region": session.region_name or "us-east-1"}
        keys = {"aws_access_key_id": "-", "aws_secret_access_key": "-"}  # it sends no request
        endpoint = session.client("s3", **keys).meta.endpoint_url
        if not re.fullmatch(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com", endpoint):
            config["endpoint"] = endpoint
        if _anonymous("AWS_SKIP_SIGNATURE"):
            return {**config, "skip_signature": True}
        # botocore renews a token 10 minutes before its end, so ask it more often than that.
        provider = Boto3CredentialProvider(session, ttl=datetime.timedelta(minutes=9))
    except (BotoCoreError, ValueError) as error:
        said = str(error) if isinstance(error, BotoCoreError) else "None were found"
        raise OSError(
            f"S3 needs credentials. {said}.\nSet AWS_PROFILE, or run `aws configure`. "
            "For a public bucket, set AWS_SKIP_SIGNATURE=true."
        ) from None
    return {**config, "credential_provider": provider}


def _gcs_config() -> dict[str, Any]:
    import google.auth
    from obstore.auth.google import GoogleCredentialProvider

    config = {"base_url": url} if (url := os.environ.get("GOOGLE_BASE_URL")) else {}
    if _anonymous("GOOGLE_SKIP_SIGNATURE"):
        # For a delete obstore wants a token all the same, and would ask the metadata server.
        no_token = {"token": "", "expires_at": None}
        return {**config, "skip_signature": True, "credential_provider": lambda: no_token}
    try:
        credentials, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
    except google.auth.exceptions.DefaultCredentialsError:
        raise OSError(
            "GCS needs credentials, and none were found.\nRun `gcloud auth application-default "
            "login`. For a public bucket, set GOOGLE_SKIP_SIGNATURE=true."
        ) from None
    return {**config, "credential_provider": GoogleCredentialProvider(credentials)}
