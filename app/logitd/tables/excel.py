"""Reads a sheet of an `.xlsx` workbook."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import IO

import fastexcel
import numpy as np
import polars as pl

from logitd.errors import InvalidInputError, listed, quoted, suggestion
from logitd.notices import notice
from logitd.tables.frame import explaining
from logitd.tables.grid import GridTable
from logitd.tables.header import HEAD_ROWS, Line, find_header
from logitd.tables.reading import Reading
from logitd.tables.spelling import find_names

_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,12})""")
_BYTES_PER_CELL = 32


def read_excel(file: IO[bytes], reading: Reading) -> GridTable:
    """Read the sheet that the options name, or else the first that shows anything."""
    with explaining(".xlsx"):
        _check_size(file, reading)
        file.seek(0)
        book = fastexcel.read_excel(file.read())
        name, head = _choose_sheet(book, reading.options.sheet)
        rows = enumerate(head.iter_rows(), start=1)
        header = find_header([Line(number, number, [cell or "" for cell in row]) for number, row in rows], reading)
        columns = _columns(book, name, header.last_line) or head.clear().get_columns()
    table = GridTable.of_cells(columns, np.arange(len(columns[0])) + header.last_line + 1, header, reading)
    table.finish()
    if len(book.sheet_names) > 1 and reading.options.sheet is None:
        message = f"The sheet {quoted(name)} was read, of {listed(book.sheet_names)}; choose another with sheet."
        table.notices.append(notice("first_sheet", message))
    return table


def _choose_sheet(book: fastexcel.ExcelReader, asked: str | None) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if asked is not None:
        (index,) = find_names([asked], names)
        if index is None and not (asked.isdecimal() and len(asked) < 9 and 1 <= int(asked) <= len(names)):
            raise InvalidInputError(f"There is no sheet {quoted(asked)}; {suggestion(asked, names)}", "invalid_option")
        names = [names[int(asked) - 1 if index is None else index]]
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
        if sheet.width and (asked or sheet.visible == "visible"):
            return name, sheet.to_polars()
    raise InvalidInputError("The sheet is empty.", "empty_table")


def _columns(book: fastexcel.ExcelReader, name: str, skipped: int) -> list[pl.Series]:
    def load(dtypes: fastexcel.DTypeMap | None = None) -> list[pl.Series]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=skipped, schema_sample_rows=None, dtypes=dtypes)
        return sheet.to_polars().get_columns()

    columns = load()
    # Among text, the library writes a number with nine decimals, so such columns are read as numbers too.
    rounded = [i for i, c in enumerate(columns) if c.dtype == pl.String and c.str.contains(r"^-?\d+(\.\d+)?$").any()]
    for index, exact in enumerate(load(dict.fromkeys(rounded, "float")) if rounded else ()):
        if index in rounded:
            differs = (columns[index].cast(pl.Float64, strict=False) != exact).fill_null(value=False)
            columns[index] = exact.cast(pl.String).zip_with(differs, columns[index])
    return columns


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Inflate a member, in blocks that end between two tags. One that is longer than it declares fails its checksum."""
    with archive.open(member) as stream:
        rest = b""
        while block := stream.read(2**20):
            whole, _, tail = (rest + block).rpartition(b"<c ")
            yield whole if len(tail) < 2**20 else whole + tail
            rest = b"<c " + tail if len(tail) < 2**20 else b""
        yield rest


def _check_size(file: IO[bytes], reading: Reading) -> None:
    """The library holds a sheet as a full rectangle, with a copy of a shared string for each cell that uses it."""
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is a zip archive of something else; unpack it, or save it as .xlsx")
        reading.limit.check(sum(member.file_size for member in archive.infolist()))
        uses: Counter[bytes] = Counter()
        lengths: list[int] = []
        for member in archive.infolist():
            height = width = filled = 0
            for block in _blocks(archive, member):
                cells = _CELL.findall(block)
                height = max(height, *(int(row) for row in {row for _, row in cells}), 0)
                width = max(width, *(_column_number(column) for column in {column for column, _ in cells}), 0)
                filled += len(cells)
                uses.update(_SHARED_CELL.findall(block))
            if member.filename.startswith("xl/worksheets/") and height * width > 20 * filled + 2**22:
                raise ValueError(
                    f"a few cells are spread over {height:,} rows and {width:,} columns; clear the far ones"
                )
            reading.limit.check(height * width * _BYTES_PER_CELL / 4)
            if member.filename.lower().endswith("sharedstrings.xml"):
                lengths = [len(entry) for entry in archive.read(member).split(b"si>")[1::2]]
        reading.limit.check(sum(lengths[int(at)] * times for at, times in uses.items() if int(at) < len(lengths)))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - 64, letters.upper(), 0)
