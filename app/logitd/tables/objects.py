"""Tables of Python objects: arrays, frames and lists of rows, with any columns that were given apart."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidInputError, no_rows, quoted
from logitd.sparse import Sparse
from logitd.tables.rows import NOT_A_ROW, Rows, Signature, Text
from logitd.tables.spelling import Gaps, level_text
from logitd.tables.table import Kind, Label, Run, Table, default_names
from logitd.tables.vectors import NARROW, SparseTable, is_sparse_row, read_sparse_rows, vector_rows

if TYPE_CHECKING:
    import polars as pl


def number_label(text: str) -> Label:
    """Read a level of a numeric column as a number."""
    return int(text) if text.lstrip("+-").isdigit() else float(text)


class MatrixTable(Table):
    """A two-dimensional array of numbers."""

    def __init__(self, matrix: NDArray[Any], names: Sequence[str] | None = None) -> None:
        super().__init__(names, matrix.shape[1], len(matrix))
        self._matrix = self._as_given = matrix

    def blank(self, gaps: Gaps) -> None:
        if self._matrix.dtype != np.bool_ and (found := np.isin(self._matrix, gaps.numbers)).any():
            self._matrix = np.where(found, np.nan, self._matrix)

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        return "number"

    def numbers(self, columns: Sequence[int]) -> Array:
        first = columns[0] if columns else 0
        if list(columns) == list(range(first, first + len(columns))):
            return np.asarray(self._matrix[:, first : first + len(columns)], dtype=np.float64)
        return np.asarray(self._matrix.take(columns, axis=1), dtype=np.float64)

    def text(self, column: int) -> Text:
        cells = self._matrix[:, column]
        if len(cells):
            # Outcomes have two values, which two comparisons find far sooner than a sort.
            low, high = cells.min(), cells.max()
            is_high = cells == high
            if (is_high | (cells == low)).all():
                return Text([level_text(low), level_text(high)], is_high.astype(np.intp))
        values, codes = np.unique(cells, return_inverse=True)
        return Text([level_text(value) for value in values.tolist()], codes)

    def distinct(self, column: int) -> int:
        return int(np.count_nonzero(~np.isnan(np.unique(self._matrix[:, column]))))

    def run(self, column: int) -> Run | None:
        return None if self._matrix.dtype == np.bool_ else Run.of(self._matrix[:, column])

    def label(self, column: int, text: str) -> Label:
        return text == "true" if self._matrix.dtype == np.bool_ else number_label(text)

    def cells(self, column: int) -> list[Any]:
        return list(self.array(column).tolist())

    def array(self, column: int) -> NDArray[Any]:
        """Return a column without making Python objects of it."""
        return self._as_given[:, column]


class JoinedTable(Table):
    """X with y, or the weights, as one more column. Neither is copied."""

    def __init__(self, features: Table, outcomes: Table, target: str) -> None:
        if len(outcomes.names) != 1:
            raise InvalidInputError(f"{target} has {len(outcomes.names)} columns; give one value per row.")
        if features.height != outcomes.height:
            raise InvalidInputError(
                f"X has {features.height:,} rows but {target} has {outcomes.height:,}; give one value per row."
            )
        if target in features.names:
            raise InvalidInputError(f"X has a column {quoted(target)} too; remove it, or name y with target.")
        super().__init__([*features.names, target], len(features.names) + 1, features.height)
        self.warnings, self.lines, self.first_index = features.warnings, features.lines, features.first_index
        self._features, self._outcomes = features, outcomes
        outcomes.names = [target]

    def _part(self, column: int) -> tuple[Table, int]:
        return (self._features, column) if column < len(self._features.names) else (self._outcomes, 0)

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        table, column = self._part(column)
        return table.kind(column, strict=strict)

    def numbers(self, columns: Sequence[int]) -> Array:
        if (last := len(self._features.names)) not in columns:
            return self._features.numbers(columns)
        others = self._features.numbers([column for column in columns if column != last])
        return np.insert(others, columns.index(last), self._outcomes.numbers([0])[:, 0], axis=1)

    def instants(self, column: int) -> Array | None:
        table, column = self._part(column)
        return table.instants(column)

    def text(self, column: int) -> Text:
        table, column = self._part(column)
        return table.text(column)

    def is_flat(self, column: int) -> bool:
        table, column = self._part(column)
        return table.is_flat(column)

    def is_vector(self, column: int) -> bool:
        table, column = self._part(column)
        return table.is_vector(column)

    def vector(self, column: int) -> Sparse:
        return self._features.vector(column)

    def join_lists(self, column: int) -> None:
        table, column = self._part(column)
        table.join_lists(column)

    def blank(self, gaps: Gaps) -> None:
        self._features.blank(gaps)

    def distinct(self, column: int) -> int:
        table, column = self._part(column)
        return table.distinct(column)

    def run(self, column: int) -> Run | None:
        table, column = self._part(column)
        return table.run(column)

    def label(self, column: int, text: str) -> Label:
        table, column = self._part(column)
        return table.label(column, text)

    def cells(self, column: int) -> list[Any]:
        table, column = self._part(column)
        return table.cells(column)


def table_of(data: Any) -> Table:
    """Take an array, a pandas or Polars frame, a list of rows, or a dict of columns."""
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "get_columns"):
        return _frame_table(data.get_columns(), data.columns)
    if library == "pandas" and hasattr(data, "columns"):
        return _pandas_table(data)
    if isinstance(data, np.ndarray):
        return _array_table(data)
    if library == "scipy" and hasattr(data, "tocsr"):
        return _sparse_table(Sparse.of(data if data.ndim == 2 else data.reshape(1, -1)))
    if isinstance(data, Mapping):
        return _columns_table(list(data.values()), [str(name) for name in data])
    if isinstance(data, list | tuple):
        return _rows_table(data)
    raise InvalidInputError(f"A table must be rows, an array, a frame or a path, not {type(data).__name__}.")


def column_table(data: Any) -> Table:
    """Take one column: a list, an array or a series."""
    if isinstance(data, np.ndarray):
        return _array_table(data[:, None] if data.ndim == 1 else data)
    if hasattr(data, "to_frame"):
        return table_of(data.to_frame())
    return _columns_table([data], ["y"]) if isinstance(data, list | tuple) else table_of(data)


def _frame_table(columns: "Sequence[pl.Series]", names: Sequence[str] | None) -> Table:
    from logitd.tables.frame import FrameTable

    return FrameTable(columns, names)


def _sparse_table(sparse: Sparse) -> Table:
    return SparseTable(sparse) if sparse.width > NARROW else MatrixTable(sparse.matrix().toarray())


def model_rows(table: Table, signature: Signature, faults: list[BadCell] | None = None) -> Rows:
    """Read a model's columns, whether or not the table and the model are both sparse."""
    has_vector = bool(table.names) and table.is_vector(0)
    if signature.vector:
        columns = range(min(len(table.names), signature.vector) if table.has_header else len(table.names))
        if table.has_header and not has_vector and table.names[: len(columns)] != default_names(len(columns)):
            raise InvalidInputError("The model takes a sparse matrix, a LIBSVM file or rows of indices and values.")
        sparse = table.vector(0) if has_vector else Sparse.of(table.numbers(columns))
        # A file does not say how many columns it has.
        is_elastic = has_vector and table.first_index is not None
        return vector_rows(sparse.resized(signature.vector) if is_elastic else sparse, signature, faults)
    if has_vector:
        if (width := table.vector(0).width) != len(signature.entries):
            raise InvalidCellsError([BadCell(0, None, signature.wrong_length(width))], "wrong_length")
        table = MatrixTable(table.vector(0).matrix().toarray())
    return table.select(signature, faults)


def _array_table(array: Any) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _columns_table([array[name] for name in array.dtype.names], array.dtype.names)
    if array.ndim != 2:
        raise InvalidInputError(f"An array of rows must have two dimensions, not the shape {array.shape}.")
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    return MatrixTable(np.asarray(array)) if array.dtype.kind in "fiub" else _columns_table(list(array.T), None)


def _pandas_table(frame: Any) -> Table:
    # pandas numbers the columns of a frame that was given no names.
    given = frame.columns.tolist()
    names = None if given == list(range(len(given))) else list(map(str, given))
    if all(isinstance(dtype, np.dtypes.Float64DType) for dtype in frame.dtypes.tolist()):
        return MatrixTable(frame.to_numpy(), names)
    from logitd.tables.pandas_frame import PandasTable

    return PandasTable(frame, names)


def _rows_table(rows: Sequence[Any]) -> Table:
    if not rows:
        raise no_rows()
    if is_sparse_row(rows[0]):
        return _sparse_table(read_sparse_rows(rows, None))
    named = isinstance(rows[0], Mapping)
    faults = []
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping | list | tuple | np.ndarray):
            faults.append(BadCell(index, None, NOT_A_ROW))
        elif isinstance(row, Mapping) != named:
            faults.append(BadCell(index, None, "the rows must be all objects or all arrays"))
        elif not named and len(row) != len(rows[0]):
            faults.append(BadCell(index, None, f"it has {len(row)} values but the first row has {len(rows[0])}"))
        if faults and (index == 0 or len(faults) == LISTED_CELLS):
            break
    if faults:
        raise InvalidCellsError(faults)
    if not named:
        return _columns_table(list(zip(*rows, strict=True)), None)
    keys = list({key: None for row in rows for key in row})
    if len(keys) * len(rows) > 1000 * (sum(map(len, rows)) + 1000):
        raise InvalidInputError(f"The rows have {len(keys):,} different keys between them; give each the same ones.")
    return _columns_table([[row.get(key) for row in rows] for key in keys], [str(key) for key in keys])


def _columns_table(columns: Sequence[Any], names: Sequence[str] | None) -> Table:
    if not all(hasattr(column, "__len__") and not isinstance(column, str | Mapping) for column in columns):
        raise InvalidInputError("Each column must be a list of values.")
    if len(set(map(len, columns))) > 1:
        raise InvalidInputError("The columns differ in length; give each a value for every row.")

    return _frame_table([series_of(column) for column in columns], names)


def series_of(cells: Any) -> "pl.Series":
    """Type a column by all its cells, and lose none: where they disagree, it is text."""
    import polars as pl

    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "fiubU":
        return pl.Series(cells.astype(cells.dtype.newbyteorder("="), copy=False), nan_to_null=True)
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "Mm":
        return pl.Series(cells.astype(f"{cells.dtype.kind}8[us]"))
    if any(issubclass(kind, np.generic | bytes) for kind in set(map(type, cells))):
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells]
    cells = cells if isinstance(cells, list) else list(cells)
    types = set(map(type, cells)) - {type(None)}
    if types == {str}:
        try:
            return pl.Series(cells, dtype=pl.String)
        except UnicodeEncodeError as error:
            message = f"The text {error.object[:60]!a} is not valid Unicode; read its file with the right encoding."
            raise InvalidInputError(message, "invalid_encoding") from None
    if types == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if types and all(hasattr(kind, "isoformat") for kind in types):
        return pl.Series(cells, strict=False)
    if types <= {int, float}:
        try:
            return pl.Series(cells, dtype=pl.Int64 if types == {int} else pl.Float64)
        except (TypeError, OverflowError):
            pass  # integers too large for the type keep their digits as text
    try:
        return pl.Series([level_text(cell) for cell in cells], dtype=pl.String)
    except TypeError:
        # It is refused only if it is used.
        return pl.Series(cells, dtype=pl.Object)
