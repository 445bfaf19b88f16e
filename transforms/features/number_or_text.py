"""A column of numbers with odd cells, which is text only if a record with one is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Kind

from ..core.arrow import to_numpy, valid
from ..core.batch import Batch
from ..core.findings import Finding
from ..core.summary import Notes
from ..parsing.forms import Form, classify
from .encoder import Encoder, Intake, Previous, Profile
from .scalar import as_dtype, rounding_code


@dataclass(frozen=True)
class Choice:
    type: str  # a number's dtype, or "string"
    encoder: Encoder
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class NumberOrTextEncoder(Encoder):
    """Admits each cell both ways. Decide, which knows the rejects, picks one with `settled`."""

    number: Choice
    text: Choice
    is_text: bool = True

    @property
    def choice(self) -> Choice:
        return self.text if self.is_text else self.number

    def admit(self, intake: Intake) -> pa.Array:
        text = self._own(self.text).admit(intake)
        cells, spelling = intake.column(self.columns[0]), intake.spelling(self.columns[0])
        numbers = as_dtype(cells, self.number.type, spelling)
        # A target such as NA is a class among texts, and would be no target among numbers.
        odd = valid(text) & ~valid(numbers.values) if self.is_target else numbers.unfit
        odd |= classify(cells, spelling).where(Form.CODE, Form.HUGE)
        rounded = np.arange(len(cells)) == numbers.rounded
        parts = {"text": text, "number": numbers.values, "odd": odd, "rounded": rounded}
        return pa.StructArray.from_arrays([*parts.values()], [*parts], mask=text.is_null())

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        text, numbers, odd, rounded = values.flatten()
        row = pc.index(rounded, True).as_py()
        return {
            "text": self._own(self.text).profile(text, batch),
            "number": self._own(self.number).profile(numbers, batch),
            "odd": int(to_numpy(odd.fill_null(False)).sum()),
            "gaps": numbers.null_count,
            "rounded": batch.seen(row, 0, text[row].as_py()) if row >= 0 else None,
        }

    def settled(self, profile: Profile) -> "NumberOrTextEncoder":
        return replace(self, is_text=bool(profile.get("odd", True)))

    def findings(self) -> tuple[Finding, ...]:
        return tuple(replace(finding, feature=self.name) for finding in self.choice.findings)

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Kind:
        if self.is_text:
            return self._own(self.text).decide(profile.get("text", {}), optional, previous)
        return self._own(self.number).decide(
            profile["number"], optional or profile["gaps"] > 0, previous
        )

    def changes(self, profile: Profile, kind: Kind) -> Notes:
        if self.is_text or not profile["rounded"]:
            return {}
        return {(rounding_code(self.number.type), self.name): profile["rounded"]}

    def encode(self, values: pa.Array, kind: Kind) -> Sequence[pa.Array]:
        own = pc.struct_field(values, "text" if self.is_text else "number")
        return self._own(self.choice).encode(own, kind)

    def _own(self, choice: Choice) -> Encoder:
        return replace(choice.encoder, name=self.name, is_target=self.is_target)
