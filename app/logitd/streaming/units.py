"""Units of reading: each can be read by itself, on any thread or worker, into pieces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from logitd.errors import InvalidCellsError, InvalidInputError
from logitd.options import TableOptions
from logitd.streaming.inputs import Input
from logitd.streaming.sizing import parquet_shape
from logitd.tables.columnar import checked_table
from logitd.tables.frame import FrameTable
from logitd.tables.json_text import Document
from logitd.tables.objects import table_of
from logitd.tables.reader import read_chunks
from logitd.tables.reading import Reading, explaining
from logitd.tables.spelling import find_names
from logitd.tables.submission import read_submission
from logitd.tables.table import Table
from logitd.tables.writing import columns_of


class Piece(NamedTuple):
    """Some rows of a file."""

    key: tuple[int, int]
    """The number of its unit, and its own within that."""
    file: str
    table: FrameTable


@dataclass(frozen=True)
class Unit:
    """A file, or some rows of a Parquet file."""

    number: int
    source: Input
    reading: Reading
    span: tuple[int, int] | None = None

    def pieces(self) -> Iterator[Piece]:
        """Read it."""
        try:
            for number, table in enumerate(self._tables()):
                yield to_piece((self.number, number), self.source, table, self.reading)
        except InvalidInputError as error:
            raise in_file(error, self.source.name) from None

    def _tables(self) -> Iterator[Table | Document]:
        with self.source.open() as file:
            if self.span is None:
                yield from read_chunks(file, self.reading)
                return
            file.seek(0)
            with explaining("Parquet"):
                frame = pl.scan_parquet(file).slice(*self.span).collect()
            yield checked_table(frame, self.reading)


def units_of(inputs: list[Input], reading: Reading) -> list[Unit]:
    """Cut Parquet files that anyone can open by their path into spans; any other file is one unit."""
    spans: list[tuple[Input, tuple[int, int] | None]] = []
    for source in inputs:
        shape = None
        if reading.chunk_bytes and source.file is None and not source.is_remote:
            with source.open() as file:
                shape = parquet_shape(file)
        if shape is None or not reading.chunk_bytes:
            spans.append((source, None))
            continue
        reading.limit.check(8 * shape[0] * shape[1])
        step = max(reading.chunk_bytes // (8 * max(shape[1], 1)), 1)
        spans += [(source, (first, step)) for first in range(0, shape[0], step)]
    return [Unit(number, source, reading, span) for number, (source, span) in enumerate(spans)]


def to_piece(key: tuple[int, int], source: Input, data: Any, reading: Reading) -> Piece:
    """Hold any table as a frame, with the names that the options give and the columns that its folders do."""
    names = {"feature_names": getattr(reading.options, "feature_names", None)}
    table = read_submission(
        table_of(data.rows) if isinstance(data, Document) else data, None, names, TableOptions, reading
    )[0]
    if not isinstance(table, FrameTable):
        table = FrameTable(
            [pl.Series(cells) for _, cells in columns_of(table)], table.names if table.has_header else None
        )
    table.decimal = reading.options.decimal
    for name, value in source.constants.items():
        if name not in table.names:
            table.names.append(name)
            table.columns.append(pl.repeat(value, table.height, dtype=pl.String, eager=True))
    return Piece(key, source.name, table)


def aligned(table: FrameTable, names: list[str]) -> FrameTable:
    """Give a piece the whole table's columns, in its order and spelling. One that it lacks is null."""
    if table.names == names:
        return table
    gap = pl.Series().clear(table.height)
    twin = type(table)([gap if at is None else table.columns[at] for at in find_names(names, table.names)], names)
    twin.has_header, twin.lines, twin.notices = table.has_header, table.lines, table.notices
    twin.separator, twin.decimal, twin.clues = table.separator, table.decimal, table.clues
    return twin


def in_file(error: InvalidInputError, name: str) -> InvalidInputError:
    """Name the file that an error is in."""
    if not name:
        return error
    if isinstance(error, InvalidCellsError):
        return InvalidCellsError(
            (replace(cell, message=f"{cell.message} (in {name})") for cell in error.cells), error.code
        )
    return InvalidInputError(f"In {name}: {error}", error.code)
