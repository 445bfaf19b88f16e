"""A table's file as UTF-8 bytes, and its lines."""

import codecs
import contextlib
import io
import re
import shutil
from collections.abc import Iterator

import pyarrow as pa

from schemas.storage import Location

from ..errors import InvalidInput
from ..suffixes import COMPRESSIONS, suffix_of
from .source import InputFile

_LINE_END = re.compile(rb"\r\n?|\n")


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


@contextlib.contextmanager
def reading(file: InputFile, encoding: str) -> Iterator[None]:
    """Words the errors that opening and decoding a table can give."""
    try:
        yield
    except UnicodeError as error:
        raise InvalidInput(
            f"{file.source} is not {encoding} text ({getattr(error, 'reason', error)}).\n"
            "Name its encoding with --encoding, such as cp1252, utf-16 or shift_jis."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise InvalidInput(f"{file.source} cannot be read: {error.strerror}.") from None


def copy_as_utf8(file: InputFile, encoding: str, copy: Location) -> None:
    """Decompresses and decodes a file that cannot be read in ranges as it is."""
    compression = COMPRESSIONS.get(suffix_of(file.path))
    with reading(file, encoding), file.location.open() as raw, copy.writer(durable=False) as sink:
        stream = pa.CompressedInputStream(raw, compression) if compression else raw
        text = io.TextIOWrapper(stream, encoding, newline="")
        try:
            shutil.copyfileobj(text, codecs.getwriter("utf-8")(sink), 1 << 20)
        except OSError as error:
            if error.errno or not compression:  # the disk's fault, not the file's
                raise
            raise InvalidInput(
                f"{file.source} is cut off or is not {compression} data ({error}).\n"
                "Fetch or compress it again."
            ) from None


def line_start(text: Location, offset: int, size: int) -> int:
    """The first start of a line at or after `offset`, or the end of the file."""
    if offset <= 0:
        return 0
    at, step = offset - 1, 1 << 14
    while at < size:
        block = text.read(at, at + step + 1)  # one more, to see the LF after a CR
        if (match := _LINE_END.search(block)) and match.start() < step:
            return at + match.end()
        at, step = at + step, min(step * 4, 1 << 24)
    return size


def head(data: bytes, offset: int) -> bytes:
    """The data up to the first start of a line at or after `offset`."""
    match = _LINE_END.search(data, offset - 1)
    return data[: match.end()] if match else data
