"""Class labels, and their vocabulary."""

import math
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.kinds import Label

from ..batch import Batch
from ..cells.forms import Spelling, plain_text
from ..errors import InvalidInput, type_flag
from ..job import Job
from ..stats.features import Frequencies
from .encoder import Encoder, Intake, Profile

_MAX_CLASSES = 1_000_000  # the vocabulary travels to every worker and is in every log entry


@dataclass(frozen=True)
class LabelEncoder(Encoder):
    numeric: bool = False  # so 1 and 1.0 are one class, and NA is missing

    def admit(self, intake: Intake) -> pa.Array:
        cells = intake.column(self.columns[0])
        spelling = intake.batch.heading.spelling if cells.type == pa.string() else Spelling()
        names = cells.cast(pa.string())
        return plain_text(names, spelling) if self.numeric else names

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return {"names": Frequencies.of(values.drop_null(), _MAX_CLASSES)}

    def decide(self, profile: Profile, optional: bool, job: Job) -> Label:
        names = profile["names"].counts if profile else {}
        if names is None:
            raise InvalidInput(
                f"{quoted(self.name)} has over {_MAX_CLASSES:,} different values, or very long "
                f"ones, so they are not classes.\nKeep them with {type_flag(self.name)}string."
            )
        issued = job.issued_classes(self.name)
        return Label(
            self.name, (*issued, *sorted(names.keys() - set(issued), key=_order)), optional
        )

    def encode(self, values: pa.Array, kind: Label) -> pa.Array:
        return pc.index_in(values, pa.array(kind.classes, pa.string())).cast(pa.int64())


def _order(name: str) -> tuple[float, str]:
    """Numbers come first, by value; then text, by code point."""
    try:
        value = float(name)
    except ValueError:
        return math.inf, name
    return value if math.isfinite(value) else math.inf, name
