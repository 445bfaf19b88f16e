"""`--type COLUMN=file`: the bytes of the file that a cell names, whatever it holds."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from schemas.kinds import Scalar
from schemas.storage import Entry, Location

from ..core.arrow import spread, valid
from ..core.errors import Reject
from ..core.hashing import digests
from ..core.limits import check_record_size
from .encoder import Encoder, Intake, Previous, Profile


@dataclass(frozen=True)
class FileEncoder(Encoder):
    reads_files = True
    hashed_as = "content"

    def admit(self, intake: Intake) -> pa.Array:
        return pa.array(
            intake.load(self.columns[0], lambda _, data: data, _read), pa.large_binary()
        )

    def identity(self, values: pa.Array) -> pa.Array:
        return spread(pa.array(digests(values.drop_null())).cast(pa.string()), valid(values))

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Scalar:
        return Scalar(self.name, "bytes", optional)


def _read(file: Location) -> tuple[Any, Entry] | None:
    if not file.is_remote and (entry := file.stat()):
        try:
            check_record_size(entry.size)
        except Reject as reject:
            return reject, entry
    return file.fetch()
