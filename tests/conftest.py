import gc
import os
import signal

# Before any import: no test may reach a cloud or a metadata address.
os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", TF_CPP_MIN_LOG_LEVEL="2")

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.harness")
gc.set_threshold(50_000)  # with TensorFlow loaded, a full collection takes a third of a second
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # no test cuts the power
    monkeypatch.setattr("schemas.storage.disk._CONTENT_SECONDS", 0.5)


@pytest.fixture(scope="session")
def data():
    """Public test data, which lies beside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not here")
    return folder
