"""A pandas frame. Its plain columns are read from their own arrays, since each step in Polars has a fixed cost."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from logitd.parallel import map_columns
from logitd.tables.frame import HEAD_CELLS, FrameTable
from logitd.tables.objects import MatrixTable, series_of
from logitd.tables.rows import Text
from logitd.tables.spelling import Gaps, level_text

_PLAIN_DTYPES: dict[Any, pl.DataType] = {
    np.dtype(float): pl.Float64(),
    np.dtype(np.int64): pl.Int64(),
    np.dtype(bool): pl.Boolean(),
}
_STRING, _CATEGORICAL = pl.String(), pl.Categorical()


class _Plain(NamedTuple):
    dtype: pl.DataType
    cells: NDArray[Any] | Text


def _plain(column: Any) -> _Plain | None:
    """Take numbers, booleans or strings."""
    if isinstance(dtype := column.dtype, np.dtype) and dtype.kind != "O":
        return _Plain(_PLAIN_DTYPES[dtype], column.to_numpy()) if dtype in _PLAIN_DTYPES else None
    try:
        levels, codes = _factorised(column)
        is_text = {*map(type, levels)} == {str} and "".join(levels).encode()
    except (TypeError, UnicodeError):
        return None
    if not is_text:
        return None
    codes = np.where(codes < 0, len(levels), codes) if codes.min(initial=0) < 0 else codes
    return _Plain(
        _CATEGORICAL if dtype.name == "category" else _STRING, Text([*levels, None], codes.astype(np.intp, copy=False))
    )


def _factorised(column: Any) -> tuple[list[Any], NDArray[Any]]:
    """Return the distinct values, and each row's place among them. A null's is -1."""
    array = column.array
    if column.dtype == object:
        return _factorised_objects(column.to_numpy())
    if array.dtype.name == "category":
        return array.categories.tolist(), array.codes
    if array.dtype.name in ("str", "string") and array.dtype.storage == "pyarrow" and len(array):
        # pandas does the same, with several times the fixed cost.
        encoded = array.__arrow_array__().dictionary_encode().combine_chunks()
        codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return encoded.dictionary.to_pylist(), codes.to_numpy()
    codes, values = array.factorize()
    return values.tolist(), codes


def _factorised_objects(cells: NDArray[Any]) -> tuple[list[Any], NDArray[Any]]:
    """pandas' readers let equal cells share one object, and addresses are many times as quick to hash as text is."""
    codes, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp))
    holders = np.empty(len(addresses), np.intp)
    holders[codes] = np.arange(len(codes))
    places, values = pd.factorize(cells[holders])
    return values.tolist(), places.take(codes)


def _as_series(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return series_of(column.to_numpy())
    # pandas' own types may have no counterpart in Polars; their distinct values do.
    try:
        codes, values = column.factorize()
    except TypeError:
        return series_of(column.tolist())
    levels = series_of([*values.tolist(), None])
    if column.dtype == "category" and levels.dtype != pl.Boolean:
        return pl.Series([level_text(value) for value in levels], dtype=pl.Categorical).gather(codes)
    return levels.gather(codes)


class _OnDemand(Sequence[pl.Series]):
    def __init__(self, columns: Sequence[Any]) -> None:
        self._count = len(columns)
        self._converted: Callable[[int], pl.Series] = cache(lambda column: _as_series(columns[column]))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        places = range(self._count)[at]
        return self._converted(places) if isinstance(places, int) else [*map(self._converted, places)]


class PandasTable(FrameTable):
    """A column goes to Polars only if something is asked of it that its array does not show."""

    def __init__(self, frame: Any, names: Sequence[str] | None) -> None:
        columns = [column for _, column in frame.items()]
        super().__init__(_OnDemand(columns), names, len(frame))
        self._plain = map_columns(_plain, columns, len(frame))

    def blank(self, gaps: Gaps) -> None:
        super().blank(gaps)
        self._plain = [None] * len(self._plain)

    def dtype(self, column: int) -> pl.DataType:
        return own.dtype if (own := self._plain[column]) else super().dtype(column)

    def head(self, column: int) -> list[Any]:
        if (own := self._plain[column]) is None:
            return super().head(column)
        if isinstance(own.cells, Text):
            cells = map(own.cells.values.__getitem__, own.cells.row_codes()[:HEAD_CELLS].tolist())
            return [cell for cell in cells if cell is not None]
        return [cell for cell in own.cells[:HEAD_CELLS].tolist() if cell == cell]

    def floats(self, column: int) -> pl.Series | NDArray[Any]:
        own = self._plain[column]
        return own.cells if own and isinstance(own.cells, np.ndarray) else super().floats(column)

    def text(self, column: int) -> Text:
        if (own := self._plain[column]) is None or self.decimal == "comma":
            return super().text(column)
        return own.cells if isinstance(own.cells, Text) else MatrixTable(own.cells[:, None]).text(0)
