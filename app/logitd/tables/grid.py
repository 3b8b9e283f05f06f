"""A table from a sheet or a text file: cells under a header, with empty rows and columns and perhaps a total."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from logitd.arrays import Indices, Mask
from logitd.errors import InvalidInputError
from logitd.notices import notice
from logitd.tables.frame import FrameTable
from logitd.tables.header import Header
from logitd.tables.reading import Reading

_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|totaal|totale|sum|summe|gesamt)\b.{0,20}", re.IGNORECASE)


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _empty_rows(columns: Sequence[pl.Series]) -> Mask:
    if len(columns) == 1:
        # Writers put a lone missing value in quotes, to tell it from an empty line.
        return np.asarray((_blank(columns[0]) & (columns[0].cast(pl.String) != "").fill_null(value=True)).to_numpy())
    empty = np.ones(len(columns[0]), dtype=bool)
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
        dropped = _empty_rows(columns) | np.isin(lines, reading.options.skip_lines)
        notices = list(header.notices)
        if dropped.any():
            columns, inside = [column.filter(~dropped) for column in columns], lines[dropped]
            lines = lines[~dropped]
            inside = np.setdiff1d(
                inside[(inside > lines.min(initial=2**62)) & (inside < lines.max(initial=0))],
                reading.options.skip_lines,
            )
            if len(inside) and reading.wanted is not None:
                message = f"Empty rows get no score: {len(inside):,} skipped, the first on line {inside[0]}."
                notices.append(notice("empty_rows", message))
        names = header.names or [""] * len(columns)
        by_position = header.names is None and reading.wanted and len(columns) == len(reading.wanted.entries)
        # The first rows decide, so that every piece of a file has the same columns.
        spare = [
            at
            for at, name in enumerate(names)
            if not (name or by_position or any(row[at : at + 1] not in ([], [""]) for row in header.sample))
        ]
        kept = [at for at in range(len(names)) if at not in spare or not _blank(columns[at]).all()]
        table = cls([columns[at] for at in kept], header.names and [names[at] for at in kept], reading.options.decimal)
        table.lines, table.notices = lines, notices
        return table

    def finish(self) -> None:
        """Refuse a last row that is a total of the others."""
        if self.height < 3 or self.lines is None:
            return
        last = [column[-1] for column in self.columns]
        labels = [at for at, cell in enumerate(last) if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())]
        labelled = any((self.columns[at] == last[at]).sum() == 1 for at in labels)
        gaps = sum(cell is None or not str(cell).strip() for cell in last)
        if (labelled or gaps) and self._sums(last) >= (2 if not labelled else 0 if gaps else 1):
            line = int(self.lines[-1])
            raise InvalidInputError(
                f"Line {line} is a row of totals, not data; remove it, or drop it with skip_lines={line}.", "totals_row"
            )

    def _sums(self, last: list[object]) -> int:
        """Count the columns whose last number is the sum of at least three others."""
        count = 0
        for column, cell in zip(self.columns, last, strict=True):
            if cell is None or not (column.dtype.is_numeric() or re.fullmatch(r"[\d\s.,+-]+", str(cell))):
                continue
            text_free = column if column.dtype.is_numeric() else column.str.strip_chars().str.replace(",", ".")
            values = text_free.cast(pl.Float64, strict=False).to_numpy()
            above = np.nansum(values[:-1])
            count += bool(np.count_nonzero(values[:-1] > 0) >= 3 and abs(values[-1] - above) <= 1e-3 * abs(above))
        return count
