"""A table with its options, in any of the shapes in which it can be sent."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from logitd.errors import InvalidInputError, InvalidOptionError, listed, quoted
from logitd.options import TableOptions
from logitd.tables.formats.json_text import Document
from logitd.tables.objects import JoinedTable, column_table, table_of
from logitd.tables.read import Reading, read_data
from logitd.tables.table import Table

Parsed = TypeVar("Parsed", bound=TableOptions)
_DATA_KEYS = ("X", "rows", "instances")
_COLUMN_OPTIONS = ("weights", "groups", "trials", "time", "offset")


def read_submission(
    data: Any, outcomes: Any, given: Mapping[str, Any], kind: type[Parsed], reading: Reading, names: Sequence[str] = ()
) -> tuple[Table, Parsed]:
    """Read a table and its options. Outcomes, weights and the like that come apart from it become its last columns.

    `names` are for a table that has none of its own, and just that many columns.
    """
    source, given = read_data(data, reading), dict(given)
    if isinstance(source, Document):
        source, beside, given = _unpack(source.content, given, kind)
        outcomes = beside if outcomes is None else outcomes
    apart = {name: given[name] for name in _COLUMN_OPTIONS if _is_column(given.get(name))}
    options = kind.parse(given | {name: name for name in apart})
    source.meaning(options)
    if options.feature_names is not None:
        _rename(source, options.feature_names, whole=outcomes is None)
    elif not source.has_header and len(names) == len(source.names):
        source.name_columns(names)
    for name, values in apart.items():
        source = JoinedTable(source, column_table(values), name)
    if outcomes is None:
        return source, options
    column = column_table(outcomes).meaning(options)
    target = options.outcome or (column.names[0] if column.has_header and column.names and column.names[0] else "y")
    return JoinedTable(source, column, target), options.model_copy(update={"target": target})


def plain_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the options that are whole columns, so that the rest can be checked before a file is read."""
    return {name: name if name in _COLUMN_OPTIONS and _is_column(value) else value for name, value in given.items()}


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _unpack(content: Any, given: dict[str, Any], kind: type[Parsed]) -> tuple[Table, Any, dict[str, Any]]:
    if not isinstance(content, dict):
        return table_of(content), None, given
    keys = [key for key in _DATA_KEYS if key in content]
    if len(keys) != 1:
        raise InvalidInputError(
            f'The JSON must hold either "rows", or "X" and "y"; its keys are {listed(list(content)) or "none"}.'
        )
    beside = {key: value for key, value in content.items() if key not in (keys[0], "y") and value is not None}
    in_query, in_body = kind.parse(plain_options(given | beside)), kind.parse(plain_options(beside | given))
    for name in beside.keys() & given.keys():
        if getattr(in_query, name) != getattr(in_body, name):
            raise InvalidOptionError(
                f"The option {name} is both {quoted(given[name])} and, in the JSON, {quoted(beside[name])}; give one."
            )
    return table_of(content[keys[0]]), content.get("y"), given | beside


def _rename(table: Table, names: list[str], *, whole: bool) -> None:
    if table.has_header:
        raise InvalidOptionError("The table has names of its own; leave out feature_names.")
    if len(table.names) not in (len(names), len(names) + whole):
        raise InvalidOptionError(f"feature_names has {len(names)} names but a row has {len(table.names)} values.")
    table.name_columns(names)
