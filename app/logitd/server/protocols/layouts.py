"""The layouts in which the protocols spell rows."""

import base64
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from logitd.errors import InvalidCellsError, InvalidInputError, quoted
from logitd.tables.records import Records
from logitd.tables.rows import Signature
from logitd.tables.spelling import find_names
from logitd.tables.table import absent
from logitd.tables.vectors import is_sparse_row

_LONGEST_REMEMBERED_HEADER = 2**14


def rows_of(data: Any, signature: Signature) -> Records:
    """Read rows, named or by position; one flat row; an object of columns; or one named tensor."""
    if type(data) is list and data and is_sparse_row(data[0]):
        return records(data, signature)
    if type(data) is dict:
        if len(data) == 1 and _is_matrix(matrix := next(iter(data.values()))) and _names_a_tensor(data, signature):
            return records(matrix, signature)
        return named_columns(data, signature)
    if type(data) is list and data:
        if type(data[0]) is not list and {list, dict}.isdisjoint(map(type, data)):
            data = [[cell] for cell in data] if len(signature.entries) == 1 else [data]
        elif type(data[0]) is dict and all(map(_is_block, data)):
            if _names_a_tensor(data[0], signature) and all(row.keys() == data[0].keys() for row in data):
                return records([cells for row in data for cells in row.values()], signature)
            rows = [row for block in data for row in _transposed(_picked(block, signature))]
            return records(rows, _in_use(signature))
    elif not isinstance(data, list | np.ndarray):
        raise InvalidInputError(f"The data must be an array of rows or an object of columns, not {quoted(data)}.")
    return records(data, signature)


def _is_matrix(value: Any) -> bool:
    return isinstance(value, list | np.ndarray) and len(value) > 0 and isinstance(value[0], list | np.ndarray)


def _names_a_tensor(named: dict[str, Any], signature: Signature) -> bool:
    """TensorFlow Serving's callers give all the features one name, that of the model's input."""
    if len(named) != 1 or (name := next(iter(named))) in signature.entries:
        return False
    return all(column is None for column in find_names(signature.entries, [name]))


def _is_block(row: Any) -> bool:
    """KServe spells a named row with a list for each value."""
    return type(row) is dict and all(type(value) is list for value in row.values())


def named_columns(columns: Mapping[str, Any], signature: Signature) -> Records:
    """Read an object of columns. Arrays for a model of only numbers become a matrix."""
    used = _picked(columns, signature)
    are_arrays = not signature.texts and all(isinstance(own, np.ndarray) and own.ndim == 1 for own in used)
    is_matrix = are_arrays and len(set(map(len, used))) == 1
    rows = records(np.array(used, np.float64).T.copy() if is_matrix else _transposed(used), _in_use(signature))
    rows.beside = lambda name: [row[0] for row in _transposed(_picked(columns, Signature((name,), (), (name,))))]
    return rows


def _picked(columns: Mapping[str, Any], signature: Signature) -> list[Any]:
    given = list(columns.values())
    return [given[place] for place in under(tuple(columns), signature).positions]


def _transposed(columns: Sequence[Any]) -> list[list[Any]]:
    """Make rows of columns. A lone value is a column of one, and a cell may be a list of one."""
    cells = [own if type(own) is list else _listed(own) for own in columns]
    try:
        rows = list(map(list, zip(*cells, strict=True)))
    except ValueError:
        raise InvalidInputError("The columns differ in length; give each a value for every row.") from None
    if rows and list in map(type, rows[0]):
        rows = [[cell[0] if type(cell) is list and len(cell) == 1 else cell for cell in row] for row in rows]
    return rows


def _listed(column: Any) -> list[Any]:
    return list(column.tolist()) if isinstance(column, np.ndarray) else [column]


def named_rows(names: Sequence[str], rows: Any, signature: Signature) -> Records:
    """Read rows by position under a header of their own."""
    return records(rows, under(tuple(names), signature))


@lru_cache(maxsize=64)
def _in_use(signature: Signature) -> Signature:
    return Signature(signature.used, signature.numbers, signature.texts)


def under(names: tuple[str, ...], signature: Signature) -> Signature:
    """Say where a model's columns are under a header."""
    if names == signature.entries:
        return signature
    match = _matched if sum(map(len, names), len(names)) <= _LONGEST_REMEMBERED_HEADER else _matched.__wrapped__
    return match(names, signature)


@lru_cache(maxsize=64)
def _matched(names: tuple[str, ...], signature: Signature) -> Signature:
    found = find_names(signature.used, names)
    if lacking := [name for name, column in zip(signature.used, found, strict=True) if column is None]:
        raise InvalidCellsError((absent(None, name, names) for name in lacking), "absent_feature")
    ours = dict(zip(found, signature.used, strict=True))
    return Signature(
        tuple(ours.get(column, name) for column, name in enumerate(names)), signature.numbers, signature.texts
    )


def from_base64(value: Any, what: str) -> str:
    """Decode text. Left as it is, it would score as an unseen level."""
    try:
        return base64.b64decode(value, validate=True).decode()
    except (TypeError, ValueError):
        raise InvalidInputError(f"{what} holds {quoted(value)}, which is not UTF-8 text in base64.") from None


def without_b64(data: Any) -> Any:
    """Replace each `{"b64": ...}`, in which TensorFlow Serving and Vertex AI take bytes, with its text."""
    if type(data) is list:
        return list(map(without_b64, data))
    if type(data) is not dict:
        return data
    if len(data) == 1 and type(data.get("b64")) is str:
        return from_base64(data["b64"], 'A "b64" object')
    return {name: without_b64(value) for name, value in data.items()}


def records(rows: Any, header: Signature) -> Records:
    """Take lists or dicts. As to scikit-learn, whose dummy columns are booleans, true in a number is 1."""
    return Records(rows, header, takes_booleans=True)
