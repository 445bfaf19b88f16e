"""Each image's number, which detection code needs as decimal digits below 2^24."""

import functools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Scalar
from schemas.storage import Location

from ..core import staging
from ..core.arrow import to_numpy
from ..core.batch import Batch
from ..core.hashing import digests
from .encoder import Encoder, Intake, Previous, Profile

SOURCE_ID = "image/source_id"
ID_LIMIT = 1 << 24  # EfficientDet reads it as a float32


@dataclass(frozen=True)
class SourceIdEncoder(Encoder):
    """Its values tell the images apart. Decide numbers them all, and stages the `ids`."""

    folder: Location  # of the staged values
    naming: tuple[str, ...]  # the columns that may name an image, the best first
    numbering: str | None  # the column with the input's own ids
    ids: Location | None = None

    def admit(self, intake: Intake) -> pa.Array:
        contents = pc.struct_field(intake.values[self.needs[0]], "digest").fill_null(0)
        texts = (intake.column(key).cast(pa.string()) for key in self.naming)
        names = pc.coalesce(*texts, contents.cast(pa.string()), "").cast(pa.binary())
        own = intake.column(self.numbering or "").cast(pa.string())
        own = pc.if_else(pc.match_substring_regex(own, "^[0-9]{1,18}$"), own, None).cast("int64")
        parts = [
            to_numpy(intake.batch.origins["sequence"]),
            digests(names),
            contents,
            own.fill_null(-1),
        ]
        return pa.StructArray.from_arrays(parts, ["sequence", "name", "content", "wanted"])

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        file = self.folder / f"{batch.sequence:016x}-{len(batch)}"
        staging.write_table(file, pa.Table.from_struct_array(values))
        return {"files": (file,), "first": batch.seen(0)}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Scalar:
        return Scalar(self.name, "string")

    def encode(self, values: pa.Array, kind: Scalar) -> list[pa.Array]:
        assert self.ids is not None
        table = _read(self.ids)
        rows = np.searchsorted(to_numpy(table["sequence"]), to_numpy(values.field("sequence")))
        return [pa.array(to_numpy(table["id"])[rows]).cast(pa.string())]


_read = functools.lru_cache(maxsize=1)(staging.read_table)
