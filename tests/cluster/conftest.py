"""One object store for all tests, and credentials as a user has them. All of it is on loopback."""

import itertools
import json
import os

import pytest

_BUCKETS = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def _server(tmp_path_factory):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    from tests.cluster import store

    server, home = store.Store(), tmp_path_factory.mktemp("credentials")
    (home / "aws").write_text(
        f"[profile work]\nregion = us-east-1\nendpoint_url = {server.url}\n"
        f"aws_access_key_id = {store.AWS_KEY}\naws_secret_access_key = {store.AWS_SECRET}\n"
        f"aws_session_token = {store.AWS_TOKEN}\n"
    )
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "client_email": "build@example.invalid",
        "project_id": "p",
    }
    account |= {
        "private_key": key.decode(),
        "private_key_id": "1",
        "token_uri": f"{server.url}/token",
    }
    (home / "google.json").write_text(json.dumps(account))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "GOOGLE_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": home / "aws",
            "AWS_SHARED_CREDENTIALS_FILE": home / "none",
            "AWS_PROFILE": "work",
            "CLOUDSDK_CONFIG": home / "none",
            "GOOGLE_APPLICATION_CREDENTIALS": home / "google.json",
            "GOOGLE_BASE_URL": server.url,
            "STORAGE_EMULATOR_HOST": server.url,
            "GCE_METADATA_HOST": server.url.removeprefix("http://"),
            "GCE_METADATA_IP": server.url.removeprefix("http://"),
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",  # no JVM lives long enough to need more
        }.items():
            patch.setenv(name, str(value))
        yield server
    server.close()


@pytest.fixture
def store(_server):
    _server.reset()
    yield _server
    _server.reset()


@pytest.fixture
def bucket_name(store):
    import boto3

    name = f"bucket-{next(_BUCKETS)}"
    boto3.client("s3").create_bucket(Bucket=name)
    return name


@pytest.fixture(params=["s3", "gs"])
def bucket(request, bucket_name):
    return f"{request.param}://{bucket_name}"
