"""A piece, read as a part of the whole table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from logitd.errors import InvalidCellsError
from logitd.tables.frame import FrameTable
from logitd.tables.rows import Text
from logitd.tables.spelling import find_names


class Outline(NamedTuple):
    """The whole table's columns."""

    names: list[str]
    witnesses: list[list[str]]
    """For each, a few cells that show what else it holds."""


class AlignedTable(FrameTable):
    """A piece with the whole table's columns, in their order, under `names`. One that it lacks is null."""

    def __init__(self, piece: FrameTable, outline: Outline, names: list[str]) -> None:
        columns, gap = piece.columns, pl.Series().clear(piece.height)
        if piece.names != outline.names:
            columns = [gap if at is None else columns[at] for at in find_names(outline.names, piece.names)]
        super().__init__(columns, None)
        self.names, self.lines, self.typed_on_purpose = names, piece.lines, piece.typed_on_purpose
        self.separator, self.decimal, self.clues = piece.separator, piece.decimal, piece.clues
        self._witnesses = outline.witnesses

    def text(self, column: int) -> Text:
        """`True` and `1,5` are respelt in a column of nothing else, which a piece alone cannot know."""
        series, witnesses = self.columns[column], self._witnesses[column]
        if series.dtype != pl.String or not witnesses:
            return super().text(column)
        return self._levels(pl.concat([series, pl.Series(witnesses)])).take(slice(self.height))

    @contextmanager
    def naming_rows(self, first_row: int) -> Iterator[None]:
        """Make an error about cells name their lines, and their rows in the whole table."""
        try:
            with self.naming_lines():
                yield
        except InvalidCellsError as error:
            error.renumber(first_row.__add__)
            raise
