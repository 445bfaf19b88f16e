"""Packs the installed Shardsmith as a wheel, so that workers get it without a source tree."""

import base64
import hashlib
import importlib
import importlib.metadata
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

_PACKAGES = ("pipelines", "schemas", "transforms")
_NOT_ON_WORKERS = ("tensorflow", "apache-beam")  # building needs no TensorFlow, and Beam is there


def write_wheel(folder: Path) -> Path:
    """It pins the launcher's version of each library, since shards' bytes depend on them."""
    installed = importlib.metadata.distribution("shardsmith")
    files = {}
    for package in _PACKAGES:
        root = Path(importlib.import_module(package).__path__[0])
        for file in sorted(root.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                files[file.relative_to(root.parent).as_posix()] = file.read_bytes()

    head = ["Metadata-Version: 2.1", "Name: shardsmith", f"Version: {installed.version}"]
    for needed in map(Requirement, installed.requires or ()):
        wanted = not needed.marker or needed.marker.evaluate({"extra": "color16"})
        if wanted and needed.name not in _NOT_ON_WORKERS:
            for found in importlib.metadata.distributions(name=needed.name):
                head.append(f"Requires-Dist: {needed.name}=={found.version}")
    name = f"shardsmith-{installed.version}"
    files[f"{name}.dist-info/METADATA"] = "\n".join([*dict.fromkeys(head), ""]).encode()
    files[f"{name}.dist-info/WHEEL"] = (
        b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{name}.dist-info/RECORD"] = "".join([*record, f"{name}.dist-info/RECORD,,\n"]).encode()

    wheel = folder / f"{name}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return wheel


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
