"""Reads CSV."""

from typing import IO

import polars as pl

from logitd.errors import InvalidInputError
from logitd.tables.frame import FrameTable
from logitd.tables.matrix import number_label
from logitd.tables.spelling import loose
from logitd.tables.table import Label


class DelimitedTable(FrameTable):
    """Columns of text, whose types have to be inferred."""

    def line_of(self, row: int) -> int:
        return row + 2

    def _quoted_on_purpose(self, values: pl.Series) -> bool:
        return False

    def label(self, column: int, text: str) -> Label:
        if loose(text) in ("true", "false"):
            return loose(text) == "true"
        return number_label(text) if self.kind(column, strict=False) == "number" else text


def read_delimited(file: IO[bytes]) -> DelimitedTable:
    """Read a CSV file that has a header."""
    try:
        frame = pl.read_csv(file, has_header=False, infer_schema=False, raise_if_empty=True)
    except pl.exceptions.PolarsError as error:
        raise InvalidInputError(f"The table is not valid CSV: {str(error).splitlines()[0]}.", "invalid_table") from None
    return DelimitedTable(frame.slice(1).get_columns(), [(name or "").strip() for name in frame.row(0)])
