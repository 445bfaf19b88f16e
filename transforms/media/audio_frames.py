"""Finds audio files that are cut off or have holes. libsndfile reads what is left of them."""

import re
import struct

from ..core.errors import Reject

_UNKNOWN_SIZES = 0x7FFF0000  # from here on, a WAV's size says that it was written to a pipe
# Of MP3's layer 3, by whether it is MPEG-1: each bit rate in kbit/s, and the samples in a frame.
_BIT_RATES = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]")
_PAGE = struct.Struct("<4sxB8xII4xB")  # of OGG: its flags, stream, number and count of segments
_LAST_PAGE = 4
_TRIMMED_FRAMES = 4  # an MP3's own header, and what its encoder added at both ends


def damaged_clip(detail: object) -> Reject:
    return Reject("bad_audio", f"the clip is damaged ({detail}). Replace or remove it.")


def least_samples(data: bytes, form: str, stated: int) -> int:
    """How many samples a whole decode gives at least. Raises if the file is plainly cut off."""
    if form == "MP3":
        return _in_mp3(data, stated)
    if form == "OGG":
        _check_ogg(data)
    elif data.startswith(b"RIFF"):
        _check_wav(data)
    elif data.startswith(b"RF64") and int.from_bytes(data[20:28], "little") + 8 > len(data):
        raise damaged_clip("it is cut off")
    return stated


def _check_wav(data: bytes) -> None:
    at = 12
    while at + 8 <= len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        if data[at : at + 4] == b"data":
            if len(data) - at - 8 < size < _UNKNOWN_SIZES:
                raise damaged_clip(f"it is cut off, {size + at + 8 - len(data):,} bytes too soon")
            return
        at += 8 + size + size % 2


def _check_ogg(data: bytes) -> None:
    at, first = 0, None
    for number in range(len(data)):
        if at + _PAGE.size > len(data):
            raise damaged_clip("it is cut off")
        mark, flags, stream, own, segments = _PAGE.unpack_from(data, at)
        first = first or (stream, own)
        if mark != b"OggS" or (stream, own - number) != first:
            raise damaged_clip("a part is missing, or it holds several streams")
        at += _PAGE.size + segments + sum(data[at + _PAGE.size : at + _PAGE.size + segments])
        if flags & _LAST_PAGE:
            break
    if at > len(data):
        raise damaged_clip("it is cut off")
    if data.startswith(b"OggS", at):
        raise Reject("unsupported_audio", "it holds several clips in a row. Save it as one.")


def _in_mp3(data: bytes, stated: int) -> int:
    """Counts the frames. Only a header of Xing's says how many there should be."""
    at = frames = each = 0
    while data.startswith(b"ID3", at):
        at += 10 + sum(byte << 7 * place for place, byte in enumerate(data[at + 9 : at + 5 : -1]))
    found = _FRAME.search(data, at)
    at = found.start() if found else len(data)
    has_count = bool(re.search(b"Xing|Info|VBRI", data[at : at + 44]))
    while size := _frame_size(data, at):
        each = 1152 if data[at + 1] & 8 else 576
        at, frames = at + size, frames + 1
    if at > len(data):
        raise damaged_clip("it is cut off")
    for found in _FRAME.finditer(data, at):  # after the last frame come only tags
        after = found.start()
        for _ in range(3):
            after += _frame_size(data, after) or len(data)
        if frames and _frame_size(data, after):
            raise damaged_clip(f"it has a hole at byte {at:,}")
    return max(frames * each, stated if has_count else 0) - _TRIMMED_FRAMES * each


def _frame_size(data: bytes, at: int) -> int:
    """0 if no frame of layer 3 starts here."""
    if not _FRAME.match(data, at) or (rate := data[at + 2] >> 2 & 3) == 3:
        return 0
    version, bits = data[at + 1] >> 3 & 3, data[at + 2]
    per_second = _BIT_RATES[version == 3][bits >> 4] * 125
    return (1152 if version == 3 else 576) * per_second // _RATES[version][rate] + (bits >> 1 & 1)
