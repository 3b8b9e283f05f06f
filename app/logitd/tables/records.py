"""Rows that are Python objects, named or by position, read for a model that knows their types."""

import math
import struct
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain, starmap
from typing import Any

import numpy as np

from logitd.arrays import Array
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidInputError, quoted
from logitd.tables.objects import MatrixTable, table_of
from logitd.tables.rows import LISTS, NOT_A_ROW, Getter, Rows, Signature, Text, joined_labels
from logitd.tables.spelling import Gaps, find_names, level_text
from logitd.tables.table import Table, absent
from logitd.tables.vectors import is_sparse_row, read_sparse_rows, vector_rows
from logitd.warning import DataWarning

_PLAIN_NUMBERS = {float, int, type(None)}


def not_a_number(value: object) -> str:
    """Describe a cell that should have been a number."""
    return f"{quoted(value)} is not a number"


def is_one_row(data: Any) -> bool:
    """Whether this is a dict of cells, rather than of columns."""
    if not isinstance(data, Mapping):
        return False
    return (
        not data
        or is_sparse_row(data)
        or any(isinstance(value, str | bytes) or not hasattr(value, "__len__") for value in data.values())
    )


class Records:
    """Dicts or lists, or the matrix that JSON of numbers becomes."""

    __slots__ = ("_as_given", "_takes_booleans", "beside", "header", "rows")
    warnings: Sequence[DataWarning] = ()

    def __init__(self, rows: Any, header: Signature | None = None, *, takes_booleans: bool = False) -> None:
        """`header` says where the model's columns are in a list, if not in their own places."""
        if type(rows) is not list and (isinstance(rows, dict | str) or not hasattr(rows, "__len__")):
            raise InvalidInputError('"instances" must be an array of rows; for one row use "features".')
        self.rows, self.header, self._takes_booleans = rows, header, takes_booleans
        self._as_given = rows
        self.beside: Callable[[str], list[Any]] | None = None
        """Finds a column that was sent but is not in the rows."""

    def blank(self, gaps: Gaps) -> None:
        """Read some cells as nulls from now on. They are still echoed as they were given."""

        def blanked(row: Any) -> Any:
            if isinstance(row, Mapping):
                return {name: None if cell in gaps else cell for name, cell in row.items()}
            return (
                [None if cell in gaps else cell for cell in row] if isinstance(row, list | tuple | np.ndarray) else row
            )

        rows = self.rows
        is_matrix = isinstance(rows, np.ndarray)
        self.rows = np.where(np.isin(rows, gaps.numbers), np.nan, rows) if is_matrix else list(map(blanked, rows))

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.rows)

    def line_of(self, row: int) -> None:
        """They come from no file that has lines."""

    def as_table(self) -> Table:
        """Return them with all their columns; or with none, if the rows are too unlike to have any."""
        try:
            return table_of(self._as_given)
        except InvalidInputError:
            return MatrixTable(np.empty((self.height, 0)))

    def select(self, signature: Signature, faults: list[BadCell] | None = None) -> Rows:
        """Pick out a model's columns. Bad cells go to any `faults`."""
        if signature.vector:
            return vector_rows(read_sparse_rows(self.rows, signature.vector, faults), signature, faults)
        lists = signature.lists
        records, signature = self.rows, self.header or signature
        if isinstance(records, np.ndarray):
            if records.shape[1] == len(signature.entries) and signature.entries == signature.numbers:
                return Rows(records.astype(np.float64, copy=False), ())
            if records.shape[1] == len(signature.entries) or faults is None:
                return MatrixTable(records).select(signature)
        try:
            return _read_regular(records, signature)
        except (LookupError, TypeError, ValueError, OverflowError):
            if len(records) and is_sparse_row(records[0]) and "indices" not in signature.entries:
                return MatrixTable(read_sparse_rows(records, len(signature.entries), faults).matrix().toarray()).select(
                    signature
                )
            return _read_cell_by_cell(records, _Picker(signature, faults), lists, takes_booleans=self._takes_booleans)

    def column(self, name: str, signature: Signature, option: str = "keep") -> list[Any]:
        """Return a column that is to be echoed."""
        if self.beside is not None and len(cells := self.beside(name)) == self.height:
            return cells
        try:
            return [row[name] for row in self._as_given]
        except (LookupError, TypeError, ValueError):
            return self._column_row_by_row(name, signature)

    def _column_row_by_row(self, name: str, signature: Signature) -> list[Any]:
        picker = _Picker(Signature((self.header or signature).entries, (), (name,)), [])
        records = self._as_given.tolist() if isinstance(self._as_given, np.ndarray) else self._as_given
        cells = [picker.cells(row, record)[0] for row, record in enumerate(records)]
        # A row that is itself at fault has been refused, or set aside, by now.
        if lacking := [fault for fault in picker.faults if fault.column is not None]:
            raise InvalidCellsError(lacking)
        return cells


def _read_regular(records: Sequence[Any], signature: Signature) -> Rows:
    """Read rows that are all alike and need no conversion, without a Python step per cell."""
    (row_type,) = set(map(type, records))
    pick_numbers, pick_texts = signature.getters[row_type]
    if row_type is list and set(map(len, records)) != {len(signature.entries)}:
        raise ValueError("wrong length")
    numbers = _block(records, pick_numbers, len(signature.numbers))
    if not signature.texts:
        return Rows(numbers, ())
    columns = zip(*map(pick_texts, records), strict=True)
    return Rows(numbers, [Text([cell if type(cell) is str else level_text(cell) for cell in c]) for c in columns])


def _block(records: Sequence[Any], pick: Getter, width: int) -> Array:
    if len(records) > 1:
        with suppress(struct.error):  # a null, or text
            block = np.frombuffer(b"".join(starmap(struct.Struct(f"{width}d").pack, map(pick, records))))
            block = block.reshape(len(records), width)
            # That takes true and false for 1 and 0, so only rows that hold one of those need their types checked.
            doubtful = map(records.__getitem__, np.flatnonzero(((block == 0) | (block == 1)).any(axis=1)).tolist())
            if _PLAIN_NUMBERS.issuperset(map(type, chain.from_iterable(map(pick, doubtful)))):
                return block
    rows = list(map(pick, records))
    if not _PLAIN_NUMBERS.issuperset(map(type, chain.from_iterable(rows))):
        raise TypeError("not plain numbers")
    return np.array(rows, dtype=np.float64)


class _Picker:
    """Finds each row's cells however its names are spelt, and collects what is wrong."""

    def __init__(self, signature: Signature, set_aside: list[BadCell] | None) -> None:
        self.signature, self._raises = signature, set_aside is None
        self.faults = [] if set_aside is None else set_aside
        self._keys: dict[tuple[Any, ...], list[int | None]] = {}

    def cells(self, row: int, record: Any) -> list[Any]:
        if len(self.faults) >= LISTED_CELLS:
            self.raise_faults()
        if isinstance(record, Mapping):
            return self._named(row, record)
        if isinstance(record, str) and self.signature.entries == self.signature.texts[:1]:
            return [record]
        if not isinstance(record, list | tuple | np.ndarray):
            self.faults.append(BadCell(row, None, NOT_A_ROW))
        elif len(record) != len(self.signature.entries):
            self.faults.append(BadCell(row, None, self.signature.wrong_length(len(record))))
        elif set(self.signature.used) <= set(self.signature.entries):
            return [record[position] for position in self.signature.positions]
        else:
            self.faults.append(absent(row, self.signature.used[0], self.signature.entries))
        return [None] * len(self.signature.used)

    def _named(self, row: int, record: Mapping[Any, Any]) -> list[Any]:
        keys = tuple(record)
        if keys not in self._keys:
            self._keys[keys] = find_names(self.signature.used, [str(key) for key in keys])
        found = self._keys[keys]
        self.faults += [
            absent(row, name, keys) for name, at in zip(self.signature.used, found, strict=True) if at is None
        ]
        return [None if at is None else record[keys[at]] for at in found]

    def raise_faults(self) -> None:
        if self.faults and self._raises:
            raise InvalidCellsError(self.faults)


def _read_cell_by_cell(
    records: Sequence[Any], picker: _Picker, lists: Collection[str], *, takes_booleans: bool
) -> Rows:
    signature, count = picker.signature, len(picker.signature.numbers)
    numbers = np.empty((len(records), count))
    texts: list[list[str | None]] = [[None] * len(records) for _ in signature.texts]
    for row, record in enumerate(records):
        for index, cell in enumerate(picker.cells(row, record)):
            try:
                if index < count:
                    numbers[row, index] = cell if takes_booleans and type(cell) is bool else _number(cell)
                else:
                    is_list = isinstance(cell, LISTS) and signature.used[index] in lists
                    texts[index - count][row] = joined_labels(cell) if is_list else level_text(cell)
            except (TypeError, ValueError, OverflowError) as error:
                picker.faults.append(
                    BadCell(row, signature.used[index], not_a_number(cell) if index < count else str(error))
                )
    picker.raise_faults()
    return Rows(numbers, [Text(values) for values in texts])


def _number(cell: Any) -> float:
    if isinstance(cell, bool | np.bool_ | np.ndarray) or (isinstance(cell, str) and "_" in cell):
        raise TypeError("float() would take it, but it is no number")
    return math.nan if cell is None else float(cell)
