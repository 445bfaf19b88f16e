"""Decodes an audio file, and brings it to the stored form: 16 bits, at the rate that is asked."""

import io
from typing import NamedTuple

import numpy as np

from schemas.impostors import HEAD_BYTES, impostor
from schemas.wav import FULL_SCALE, Samples

from ..core.errors import Reject
from ..parsing.clips import check_clip
from .audio_frames import check_flac, checked, damaged_clip

_FORMS = ("WAV", "WAVEX", "RF64", "FLAC", "MP3", "OGG")
_DEEP = {
    "PCM_24": "24-bit",
    "PCM_32": "32-bit",
    "FLOAT": "floating-point",
    "DOUBLE": "floating-point",
}
_LOUDEST = 8  # times full scale; lossy formats overshoot a little, and other units by far
_UNKNOWN_FORMAT, _UNKNOWN_LENGTH = 1, 2**63 - 1  # as libsndfile says them
_BLOCK = 1 << 16
_AT_THE_TOP = 0.999  # of full scale


class Sound(NamedTuple):
    samples: Samples  # int16
    rate: int
    form: str  # of the file, in lower case
    lost_depth: str  # what it had, if 16 bits do not hold that
    peak: float
    clipped: float  # the share of samples in runs at full scale


def read_sound(data: bytes, rate: int | None, channels: int | None) -> Sound:
    """With `channels` at 1, they are averaged."""
    samples, own_rate, form, subtype = _decoded(data, rate)
    if not np.isfinite(peak := float(max(samples.max(), -samples.min()))) or peak > _LOUDEST:
        raise Reject(
            "unsupported_audio",
            f"its samples reach {peak:g}, and should lie from -1 to 1. Scale them, or save them "
            "as an array.",
        )
    is_deep = subtype in _DEEP and not np.array_equal(_rounded(samples), samples * FULL_SCALE)
    clipped = 0.0
    if peak >= _AT_THE_TOP:  # one sample at the top is only a clip that was normalised
        top = np.abs(samples) >= _AT_THE_TOP
        clipped = np.count_nonzero(top[2:] & top[1:-1] & top[:-2]) / samples.size
    if peak > 1 and subtype in _DEEP:  # these are about to be
        clipped = max(clipped, np.count_nonzero(np.abs(samples) > 1) / samples.size)
    if channels == 1 != samples.shape[1]:
        samples = samples.mean(axis=1, keepdims=True, dtype=np.float32)
    if rate and rate != own_rate:
        import soxr

        if not len(samples := soxr.resample(samples, own_rate, rate)):
            raise damaged_clip("it is shorter than one sample")
    depth = _DEEP[subtype] if is_deep else ""
    stored = _rounded(samples)
    peak = max(int(stored.max()), -int(stored.min())) / FULL_SCALE
    return Sound(stored, rate or own_rate, form.lower(), depth, peak, clipped)


def _rounded(samples: Samples) -> Samples:
    scaled = np.rint(samples * np.float32(FULL_SCALE))
    whole: Samples = np.clip(scaled, -FULL_SCALE, FULL_SCALE - 1, out=scaled).astype(np.int16)
    return whole


def _decoded(data: bytes, new_rate: int | None) -> tuple[Samples, int, str, str]:
    import soundfile

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            return False  # or each read ends in a seek, which fails in a FLAC of unknown length

    if found := impostor(data[:HEAD_BYTES]):
        raise Reject("bad_audio", f"it is {found}.")
    other = Reject("unsupported_audio", "it is no WAV, FLAC, MP3 or OGG file. Convert it to one.")
    data, least = checked(data)
    try:
        with Stream(io.BytesIO(data)) as file:
            if file.format not in _FORMS or (file.format != "MP3" and "MPEG" in file.subtype):
                raise other
            stated = file.frames if file.frames < _UNKNOWN_LENGTH else 0
            growth, blocks, count = max(1, (new_rate or 0) / file.samplerate), [], 0
            check_clip(stated * growth, file.channels, file.samplerate)
            while len(block := file.read(stated + 1 if stated else _BLOCK, "float32", True)):
                blocks.append(block)
                check_clip((count := count + len(block)) * growth, file.channels, file.samplerate)
                stated = 0
            found_as = file.samplerate, file.format, file.subtype
            least = file.frames % _UNKNOWN_LENGTH if least is None else least
    except soundfile.LibsndfileError as error:
        if error.code == _UNKNOWN_FORMAT and data:
            raise other from None
        raise damaged_clip("it cannot be decoded") from None
    if not count or count < least:
        raise damaged_clip(f"only {count:,} of its samples can be read")
    check_flac(data, samples := blocks[0] if len(blocks) == 1 else np.concatenate(blocks))
    return samples, *found_as
