"""Sounds, from a column of paths or of encoded bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from schemas.errors import quoted
from schemas.kinds import Audio
from schemas.storage import Entry, Location
from schemas.wav import FULL_SCALE, stored_samples, wav_of

from ..core import file_ranges
from ..core.arrow import to_numpy, valid
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject, type_flag
from ..core.findings import FindingType, count_of
from ..core.summary import Notes, Span
from ..media.audio import Sound, read_sound
from ..parsing.clips import Clip, check_clip
from ..stats.columns import ColumnTally
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import FeatureType, InferredType, TypedColumn

DEPTH_LOST = FindingType(
    "depth_lost",
    "warning",
    "Rounded to 16 bits, which is all that TensorFlow decodes: {some_clips}, which is {detail}. "
    "To keep the files as they are, give {flag}file.",
)
CHANNELS_WIDENED = FindingType(
    "channels_widened",
    "note",
    "Others have more channels, so the one channel is repeated in {some_clips}. To mix all down to "
    "one, give --channels 1.",
)

SILENT, CLIPPED = "silent", "clipped"  # the marks that `checks.audio` looks for
_FACTS = ("rate", "channels", "samples")
_QUIET = 0.001  # a peak 60 dB below full scale
_CLIPPED_SHARE = 0.001  # of a clip's samples, from which one can hear it
# `digest` is of the stored bytes, and `origin` of the input's. `size` is that of the stored bytes,
# which may be left in their file.
AUDIO = pa.struct(
    {
        "data": pa.large_binary(),
        **dict.fromkeys(("size", "samples", "channels", "rate"), pa.int64()),
        **dict.fromkeys(("digest", "origin"), pa.uint64()),
        **dict.fromkeys(("peak", "clipped"), pa.float32()),
        "format": pa.string(),
    }
)


@dataclass(frozen=True)
class AudioEncoder(Encoder):
    reads_files = True
    hashed_as = "image"  # so a record's clip alone picks its split

    rate: int | None = None
    channels: int | None = None

    def admit(self, intake: Intake) -> pa.Array:
        ranges: list[Any] = [None] * len(intake.batch)

        def read(file: Location) -> tuple[Any, Entry] | None:
            found = file.fetch()
            return found and ((found[0], file, found[1].stamp), found[1])

        def make(row: int, value: Any) -> dict[str, Any]:
            given, file, stamp = (value, None, "") if isinstance(value, bytes) else value
            sound = self._sound(intake, row, given)
            data = wav_of(sound.samples, sound.rate)
            if file and data == given:
                ranges[row] = file_ranges.file_range(file, stamp, 0, len(data))
            return {
                "data": b"" if ranges[row] else data,
                "size": len(data),
                "samples": len(sound.samples),
                "channels": sound.samples.shape[1],
                "rate": sound.rate,
                "digest": xxhash.xxh3_64_intdigest(data),
                "origin": xxhash.xxh3_64_intdigest(given),
                "peak": sound.peak,
                "clipped": sound.clipped,
                "format": sound.form,
            }

        values = pa.array(intake.load(self.columns[0], make, read), AUDIO)
        intake.ranges[self.name] = pa.array(ranges, file_ranges.FILE_RANGE)
        return values

    def _sound(self, intake: Intake, row: int, data: bytes) -> Sound:
        sound = read_sound(data, self.rate, self.channels)
        if sound.lost_depth:
            intake.note(DEPTH_LOST, self.name, row, text=sound.lost_depth)
        if self.channels and (own := sound.samples.shape[1]) != self.channels:
            if own > 1:
                problem = f"it has {own} channels, and --channels asks for {self.channels}."
                raise Reject("unsupported_audio", f"{problem} Convert it, or give --channels 1.")
            check_clip(len(sound.samples), self.channels, sound.rate)
            return sound._replace(samples=sound.samples.repeat(self.channels, 1))
        return sound

    def arguments(self, intake: Intake, came_typed: bool) -> list[Any]:
        origins: list[Any] = [None] * len(intake.batch)

        def make(row: int, data: bytes) -> Clip:
            sound = self._sound(intake, row, data)
            origins[row] = {"origin": xxhash.xxh3_64_intdigest(data)}
            return Clip(sound.samples * np.float32(1 / FULL_SCALE), sound.rate)

        clips = intake.load(self.columns[0], make)
        intake.values[self.name] = pa.array(origins, pa.struct({"origin": pa.uint64()}))
        return clips

    def identity(self, values: pa.Array) -> pa.Array:
        return pc.struct_field(values, "origin").cast(pa.string())

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        rows, present = np.flatnonzero(valid(values)), values.drop_null()
        if not len(rows):
            return {}
        lengths = to_numpy(present.field("samples"))
        profile: Profile = {"samples": Span(int(lengths.min()), int(lengths.max()))}
        for fact in "rate", "channels":
            found = np.unique(to_numpy(present.field(fact)), return_index=True, return_counts=True)
            profile[fact] = {
                int(value): batch.seen(int(rows[first]), count)
                for value, first, count in zip(*found, strict=True)
            }
        return profile

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Audio:
        before = previous.of_kind(Audio)
        if not profile:
            empty = Audio(self.name, self.rate or 16000, self.channels or 1)
            return replace(before or empty, optional=optional)
        rates, channels = profile["rate"], profile["channels"]
        if len(rates) > 1:
            commonest = max(sorted(rates), key=lambda rate: rates[rate].count)
            raise InvalidInput(
                f"{quoted(self.name)} has several sample rates: {_each(rates, 'Hz')}.\nGive "
                f"--sample_rate {commonest}, or another, to resample them all."
            )
        if len(channels.keys() - {1}) > 1:
            raise InvalidInput(
                f"{quoted(self.name)} has {_each(channels, 'channels')}.\nGive --channels 1 to "
                "mix each clip down to one."
            )
        most, lengths = max(channels), profile["samples"]
        most = before.channels if before and most == 1 and not self.channels else most
        is_fixed = lengths.low == lengths.high and (before is None or before.samples is not None)
        return Audio(self.name, min(rates), most, lengths.low if is_fixed else None, optional)

    def changes(self, profile: Profile, kind: Audio) -> Notes:
        is_widened = profile and kind.channels > 1 and 1 in profile["channels"]
        return {(CHANNELS_WIDENED, self.name): profile["channels"][1]} if is_widened else {}

    def needs_bytes(self, values: pa.Array, kind: Audio) -> bool:
        return bool(
            pc.any(pc.not_equal(pc.struct_field(values, "channels"), kind.channels)).as_py()
        )

    def encode(self, values: pa.Array, kind: Audio) -> list[pa.Array]:
        if not self.needs_bytes(values, kind):
            return [values]
        clips = values.to_pylist()
        for clip in (one for one in clips if one and one["channels"] != kind.channels):
            data = wav_of(stored_samples(clip["data"], 1).repeat(kind.channels, 1), clip["rate"])
            digest = xxhash.xxh3_64_intdigest(data)
            clip.update(data=data, size=len(data), channels=kind.channels, digest=digest)
        return [pa.array(clips, AUDIO)]


def _each(found: Mapping[int, Any], unit: str) -> str:
    some = sorted(found.items(), key=lambda item: (-item[1].count, item[0]))[:4]
    return "; ".join(
        f"{value:,} {unit} in {count_of(seen.count, 'clip')}, such as {seen.place}"
        for value, seen in some
    )


class AudioType(FeatureType):
    kinds = (Audio,)

    def declared(
        self,
        column: ColumnTally,
        detail: str,
        came: InferredType | None,
        before: InferredType | None,
    ) -> InferredType | None:
        if came and came.type in ("array", "grid"):
            raise InvalidInput(
                f"{type_flag(column.name)}audio: an array has no sample rate.\nIn a --transform, "
                "return it as shardsmith.Clip(samples, sample_rate)."
            )
        return None

    def encoder(self, column: TypedColumn) -> Encoder:
        wanted = column.audio
        return AudioEncoder(column.tally.name, (column.key,), wanted.sample_rate, wanted.channels)

    def misfits(self, values: pa.Array, kind: Audio) -> Mapping[int, str]:
        found = zip(*(pc.struct_field(values, f).to_pylist() for f in _FACTS), strict=True)
        return {
            row: Audio(kind.name, rate, channels, samples).describe()
            + (", and needs --sample_rate" if rate != kind.sample_rate else "")
            for row, (rate, channels, samples) in enumerate(found)
            if rate != kind.sample_rate
            or channels not in (1, kind.channels)
            or kind.samples not in (None, samples)
        }

    def measure(self, measurer: Measurer, values: pa.Array, kind: Audio) -> None:
        samples, peak, clipped = (to_numpy(values.field(f)) for f in ("samples", "peak", "clipped"))
        measurer.each("seconds", samples / kind.sample_rate)
        measurer.each("peak", peak)
        measurer.mark(SILENT, peak < _QUIET)
        measurer.mark(CLIPPED, clipped > _CLIPPED_SHARE)

    def meaning(self, kind: Audio) -> object:
        return kind.sample_rate

    def value_text(self, kind: Audio, value: Any) -> str:
        return f"{len(value) / kind.sample_rate:.2f} s, float32 {list(value.shape)}"
