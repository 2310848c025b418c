"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from urlpulse.lists.columns import NoSuchColumn, listed
from urlpulse.lists.limits import MIB, most_unpacked
from urlpulse.lists.rows import Findings, Reading, Remark
from urlpulse.lists.table import Cells, Table
from urlpulse.model.errors import BadInput
from urlpulse.model.text import printable

_EXCEL_ROWS = 1_048_576


def read_workbook(file: IO[bytes], reading: Reading) -> Findings:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which do not matter
    try:
        _check_archive(file)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield from _first_table(_sheets(book.worksheets, reading.sheet), reading.column)
    except BadInput:
        raise
    except Exception:  # openpyxl lets through whatever zipfile and the XML parser raise
        raise BadInput("is not an xlsx workbook, or is damaged or half written") from None


def _check_archive(file: IO[bytes]) -> None:
    limit = most_unpacked(file.seek(0, io.SEEK_END))
    with zipfile.ZipFile(file) as archive:
        # zipfile reads no further than the size that a member declares.
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise BadInput(f"unpacks to more than {limit // MIB:,} MiB, too much for its size")
        if "[Content_Types].xml" not in archive.namelist():
            raise BadInput("is a zip archive but no xlsx workbook; unpack it, or save it as xlsx or CSV")


def _sheets(sheets: list[Any], wanted: str | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if sheet.title.lower() == wanted.lower()]:
        return named
    raise BadInput(f"has no sheet '{printable(wanted, 40)}'; it has {listed([s.title for s in sheets])}")


def _first_table(sheets: list[Any], column: str | None) -> Findings:
    tables: dict[str, Table] = {}
    lacking = None
    for sheet in sheets:
        try:
            table = Table(_cells(sheet), column)
        except NoSuchColumn as error:
            lacking = lacking or error
        except BadInput:
            if not tables:
                raise
            tables[sheet.title] = table
        else:
            if table.url_column is not None:
                tables[sheet.title] = table
    if lacking and not tables:
        raise lacking
    for position, (title, table) in enumerate(tables.items()):
        if position == 0:
            yield from table.findings()
        else:
            yield Remark(f"sheet '{title}'", "has URLs too, but was not read; choose it with --sheet")


def _cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # many programs declare a wrong size
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _EXCEL_ROWS:
            raise BadInput(f"has more than {_EXCEL_ROWS:,} rows in a sheet")
        if values:
            yield f"row {number}", ["" if value is None else str(value) for value in values]
