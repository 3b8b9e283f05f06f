"""LIBSVM (svmlight) text: a label, then `index:value` for each cell that is not zero."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from logitd.arrays import Array, Indices
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidInputError, no_rows, quoted
from logitd.sparse import Sparse
from logitd.tables.frame import FrameTable, vector_series
from logitd.tables.read import Reading, explaining
from logitd.tables.rows import VECTOR
from logitd.tables.table import default_names
from logitd.tables.vectors import NARROW

_PIECE_BYTES = 2**24
_COMMENT_OR_QUERY = re.compile(rb"#[^\n]*|\bqid:\S*")


class _Parsed(NamedTuple):
    labels: Array
    lines: Indices
    sparse: Sparse
    """With the indices as they were written."""


def read_libsvm(file: IO[bytes], reading: Reading) -> Iterator[FrameTable]:
    """Read a file. Where its indices start, and how far they go, are known only once all of it has been seen."""
    size = min(reading.piece_bytes or _PIECE_BYTES, _PIECE_BYTES)
    kept = None if reading.piece_bytes and file.seek(0, 2) > size else list(_pieces(file, size))
    spans = [(own.sparse.indices.min(initial=1), own.sparse.width - 1) for own in kept or _pieces(file, size)]
    if not spans:
        raise no_rows()
    lowest, highest, signature = min(low for low, _ in spans), max(high for _, high in spans), reading.signature
    width = (signature.vector or len(signature.entries)) if signature else None
    first = _first_index(reading, int(lowest), highest, width)
    width = width or highest + 1 - first
    is_vector = bool(signature.vector) if signature else width > NARROW
    names = [VECTOR] if is_vector else list(signature.entries) if signature else default_names(width)
    for labels, lines, written in kept or _pieces(file, size):
        # As in LIBSVM itself, a column that training never saw has no effect.
        sparse = written._replace(indices=written.indices - first, width=written.width - first).resized(width)
        reading.limit.check(0 if is_vector else len(labels) * width)
        columns = [vector_series(sparse)] if is_vector else list(map(pl.Series, sparse.matrix().T.toarray()))
        outcomes = pl.Series(labels if (labels % 1).any() else labels.astype(np.int64))
        table = FrameTable([*columns, outcomes], [*names, "y"])
        table.lines, table.first_index = lines, first
        yield table


def _first_index(reading: Reading, lowest: int, highest: int, width: int | None) -> int:
    asked, signature = reading.options.first_index, reading.signature
    if lowest == 0 and asked == 1:
        raise InvalidInputError("The file has the index 0, which first_index=1 rules out.", "invalid_table")
    if asked is not None or lowest == 0:
        return asked or 0
    if reading.first_index is not None:
        return reading.first_index
    if signature is None or highest == width:
        return 1
    message = "The file does not show whether its indices count from 0 or from 1; give first_index=0 or first_index=1."
    raise InvalidInputError(message, "ambiguous_index")


def _pieces(file: IO[bytes], size: int) -> Iterator[_Parsed]:
    file.seek(0)
    line, row = 1, 0
    while text := file.read(size) + file.readline():
        if len((parsed := _parse(text, line, row)).labels):
            yield parsed
        line, row = line + text.count(b"\n"), row + len(parsed.labels)


def _parse(text: bytes, first_line: int, first_row: int) -> _Parsed:
    if b"#" in text or b"qid" in text:
        text = _COMMENT_OR_QUERY.sub(b"", text)
    with explaining("LIBSVM"):
        lines = pl.Series(text.replace(b"\t", b" ").replace(b"\r", b" ").decode().split("\n"))
    cells = pl.DataFrame({"cell": lines.str.split(" ")}).with_row_index("line").explode("cell")
    cell, parts = pl.col("cell"), pl.col("cell").str.splitn(":", 2).struct
    cells = cells.filter(cell != "").with_columns(is_label=pl.col("line").diff().fill_null(1) > 0)
    cells = cells.with_columns(
        index=parts[0].cast(pl.Int32, strict=False),
        value=pl.when("is_label").then(cell).otherwise(parts[1]).cast(pl.Float64, strict=False),
    )
    is_label, numbers, values = (cells[name].to_numpy() for name in ("is_label", "line", "value"))
    indices = cells["index"].fill_null(-1).to_numpy()
    if bad := np.flatnonzero(~np.isfinite(values) | (~is_label & (indices < 0)))[:LISTED_CELLS].tolist():
        rows, expected = first_row + is_label.cumsum() - 1, ("like 7:0.5", "a label, such as 1 or -1")
        raise InvalidCellsError(
            BadCell(
                int(rows[at]),
                None,
                f"{quoted(cells['cell'][at])} is not {expected[int(is_label[at])]}",
                first_line + int(numbers[at]),
            )
            for at in bad
        )
    lengths, indices = np.diff(np.flatnonzero(is_label), append=len(is_label)) - 1, indices[~is_label]
    sparse = Sparse.of_lengths(lengths, indices, values[~is_label], int(indices.max(initial=0)) + 1)
    return _Parsed(values[is_label], first_line + numbers[is_label].astype(np.intp), sparse)
