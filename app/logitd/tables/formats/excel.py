"""Reads a sheet of a workbook: `.xlsx`, `.xlsb`, `.xls` or `.ods`."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Literal

import fastexcel
import numpy as np
import polars as pl

from logitd.errors import InvalidInputError, InvalidOptionError, listed, quoted, suggestion
from logitd.tables.formats.grid import GridTable, refuse_totals
from logitd.tables.formats.header import HEAD_ROWS, Line, find_header
from logitd.tables.formats.workbooks import Merge, checked_workbook
from logitd.tables.frame import text_bytes
from logitd.tables.infer.numerals import MAY_BE_THOUSANDS
from logitd.tables.read import Reading, explaining
from logitd.tables.spelling import find_names
from logitd.warning import warning

# It warns of every empty column.
logging.getLogger("fastexcel").setLevel(logging.ERROR)
_ERROR = re.compile(r"Error\((\w+)\)")
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


def cell_bytes(file: IO[bytes], reading: Reading, room: float) -> None:
    """A workbook can only be read whole."""


def read(file: IO[bytes], reading: Reading) -> Iterator[GridTable]:
    """Read the sheet that the options name, or else the first that shows a table."""
    workbook = checked_workbook(file, reading.limit)
    with explaining(workbook.kind):
        book = fastexcel.read_excel(workbook.content)
        name, head = _choose_sheet(book, reading.options.sheet)
        rows = enumerate(head.iter_rows(), start=1)
        header = find_header([Line(number, number, [cell or "" for cell in row]) for number, row in rows], reading)
        columns = _columns(book, name, header.last_line) or head.clear().get_columns()
        if workbook.kind in (".xls", ".xlsb"):
            _restore_errors(columns, book, name, header.last_line)
        if merges := workbook.merges.get(name):
            # The library leaves out the empty columns on the left.
            left = book.load_sheet(name, header_row=None, n_rows=1).selected_columns[0].absolute_index
            _fill_merged(columns, merges, header.last_line, left)
            reading.limit.check(sum(map(text_bytes, columns)))
    table = GridTable.of_cells(columns, np.arange(len(columns[0])) + header.last_line + 1, header, reading)
    refuse_totals(table)
    table.sheets = list(dict.fromkeys([name, *book.sheet_names]))
    if len(book.sheet_names) > 1 and reading.options.sheet is None:
        message = f"The sheet {quoted(name)} was read, of {listed(book.sheet_names)}; choose another with sheet."
        table.warnings.append(warning("first_sheet", message))
    yield table


def _choose_sheet(book: fastexcel.ExcelReader, asked: str | None) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if asked is not None:
        (index,) = find_names([asked], names)
        if index is None and not (asked.isdecimal() and len(asked) < 9 and 1 <= int(asked) <= len(names)):
            raise InvalidOptionError(f"There is no sheet {quoted(asked)}; {suggestion(asked, names)}")
        names = [names[int(asked) - 1 if index is None else index]]
    heads = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
        if sheet.width and (asked or sheet.visible == "visible"):
            heads.append((name, head := sheet.to_polars()))
            # A cover sheet has a few lines of text, but no two columns with two cells each.
            if sum(column.count() > 1 for column in head) > 1:
                return name, head
    if not heads:
        raise InvalidInputError("The sheet is empty.", "empty_table")
    return heads[0]


def _columns(book: fastexcel.ExcelReader, name: str, skipped: int) -> list[pl.Series]:
    def load(dtype: Literal["string", "float"] | None) -> list[pl.Series]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=skipped, schema_sample_rows=None, dtypes=dtype)
        return sheet.to_polars().get_columns()

    columns = [_narrowed(column) for column in load(None)]
    # Among text, the library rounds a number to nine decimals.
    if any(column.dtype == pl.String and column.str.contains(r"^-?\d+(\.\d+)?$").any() for column in columns):
        columns = list(map(_unrounded, columns, load("float")))
    # Among anything else it takes NA or None for an empty cell, though they may be levels.
    if any(column.dtype != pl.String and column.null_count() for column in columns):
        columns = list(map(_with_words, columns, load("string")))
    return columns


def _narrowed(column: pl.Series) -> pl.Series:
    """A sheet has only floats and moments, but shows whole numbers and days."""
    if column.dtype not in (pl.Float64, pl.Datetime):
        return column
    narrow = column.cast(pl.Int64 if column.dtype == pl.Float64 else pl.Date, strict=False)
    return narrow if narrow.cast(column.dtype).equals(column) else column


def _unrounded(column: pl.Series, exact: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    differs = (column.cast(pl.Float64, strict=False) != exact).fill_null(value=False)
    return exact.cast(pl.String).zip_with(differs, column)


def _with_words(column: pl.Series, text: pl.Series) -> pl.Series:
    if column.null_count() <= text.null_count():
        return column
    return _as_text(column).zip_with(column.is_not_null(), text)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    # One more zero keeps 1.234 from looking like thousands.
    return column.cast(pl.String).str.replace(f"^({MAY_BE_THOUSANDS})$", "${1}0")


def _restore_errors(columns: list[pl.Series], book: fastexcel.ExcelReader, name: str, skipped: int) -> None:
    """The library reads `#DIV/0!` as an empty cell, which would pass for a missing value."""
    faults = book.load_sheet(name, header_row=None, skip_rows=skipped, dtypes="string").to_arrow_with_errors()[1]
    found: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for fault in faults.errors if faults else ():
        if error := _ERROR.search(fault.detail):
            row, at = fault.offset_position
            found[at][row] = _ERRORS.get(error[1], f"#{error[1].upper()}!")
    for at, cells in found.items():
        columns[at] = _as_text(columns[at]).scatter(list(cells), list(cells.values()))


def _fill_merged(columns: list[pl.Series], merges: list[Merge], top: int, left: int) -> None:
    """Give each cell of a merged range the value of its first. One that begins above the data is a heading."""
    height = len(columns[0])
    spans: defaultdict[tuple[int, int], list[range]] = defaultdict(list)
    for rows, across in merges:
        if top <= rows.start < top + height and across.start >= left:
            for at in range(across.start - left, min(across.stop - left, len(columns))):
                spans[across.start - left, at].append(rows)
    for (source, at), own in spans.items():
        origins = np.full(height, -1)
        for rows in own:
            origins[rows.start - top : rows.stop - top] = rows.start - top
        values, column = columns[source].gather(origins), columns[at]
        if values.dtype != column.dtype:
            values, column = _as_text(values), _as_text(column)
        columns[at] = values.zip_with(pl.Series(origins >= 0), column)
