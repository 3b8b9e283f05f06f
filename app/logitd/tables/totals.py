"""Recognises a last row that is a total of the others."""

import re

import numpy as np
import polars as pl

from logitd.errors import InvalidInputError
from logitd.tables.frame import FrameTable
from logitd.tables.header import looks_numeric
from logitd.tables.numerals import read_numerals

_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|totaal|totale|sum|summe|gesamt)\b.{0,20}", re.IGNORECASE)


def refuse_totals(table: FrameTable) -> None:
    """Any two signs are enough: a label such as Total, an empty cell, a sum. Unlabelled, it takes two sums."""
    if table.height < 3:
        return
    last = [(column, column[-1]) for column in table.columns]
    labelled = any(_TOTAL.fullmatch(str(cell).strip()) and (column == cell).sum() == 1 for column, cell in last)
    has_gaps = any(cell is None or not str(cell).strip() for _, cell in last)
    sums = sum(map(_ends_in_sum, table.columns)) if labelled != has_gaps else 0
    if (labelled and (has_gaps or sums)) or sums >= 2:
        line = table.line_of(table.height - 1)
        raise InvalidInputError(
            f"Line {line} is a row of totals, not data; remove it, or drop it with skip_lines={line}.", "totals_row"
        )


def _ends_in_sum(column: pl.Series) -> bool:
    """Whether the last number is the sum of at least three others."""
    if column.dtype == pl.String and looks_numeric((column[-1] or "").strip()):
        column = read_numerals(column, None, lambda cell: "point").values
    if not column.dtype.is_numeric():
        return False
    values = column.cast(pl.Float64).to_numpy()
    with np.errstate(all="ignore"):
        above = np.nansum(values[:-1])
        return bool(np.count_nonzero(values[:-1] > 0) >= 3 and abs(values[-1] - above) < 1e-3 * abs(above))
