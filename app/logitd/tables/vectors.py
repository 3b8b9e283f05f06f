"""Sparse rows of numbers: a SciPy matrix, or JSON objects of `indices` and `values`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from logitd.arrays import Array
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError
from logitd.sparse import Sparse
from logitd.tables.rows import VECTOR, Rows, Signature, Text
from logitd.tables.table import Kind, Label, Run, Table

NARROW = 256
"""A sparse table with no more columns than this is an ordinary one, and is fitted with standard errors."""
# The solver squares them in single precision.
_LARGEST = 1e15
_SHAPE = 'a row must be like {"indices": [0, 7], "values": [1, 0.5]}, with as many of each'


def is_sparse_row(row: Any) -> bool:
    """Whether this is a row of indices and values."""
    return (
        isinstance(row, Mapping)
        and len(row) == 2
        and isinstance(row.get("indices"), list | np.ndarray)
        and "values" in row
    )


def checked(sparse: Sparse, faults: list[BadCell] | None = None) -> Sparse:
    """Refuse values that cannot be fitted or scored, or put them in any `faults`."""
    if -_LARGEST <= sparse.values.min(initial=0) <= sparse.values.max(initial=0) <= _LARGEST:
        return sparse
    bad = np.flatnonzero(~(np.abs(sparse.values) <= _LARGEST))[: LISTED_CELLS if faults is None else None]
    cells = zip((sparse.starts.searchsorted(bad, "right") - 1).tolist(), sparse.indices[bad].tolist(), strict=True)
    found = [
        BadCell(row, f"x{column + 1}", f"a sparse value must be a number within ±{_LARGEST:g}") for row, column in cells
    ]
    if faults is None:
        raise InvalidCellsError(found)
    faults += found
    return sparse


def vector_rows(sparse: Sparse, signature: Signature, faults: list[BadCell] | None) -> Rows:
    """Give a model of one vector its rows."""
    if sparse.width != signature.vector:
        message = f"it has {sparse.width:,} values but the model takes {signature.vector:,}"
        raise InvalidCellsError([BadCell(0, None, message)], "wrong_length")
    return Rows(np.empty((sparse.height, 0)), (), (), checked(sparse, faults))


def read_sparse_rows(rows: Sequence[Any], width: int | None, faults: list[BadCell] | None = None) -> Sparse:
    """Read rows of JSON, each sparse or with all its values. Without a `width`, the highest index decides it."""
    found, pairs = [] if faults is None else faults, []
    for number, row in enumerate(rows):
        try:
            pairs.append(_pair(row, width or 2**31 - 1))
        except ValueError as error:
            found.append(BadCell(number, None, str(error)))
            pairs.append((np.zeros(0, np.intp), np.zeros(0)))
    if found and faults is None:
        raise InvalidCellsError(found)
    indices, values = (np.concatenate(own) for own in zip((np.zeros(0, np.intp), np.zeros(0)), *pairs, strict=True))
    return Sparse.of_lengths([len(own) for own, _ in pairs], indices, values, width or int(indices.max(initial=0)) + 1)


def _pair(row: Any, width: int) -> tuple[Any, Array]:
    if isinstance(row, Mapping) and VECTOR in row:
        row = row[VECTOR]
    if isinstance(row, list | np.ndarray) and len(row) == width:
        row = {"indices": np.arange(width), "values": row}
    try:
        indices, values = np.asarray(row["indices"]), np.asarray(row["values"])
    except (ValueError, TypeError, LookupError):
        raise ValueError(_SHAPE) from None
    if indices.ndim != 1 or indices.shape != values.shape or {indices.dtype.kind, values.dtype.kind} - {*"iuf"}:
        raise ValueError(_SHAPE)
    if len(indices) and not (
        0 <= indices.min() <= indices.max() < width and (indices.dtype.kind != "f" or not (indices % 1).any())
    ):
        raise ValueError(f"an index must be a whole number from 0 to {width - 1:,}")
    return indices, values.astype(np.float64, copy=False)


class SparseTable(Table):
    """A wide sparse matrix, as one column."""

    def __init__(self, sparse: Sparse) -> None:
        super().__init__([VECTOR], 1, sparse.height)
        self._sparse = sparse

    def is_vector(self, column: int) -> bool:
        return True

    def vector(self, column: int) -> Sparse:
        return self._sparse

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        return "number"

    def numbers(self, columns: Sequence[int]) -> Array:
        return np.empty((self.height, 0))

    def text(self, column: int) -> Text:
        raise InvalidCellsError(
            [BadCell(None, VECTOR, "it is a sparse matrix, which can be no category or outcome; give y")]
        )

    def distinct(self, column: int) -> int:
        return self.height

    def run(self, column: int) -> Run | None:
        return None

    def label(self, column: int, text: str) -> Label:
        return text

    def cells(self, column: int) -> list[Any]:
        return list(self.text(column).values)
