"""Turns dicts, arrays, frames and paths into request bodies."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import PydanticSerializationError, to_json

from logitd.errors import InvalidInputError
from logitd.options import EvaluateOptions, ReadOptions, TableOptions
from logitd.tables.objects import table_of
from logitd.tables.reading import Reading
from logitd.tables.submission import plain_options, read_submission
from logitd.tables.table import Table

_MOST_ROWS_AS_JSON = 200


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


def _file(data: Any) -> bytes | Path | None:
    if not isinstance(data, str | os.PathLike):
        return data if isinstance(data, bytes) else None
    if not Path(data).is_file():
        raise InvalidInputError(f"There is no file {os.fspath(data)}.", "unreadable_file")
    return Path(data)


def rows_body(data: Any) -> bytes | Path:
    """Send a few rows as JSON, an array of numbers as `.npy`, and any other table as Arrow."""
    if (file := _file(data)) is not None:
        return file
    if isinstance(data, Mapping) and not any(np.ndim(value) for value in data.values()):
        data = [data]
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiu" and not isinstance(data, np.ma.MaskedArray):
        buffer = io.BytesIO()
        np.save(buffer, data, allow_pickle=False)
        return buffer.getvalue()
    # In a table, a key that one row lacks would pass for a null.
    if isinstance(data, list | tuple) and not (
        len(data) > _MOST_ROWS_AS_JSON
        and all(isinstance(row, Mapping) and row.keys() == data[0].keys() for row in data)
    ):
        return json_body({"instances": data})
    table = table_of(data)
    if table.has_header:
        return _arrow(table)
    return json_body({"instances": list(zip(*map(table.cells, range(len(table.names))), strict=True))})


def table_body(
    data: Any, y: Any, given: dict[str, Any], kind: type[TableOptions]
) -> tuple[bytes | Path, dict[str, Any]]:
    """Send a table with its outcomes, weights and groups, and return the options that name them."""
    plain = plain_options(given)
    if (file := _file(data)) is not None:
        if y is not None or any(plain[name] is not given[name] for name in given):
            raise InvalidInputError("A file must hold its own outcome, weights and groups.")
        return file, given
    table = table_of(data)
    unnamed = not table.has_header and given.get("feature_names") is None
    if unnamed and (y is None or kind is EvaluateOptions):
        # Only the server knows what such columns are.
        beside = {name: value for name, value in given.items() if plain[name] is not value}
        rows = data.to_numpy() if hasattr(data, "to_numpy") else data
        return json_body({"X": rows, "y": y, **beside}), {name: given[name] for name in given.keys() - beside}
    table, options = read_submission(table, y, given, kind, Reading(ReadOptions()))
    return _arrow(table), plain | {"target": options.target, "feature_names": None}


def _arrow(table: Table) -> bytes:
    from logitd.tables.writing import columns_of, frame_of

    if len(set(table.names)) < len(table.names):
        raise InvalidInputError(
            "More than one column has the same name; rename or remove all but one.", "repeated_names"
        )
    buffer = io.BytesIO()
    frame_of(columns_of(table)).write_ipc_stream(buffer)
    return buffer.getvalue()
