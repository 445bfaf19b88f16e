"""Makes workbooks from rows of values."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import xlwt
from odf import opendocument, table, text
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tests.archives import pack_members

ERRORS = ("#DIV/0!", "#N/A")


def workbook(name, sheets, since_1904=False):
    sheets = sheets if isinstance(sheets, dict) else {"Sheet1": sheets}
    Path(name).parent.mkdir(exist_ok=True)
    {"xlsx": _xlsx, "xls": _xls, "ods": _ods}[name.rpartition(".")[2]](name, sheets, since_1904)
    return name


def _xlsx(name, sheets, since_1904):
    book = openpyxl.Workbook()
    book.remove(book.active)
    if since_1904:
        book.epoch = CALENDAR_MAC_1904
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)


def _xls(name, sheets, since_1904):
    book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    book.dates_1904 = since_1904
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        for number, row in enumerate(rows):
            for place, value in enumerate(row):
                if value in ERRORS:
                    sheet.row(number).set_cell_error(place, {"#DIV/0!": 7, "#N/A": 42}[value])
                elif value is not None:
                    sheet.write(number, place, value, *[dated] * isinstance(value, datetime.date))
    book.save(name)


def _ods(name, sheets, since_1904):
    book = opendocument.OpenDocumentSpreadsheet()
    for title, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=title))
        for row in rows:
            sheet.addElement(cells := table.TableRow())
            for value in row or [None]:
                cells.addElement(_ods_cell(value))
    book.save(name)

    with zipfile.ZipFile(name) as packed:  # an error, as LibreOffice writes it
        members = {one: packed.read(one) for one in packed.namelist()}
    mark = b'office:string-value="" calcext:value-type="error"'
    members["content.xml"] = members["content.xml"].replace(b'office:string-value="!"', mark)
    Path(pack_members("stored.zip", members)).rename(name)


def _ods_cell(value):
    if isinstance(value, str):
        cell = table.TableCell(
            valuetype="string", **{"stringvalue": "!"} if value in ERRORS else {}
        )
        for line in value.split("\n"):
            cell.addElement(text.P(text=line))
        return cell
    if isinstance(value, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=str(value).lower())
    if isinstance(value, datetime.date):
        return table.TableCell(valuetype="date", datevalue=value.isoformat())
    return table.TableCell(**{} if value is None else {"valuetype": "float", "value": value})
