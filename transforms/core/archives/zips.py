"""Lists a zip, and reads one member at a time from where it lies."""

import contextlib
import errno
import lzma
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, BinaryIO

import deflate

from schemas.errors import escaped, quoted
from schemas.storage import Location

from ..errors import InvalidInput
from .index import Member, Sort, check_count, check_unpacked_size, damaged
from .names import member_path

_HEADER = struct.Struct("<4s22xHH")  # a member's own, with the lengths of its name and extra field
_USUAL_EXTRA = 128  # bytes; with more, a member takes a second read
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED, _UTF8 = 0x1, 0x800
_END_BYTES = 66 << 10  # hold the records that close a zip, and its comment
_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, deflate.DeflateError, lzma.LZMAError),
    *(struct.error, EOFError, UnicodeError, NotImplementedError, OSError),
)


def members(archive: Location, size: int) -> Iterator[Member]:
    end = archive.read(max(0, size - _END_BYTES), size)
    if (at := end.rfind(b"PK\x06\x06")) >= 0 and end[at + 56 :].startswith(b"PK\x06\x07"):
        check_count(int.from_bytes(end[at + 32 : at + 40], "little"), archive)
    with explained(archive), archive.open() as file, zipfile.ZipFile(file) as opened:
        listed = opened.infolist()
    check_unpacked_size(sum(one.file_size for one in listed), size, archive)
    for one in listed:
        if not 0 <= one.header_offset <= size - one.compress_size:
            raise damaged(archive, f"{quoted(one.filename)} lies outside it")
        # macOS writes UTF-8 and does not say so. Other bytes stay as they would on a disk.
        name = one.filename
        if not one.flag_bits & _UTF8 and name == one.orig_filename:
            name = name.encode("cp437").decode(errors="surrogateescape")
        path, sort = member_path(name := name.replace("\\", "/")), Sort.FILE
        if name.endswith("/") or not path:
            path, sort = f"{path}/", Sort.FOLDER
        elif stat.S_ISLNK(one.external_attr >> 16):
            sort = Sort.LINK
        else:
            _require_readable(one, archive)
        sizes = one.file_size, one.compress_size
        yield Member(path, sort, one.header_offset, *sizes, one.compress_type, one.CRC)


def _require_readable(one: zipfile.ZipInfo, archive: Location) -> None:
    if one.flag_bits & _ENCRYPTED:
        raise InvalidInput(
            f"{escaped(archive.path)} needs a password.\nUnpack it, and give the folder."
        )
    if one.compress_type not in _METHODS:
        method = zipfile.compressor_names.get(one.compress_type, one.compress_type)  # type: ignore[attr-defined]
        raise InvalidInput(
            f"{escaped(archive.path)} is compressed by the method {method}, which Shardsmith "
            "cannot read.\nUnpack it, and give the folder."
        )


def read(archive: Location, member: Member) -> bytes:
    """The member's bytes, checked."""
    if member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with explained(archive), archive.open() as file:
            data = stream(file, member).read()
    else:  # in one request
        start, size = member.offset, member.stored_size
        guess = _HEADER.size + len(member.path) * 3 + _USUAL_EXTRA
        block = archive.read(start, start + guess + size)
        with explained(archive):
            if (at := _header_size(block)) > guess:
                block = archive.read(start, start + at + size)
            stored = memoryview(block)[at : at + size]
            is_packed = member.method and member.size
            # libdeflate takes a quarter less time than zlib, for photos.
            data = bytes(deflate.deflate_decompress(stored, member.size) if is_packed else stored)
            data = data if member.size else b""
    if len(data) != member.size or deflate.crc32(data) != member.checksum:
        raise damaged(archive, f"{quoted(member.path, 200)} fails its checksum")
    return data


def stream(file: BinaryIO, member: Member) -> IO[bytes]:
    """Reads a member of this zip from its start, and checks it at its end."""
    file.seek(member.offset)
    file.seek(member.offset + _header_size(file.read(_HEADER.size)))
    info = zipfile.ZipInfo(member.path)
    info.compress_type, info.CRC = member.method, member.checksum
    info.file_size, info.compress_size = member.size, member.stored_size
    return zipfile.ZipExtFile(file, "r", info)  # type: ignore[return-value]


def data_offset(archive: Location, member: Member) -> int:
    with explained(archive):
        header = archive.read(member.offset, member.offset + _HEADER.size)
        return member.offset + _header_size(header)


def _header_size(block: bytes) -> int:
    signature, name, extra = _HEADER.unpack_from(block)
    if signature != b"PK\x03\x04":
        raise zipfile.BadZipFile("a member is not where its list says")
    return int(_HEADER.size + name + extra)


@contextlib.contextmanager
def explained(archive: Location) -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        # zipfile calls a file damaged if the storage fails, and bz2 calls damage an OSError.
        for cause in (error, error.__context__):
            if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
                raise cause from None
        raise damaged(archive, error) from None
