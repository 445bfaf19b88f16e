"""Lists a tar, and unpacks a compressed one to a plain one, whose members can be read in place."""

import io
import tarfile
from collections.abc import Iterator
from typing import Any, cast

import pyarrow as pa

from schemas.errors import escaped, quoted
from schemas.storage import InputChanged, Location

from ..errors import InvalidInput
from .index import Member, Sort, check_unpacked_size, damaged
from .names import member_path

# By its first bytes, since a browser may unpack a download and keep its name.
_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_BLOCK, _HEADER = 1 << 20, tarfile.BLOCKSIZE
_CHECKSUM = slice(148, 156)  # of a header


def compression_of(head: bytes) -> str | None:
    return next((name for start, name in _COMPRESSIONS.items() if head.startswith(start)), None)


def unpack(archive: Location, size: int, compression: str, copy: Location) -> None:
    with archive.open() as file, copy.writer(durable=False) as sink:
        stream, unpacked = pa.CompressedInputStream(file, compression), 0
        while True:
            try:
                block = stream.read(_BLOCK)
            except OSError as error:
                raise (error if error.errno else damaged(archive, error)) from None
            if not block:
                return
            check_unpacked_size(unpacked := unpacked + sink.write(block), size, archive)


def members(content: Location, archive: Location) -> Iterator[Member]:
    """`content` is the archive, or its unpacked copy."""
    with content.open() as raw:
        # On a store, reading through small members is quicker than a request for each header.
        file = io.BufferedReader(cast(Any, raw), 8 * _BLOCK) if content.is_remote else raw
        try:
            with tarfile.TarFile(fileobj=file, encoding="utf-8") as tar:
                while one := tar.next():
                    tar.members.clear()  # type: ignore[attr-defined]
                    if one.size < 0:
                        raise tarfile.ReadError("a member has a negative size")
                    yield _member(one, archive)
                file.seek(tar.offset)
        except InvalidInput:
            raise
        except (tarfile.TarError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            raise damaged(archive, error) from None
        # tarfile takes a damaged header, or none, for the end.
        if len(rest := file.read(_BLOCK)) < _HEADER:
            raise damaged(archive, "it has no end")
        while rest:
            if rest.strip(b"\0"):
                raise damaged(archive, "a damaged header, or a second tar, follows the last member")
            rest = file.read(_BLOCK)


def _member(one: tarfile.TarInfo, archive: Location) -> Member:
    path, sort = member_path(one.name), Sort.FILE if one.isreg() else Sort.LINK
    if one.isdir() or not path:
        path, sort = f"{path}/", Sort.FOLDER
    if one.issparse():
        raise InvalidInput(
            f"{escaped(archive.path)} holds {quoted(path, 200)} as a sparse file.\nUnpack it, or "
            "pack it again without --sparse."
        )
    size = one.size if sort == Sort.FILE else 0
    return Member(path, sort, one.offset_data, size, size, 0, one.chksum)


def read(content: Location, member: Member) -> bytes:
    """The member's bytes. A tar has no checksum of them, but its header shows that they are its."""
    block = content.read(member.offset - _HEADER, member.offset + member.size)
    if len(block) != _HEADER + member.size or not _is_header_of(member, block):
        raise InputChanged(content.path)
    return block[_HEADER:]


def read_into(content: Location, member: Member, buffer: memoryview) -> None:
    """As `read`, with no copy."""
    header = bytearray(_HEADER)
    content.read_into([(member.offset - _HEADER, memoryview(header)), (member.offset, buffer)])
    if not _is_header_of(member, header):
        raise InputChanged(content.path)


def _is_header_of(member: Member, block: bytes | bytearray) -> bool:
    return block[_CHECKSUM].partition(b"\0")[0].strip().lstrip(b"0") == b"%o" % member.checksum
