"""A table from a sheet or a text file: cells under a header, with empty rows and columns."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from logitd.arrays import Indices, Mask
from logitd.notices import Notice, notice
from logitd.tables.frame import FrameTable
from logitd.tables.header import Header
from logitd.tables.reading import Reading


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _empty_rows(columns: Sequence[pl.Series]) -> Mask:
    if len(columns) == 1:
        # Writers put a lone missing value in quotes, to tell it from an empty line.
        return np.asarray((_blank(columns[0]) & (columns[0].cast(pl.String) != "").fill_null(value=True)).to_numpy())
    empty = np.ones(len(columns[0]), dtype=bool)
    # The cheapest columns come first, and usually settle it.
    for column in sorted(columns, key=lambda column: (column.dtype == pl.String, column.null_count())):
        empty &= _blank(column).to_numpy()
        if not empty.any():
            break
    return empty


class GridTable(FrameTable):
    """Cells whose types have to be inferred, since people type numbers as text."""

    typed_on_purpose = False

    @classmethod
    def of_cells(cls, columns: Sequence[pl.Series], lines: Indices, header: Header, reading: Reading) -> Self:
        """Drop empty rows, the lines that the options name, and columns that have neither a name nor a value."""
        skipped, empty = np.isin(lines, reading.options.skip_lines), _empty_rows(columns)
        notices = list(header.notices)
        if (dropped := skipped | empty).any():
            if reading.wanted is not None:
                notices += _unscored(lines[empty & ~skipped], lines[~dropped])
            columns, lines = [column.filter(~dropped) for column in columns], lines[~dropped]
        kept = _real_columns(columns, header, reading)
        table = cls([columns[at] for at in kept], header.names and [header.names[at] for at in kept])
        table.lines, table.notices = lines, notices
        return table


def _unscored(empty_lines: Indices, data_lines: Indices) -> list[Notice]:
    """Empty rows between others matter to someone who pastes the scores beside the file."""
    inside = empty_lines[(empty_lines > data_lines.min(initial=2**62)) & (empty_lines < data_lines.max(initial=0))]
    if not len(inside):
        return []
    return [notice("empty_rows", f"Empty rows get no score: {len(inside):,} skipped, the first on line {inside[0]}.")]


def _real_columns(columns: Sequence[pl.Series], header: Header, reading: Reading) -> list[int]:
    if header.names is None and reading.wanted and len(columns) == len(reading.wanted.entries):
        return list(range(len(columns)))
    # A value in the file's first rows counts for every piece, so that all have the same columns.
    return [
        at
        for at, name in enumerate(header.names or [""] * len(columns))
        if name or any(any(row[at : at + 1]) for row in header.sample) or not _blank(columns[at]).all()
    ]
