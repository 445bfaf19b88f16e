"""Features that are one value, or a list of them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from schemas.kinds import Kind, List, Scalar

from ...core.arrow import spread, to_numpy, valid, with_items
from ...core.batch import Batch
from ...core.errors import Reject
from ..encoder import Encoder, Intake, Previous, Profile
from ..scalar import ScalarEncoder
from ..vector import length_span, settled_length
from .wire import STORED_AS, lists_of, reject_binary, reject_record

_LONGEST_IDENTITY = 256  # bytes; a longer value stands for itself by its digest


@dataclass(frozen=True)
class SingleEncoder(ScalarEncoder):
    """A feature that the settings need as one value in each record."""

    def admit(self, intake: Intake) -> pa.Array:
        if intake.column(self.columns[0]).type == pa.string():  # absent, or typed after a flag
            return super().admit(intake)
        lists = lists_of(intake, self, STORED_AS[self.dtype])
        lengths = to_numpy(pc.list_value_length(lists).fill_null(1))
        for row in np.flatnonzero(lengths != 1).tolist():
            wrong = f"it has {lengths[row]:,} values, and must have one. Write it so."
            reject_record(intake, self, row, Reject("wrong_type", wrong))
        fits = valid(lists) & (lengths == 1)
        if self.dtype == "string":
            fits[reject_binary(intake, self, lists)] = False
        items = lists.filter(fits).flatten()
        return spread(items.cast(pa.large_string()) if self.dtype == "string" else items, fits)

    def identity(self, values: pa.Array) -> pa.Array:
        return spread(_texts(values.drop_null()), valid(values))


@dataclass(frozen=True)
class ListsEncoder(Encoder):
    """Numbers: a scalar if every record has just one, and otherwise a list."""

    wire: str

    def admit(self, intake: Intake) -> pa.Array:
        return lists_of(intake, self, self.wire)

    def identity(self, values: pa.Array) -> pa.Array:
        lists = lists_in(values)
        return pc.binary_join(with_items(lists, _texts(lists.flatten())), "\x1e")

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return {
            "length": length_span(values),
            "scalar": self._scalar(self.wire).profile(values.flatten(), batch),
        }

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Kind:
        return self._sized(self.wire, profile, optional, previous)

    def encode(self, values: pa.Array, kind: Kind) -> list[pa.Array]:
        return [spread(values.flatten(), valid(values)) if isinstance(kind, Scalar) else values]

    def _scalar(self, dtype: str) -> ScalarEncoder:
        return ScalarEncoder(self.name, self.columns, dtype, is_target=self.is_target)

    def _sized(
        self, dtype: str, profile: Profile, optional: bool, previous: Previous
    ) -> Scalar | List:
        length = settled_length(profile.get("length"), previous.kind, 1)
        if length == 1:
            return self._scalar(dtype).decide(profile.get("scalar", {}), optional, previous)
        return List(self.name, dtype, length, optional)


def lists_in(values: pa.Array) -> pa.Array:
    return pc.struct_field(values, "lists") if pa.types.is_struct(values.type) else values


def _texts(items: pa.Array) -> pa.Array:
    """What stands for each item in a split's hash."""
    if pa.types.is_primitive(items.type):
        return items.cast(pa.string())
    texts = (
        xxhash.xxh3_128_hexdigest(item)
        if len(item) > _LONGEST_IDENTITY
        else item.decode(errors="backslashreplace")
        for item in to_numpy(items.cast(pa.large_binary()))
    )
    return pa.array(texts, pa.string())
