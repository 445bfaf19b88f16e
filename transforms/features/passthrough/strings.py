"""Features of byte strings, which may turn out to be text or images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.foreign import CONTROLS
from schemas.kinds import Image, Kind

from ...core.arrow import buffers, list_lengths, spread, to_numpy, valid, with_items
from ...core.batch import Batch
from ...core.errors import InvalidInput, Reject, type_flag
from ...media.embedded import embedded_image, may_be_images
from ..encoder import Intake, Previous, Profile
from ..tensor import covering, profile_shapes
from .lists import ListsEncoder, lists_in
from .wire import is_utf8, lists_of, reject_binary, reject_record

_FACTS = pa.struct({"dtype": pa.string(), "shape": pa.list_(pa.int64()), "format": pa.string()})


@dataclass(frozen=True)
class BytesEncoder(ListsEncoder):
    """Images if every reader decodes them all alike, text if all are text, and otherwise bytes."""

    declared: str | None
    is_for_function: bool  # which is given the lists as they are

    def admit(self, intake: Intake) -> pa.Array:
        lists = lists_of(intake, self, "bytes")
        items, owners = lists.flatten(), to_numpy(pc.list_parent_indices(lists)).tolist()
        facts: dict[int, dict[str, Any]] = {}
        looked_at = self.declared in (None, "image")
        for item in np.flatnonzero(may_be_images(items) & looked_at).tolist():
            try:
                picture = embedded_image(items[item].as_py())
            except Reject as reject:
                remedy = f" To keep it, give {type_flag(self.name)}bytes."
                if reject.reason == "bad_image":  # a sound one that we cannot decode stays bytes
                    reject_record(
                        intake, self, owners[item], Reject("bad_image", reject.message + remedy)
                    )
                continue
            if picture and picture.portable:
                facts[owners[item]] = {name: getattr(picture, name) for name in _FACTS.names}
        lengths = list_lengths(lists)
        facts = {row: one for row, one in facts.items() if lengths[row] == 1}
        if self.declared == "image":
            message = "it is not one JPEG or PNG that every reader decodes alike. Convert it."
            for row in set(np.flatnonzero(valid(lists)).tolist()) - facts.keys():
                reject_record(intake, self, row, Reject("unsupported_image", message))
        elif self.declared == "string":
            reject_binary(intake, self, lists)
        if not looked_at or self.is_for_function:
            return lists
        images = pa.array(map(facts.get, range(len(lists))), _FACTS).flatten()
        names = ["lists", *_FACTS.names]
        absent = images[0].is_null() if self.declared else lists.is_null()
        return pa.StructArray.from_arrays([lists, *images], names, mask=absent)

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        lists = lists_in(values)
        items = lists.flatten()
        is_text = is_utf8(items) and not CONTROLS.search(buffers(items)[1].data)
        profile = super().profile(lists, batch) | {"binary": int(not is_text)}
        if pa.types.is_struct(values.type):
            is_image = pc.struct_field(values, "format").is_valid()
            profile["not images"] = is_image.false_count - values.null_count
            facts = pa.StructArray.from_arrays(
                values.flatten()[1:], _FACTS.names, mask=pc.invert(is_image)
            )
            profile["images"] = profile_shapes(facts, batch)
        return profile

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Kind:
        before = previous.kind
        was_bytes = getattr(before, "dtype", None) == "bytes"
        binary = profile.get("binary") or was_bytes or not profile.get("length")
        dtype = self.declared or ("bytes" if binary else "string")
        kind = self._sized("string" if dtype == "string" else "bytes", profile, optional, previous)
        if self.declared == "image" or not (
            self.declared or was_bytes or profile.get("not images")
        ):
            return self._image(profile.get("images", {}), optional, before) or kind
        return kind

    def encode(self, values: pa.Array, kind: Kind) -> list[pa.Array]:
        lists = lists_in(values)
        if isinstance(kind, Image):
            data = spread(lists.flatten(), valid(lists))
            parts, names = [data, *values.flatten()[1:]], ["data", *_FACTS.names]
            return [pa.StructArray.from_arrays(parts, names, mask=values.is_null())]
        if getattr(kind, "dtype", None) == "string":
            items = lists.flatten().cast(pa.large_string())
            lists = with_items(lists, items)
        return super().encode(lists, kind)

    def _image(self, found: Profile, optional: bool, before: Kind | None) -> Image | None:
        """Decoders widen grey to colour. Alpha or 16 bits in only some would need re-encoding."""
        if len(found) == 1:
            (((dtype, _), shapes),) = found.items()
            if shapes.low[-1] == shapes.high[-1] or shapes.high[-1] == 3:
                shape = (*shapes.common[:2], shapes.high[-1])
                if isinstance(before, Image):
                    channels = 3 if (shape[-1], before.shape[-1]) == (1, 3) else shape[-1]
                    shape = (*covering(shape, before.shape)[:2], channels)
                return Image(self.name, shape, dtype, optional=optional)
        if found and self.declared:
            raise InvalidInput(
                f"{type_flag(self.name)}image: only some of the images have alpha or 16 bits, and "
                "images from TFRecord files are not converted.\nLeave out the flag."
            )
        return None
