"""Names every file and folder of a dataset. Only a user's pattern may name shards otherwise."""

import datetime
import re
import secrets
from dataclasses import dataclass
from typing import Annotated

import pydantic

from ..storage import Location

# A name read from a manifest or log entry: it cannot lead out of its folder.
PlainName = Annotated[str, pydantic.StringConstraints(pattern=r"^\w[\w.-]*$")]

MANIFEST = "manifest.json"
SCHEMA = "schema.json"
SCHEMA_PBTXT = "schema.pbtxt"
PARSER = "parse.py"
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"
REJECTS = "rejects.jsonl"
DUPLICATES = "duplicates.jsonl"
DROPPED_OBJECTS = "dropped_objects.jsonl"
LABEL_MAPS = "label_map.pbtxt", "label_map.csv", "label_map.yaml"
SOURCE_IDS = "index/source_ids.parquet"
STATISTICS = "statistics.pb"
FOLLOWED = "index/followed.jsonl"
VOCABULARIES = "vocabularies"  # a folder
STRATA = "index/strata.parquet"
PARTITIONS = "index/partitions.json"
KEPT = "index/kept"  # a folder: what a build with --append leaves for the next
HASHES = f"{KEPT}/hashes"
PICTURES = f"{KEPT}/pictures.json"

DATASET_INFO, FEATURES = "dataset_info.json", "features.json"  # for TFDS
# All that may lie beside the shards, and what TFDS would look for there.
OWN_NAMES = (
    *(MANIFEST, SCHEMA, SCHEMA_PBTXT, PARSER, REPORT_JSON, REPORT_HTML, REJECTS, DUPLICATES),
    *(DROPPED_OBJECTS, *LABEL_MAPS, STATISTICS, VOCABULARIES, DATASET_INFO, FEATURES),
    *("index", "metadata.json", "__pycache__"),
)
COMPRESSION_SUFFIXES = {"gzip": ".gz", "zlib": ".zlib"}

_SHARD_SUFFIX = re.compile(r"\.(tfrecord(\.gz|\.zlib)?|array_record)$")
_VERSION = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{12}"
ENTRY = r"[0-9]{8}\.json"
# The folders under a root, and the names that they hold.
OWN_FOLDERS = {"log": ENTRY, "versions": _VERSION, "builds": _VERSION, "cache": "[0-9a-f]{16}"}


@dataclass(frozen=True)
class Layout:
    """The folders under a dataset's root."""

    root: Location

    @property
    def log(self) -> Location:
        return self.root / "log"

    @property
    def latest(self) -> Location:
        return self.root / "latest"

    @property
    def cache(self) -> Location:
        return self.root / "cache"

    def version_ids(self) -> list[str]:
        """Returns the id of each stored version, published or not, the oldest first."""
        return [one for one in (self.root / "versions").children() if re.fullmatch(_VERSION, one)]

    def build_ids(self) -> list[str]:
        return [one for one in (self.root / "builds").children() if re.fullmatch(_VERSION, one)]

    def pruning_mark(self, version: str) -> Location:
        return self.build(version) / "pruning"

    def entry(self, number: int) -> Location:
        return self.log / f"{number:08d}.json"

    def damaged_entry(self, number: int) -> Location:
        return self.log / f"{number:08d}.damaged"

    def version(self, version: str) -> Location:
        return self.root / "versions" / version

    def has_manifest(self, version: str) -> bool:
        return (self.version(version) / MANIFEST).stat() is not None

    def build(self, version: str) -> Location:
        return self.root / "builds" / version

    def decision(self, version: str) -> Location:
        return self.build(version) / "decision.json"

    def job(self, version: str) -> Location:
        return self.build(version) / "job.json"

    def result(self, version: str) -> Location:
        return self.build(version) / "result.json"

    def staging(self, version: str) -> Location:
        return self.build(version) / "staging"


def new_version() -> str:
    """An id that sorts by time, and that two builds never share."""
    now = datetime.datetime.now(datetime.UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 16:04x}{secrets.token_hex(4)}"


def started_at(version: str) -> float:
    """When the build began, in seconds since 1970."""
    return datetime.datetime.strptime(version[:15] + "Z", "%Y%m%d-%H%M%S%z").timestamp()


def shard_name(
    split: str, index: int, count: int, compression: str, container: str = "tfrecord"
) -> str:
    """The default name. `shard_names.py` gives those of a user's pattern."""
    suffix = COMPRESSION_SUFFIXES.get(compression, "")
    return f"{split}-{index:05d}-of-{count:05d}.{container}{suffix}"


def offsets_name(shard: str) -> str:
    return f"index/{_stem(shard)}.idx"


def origins_name(shard: str) -> str:
    return f"index/{_stem(shard)}.origins.parquet"


def _stem(shard: str) -> str:
    """It has no dot, so that a glob such as `*.tfrecord*` or `*.record-*` matches no index."""
    return _SHARD_SUFFIX.sub("", shard).replace(".", "-")
