"""Opens a workbook with calamine, and gives a sheet's rows of values.

calamine gives an error cell as an empty one, and holds a sheet's whole rectangle in memory. So a
workbook of XML is first searched for errors, and for cells that lie too far out.
"""

import contextlib
import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from schemas.errors import escaped
from schemas.impostors import HEAD_BYTES

from ...core import limits
from ...core.errors import InvalidInput
from ...core.suffixes import suffix_of
from ..source import InputFile, refuse_impostor
from ..text import reading

NOT_CALCULATED = "\ufdd0"  # stands for a formula that has no value. It is no character of any text

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BLOCK, _OVERLAP = 4 << 20, 16 << 10  # a formula has at most 8,192 characters
_DURATION = re.compile(r"(-?)PT([0-9]{1,9})H([0-9]{1,2})M([0-9]{1,2}(?:\.[0-9]+)?)S")
_FILLED = re.compile(rb"""<(?:\w+:)?c\b[^>]*?\br=["']([A-Z]+)([0-9]+)["'][^>/]*>""")
# What calamine would read as empty, and the same as text.
_AS_TEXT = {
    re.compile(rb"""( t=["'])e(?=["'][^<>]*><(?:\w+:)?[fv])"""): rb"\1str",
    re.compile(rb'office:string-value=""([^<>]*) calcext:value-type="error"'): rb"\1",
    re.compile(
        rb'<c (r="\w+"(?: s="\d+")?)(?: t="n")?><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
    ): b'<c \\1 t="str"><v>%b</v></c>' % NOT_CALCULATED.encode(),
}

Rows = list[list[Any]]


class Book:
    def __init__(self, file: InputFile) -> None:
        import python_calamine as calamine

        self._source, self._is_ods = file.source, suffix_of(file.path) == ".ods"
        with reading(file):
            self._data = file.location.read()
        refuse_impostor(self._data[:HEAD_BYTES], file.source)
        if not self._data.startswith((_ZIP, _OLE)):
            raise InvalidInput(
                f"{file.source} is named like a workbook, and is none.\nIf it is text, end its "
                "name in .csv. If not, open it and save it as .xlsx."
            )
        with self._explained():
            data = _checked(self._data, file.source) if self._data[:4] == _ZIP else self._data
            self._book = calamine.load_workbook(io.BytesIO(data))
        sheets = [
            s for s in self._book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        self.names = [sheet.name for sheet in sheets]
        self.hidden = {s.name for s in sheets if s.visible != calamine.SheetVisibleEnum.Visible}

    def rows(self, name: str, most: int | None = None) -> Rows:
        """From A1 on, and all equally long. An empty cell is ""."""
        with self._explained():
            sheet = self._book.get_sheet_by_name(name)
            rows: Rows = sheet.to_python(False, most and most + (sheet.start or (0,))[0])
            if most is None and self._data.startswith(_OLE) and any("" in row for row in rows):
                return _with_errors(rows, self._data, name)
            return _with_durations(rows) if self._is_ods else rows

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (InvalidInput, KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # a panic in Rust is no Exception
            encrypted = "EncryptedPackage".encode("utf-16-le") in self._data
            if encrypted or type(error).__name__ == "PasswordError":
                problem = "needs a password.\nOpen it, and save it without one."
            else:
                detail = escaped(str(error))[:200]
                problem = f"is a damaged workbook ({detail}).\nOpen it, and save it again."
            raise InvalidInput(f"{self._source} {problem}") from None


def column_number(letters: str) -> int:
    """A gives 1, and AA 27."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _checked(data: bytes, source: str) -> bytes:
    """The workbook, with its error cells as text."""
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        if sum(one.file_size for one in book.infolist()) > limits.most_unpacked(len(data)):
            raise InvalidInput(
                f"{source} unpacks to over {limits.MAX_UNPACKED_RATIO} times its size.\nExport "
                "the table as CSV."
            )
        changed = set()
        for name in book.namelist():
            if name == "content.xml" or re.search(r"sheet[^/]*\.xml\Z", name, re.IGNORECASE):
                with book.open(name) as sheet:
                    changed |= {name} if _search(sheet, source) else set()
        if not changed:
            return data
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as patched:
            for name in dict.fromkeys(book.namelist()):
                content = book.read(name)
                for pattern, as_text in _AS_TEXT.items() if name in changed else ():
                    content = pattern.sub(as_text, content)
                patched.writestr(name, content)
        return copy.getvalue()


def _search(sheet: IO[bytes], source: str) -> bool:
    """Whether the sheet has cells to change. Raises if it is too large."""
    width, height, found, block = 0, 0, False, b""
    while more := sheet.read(_BLOCK):
        block = block[-_OVERLAP:] + more
        if cells := _FILLED.findall(block):
            columns, rows = map(set, zip(*cells, strict=True))
            width = max(width, *(column_number(letters[:8].decode()) for letters in columns))
            height = max(height, *(int(row[:12]) for row in rows))
        if width * height > limits.MAX_SHEET_CELLS:
            raise InvalidInput(
                f"{source} has a sheet whose cells span {height:,} rows and {width:,} columns, "
                f"which is over {limits.MAX_SHEET_CELLS:,}.\nDelete any stray cell far from the "
                "table, or export the table as CSV."
            )
        found = found or any(pattern.search(block) for pattern in _AS_TEXT)
    return found


def _with_durations(rows: Rows) -> Rows:
    """calamine leaves a duration of a day or more as OpenDocument spells it."""
    for row in rows:
        for place, value in enumerate(row):
            if isinstance(value, str) and (found := _DURATION.fullmatch(value)):
                hours, minutes, seconds = (float(found[1] + part) for part in found.groups()[1:])
                row[place] = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return rows


def column_letters(number: int) -> str:
    return column_letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""


def _with_errors(rows: Rows, data: bytes, name: str) -> Rows:
    """The rows of an `.xls` sheet, with its error cells as text."""
    import xlrd

    book = xlrd.open_workbook(file_contents=data, on_demand=True, logfile=io.StringIO())
    sheet = book.sheet_by_name(name)
    for number in range(min(len(rows), sheet.nrows)):
        for place, sort in enumerate(sheet.row_types(number)[: len(rows[number])]):
            if sort == xlrd.XL_CELL_ERROR:
                code = sheet.cell_value(number, place)
                rows[number][place] = xlrd.error_text_from_code.get(code, "#VALUE!")
    return rows
