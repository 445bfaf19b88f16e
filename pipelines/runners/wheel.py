"""Packs the installed Shardsmith as a wheel, so that workers get it without a source tree."""

import importlib.metadata
from pathlib import Path

from packaging.requirements import Requirement
from wheel.wheelfile import WheelFile  # type: ignore[import-untyped]

from transforms.core.provenance import installed

_PACKAGES = ("pipelines", "schemas", "shardsmith", "transforms")
_NOT_ON_WORKERS = ("tensorflow", "apache-beam")  # building needs no TensorFlow, and Beam is there
_FORMAT = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path, container: str = "tfrecord") -> Path:
    """Writes the wheel. It pins the launcher's libraries, since shards' bytes depend on them."""
    ours = importlib.metadata.distribution("shardsmith")
    head = ["Metadata-Version: 2.1", "Name: shardsmith", f"Version: {ours.version}"]
    for needed in map(Requirement, ours.requires or ()):
        wanted = not needed.marker or needed.marker.evaluate({"extra": "color16"})
        if wanted and needed.name not in _NOT_ON_WORKERS:
            extras = f"[{','.join(sorted(needed.extras))}]" if needed.extras else ""
            if found := installed(needed.name):
                head.append(f"Requires-Dist: {needed.name}{extras}=={found.version}")
    if container == "array_record" and (found := installed("array-record")):
        head.append(f"Requires-Dist: array-record=={found.version}")
    path = folder / f"shardsmith-{ours.version}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for package in _PACKAGES:
            root = Path(__file__).parents[2] / package
            for file in sorted(root.rglob("*")):
                if file.is_file() and "__pycache__" not in file.parts:
                    wheel.write(str(file), file.relative_to(root.parent).as_posix())
        wheel.writestr(f"{wheel.dist_info_path}/METADATA", "\n".join([*dict.fromkeys(head), ""]))
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", _FORMAT)
    return path
