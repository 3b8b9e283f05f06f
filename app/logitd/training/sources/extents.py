"""Extents: each is a file or some of its rows, which any thread or worker can read by itself, into pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from logitd.errors import InvalidInputError
from logitd.options import TableOptions
from logitd.tables.formats import PARQUET
from logitd.tables.formats.json_text import Document
from logitd.tables.formats.parquet import RowRange, read_range, row_ranges
from logitd.tables.frame import FrameTable, text_bytes
from logitd.tables.read import Reading, head_of, read_pieces
from logitd.tables.spelling import find_names
from logitd.tables.submission import read_submission
from logitd.tables.table import Table
from logitd.tables.write import columns_of
from logitd.training.sources.inputs import Input


class Piece(NamedTuple):
    """Some rows of a file."""

    key: tuple[int, int]
    """The number of its extent, and its own within that."""
    file: str
    table: FrameTable


@dataclass(frozen=True)
class Extent:
    """A file, or some rows of a Parquet file."""

    number: int
    source: Input
    reading: Reading
    rows: RowRange | None = None

    def pieces(self) -> Iterator[Piece]:
        """Read it."""
        text = 0.0
        with self.source.naming():
            for number, table in enumerate(self._tables()):
                piece = _to_piece((self.number, number), self.source, table, self.reading)
                # The reader holds only each piece to the limit, and rows may share one long text.
                text += sum(map(text_bytes, piece.table.columns)) if piece.table.typed_on_purpose else 0
                self.reading.limit.check(text)
                yield piece

    def _tables(self) -> Iterator[Table | Document]:
        with self.source.open() as file:
            yield from (
                read_pieces(file, self.reading) if self.rows is None else [read_range(file, self.rows, self.reading)]
            )


def extents_of(inputs: list[Input], reading: Reading) -> list[Extent]:
    """Cut up the Parquet files that anyone can open by their path; any other file is one extent."""
    cuts = ((source, rows) for source in inputs for rows in _row_ranges(source, reading))
    # Cells that are text take several times their space while they are tried as numbers.
    smaller = replace(reading, piece_bytes=reading.piece_bytes and max(reading.piece_bytes // 4, 2**16))
    return [Extent(number, source, reading if rows else smaller, rows) for number, (source, rows) in enumerate(cuts)]


def _row_ranges(source: Input, reading: Reading) -> Sequence[RowRange | None]:
    if not (reading.piece_bytes and source.is_on_disk):
        return [None]
    with source.naming(), source.open() as file:
        return row_ranges(file, reading) if head_of(file).startswith(PARQUET) else [None]


def partition_pieces(number: int, reading: Reading, partition: Any) -> Iterator[Piece]:
    """Take a partition of a Dask frame."""
    yield _to_piece((number, 0), Input(), partition, reading)


def _to_piece(key: tuple[int, int], source: Input, data: Any, reading: Reading) -> Piece:
    """Hold any table as a frame, with the names that the options give and the columns that its folders do."""
    if isinstance(data, Document) and isinstance(data.content, dict) and data.content.keys() != {"rows"}:
        raise InvalidInputError("JSON with keys beside its rows can only be trained on alone, and not on a cluster.")
    names = {"feature_names": getattr(reading.options, "feature_names", None)}
    table = read_submission(data, None, names, TableOptions, reading)[0]
    if not (isinstance(table, FrameTable) and isinstance(table.columns, list)):  # a pandas frame's are made on demand
        columns = [pl.Series(cells) for _, cells in columns_of(table)]
        table = FrameTable(columns, table.names if table.has_header else None)
    table.meaning(reading.options)
    for name, value in source.constants.items():
        if find_names([name], table.names) == [None]:
            table.append(name, pl.repeat(value, table.height, eager=True))
    return Piece(key, source.name, table)
