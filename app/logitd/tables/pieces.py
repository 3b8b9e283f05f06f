"""Joins the pieces in which a file was read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from logitd.errors import InvalidInputError
from logitd.tables.frame import FrameTable


def concatenate(pieces: Sequence[Any]) -> FrameTable:
    """Join tables that Polars holds. A column that a piece lacks is null there."""
    first: FrameTable = pieces[0]
    keyed = [_keyed_columns(piece) for piece in pieces]
    if len({piece.has_header for piece in pieces}) > 1 or (not first.has_header and len(set(map(len, keyed))) > 1):
        raise InvalidInputError("The rows do not all have the same columns.", "ragged_row")
    keys = list({key: None for own in keyed for key in own})
    gaps = [pl.Series().clear(piece.height) for piece in pieces]
    columns = [_joined([own.get(key, gap) for own, gap in zip(keyed, gaps, strict=True)]) for key in keys]
    whole = type(first)(columns, [name for name, _ in keys] if first.has_header else None)
    whole.separator, whole.decimal = first.separator, first.decimal
    whole.lines = None if first.lines is None else np.concatenate([piece.lines for piece in pieces])
    whole.notices = list({entry["code"]: entry for piece in reversed(pieces) for entry in piece.notices}.values())
    return whole


def _keyed_columns(table: FrameTable) -> dict[tuple[str, int], pl.Series]:
    """Key by name and occurrence, since names may repeat."""
    seen: Counter[str] = Counter()
    keyed = {}
    for name, column in zip(table.names, table.columns, strict=True):
        seen[name] += 1
        keyed[name, seen[name]] = column
    return keyed


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """A column that is text in any piece is text in all."""
    if any(part.dtype == pl.Object for part in parts):
        return pl.Series([cell for part in parts for cell in part], dtype=pl.Object)
    types = {part.dtype for part in parts if part.count()} or {parts[0].dtype}
    common = types.pop() if len(types) == 1 else pl.Float64() if all(t.is_numeric() for t in types) else pl.String()
    return pl.concat([part.cast(common) for part in parts], rechunk=False)
