"""A table held by Polars, from a file or from a frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from logitd.arrays import Array
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError
from logitd.parallel import map_blocks, row_blocks
from logitd.tables.matrix import number_label
from logitd.tables.numerals import Numerals, read_numerals
from logitd.tables.records import not_a_number
from logitd.tables.rows import Text
from logitd.tables.spelling import level_text, loose
from logitd.tables.table import Kind, Label, Table

_FEW_CODES = 10


class FrameTable(Table):
    """Columns that have types of their own, as in JSON or a frame."""

    def __init__(self, columns: Sequence[pl.Series], names: Sequence[str] | None) -> None:
        super().__init__(names, len(columns), len(columns[0]) if columns else 0)
        self.columns = list(columns)
        self._numerals: dict[int, Numerals] = {}

    def numerals(self, column: int) -> Numerals:
        """Try a text column as numbers."""
        if column not in self._numerals:
            self._numerals[column] = read_numerals(self.columns[column].cast(pl.String))
        return self._numerals[column]

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        dtype = self._series(column).dtype
        if dtype.is_numeric() or dtype == pl.Null:
            return "number"
        if dtype.is_temporal():
            return "date"
        return self._kind_of_text(column, strict) if dtype == pl.String else "category"

    def _kind_of_text(self, column: int, strict: bool) -> Kind:
        numerals = self.numerals(column)
        if strict and numerals.has_stray_words():
            raise self._not_numbers([column], "; correct it, or name the column in categorical or ignore")
        if numerals.words.len() or numerals.are_codes():
            return "category"
        return "category" if self._quoted_on_purpose(numerals.values) else "number"

    def _quoted_on_purpose(self, values: pl.Series) -> bool:
        """A few whole numbers that their source typed as text are codes."""
        return 0 < values.drop_nulls().n_unique() <= _FEW_CODES and bool((values == values.round()).all())

    def _series(self, column: int) -> pl.Series:
        series = self.columns[column]
        if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
            raise InvalidCellsError([BadCell(0, self.names[column], "a cell must be a number, text or null")])
        return series

    def _not_numbers(self, columns: Sequence[int], advice: str = "") -> InvalidCellsError:
        return InvalidCellsError(
            BadCell(row, self.names[column], not_a_number(self.columns[column][row]) + advice)
            for column in columns
            for row in self.numerals(column).words.head(LISTED_CELLS)
        )

    def numbers(self, columns: Sequence[int]) -> Array:
        textual = [column for column in columns if not self._series(column).dtype.is_numeric()]
        if faulty := [column for column in textual if self.numerals(column).words.len()]:
            raise self._not_numbers(faulty)
        series = {column: self.columns[column] for column in columns} | {c: self.numerals(c).values for c in textual}
        block = np.empty((self.height, len(columns)))

        def fill(rows: slice) -> None:
            # Stacking and then transposing a block in cache is several times faster than writing down each column.
            block[rows] = np.array([array[rows] for array in arrays]).T

        arrays = [
            (s.cast(pl.Float64) if s.dtype.is_decimal() else s).to_numpy() for s in map(series.__getitem__, columns)
        ]
        if arrays:
            list(map_blocks(fill, row_blocks(self.height, 8 * len(columns))))
        return block

    def text(self, column: int) -> Text:
        series = self._series(column)
        if not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.String)):
            series = series.cast(pl.String)
        values = series.drop_nulls().unique()
        if series.dtype == pl.String:
            codes = series.cast(pl.Enum(values)).to_physical()
        else:
            values = values.sort()
            codes = values.search_sorted(series).set(series.is_null(), None)
        levels = [level_text(value) for value in values.to_list()]
        return Text([*levels, None], codes.cast(pl.Int64).fill_null(len(values)).to_numpy())

    def distinct(self, column: int) -> int:
        return self._series(column).drop_nulls().n_unique()

    def label(self, column: int, text: str) -> Label:
        dtype = self.columns[column].dtype
        return loose(text) == "true" if dtype == pl.Boolean else number_label(text) if dtype.is_numeric() else text

    def cells(self, column: int) -> list[Any]:
        series = self._series(column)
        plain = series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean
        return (series if plain else series.cast(pl.String)).to_list()
