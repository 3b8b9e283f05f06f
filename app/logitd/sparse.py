"""Sparse rows as plain arrays, so that scoring one does not have to load SciPy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array, Indices, places_of_runs

_WORTH_SCIPY, _WORTH_THREADS = 20_000, 1_000_000
_VALUES_OF_A_PAIR, _MOST_PAIRS = 2_000_000, 16


class Sparse(NamedTuple):
    """Compressed rows: row i has `values` in the columns `indices`, from `starts[i]` up to `starts[i + 1]`."""

    starts: NDArray[Any]
    indices: NDArray[Any]
    values: Array
    width: int

    @classmethod
    def of(cls, matrix: Any) -> "Sparse":
        """Take an array or any SciPy matrix. One in CSR form with float64 values is not copied."""
        from scipy.sparse import csr_array

        rows = csr_array(matrix)
        return cls(rows.indptr, rows.indices, np.asarray(rows.data, np.float64), rows.shape[1])

    @classmethod
    def of_lengths(cls, lengths: Any, indices: Any, values: Any, width: int) -> "Sparse":
        """Take rows that lie end to end."""
        kind = np.int32 if max(len(indices), width) < 2**31 else np.int64
        starts = np.zeros(len(lengths) + 1, kind)
        starts[1:] = np.cumsum(lengths)
        return cls(starts, np.asarray(indices, kind), np.asarray(values, np.float64), width)

    @staticmethod
    def joined(parts: Sequence["Sparse | None"]) -> "Sparse | None":
        """Put parts together, if there are any. They may differ in width."""
        if not (present := [part for part in parts if part is not None]):
            return None
        columns = zip(*((np.diff(part.starts), part.indices, part.values) for part in present), strict=True)
        lengths, indices, values = map(np.concatenate, columns)
        return Sparse.of_lengths(lengths, indices, values, max(part.width for part in present))

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    def matrix(self, values: NDArray[Any] | None = None) -> Any:
        """Return them for SciPy, perhaps with other values."""
        from scipy.sparse import csr_array

        matrix = csr_array((self.height, self.width))
        # Its constructor would copy arrays that are views of larger ones.
        matrix.indptr, matrix.indices, matrix.data = (
            self.starts,
            self.indices,
            self.values if values is None else values,
        )
        return matrix

    def to_arrow(self) -> Any:
        """Return them as a column of lists, each of `index` and `value`."""
        import pyarrow as pa

        entries = pa.StructArray.from_arrays([self.indices.astype(np.int32), self.values], ["index", "value"])
        return pa.LargeListArray.from_arrays(self.starts, entries)

    def take(self, rows: slice | Indices) -> "Sparse":
        """Select rows. A run of them is not copied."""
        if not isinstance(rows, slice) or rows.step:
            rows = np.arange(self.height)[rows]
            if len(rows) + len(self.values) > _WORTH_SCIPY:
                return Sparse.of(self.matrix()[rows])
            ends, lengths = self.starts[rows + 1], np.diff(self.starts)[rows]
            entries = places_of_runs(ends, lengths)
            return Sparse.of_lengths(lengths, self.indices[entries], self.values[entries], self.width)
        first, end, _ = rows.indices(self.height)
        own = slice(self.starts[first], self.starts[end])
        return Sparse(self.starts[first : end + 1] - own.start, self.indices[own], self.values[own], self.width)

    def blocks(self) -> list[slice]:
        """Cut the rows into a few runs for the cores. Each gives a sum as wide as the rows, so more would cost more."""
        pairs = min(len(self.values) // max(8 * self.width, _VALUES_OF_A_PAIR), _MOST_PAIRS)
        count = min(2 * max(pairs, 1), self.height) if len(self.values) > _WORTH_THREADS else 1
        return [slice(self.height * at // count, self.height * (at + 1) // count) for at in range(count)]

    def entry_rows(self) -> Indices:
        """Return the row of each value."""
        return np.arange(self.height).repeat(self.starts[1:] - self.starts[:-1])

    def resized(self, width: int) -> "Sparse":
        """Add empty columns, or drop the last ones."""
        return self._replace(width=width) if width >= self.width else Sparse.of(self.matrix()[:, :width])

    def times(self, vector: Array) -> Array:
        """Return X v. All ways add a row's products from the left, so they agree."""
        if len(self.values) > _WORTH_SCIPY:
            return np.asarray(self.matrix() @ vector)
        products = self.values * vector.take(self.indices)
        return np.asarray(np.bincount(self.entry_rows(), products, self.height), np.float64)

    def transpose_times(self, vector: NDArray[Any], values: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return Xᵀ v, perhaps with other values."""
        return np.asarray(self.transposed(values) @ vector)

    def transposed(self, values: NDArray[Any] | None = None) -> Any:
        """Return Xᵀ for SciPy, perhaps with other values."""
        from scipy.sparse import csc_array

        matrix = csc_array((self.width, self.height))
        matrix.indptr, matrix.indices, matrix.data = (
            self.starts,
            self.indices,
            self.values if values is None else values,
        )
        return matrix


def taken_rows(sparse: Sparse | None, rows: slice | Indices) -> Sparse | None:
    """Select rows, if there are any."""
    return None if sparse is None else sparse.take(rows)
