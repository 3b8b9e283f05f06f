"""Turns dicts, arrays, frames and paths into request bodies."""

import io
import os
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import PydanticSerializationError, to_json

from logitd.client.transport import Stream
from logitd.errors import InvalidInputError, quoted
from logitd.options import ReadOptions, TableOptions
from logitd.sparse import Sparse
from logitd.tables.objects import MatrixTable, column_table, table_of
from logitd.tables.read import Reading
from logitd.tables.records import is_one_row
from logitd.tables.rows import LISTS
from logitd.tables.submission import plain_options, read_submission
from logitd.tables.table import Table
from logitd.tables.vectors import SparseTable

_MOST_ROWS_AS_JSON = 200
_BLOCK_CELLS = 2**19
_END_OF_ARROW = b"\xff\xff\xff\xff\0\0\0\0"


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)


def json_body(content: Any) -> bytes:
    """Write JSON. NaN stays NaN, which the server reads as a null."""
    try:
        return to_json(content, fallback=_plain)
    except PydanticSerializationError as error:
        raise InvalidInputError(f"The data cannot be sent as JSON: {error}") from None


def file_body(data: Any) -> bytes | Stream | None:
    """Send a file's bytes or its path's content. Anything else gives None."""
    if not isinstance(data, str | os.PathLike):
        return data if isinstance(data, bytes) else None
    path = Path(data)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113 - Path's raises for a long name
        raise InvalidInputError(f"There is no readable file {quoted(os.fspath(data))}.", "unreadable_file")
    return Stream(partial(_file_blocks, path), path.stat().st_size)


def _file_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(2**20):
            yield block


def rows_body(data: Any) -> bytes | Stream:
    """Send a few rows as JSON, an array of numbers as `.npy`, and any other table as Arrow."""
    if (file := file_body(data)) is not None:
        return file
    if is_one_row(data):
        data = [data]
    if isinstance(data, list | tuple) and not _many_alike(data):
        return json_body({"instances": data})
    table = table_of(data[None] if isinstance(data, np.ndarray) and data.ndim == 1 and not data.dtype.names else data)
    if isinstance(table, SparseTable):
        return json_body({"instances": _as_json_rows(table.vector(0))})
    if table.has_header:
        return _arrow(_columns(table, data), table.height)
    return _npy(table, data) if isinstance(table, MatrixTable) else json_body({"instances": _rows(table)})


def _many_alike(rows: Any) -> bool:
    """In a table, a key that one row lacks would pass for a null."""
    return len(rows) > _MOST_ROWS_AS_JSON and all(
        isinstance(row, Mapping) and row.keys() == rows[0].keys() for row in rows
    )


def lacks_names(data: Any, given: Mapping[str, Any]) -> bool:
    """Whether a table in memory goes by position."""
    return given.get("feature_names") is None and file_body(data) is None and not table_of(data).has_header


def table_body(
    data: Any, y: Any, given: dict[str, Any], kind: type[TableOptions]
) -> tuple[bytes | Stream, dict[str, Any]]:
    """Send a table with its outcomes, weights and groups, and return the options that name them."""
    plain = plain_options(given)
    apart = {name: value for name, value in given.items() if plain[name] is not value}
    if (file := file_body(data)) is not None:
        if y is not None or apart:
            raise InvalidInputError("A file must hold its own outcome, weights and groups.")
        return file, given
    table = table_of(data)
    if isinstance(table, SparseTable):
        return json_body({"X": _as_json_rows(table.vector(0)), "y": y, **apart}), {
            name: given[name] for name in given.keys() - apart
        }
    if y is None and not table.has_header and given.get("feature_names") is None:
        # Only the server knows what such columns are.
        if isinstance(table, MatrixTable) and not apart:
            return _npy(table, data), given
        return json_body({"X": _rows(table), **apart}), {name: given[name] for name in given.keys() - apart}
    _, options = read_submission(table, y, given, kind, Reading(ReadOptions()))
    columns = _columns(table, data)
    for name, values in (apart if y is None else {**apart, options.outcome or "y": y}).items():
        (columns[name],) = _columns(column_table(values), values).values()
    return _arrow(columns, table.height), plain | {"target": options.target, "feature_names": None}


def _rows(table: Table) -> list[Any]:
    return list(zip(*map(table.cells, range(len(table.names))), strict=True))


def _as_json_rows(sparse: Sparse) -> list[dict[str, list[Any]]]:
    """The first row gets a zero in the last column, which shows how wide they are."""
    indices, values = sparse.indices.tolist(), sparse.values.tolist()
    rows = [
        {"indices": indices[first:end], "values": values[first:end]} for first, end in pairwise(sparse.starts.tolist())
    ]
    for row in rows[:1]:
        row["indices"].append(sparse.width - 1)
        row["values"].append(0.0)
    return rows


def _matrix(table: Table, data: Any) -> Any:
    """Return the array that a numeric table was made from, in its own type."""
    if isinstance(data, np.ma.MaskedArray) or hasattr(data, "tocsr"):
        return table.numbers(range(len(table.names)))
    return np.asarray(data).reshape(table.height, len(table.names))


def _npy(table: Table, data: Any) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, _matrix(table, data), allow_pickle=False)
    return buffer.getvalue()


def _columns(table: Table, data: Any) -> dict[str, Any]:
    """Return a table's columns, as Polars series or as views of its array."""
    from logitd.tables.write import columns_of

    if len(set(table.names)) < len(table.names):
        raise InvalidInputError(
            "More than one column has the same name; rename or remove all but one.", "repeated_names"
        )
    if isinstance(table, MatrixTable):
        return dict(zip(table.names, _matrix(table, data).T, strict=True))
    return dict(columns_of(table))


def _arrow(columns: dict[str, Any], height: int) -> bytes | Stream:
    step = max(_BLOCK_CELLS // max(len(columns), 1), 1)
    if height <= step:
        return _arrow_block(columns, slice(None))

    def blocks() -> Iterator[bytes]:
        # Polars writes only whole streams: the schema, the rows, an end mark. One stream has each of the two once.
        for first in range(0, height, step):
            block = _arrow_block(columns, slice(first, first + step))
            after_schema = 8 + int.from_bytes(block[4:8], "little")
            yield block[after_schema if first else 0 : -len(_END_OF_ARROW)]
        yield _END_OF_ARROW

    return Stream(blocks)


def _arrow_block(columns: dict[str, Any], rows: slice) -> bytes:
    import polars as pl

    def series(cells: Any) -> pl.Series:
        if isinstance(cells, np.ndarray):
            return pl.Series(cells.astype(cells.dtype.newbyteorder("=")), nan_to_null=True)
        if cells.dtype != pl.Object:
            return cells  # type: ignore[no-any-return]
        # Arrow cannot hold Python objects. The server takes a list for tags, and ignores one that it does not use.
        lists = (cell if isinstance(cell, LISTS) else [cell] for cell in cells)
        return pl.Series(
            [[str(label) for label in own if label is not None] for own in lists], dtype=pl.List(pl.String)
        )

    buffer = io.BytesIO()
    pl.DataFrame({name: series(cells[rows]) for name, cells in columns.items()}).write_ipc_stream(buffer)
    return buffer.getvalue()
