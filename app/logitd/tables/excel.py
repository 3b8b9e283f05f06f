"""Reads a sheet of an `.xlsx` workbook."""

import logging
from typing import IO, Literal

import fastexcel
import numpy as np
import polars as pl

from logitd.errors import InvalidInputError, listed, quoted, suggestion
from logitd.notices import notice
from logitd.tables.grid import GridTable
from logitd.tables.header import HEAD_ROWS, Line, find_header
from logitd.tables.numerals import MAY_BE_THOUSANDS
from logitd.tables.reading import Reading, explaining
from logitd.tables.spelling import find_names
from logitd.tables.totals import refuse_totals
from logitd.tables.workbook import checked_workbook

# It warns of every empty column.
logging.getLogger("fastexcel").setLevel(logging.ERROR)


def read_excel(file: IO[bytes], reading: Reading) -> GridTable:
    """Read the sheet that the options name, or else the first that shows a table."""
    with explaining(".xlsx"):
        book = fastexcel.read_excel(checked_workbook(file, reading.limit))
        name, head = _choose_sheet(book, reading.options.sheet)
        rows = enumerate(head.iter_rows(), start=1)
        header = find_header([Line(number, number, [cell or "" for cell in row]) for number, row in rows], reading)
        columns = _columns(book, name, header.last_line) or head.clear().get_columns()
    table = GridTable.of_cells(columns, np.arange(len(columns[0])) + header.last_line + 1, header, reading)
    refuse_totals(table)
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
    # One more zero keeps 1.234 from looking like thousands.
    return column.cast(pl.String).str.replace(f"^({MAY_BE_THOUSANDS})$", "${1}0").zip_with(column.is_not_null(), text)
