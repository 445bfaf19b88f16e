"""Finds audio files that are cut off or have holes. libsndfile reads what is left of them."""

import hashlib
import itertools
import re
import struct
import zlib

import numpy as np

from schemas.wav import Samples

from ..core.errors import Reject

_UNKNOWN_SIZES = 0x7FFF0000  # from here on, a WAV's size says that it was written to a pipe
# Of MP3's layer 3, by whether it is MPEG-1: each bit rate in kbit/s, and the samples in a frame.
_BIT_RATES = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]")
_XING = re.compile(rb"(?s)(?:Xing...|Info...|VBRI.{9}).(....)")  # with the count of frames
_TAG = re.compile(rb"\0?((?!RIFF)[ -~]{4}|ID3|TAG)")  # what may follow a WAV's samples
_PADDING = 512  # bytes, that some writers add
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_PAGE = struct.Struct("<4sxB8xII4sB")  # of OGG: its flags, stream, number, CRC and segments
_LAST_PAGE = 4
_TRIMMED_FRAMES = 4  # an MP3's own header, and what its encoder added at both ends


def damaged_clip(detail: object) -> Reject:
    return Reject("bad_audio", f"the clip is damaged ({detail}). Replace or remove it.")


def checked(data: bytes) -> tuple[bytes, int | None]:
    """The file for libsndfile, and the least samples that it must give if its header cannot say.

    Raises if it is plainly damaged.
    """
    if data.startswith(b"OggS"):
        _check_ogg(data)
        return data, 0
    if data.startswith(b"fLaC") and data[-128:-125] == b"TAG":  # which its decoder stumbles on
        return data[:-128], None
    if data.startswith(b"RIFF"):
        _check_wav(data)
    elif data.startswith(b"RF64") and int.from_bytes(data[20:28], "little") + 8 > len(data):
        raise damaged_clip("it is cut off")
    at = 0
    while data.startswith(b"ID3", at):
        at += 10 + sum(byte << 7 * place for place, byte in enumerate(data[at + 9 : at + 5 : -1]))
    found = _FRAME.match(data, len(data) - len(data[at:].lstrip(b"\0")))
    return _checked_mp3(data, found.start()) if found else (data, None)


def check_flac(data: bytes, samples: Samples) -> None:
    """libsndfile fills a lost frame with zeros. The header's MD5 of the samples shows that."""
    if data.startswith(b"fLaC") and any(stated := data[26:42]):
        bits = (int.from_bytes(data[20:22]) >> 4 & 31) + 1
        whole = (samples * np.float32(1 << bits - 1)).astype("<i4").view(np.uint8).reshape(-1, 4)
        found = hashlib.md5(whole[:, : -(-bits // 8)].tobytes(), usedforsecurity=False)
        if bits <= 24 and found.digest() != stated:  # float32 holds no more
            raise damaged_clip("its samples fail their checksum")


def _check_wav(data: bytes) -> None:
    at = 12
    while at + 8 <= len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        if data[at : at + 4] == b"data":
            rest = len(data) - at - 8 - size
            if rest < 0 and size < _UNKNOWN_SIZES:
                raise damaged_clip(f"it is cut off, {-rest:,} bytes too soon")
            if size and rest > _PADDING and not _TAG.match(data, at + 8 + size):
                raise damaged_clip(f"its header leaves out the last {rest:,} bytes")
            return
        at += 8 + size + size % 2


def _check_ogg(data: bytes) -> None:
    if data.startswith(b"\x7fFLAC", 28):
        raise Reject("unsupported_audio", "it is FLAC within OGG. Convert it to plain FLAC.")
    at, first, mirrored = 0, None, data.translate(_MIRRORED)
    for number in itertools.count():
        if at + _PAGE.size > len(data):
            raise damaged_clip("it is cut off, or its last page has no mark")
        mark, flags, stream, own, checksum, segments = _PAGE.unpack_from(data, at)
        first = first or (stream, own)
        if mark != b"OggS" or (stream, own - number) != first:
            raise damaged_clip("a part is missing, or it holds several streams")
        end = at + _PAGE.size + segments + sum(data[at + _PAGE.size : at + _PAGE.size + segments])
        # OGG's CRC is zlib's with each byte's bits in the other order, and with no inversions.
        page = mirrored[at : at + 22] + bytes(4) + mirrored[at + 26 : end]
        found = (zlib.crc32(page, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(_MIRRORED)
        if found != checksum:
            raise damaged_clip("it is cut off" if end > len(data) else "a page fails its checksum")
        at = end
        if flags & _LAST_PAGE:
            break
    if data.startswith(b"OggS", at):
        raise Reject("unsupported_audio", "it holds several clips in a row. Save it as one.")


def _checked_mp3(data: bytes, start: int) -> tuple[bytes, int]:
    """Counts the frames. Only a header of Xing's says how many there should be."""
    at, frames, sizes = start, 0, set()
    while size := _frame_size(data, at):
        sizes.add(data[at + 2] >> 4)
        at, frames = at + size, frames + 1
    if at > len(data):
        raise damaged_clip("it is cut off")
    for found in _FRAME.finditer(data, at):  # after the last frame come only tags
        after = found.start()
        for _ in range(3):
            after += _frame_size(data, after) or len(data)
        if _frame_size(data, after):
            raise damaged_clip(f"it has a hole at byte {at:,}")
    is_first_version, is_mono = data[start + 1] & 8, data[start + 3 : start + 4] >= b"\xc0"
    if counted := _XING.search(data, start, start + 48):
        frames = max(frames, int.from_bytes(counted[1]))
    elif len(sizes) > 1:  # libsndfile would guess its length from the first frame, and stop there
        head = bytes([0xFF, data[start + 1] | 1, data[start + 2] & 0x0C | 0xE0, data[start + 3]])
        side = (17 if is_mono else 32) if is_first_version else (9 if is_mono else 17)
        xing = head + bytes(side) + b"Xing\0\0\0\1" + frames.to_bytes(4)
        data = xing.ljust(_frame_size(head, 0), b"\0") + data[start:at]
    return data, (frames - _TRIMMED_FRAMES) * (1152 if is_first_version else 576)


def _frame_size(data: bytes, at: int) -> int:
    """0 if no frame of layer 3 starts here."""
    if not _FRAME.match(data, at) or (rate := data[at + 2] >> 2 & 3) == 3:
        return 0
    version, bits = data[at + 1] >> 3 & 3, data[at + 2]
    per_second = _BIT_RATES[version == 3][bits >> 4] * 125
    return (1152 if version == 3 else 576) * per_second // _RATES[version][rate] + (bits >> 1 & 1)
